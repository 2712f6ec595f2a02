{{- define "tidegauge.selector" -}}
app.kubernetes.io/name: tidegauge
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The metadata of a namespaced object that is named after the release. */}}
{{- define "tidegauge.metadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
{{ include "tidegauge.labels" . }}
{{- end }}

{{- define "tidegauge.labels" -}}
labels:
  {{- include "tidegauge.commonLabels" . | nindent 2 }}
{{- end }}

{{/* Of every object. Nothing selects by those that the user adds, so they can change. */}}
{{- define "tidegauge.commonLabels" -}}
{{- merge (include "tidegauge.selector" . | fromYaml) (.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{- define "tidegauge.image" -}}
{{- .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- with .Values.image.digest }}@{{ . }}{{ end }}
{{- end }}

{{/* The names of the APIServices that this release registers, as a JSON list. */}}
{{- define "tidegauge.apiServices" -}}
{{- $names := list }}
{{- if .Values.apis.external }}
{{- $names = append $names "v1beta1.external.metrics.k8s.io" }}
{{- end }}
{{- if .Values.apis.custom }}
{{- $names = concat $names (list "v1beta2.custom.metrics.k8s.io" "v1beta1.custom.metrics.k8s.io") }}
{{- end }}
{{- toJson $names }}
{{- end }}

{{/* Not empty when the server issues its own certificates. */}}
{{- define "tidegauge.selfIssued" -}}
{{- if not (or .Values.tls.existingSecret .Values.tls.certManager.enabled) }}true{{ end }}
{{- end }}

{{- define "tidegauge.tlsSecret" -}}
{{- if .Values.tls.certManager.enabled }}
{{- .Release.Name }}-serving
{{- else }}
{{- .Values.tls.existingSecret | default (printf "%s-tls" .Release.Name) }}
{{- end }}
{{- end }}

{{/* The name that kube-apiserver verifies. */}}
{{- define "tidegauge.host" -}}
{{ .Release.Name }}.{{ .Release.Namespace }}.svc
{{- end }}

{{/* The text of the config file. */}}
{{- define "tidegauge.config" -}}
{{- $config := .Values.config | default (dict "sources" dict "metrics" dict) }}
{{- if kindIs "string" $config }}{{ $config }}{{ else }}{{ toYaml $config }}{{ end }}
{{- end }}

{{/* Not empty when the server reads teams' objects. */}}
{{- define "tidegauge.teams" -}}
{{- if or .Values.rbac.teams (hasKey (include "tidegauge.config" . | fromYaml) "teams") }}true{{ end }}
{{- end }}

{{/*
Grants something to a service account: ours, unless `subject` is given. With `rules` it makes a role for them; else it
binds the existing role named `role`. With `namespace` the grant holds there alone.
*/}}
{{- define "tidegauge.grant" -}}
{{- $release := .root.Release }}
{{- $name := printf "%s:%s:%s" $release.Namespace $release.Name .purpose }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $metadata := merge (dict "name" $name) (pick . "namespace") (include "tidegauge.labels" .root | fromYaml) }}
{{- with .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml . | nindent 2 }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .role | default $name }}
subjects:
  - kind: ServiceAccount
    {{- .subject | default (dict "name" $release.Name "namespace" $release.Namespace) | toYaml | nindent 4 }}
{{- end }}
