# For config-demand.yaml. The target is the number of tasks that one pod does in a second.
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
        metric: {name: coupon_demand}
        target: {type: AverageValue, averageValue: "100"}
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 0
      policies:
        - {type: Pods, value: 60, periodSeconds: 15}
    scaleDown:
      stabilizationWindowSeconds: 300
