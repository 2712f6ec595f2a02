apiVersion: v1
kind: Namespace
metadata:
  name: tidegauge
  labels:
    pod-security.kubernetes.io/enforce: restricted
