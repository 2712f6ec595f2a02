# Made from the chart by deploy/render. Change the chart, or patch this in kustomization.yaml.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "tidegauge"
  namespace: "tidegauge"
  labels:
    app.kubernetes.io/instance: tidegauge
    app.kubernetes.io/name: tidegauge
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: tidegauge
      app.kubernetes.io/instance: "tidegauge"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "tidegauge"
  namespace: "tidegauge"
  labels:
    app.kubernetes.io/instance: tidegauge
    app.kubernetes.io/name: tidegauge
---
# The server fills it. It is listed here so that uninstalling removes it.
apiVersion: v1
kind: Secret
metadata:
  name: tidegauge-tls
  namespace: "tidegauge"
  labels:
    app.kubernetes.io/instance: tidegauge
    app.kubernetes.io/name: tidegauge
type: Opaque
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: tidegauge
    app.kubernetes.io/name: tidegauge
  name: tidegauge:tidegauge:events
rules:
  - apiGroups:
    - ""
    resources:
    - events
    verbs:
    - create
    - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: tidegauge
    app.kubernetes.io/name: tidegauge
  name: tidegauge:tidegauge:autoscaler
rules:
  - apiGroups:
    - external.metrics.k8s.io
    - custom.metrics.k8s.io
    resources:
    - '*'
    verbs:
    - get
    - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: tidegauge
    app.kubernetes.io/name: tidegauge
  name: tidegauge:tidegauge:hpas
rules:
  - apiGroups:
    - autoscaling
    resources:
    - horizontalpodautoscalers
    verbs:
    - list
    - watch
  - apiGroups:
    - apps
    resources:
    - deployments
    - statefulsets
    verbs:
    - list
    - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: tidegauge
    app.kubernetes.io/name: tidegauge
  name: tidegauge:tidegauge:ca-bundle
rules:
  - apiGroups:
    - apiregistration.k8s.io
    resourceNames:
    - v1beta1.external.metrics.k8s.io
    - v1beta2.custom.metrics.k8s.io
    - v1beta1.custom.metrics.k8s.io
    resources:
    - apiservices
    verbs:
    - get
    - watch
  - apiGroups:
    - apiregistration.k8s.io
    resourceNames:
    - v1beta1.external.metrics.k8s.io
    resources:
    - apiservices
    verbs:
    - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: tidegauge
    app.kubernetes.io/name: tidegauge
  name: tidegauge:tidegauge:events
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tidegauge:tidegauge:events
subjects:
  - kind: ServiceAccount
    name: tidegauge
    namespace: tidegauge
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: tidegauge
    app.kubernetes.io/name: tidegauge
  name: tidegauge:tidegauge:auth-delegator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:auth-delegator
subjects:
  - kind: ServiceAccount
    name: tidegauge
    namespace: tidegauge
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: tidegauge
    app.kubernetes.io/name: tidegauge
  name: tidegauge:tidegauge:autoscaler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tidegauge:tidegauge:autoscaler
subjects:
  - kind: ServiceAccount
    name: horizontal-pod-autoscaler
    namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: tidegauge
    app.kubernetes.io/name: tidegauge
  name: tidegauge:tidegauge:hpas
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tidegauge:tidegauge:hpas
subjects:
  - kind: ServiceAccount
    name: tidegauge
    namespace: tidegauge
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: tidegauge
    app.kubernetes.io/name: tidegauge
  name: tidegauge:tidegauge:ca-bundle
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tidegauge:tidegauge:ca-bundle
subjects:
  - kind: ServiceAccount
    name: tidegauge
    namespace: tidegauge
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: tidegauge
    app.kubernetes.io/name: tidegauge
  name: tidegauge:tidegauge:certificates
  namespace: tidegauge
rules:
  - apiGroups:
    - ""
    resourceNames:
    - tidegauge-tls
    resources:
    - secrets
    verbs:
    - get
    - watch
    - create
    - patch
  - apiGroups:
    - ""
    resourceNames:
    - tidegauge
    resources:
    - services
    verbs:
    - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: tidegauge
    app.kubernetes.io/name: tidegauge
  name: tidegauge:tidegauge:auth-reader
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: extension-apiserver-authentication-reader
subjects:
  - kind: ServiceAccount
    name: tidegauge
    namespace: tidegauge
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: tidegauge
    app.kubernetes.io/name: tidegauge
  name: tidegauge:tidegauge:certificates
  namespace: tidegauge
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tidegauge:tidegauge:certificates
subjects:
  - kind: ServiceAccount
    name: tidegauge
    namespace: tidegauge
---
apiVersion: v1
kind: Service
metadata:
  name: "tidegauge"
  namespace: "tidegauge"
  labels:
    app.kubernetes.io/instance: tidegauge
    app.kubernetes.io/name: tidegauge
spec:
  selector:
    app.kubernetes.io/name: tidegauge
    app.kubernetes.io/instance: "tidegauge"
  ports:
    - name: https
      port: 6443
      targetPort: https
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "tidegauge"
  namespace: "tidegauge"
  labels:
    app.kubernetes.io/instance: tidegauge
    app.kubernetes.io/name: tidegauge
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: tidegauge
      app.kubernetes.io/instance: "tidegauge"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: tidegauge
        app.kubernetes.io/name: tidegauge
    spec:
      serviceAccountName: "tidegauge"
      enableServiceLinks: false
      # Longer than the server's shutdown delay and its drain together.
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: tidegauge
              app.kubernetes.io/instance: "tidegauge"
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tidegauge
          image: "tidegauge:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --config=/etc/tidegauge/config
            - --secure-port=6443
            - --admin-address=127.0.0.1:8080
            - --service=tidegauge/tidegauge
          ports:
            - {name: https, containerPort: 6443}
          startupProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 64Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # Whole directories: the kubelet never updates a file mounted by subPath.
          volumeMounts:
            - {name: config, mountPath: /etc/tidegauge/config, readOnly: true}
      volumes:
        - name: config
          configMap: {name: "tidegauge"}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1beta1.external.metrics.k8s.io
  labels:
    app.kubernetes.io/instance: tidegauge
    app.kubernetes.io/name: tidegauge
spec:
  group: external.metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  service:
    namespace: "tidegauge"
    name: "tidegauge"
    port: 6443
  # caBundle is kept current by the server.
