# A Spring Boot service that waits on Redis: it drowns while its CPU stays low.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: coupon-service
  namespace: shop
spec:
  replicas: 6
  selector:
    matchLabels: {app: coupon-service}
  template:
    metadata:
      labels: {app: coupon-service}
    spec:
      containers:
        - name: coupon-service
          image: registry.example.com/shop/coupon-service:1.0 # put your own here
          env:
            - {name: MANAGEMENT_ENDPOINTS_WEB_EXPOSURE_INCLUDE, value: "health,prometheus"}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /actuator/health/readiness, port: http}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
