{{- $apiServices := include "tidegauge.apiServices" . | fromJsonArray }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tidegauge.metadata" . | nindent 2 }}
  {{- with (.Values.serviceAccount).annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}

{{- /* Ask kube-apiserver who a caller is and what they may read. */}}
{{- include "tidegauge.grant" (dict "root" . "purpose" "auth-delegator" "role" "system:auth-delegator") }}
{{- include "tidegauge.grant" (dict "root" . "purpose" "auth-reader" "role" "extension-apiserver-authentication-reader" "namespace" "kube-system") }}

{{- /* The HPA's built-in role has this too, unless a cluster has trimmed it. */}}
{{- $readMetrics := list (dict "apiGroups" (list "external.metrics.k8s.io" "custom.metrics.k8s.io") "resources" (list "*") "verbs" (list "get" "list")) }}
{{- $autoscaler := dict "name" "horizontal-pod-autoscaler" "namespace" "kube-system" }}
{{- include "tidegauge.grant" (dict "root" . "purpose" "autoscaler" "rules" $readMetrics "subject" $autoscaler) }}

{{- /* On unless it is false: an upgrade with --reuse-values may not have the key. */}}
{{- if ne (toString .Values.rbac.watchHpas) "false" }}
{{- $hpas := dict "apiGroups" (list "autoscaling") "resources" (list "horizontalpodautoscalers") "verbs" (list "list" "watch") }}
{{- $workloads := dict "apiGroups" (list "apps") "resources" (list "deployments" "statefulsets") "verbs" (list "list" "watch") }}
{{- include "tidegauge.grant" (dict "root" . "purpose" "hpas" "rules" (list $hpas $workloads)) }}
{{- end }}

{{- if or .Values.rbac.forward (include "tidegauge.config" . | fromYaml).forward }}
{{- include "tidegauge.grant" (dict "root" . "purpose" "forward" "rules" $readMetrics) }}
{{- end }}

{{- if include "tidegauge.selfIssued" . }}
{{- $secret := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list (printf "%s-tls" .Release.Name)) "verbs" (list "get" "watch" "create" "patch") }}
{{- $service := dict "apiGroups" (list "") "resources" (list "services") "resourceNames" (list .Release.Name) "verbs" (list "get") }}
{{- include "tidegauge.grant" (dict "root" . "purpose" "certificates" "rules" (list $secret $service) "namespace" .Release.Namespace) }}
{{- $rule := dict "apiGroups" (list "apiregistration.k8s.io") "resources" (list "apiservices") }}
{{- $known := list "v1beta1.external.metrics.k8s.io" "v1beta2.custom.metrics.k8s.io" "v1beta1.custom.metrics.k8s.io" }}
{{- $bundles := list (merge (dict "resourceNames" $known "verbs" (list "get" "watch")) $rule) }}
{{- if $apiServices }}
{{- $bundles = append $bundles (merge (dict "resourceNames" $apiServices "verbs" (list "patch")) $rule) }}
{{- end }}
{{- include "tidegauge.grant" (dict "root" . "purpose" "ca-bundle" "rules" $bundles) }}
{{- end }}

{{- $watch := list }}
{{- range .Values.rbac.watch }}
{{- $parts := splitn "." 2 . }}
{{- $watch = append $watch (dict "apiGroups" (list (default "" $parts._1)) "resources" (list $parts._0) "verbs" (list "list" "watch")) }}
{{- end }}
{{- if $watch }}
{{- range .Values.rbac.watchNamespaces }}
{{- include "tidegauge.grant" (dict "root" $ "purpose" "watch" "rules" $watch "namespace" .) }}
{{- else }}
{{- include "tidegauge.grant" (dict "root" $ "purpose" "watch" "rules" $watch) }}
{{- end }}
{{- end }}

{{- if include "tidegauge.teams" . }}
{{- $kinds := list "metricsources" "metrics" }}
{{- $objects := dict "apiGroups" (list "tidegauge.io") "resources" $kinds "verbs" (list "list" "watch") }}
{{- $status := dict "apiGroups" (list "tidegauge.io") "resources" (list "metricsources/status" "metrics/status") "verbs" (list "patch") }}
{{- /* The server asks only for labelled Secrets, but RBAC cannot go by labels. Pods and Services tell whose an address is. */}}
{{- $core := dict "apiGroups" (list "") "resources" (list "secrets" "pods" "services") "verbs" (list "list" "watch") }}
{{- $rules := list $objects $status $core }}
{{- range .Values.rbac.teamNamespaces | default ((include "tidegauge.config" . | fromYaml).teams).namespaces | default list | uniq }}
{{- include "tidegauge.grant" (dict "root" $ "purpose" "teams" "rules" $rules "namespace" .) }}
{{- else }}
{{- include "tidegauge.grant" (dict "root" $ "purpose" "teams" "rules" $rules) }}
{{- end }}

{{- /* Kubernetes passes what view may do on to edit, and that on to admin. */}}
{{- $view := list (dict "apiGroups" (list "tidegauge.io") "resources" $kinds "verbs" (list "get" "list" "watch")) (first $readMetrics) }}
{{- $edit := list (dict "apiGroups" (list "tidegauge.io") "resources" $kinds "verbs" (list "create" "update" "patch" "delete" "deletecollection")) }}
{{- range $role, $rules := dict "view" $view "edit" $edit }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s:%s:%s" $.Release.Namespace $.Release.Name $role | quote }}
  {{- include "tidegauge.labels" $ | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
{{- end }}
