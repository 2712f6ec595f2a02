apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "tidegauge.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "tidegauge.selector" . | nindent 6 }}
