# Values for the chart: serve custom.metrics.k8s.io too, and watch pods in the shop's namespace only.
apis:
  custom: true
rbac:
  watch: [pods]
  watchNamespaces: [shop]
