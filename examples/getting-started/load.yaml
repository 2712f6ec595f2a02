# Puts 400 jobs in the list, as soon as Redis is there.
apiVersion: batch/v1
kind: Job
metadata: {name: load, namespace: shop}
spec:
  # It then goes away, so that it can be applied again.
  ttlSecondsAfterFinished: 10
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: load
          image: docker.io/library/redis:8
          command: [sh, -c, "until redis-cli -u redis://redis.shop:6379 -r 400 RPUSH jobs job; do sleep 1; done"]
