# One replica for every 100 jobs in the list queue:mail. The selector fills <<queue>> in the metric's key.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: mailer
  namespace: shop
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: mailer}
  minReplicas: 1
  maxReplicas: 20
  metrics:
    - type: External
      external:
        metric:
          name: queue_length
          selector:
            matchLabels: {queue: mail}
        target: {type: AverageValue, averageValue: "100"}
