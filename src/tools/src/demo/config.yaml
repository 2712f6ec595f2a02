# The demo's config. SHOP becomes the sample shop's URL, and SECOND the second of each minute at which the floor opens.
sources:
  monitoring:
    prometheus: {url: "SHOP/prometheus"}
  coupon_service:
    http: {url: "SHOP"}
  orders:
    http: {url: "SHOP"}

metrics:
  coupon_queue_depth:
    source: monitoring
    prometheus: {query: sum(coupon_executor_queue_depth)}
    fallback: [coupon_queue_depth_direct, 4800]
  coupon_queue_depth_direct:
    source: coupon_service
    http: {path: /actuator/prometheus, series: coupon_executor_queue_depth}
  coupon_active_threads:
    source: monitoring
    prometheus: {query: sum(coupon_executor_active_threads)}
  checkout_latency_seconds:
    source: monitoring
    prometheus: {query: max(checkout_latency_seconds)}
    maxAge: 6s
  orders_total:
    source: orders
    http: {path: /stats, value: $.orders.accepted}
  order_demand:
    formula: rate(orders_total, 3s)
    floor:
      - {cron: "SECOND * * * * *", duration: 40s, value: 2400, ramp: 5s}
