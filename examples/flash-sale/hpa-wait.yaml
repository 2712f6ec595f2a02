# For config-wait.yaml. Its answer is a number of pods, so the target is 1.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: coupon-service, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: coupon-service}
  minReplicas: 6
  maxReplicas: 60
  metrics:
    - type: External
      external:
        metric: {name: coupon_pods}
        target: {type: AverageValue, averageValue: "1"}
  behavior:
    scaleUp:
      policies: [{type: Pods, value: 60, periodSeconds: 15}]
