{{- if not .Values.existingConfigMap }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tidegauge.metadata" . | nindent 2 }}
data:
  {{- dict "config.yaml" (include "tidegauge.config" .) | toYaml | nindent 2 }}
{{- end }}
