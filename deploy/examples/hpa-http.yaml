# One replica for every 20 pending orders.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: fulfilment
  namespace: shop
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: fulfilment}
  minReplicas: 1
  maxReplicas: 20
  metrics:
    - type: External
      external:
        metric:
          name: orders_pending
        target: {type: AverageValue, averageValue: "20"}
