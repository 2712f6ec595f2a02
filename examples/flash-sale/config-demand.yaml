# Demand in tasks a second: what arrives, plus enough to drain the backlog in a minute.
sources:
  coupon_pods:
    pods: {namespace: shop, selector: app=coupon-service, port: http, path: /actuator/prometheus}

metrics:
  coupon_backlog:
    source: coupon_pods
    pods: {series: coupon_executor_queue_depth}
    namespaces: [shop]
  coupon_arrivals:
    source: coupon_pods
    pods: {series: coupon_executor_submitted_total}
    namespaces: [shop]
  coupon_demand:
    formula: peak(rate(coupon_arrivals, 10s) + coupon_backlog / 60, 2m)
    namespaces: [shop]
    floor:
      # Every 11 November, 44 pods are there before the sale opens at midnight.
      - {cron: "0 0 11 11 *", duration: 2h, timeZone: Asia/Shanghai, value: 4400, ramp: 10m}
