{{- /* On unless it is false: an upgrade with --reuse-values may not have the key. It lists so as to write none twice. */}}
{{- if and (ne (toString .Values.rbac.events) "false") (ne (toString .Values.rbac.watchHpas) "false") }}
{{- $rule := dict "apiGroups" (list "") "resources" (list "events") "verbs" (list "create" "list") }}
{{- include "tidegauge.grant" (dict "root" . "purpose" "events" "rules" (list $rule)) }}
{{- end }}
