# The queue depth from Prometheus, and from the pods themselves whenever Prometheus fails.
sources:
  prom:
    prometheus: {url: "http://prometheus.monitoring:9090"}
  coupon_pods:
    pods: {namespace: shop, selector: app=coupon-service, port: http, path: /actuator/prometheus}

metrics:
  coupon_executor_queue_depth:
    source: prom
    prometheus:
      query: sum by (namespace, pod) (coupon_executor_queue_depth)
    namespaceLabel: namespace
    describes: {resource: pods, label: pod}
    fallback: [coupon_queue_depth_direct]
  coupon_queue_depth_direct:
    source: coupon_pods
    pods: {series: coupon_executor_queue_depth}
    namespaces: [shop]
