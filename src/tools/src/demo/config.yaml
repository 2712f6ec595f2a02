# The demo's config. SHOP becomes the sample shop's URL, and SECOND the second of each minute at which the floor opens.
sources:
  monitoring:
    prometheus: {url: "SHOP/prometheus"}
  coupon_service:
    http: {url: "SHOP"}
  orders:
    http: {url: "SHOP"}

metrics:
  # What the HPA reads: the requests that come each second, and enough more to clear the queue in 2 s.
  coupon_demand:
    formula: coupon_rate + coupon_queue_depth / 2
  coupon_rate:
    source: monitoring
    prometheus: {query: "sum(rate(coupon_requests_total[1m]))"}
    fallback: [coupon_rate_direct]
  coupon_rate_direct:
    formula: rate(coupon_requests_total, 3s)
  coupon_requests_total:
    source: coupon_service
    http: {path: /actuator/prometheus, series: coupon_requests_total}
  coupon_queue_depth:
    source: monitoring
    prometheus: {query: sum(coupon_executor_queue_depth)}
    fallback: [coupon_queue_depth_direct, 4800]
  coupon_queue_depth_direct:
    source: coupon_service
    http: {path: /actuator/prometheus, series: coupon_executor_queue_depth}

  # These show the other states.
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
