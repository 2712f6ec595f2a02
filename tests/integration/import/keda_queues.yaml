# One ScaledObject for each kind of source. Its hosts do not exist: import it and check it, but never serve it.
kind: ScaledObject
metadata: {name: kafka, namespace: shop}
spec:
  scaleTargetRef: {name: web}
  triggers:
    - type: kafka
      name: a
      metadata:
        bootstrapServers: a.shop.invalid:9092, b.shop.invalid:9092
        consumerGroup: billing
        topic: orders
        lagThreshold: "50"
        offsetResetPolicy: earliest
        sasl: scram_sha512
        tls: enable
      authenticationRef: {name: login, kind: ClusterTriggerAuthentication}
    - type: apache-kafka
      name: b
      metadata: {bootstrapServers: "a.shop.invalid:9092", consumerGroup: search, topic: "products,prices", tls: enable}
    - type: kafka
      name: c
      metadata:
        bootstrapServers: a.shop.invalid:9093
        consumerGroup: audit
        topic: orders
        sasl: oauthbearer
        oauthTokenEndpointUri: https://login.shop.invalid/token
        oauthExtensions: logicalCluster=shop
      authenticationRef: {name: login, kind: ClusterTriggerAuthentication}
---
kind: ScaledObject
metadata: {name: rabbitmq, namespace: shop}
spec:
  scaleTargetRef: {name: web}
  triggers:
    - type: rabbitmq
      name: a
      metadata: {host: "amqps://me:hunter2@mq.shop.invalid/shop", queueName: mail, mode: QueueLength, value: "2.5"}
    - type: rabbitmq
      name: b
      metadata: {host: "https://mq.shop.invalid/admin/%2F", queueName: '^orders\.', useRegex: "true", timeout: "1500"}
      authenticationRef: {name: oauth2}
---
kind: ScaledObject
metadata: {name: postgres, namespace: shop}
spec:
  scaleTargetRef: {name: web}
  triggers:
    - type: postgresql
      name: a
      metadata: {connectionFromEnv: POSTGRES, query: "SELECT ceil(count(*)::decimal / 16) FROM tasks;", targetQueryValue: "1.1"}
    - type: postgresql
      name: b
      metadata:
        host: db.shop.invalid
        port: "5432"
        userName: me
        passwordFromEnv: PASSWORD
        dbName: jobs
        sslmode: disable
        query: SELECT count(*) FROM tasks
        targetQueryValue: "4"
---
kind: ScaledObject
metadata: {name: mysql, namespace: shop}
spec:
  scaleTargetRef: {name: web}
  triggers:
    - type: mysql
      name: a
      metadata: {connectionStringFromEnv: MYSQL, query: "SELECT count(*) FROM tasks;", queryValue: "4.4"}
    - type: mysql
      name: b
      metadata: {host: db.shop.invalid, port: "3306", query: SELECT count(*) FROM jobs.tasks, queryValue: "3"}
      authenticationRef: {name: login, kind: ClusterTriggerAuthentication}
---
kind: ScaledObject
metadata: {name: sqs, namespace: shop}
spec:
  scaleTargetRef: {name: web}
  triggers:
    - type: aws-sqs-queue
      name: a
      metadata: {queueURL: "https://sqs.eu-west-1.amazonaws.com/123456789012/orders.fifo", awsRegion: eu-west-1}
      authenticationRef: {name: aws}
    - type: aws-sqs-queue
      name: b
      metadata:
        queueURL: thumbnails
        queueLength: "8"
        scaleOnInFlight: "false"
        awsRegion: eu-west-1
        awsEndpoint: http://sqs.shop.invalid:4566
        awsAccessKeyID: hunter2
        awsSecretAccessKeyFromEnv: PASSWORD
---
kind: ScaledObject
metadata: {name: nats, namespace: shop}
spec:
  scaleTargetRef: {name: web}
  triggers:
    - type: nats-jetstream
      name: a
      metadata: {natsServerMonitoringEndpoint: "nats.shop.invalid:8222", account: SHOP, stream: CLICKS, consumer: counter}
---
kind: ScaledObject
metadata: {name: grpc, namespace: shop}
spec:
  scaleTargetRef: {name: web}
  triggers:
    - type: external
      name: a
      metadata: {scalerAddress: "scaler.shop.invalid:9090", org: shop, shift: a<<1, token: hunter2, passwordFromEnv: PASSWORD}
    - type: external-push
      name: b
      metadata: {scalerAddress: "scaler.shop.invalid:9091", enableTLS: "true"}
---
kind: ScaledObject
metadata: {name: signed, namespace: shop}
spec:
  scaleTargetRef: {name: web}
  triggers:
    - type: prometheus
      name: a
      metadata: {serverAddress: "https://aws.shop.invalid", query: up, threshold: "1", awsRegion: eu-west-1}
      authenticationRef: {name: aws}
    - type: prometheus
      name: b
      metadata: {serverAddress: "https://google.shop.invalid", query: up, threshold: "2"}
      authenticationRef: {name: gcp}
    - type: prometheus
      name: c
      metadata: {serverAddress: "https://azure.shop.invalid", query: up, threshold: "3"}
      authenticationRef: {name: azure}
    - type: metrics-api
      name: d
      metadata: {url: "https://api.shop.invalid/n", valueLocation: jobs, targetValue: "4", authMode: oauth}
      authenticationRef: {name: oauth2}
---
kind: HorizontalPodAutoscaler
metadata: {name: keda-hpa-grpc, namespace: shop}
spec:
  metrics:
    - {type: External, external: {metric: {name: s0-queued}, target: {type: AverageValue, averageValue: 1k}}}
    - {type: External, external: {metric: {name: s1-queued}, target: {type: AverageValue, averageValue: 500m}}}
---
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  template:
    spec:
      containers:
        - env:
            - {name: POSTGRES, value: "postgres://me:hunter2@db.shop.invalid/jobs?sslmode=require"}
            - {name: MYSQL, value: "me:hunter2@tcp(db.shop.invalid:3306)/jobs?tls=true"}
            - {name: PASSWORD, valueFrom: {secretKeyRef: {name: web, key: password}}}
---
kind: ClusterTriggerAuthentication
metadata: {name: login}
spec:
  secretTargetRef:
    - {parameter: username, name: login, key: username}
    - {parameter: password, name: login, key: password}
---
kind: TriggerAuthentication
metadata: {name: oauth2, namespace: shop}
spec:
  oauth2:
    type: clientCredentials
    clientId: tidegauge
    clientSecret: {valueFrom: {secretKeyRef: {name: oauth2, key: secret}}}
    tokenUrl: https://login.shop.invalid/token
    scopes: [read]
    tokenUrlParams: {audience: shop}
---
kind: TriggerAuthentication
metadata: {name: aws, namespace: shop}
spec:
  podIdentity: {provider: aws, roleArn: "arn:aws:iam::123456789012:role/reader"}
---
kind: TriggerAuthentication
metadata: {name: gcp, namespace: shop}
spec:
  podIdentity: {provider: gcp}
---
kind: TriggerAuthentication
metadata: {name: azure, namespace: shop}
spec:
  podIdentity: {provider: azure-workload, identityId: reader, identityTenantId: shop}
