# The metrics that the HPAs in this directory ask for. The pods source needs the chart value rbac.watch={pods}.
sources:
  monitoring:
    prometheus: {url: "http://prometheus.monitoring:9090"}
  jobs:
    redis: {url: "redis://redis.shop:6379"}
  orders:
    http: {url: "http://orders.shop:8080"}
  coupon_pods:
    pods: {namespace: shop, selector: app=coupons, port: 8080, path: /actuator/prometheus}

metrics:
  checkout_requests_in_flight:
    source: monitoring
    prometheus: {query: 'sum(http_requests_in_flight{service="checkout"})'}
  queue_length:
    source: jobs
    redis: {length: "queue:<<queue>>"}
    namespaces: [shop]
  orders_pending:
    source: orders
    http: {path: /stats, value: $.orders.pending}
  coupon_queue_depth:
    source: coupon_pods
    pods: {series: coupon_executor_queue_depth}
