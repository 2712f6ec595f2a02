# The server's config, as a map or as text (--set-file config=FILE). A change is picked up with no restart.
config:
# Or the name of a ConfigMap of yours. All its *.yaml, *.yml and *.json keys are merged.
existingConfigMap: ""
# Names of Secrets that hold sources' credentials. The config reads a key as {file: /run/secrets/NAME/KEY}.
secrets: []

image:
  # No public image exists: build deploy/Containerfile and push it where the cluster can pull it.
  repository: tidegauge
  # Defaults to the chart's appVersion.
  tag: ""
  # sha256:..., which pins the image whatever the tag points at.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

apis:
  # Register external.metrics.k8s.io.
  external: true
  # Register custom.metrics.k8s.io. Its Pods metrics need `pods` in rbac.watch.
  custom: false
  # Register them even if another adapter serves them now.
  takeOver: false

rbac:
  # Let the server list and watch HPAs, Deployments and StatefulSets, so that no estimate scales a workload down.
  watchHpas: true
  # Let the server list and create Events, to tell each HPA when its metric changes state.
  events: true
  # Resources that the server may list and watch, for the pods source and `describes`: [pods, deployments.apps].
  watch: []
  # Grant that in these namespaces alone. Empty means everywhere.
  watchNamespaces: []
  # Let the server read metrics from the adapter that `forward` names. Implied when `config` has that key.
  forward: false
  # Let the server read teams' objects and Secrets, and let teams write them. Implied when `config` has the key teams.
  teams: false
  # Grant the server that in these namespaces alone. Defaults to teams.namespaces in `config`; empty means everywhere.
  teamNamespaces: []

# With teams, install the definitions of MetricSource and Metric. Uninstalling leaves them, and so the teams' objects.
crds: true

# With neither of these, the server issues and renews its own certificates.
tls:
  # A Secret with tls.crt and tls.key for RELEASE.NAMESPACE.svc, and the PEM text of the CA that signed them.
  existingSecret: ""
  caBundle: ""
  certManager:
    enabled: false
    # Defaults to a private CA, which the chart has cert-manager make.
    issuerRef: {}

# The port of both the container and the Service. The control plane must be able to reach it.
port: 6443
# The status page, with no authentication: reach it by `kubectl port-forward`. "off" disables it.
adminAddress: 127.0.0.1:8080
# For control planes that cannot reach pod addresses. The restricted Pod Security level forbids it.
hostNetwork: false

networkPolicy:
  enabled: false
  # Who may reach the port. Empty means anyone, as no selector can name a managed control plane.
  from: []
  # Empty leaves egress open. Rules must admit DNS, kube-apiserver and every source.
  egress: []

serviceMonitor:
  enabled: false
  # What your Prometheus selects ServiceMonitors by.
  labels: {}

# The alert rules, for the Prometheus Operator.
prometheusRule:
  enabled: false
  # What your Prometheus selects rules by.
  labels: {}

# The Grafana dashboard, in a ConfigMap.
dashboard:
  enabled: false
  # What Grafana's sidecar selects ConfigMaps by. Empty means grafana_dashboard: "1".
  labels: {}

# Labels for every object, the pods included.
commonLabels: {}
serviceAccount:
  # For a cloud identity, such as eks.amazonaws.com/role-arn.
  annotations: {}

replicas: 2
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 512Mi}
extraArgs: []
env: []
extraContainers: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Empty spreads the pods over nodes where it can. An entry with no labelSelector gets that of the pods.
topologySpreadConstraints: []
