{{/*
What one shard of the dynamic operator needs to serve its policies' webhooks. Takes an operator,
with `shard`. The operator makes the certificate, the webhook configurations and the generated
policies itself, and gives them this ClusterRole as their owner, so that they go with it.
*/}}
{{- define "kubewright.admission" -}}
{{- $name := include "kubewright.deploymentName" . -}}
{{- $selector := set (include "kubewright.selector" . | fromYaml) "kubewright.dev/shard" .shard }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .namespace | quote }}
  labels: {{- include "kubewright.labels" . | nindent 4 }}
spec:
  selector: {{- toYaml $selector | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
{{ include "kubewright.grant" (dict "operator" . "name" (print $name "-admission") "rules" (include "kubewright.rules.webhooks" .)) }}
{{ include "kubewright.grant" (dict "operator" . "name" (print $name "-tls") "namespace" .namespace "rules" (include "kubewright.rules.certificate" .)) }}
{{- end -}}

{{- define "kubewright.rules.webhooks" -}}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  verbs: [get, list, watch]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [kubewright-policies{{ if ne .shard "default" }}-{{ .shard }}{{ end }}]
  verbs: [create, patch, delete]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [{{ include "kubewright.deploymentName" . }}-admission]
  verbs: [get]
{{- end -}}

{{- define "kubewright.rules.certificate" -}}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ include "kubewright.deploymentName" . }}-tls]
  verbs: [list, watch, create, patch]
{{- end -}}
