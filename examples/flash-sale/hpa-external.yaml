# One pod for every 800 queued tasks, from the sum over the pods. It works with config.yaml and with config-pods.yaml.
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
    - type: External
      external:
        metric: {name: coupon_executor_queue_depth}
        target: {type: AverageValue, averageValue: "800"}
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 0
      policies:
        - {type: Percent, value: 200, periodSeconds: 15}
    scaleDown:
      stabilizationWindowSeconds: 300
