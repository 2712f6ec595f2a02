apis:
  external: true
  custom: false
rbac:
  watch: []
  watchNamespaces: []
  forward: false
tls:
  existingSecret: ""
  certManager:
    enabled: false
