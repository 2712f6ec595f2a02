{{- if include "tidegauge.selfIssued" . }}
# The server fills it. It is listed here so that uninstalling removes it.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "tidegauge.tlsSecret" . }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "tidegauge.labels" . | nindent 2 }}
type: Opaque
{{- else if .Values.tls.certManager.enabled }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "tidegauge.metadata" . | nindent 2 }}
spec:
  secretName: {{ include "tidegauge.tlsSecret" . }}
  dnsNames: [{{ include "tidegauge.host" . }}]
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{ .Values.tls.certManager.issuerRef | default (dict "name" (printf "%s-ca" .Release.Name)) | toJson }}
{{- if not .Values.tls.certManager.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ .Release.Name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  {{- include "tidegauge.labels" . | nindent 2 }}
spec:
  ca: {secretName: {{ .Release.Name }}-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ .Release.Name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  {{- include "tidegauge.labels" . | nindent 2 }}
spec:
  isCA: true
  commonName: tidegauge-ca
  secretName: {{ .Release.Name }}-ca
  duration: 87600h
  # With the same key, pairs signed before a renewal still verify after it.
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: {{ .Release.Name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ .Release.Name }}-self-signed
  namespace: {{ .Release.Namespace | quote }}
  {{- include "tidegauge.labels" . | nindent 2 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
