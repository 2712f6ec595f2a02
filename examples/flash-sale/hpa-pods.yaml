# The HPA as it was written for prometheus-adapter. It works with config.yaml and with config-pods.yaml.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: coupon-service
  namespace: shop
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: coupon-service}
  minReplicas: 6
  maxReplicas: 60
  metrics:
    - type: Pods
      pods:
        metric: {name: coupon_executor_queue_depth}
        target: {type: AverageValue, averageValue: "800"}
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 30
      policies:
        - {type: Percent, value: 100, periodSeconds: 15}
    scaleDown:
      stabilizationWindowSeconds: 300
