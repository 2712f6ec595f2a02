# The pods that keep a task's wait under half a second, from the service's two gauges and Spring Boot's own counter.
sources:
  coupons:
    pods: {namespace: shop, selector: app=coupon-service, port: http, path: /actuator/prometheus}

metrics:
  coupon_queued:
    source: coupons
    namespaces: [shop]
    pods: {series: coupon_executor_queue_depth}
  coupon_active:
    source: coupons
    namespaces: [shop]
    pods: {series: coupon_executor_active_threads}
  coupon_completed:
    source: coupons
    namespaces: [shop]
    pods: {series: 'executor_completed_tasks_total{name="couponExecutor"}'}
  coupon_pods:
    signals: {waiting: coupon_queued, running: coupon_active, completed: coupon_completed}
    slotsPerPod: 50
    keepWaitUnder: 500ms
    floor:
      # Every 11 November, 44 pods are there before the sale opens at midnight.
      - {cron: "0 0 11 11 *", duration: 2h, timeZone: Asia/Shanghai, value: 44, ramp: 10m}
