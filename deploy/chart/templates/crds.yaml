{{- /* A template, since Helm never upgrades what is in a chart's crds directory. */}}
{{- if and (include "tidegauge.teams" .) (ne (toString .Values.crds) "false") }}
{{ .Files.Get "files/crds.yaml" }}
{{- end }}
