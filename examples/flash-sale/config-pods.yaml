# The queue depth with no monitoring stack.
sources:
  coupon_pods:
    pods: {namespace: shop, selector: app=coupon-service, port: http, path: /actuator/prometheus}

metrics:
  coupon_executor_queue_depth:
    source: coupon_pods
    pods: {series: coupon_executor_queue_depth}
    namespaces: [shop]
    describes: {resource: pods, label: pod}
