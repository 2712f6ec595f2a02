apiVersion: v1
kind: Service
metadata:
  {{- include "tidegauge.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "tidegauge.selector" . | nindent 4 }}
  ports:
    - name: https
      port: {{ .Values.port }}
      targetPort: https
