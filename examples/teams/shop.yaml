# All that a team applies to scale the Deployment `mailer` on a Redis list. docs/teams.md explains it.
apiVersion: v1
kind: Secret
metadata:
  name: redis
  namespace: shop
  labels:
    tidegauge.io/readable: "true"
stringData:
  password: change-me
---
apiVersion: tidegauge.io/v1
kind: MetricSource
metadata: {name: jobs, namespace: shop}
spec:
  redis:
    url: redis://redis.shop:6379
    password: {secretKeyRef: {name: redis, key: password}}
---
apiVersion: tidegauge.io/v1
kind: Metric
metadata: {name: mail-backlog, namespace: shop}
spec:
  source: jobs
  redis: {length: "queue:mail"}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: mailer, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: mailer}
  minReplicas: 1
  maxReplicas: 20
  metrics:
    - type: External
      external:
        metric: {name: mail-backlog}
        target: {type: AverageValue, averageValue: "100"}
