# One replica for every 800 queued tasks. Each pod gives one item, and the HPA adds them up.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: coupons
  namespace: shop
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: coupons}
  minReplicas: 1
  maxReplicas: 20
  metrics:
    - type: External
      external:
        metric:
          name: coupon_queue_depth
        target: {type: AverageValue, averageValue: "800"}
