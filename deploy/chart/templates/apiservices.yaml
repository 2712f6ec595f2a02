{{- $ours := printf "%s/%s" .Release.Namespace .Release.Name }}
{{- range $name := include "tidegauge.apiServices" . | fromJsonArray }}
{{- with lookup "apiregistration.k8s.io/v1" "APIService" "" $name }}
{{- $owner := "kube-apiserver itself" }}
{{- with .spec.service }}{{ $owner = printf "%s/%s" .namespace .name }}{{ end }}
{{- if and (ne $owner $ours) (not $.Values.apis.takeOver) }}
{{- fail (printf "the APIService %s points at %s. A cluster has only one, so taking it stops the HPAs that use that adapter, unless the config's `forward` passes their requests on. To take it, add: --set apis.takeOver=true --take-ownership (and with Helm 4, --force-conflicts)" $name $owner) }}
{{- end }}
{{- end }}
{{- $parts := splitn "." 2 $name }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: {{ $name }}
  {{- include "tidegauge.labels" $ | nindent 2 }}
  {{- if $.Values.tls.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $ours }}
  {{- end }}
spec:
  group: {{ $parts._1 }}
  version: {{ $parts._0 }}
  groupPriorityMinimum: 100
  versionPriority: {{ ternary 200 100 (eq $parts._0 "v1beta2") }}
  service:
    namespace: {{ $.Release.Namespace | quote }}
    name: {{ $.Release.Name | quote }}
    port: {{ $.Values.port }}
  {{- if $.Values.apis.takeOver }}
  {{- /* The last owner may have set it, and it excludes a caBundle. */}}
  insecureSkipTLSVerify: false
  {{- end }}
  {{- if $.Values.tls.caBundle }}
  caBundle: {{ b64enc $.Values.tls.caBundle }}
  {{- else }}
  # caBundle is kept current by {{ ternary "cert-manager" "the server" $.Values.tls.certManager.enabled }}.
  {{- end }}
{{- end }}
