apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.external.metrics.k8s.io}
spec:
  group: external.metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {namespace: keda, name: keda-operator-metrics-apiserver, port: {{ .Values.port }}}
---
apiVersion: v1
kind: Service
metadata: {name: keda-operator-metrics-apiserver}
spec: {type: ExternalName, externalName: localhost}
---
apiVersion: v1
kind: Secret
metadata: {name: kedaorg-certs}
data: {ca.crt: {{ .Values.ca }}}
{{- range list "ScaledObject" "ScaledJob" "TriggerAuthentication" "ClusterTriggerAuthentication" }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: {{ lower . }}s.keda.sh}
spec:
  group: keda.sh
  scope: {{ hasPrefix "Cluster" . | ternary "Cluster" "Namespaced" }}
  names: {kind: {{ . }}, plural: {{ lower . }}s}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
{{- end }}
