{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "tidegauge.commonLabels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "tidegauge.selector" . | nindent 6 }}
  endpoints:
    # The secure port, so that the admin address can stay on loopback.
    - port: https
      scheme: https
      # The label `namespace` must stay the HPA's, and not become ours.
      honorLabels: true
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        serverName: {{ include "tidegauge.host" . }}
        ca:
          secret: {name: {{ include "tidegauge.tlsSecret" . | quote }}, key: ca.crt}
{{- end }}
