{{- /* Values that contradict each other. The schema could refuse them too, but could not say why. */}}
{{- if and .Values.config .Values.existingConfigMap }}
{{- fail "config and existingConfigMap are both set: choose one" }}
{{- end }}
{{- if and .Values.tls.existingSecret .Values.tls.certManager.enabled }}
{{- fail "tls.existingSecret and tls.certManager.enabled are both set: choose one" }}
{{- end }}
{{- if ne (empty .Values.tls.existingSecret) (empty .Values.tls.caBundle) }}
{{- fail "tls.existingSecret and tls.caBundle go together: kube-apiserver verifies the pair with that CA" }}
{{- end }}
{{- if contains "PRIVATE KEY" .Values.tls.caBundle }}
{{- fail "tls.caBundle holds a private key, which the APIService would publish: give the CA's certificate alone" }}
{{- end }}
{{- if and .Values.rbac.watchNamespaces (not .Values.rbac.watch) }}
{{- fail "rbac.watchNamespaces limits rbac.watch, which is empty: name the resources, such as [pods]" }}
{{- end }}
{{- if and .Values.rbac.teamNamespaces (not (include "tidegauge.teams" .)) }}
{{- fail "rbac.teamNamespaces limits the rights for teams, which are off: set rbac.teams" }}
{{- end }}
