sources:
  prom:
    prometheus:
      url: ["https://localhost:9090/prefix", "https://localhost:9091"]
      parameters: {dedup: true}
      allowPartial: true
      timeout: 1m30s
      headers: {X-Scope-OrgID: shop}
      bearerToken: {file: /run/secrets/token}
      tls: &tls
        ca: {file: /run/secrets/ca.crt}
        cert: {file: /run/secrets/tls.crt}
        key: {env: TLS_KEY}
        serverName: localhost
        insecureSkipVerify: false
  jobs:
    redis:
      url: ["rediss://localhost:26379"]
      sentinel: {master: main, username: watcher, password: {env: SENTINEL_PASSWORD}}
      username: reader
      password: {env: REDIS_PASSWORD}
      database: 2
      timeout: 250ms
      tls: *tls
  sharded:
    redis: {url: "redis://localhost:6379", cluster: true}
  web:
    http: {url: "http://localhost:8080", basicAuth: {username: reader, password: {env: WEB_PASSWORD}}}
  workers:
    pods: {namespace: shop, selector: app=worker, port: http, path: /metrics, scheme: http, minCoverage: 80%}

metrics:
  depth:
    source: prom
    prometheus: {query: 'sum by (namespace, pod) (depth{namespace="<<namespace>>"})', maxSampleAge: 1m}
    interval: 5s
    maxAge: 1m
    whenNoData: 0
    fallback: [depth_direct, 4800]
    namespaces: [shop]
    namespaceLabel: namespace
    describes: [{resource: pods, label: pod}, {resource: shards.example.com, label: shard, namespaced: false}]
  depth_direct: {source: workers, pods: {series: 'depth{pool!="idle"}'}, describes: {resource: pods, label: pod}}
  depth_json: {source: workers, pods: {each: "$.pools[*]", value: $.depth, labels: {pool: $.name}, aggregate: max}}
  lists: {source: sharded, redis: {length: [a, "orders:<<queue>>"]}, fallback: 10}
  field: {source: jobs, redis: {value: stats, field: pending}}
  stream: {source: jobs, redis: {stream: events, group: workers, measure: age}}
  celery:
    source: jobs
    redis: {queue: mail, library: celery, measure: waiting, prefix: shop_, separator: ":", prioritySteps: [0, 5]}
  bull: {source: jobs, redis: {queue: mail, library: bullmq, measure: running}}
  accepted: {source: web, http: {path: /stats, value: $.accepted}}
  posted: {source: web, http: {path: /search, method: POST, body: {state: open}, value: "$.hits[*]", aggregate: count}}
  queues: {source: web, http: {path: /queues, each: "$.*", value: $.depth, labels: {queue: "$~"}}}
  text: {source: web, http: {path: /metrics, series: depth}}
  demand:
    formula: clamp(peak(rate(accepted, 10s) + average(bull, 1m) / 60, 2m), min(1, 2), max(predict(text, 30s, 45s), 9))
    floor:
      - {from: "2027-11-11T00:00", to: "2027-11-11T02:00", timeZone: Asia/Shanghai, value: 4400, ramp: 10m}
      - {cron: "0 9 * * MON-FRI", duration: 8h, value: 600}

forward:
  external: {url: "https://localhost:6444", tls: *tls, bearerToken: {file: /run/secrets/token}, timeout: 2s}
  custom: {url: "https://localhost:6445"}
