{{/* One RBAC rule. Takes (list "plural[.group]" VERBS). */}}
{{- define "kubewright.rule" -}}
{{- $parts := splitn "." 2 (first .) -}}
{{- list (dict "apiGroups" (list ($parts._1 | default "")) "resources" (list $parts._0) "verbs" (last .)) | toYaml -}}
{{- end -}}

{{/*
A role and its binding to an operator's account. Takes a dict of `operator`, `name`, `rules` as
YAML, a `namespace` unless it is for the whole cluster, and optional `annotations`.
*/}}
{{- define "kubewright.grant" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" -}}
{{- $metadata := merge
  (pick . "name" "namespace" "annotations")
  (dict "labels" (include "kubewright.labels" .operator | fromYaml)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ .operator.account.name | quote }}
    namespace: {{ .operator.namespace | quote }}
{{- end -}}

{{/* It reads any Lease, since it takes over the rules of a shard that has been removed. */}}
{{- define "kubewright.rules.election" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: {{ toJson .leases }}
  verbs: [update]
{{- if .hasFinalizers }}
{{ include "kubewright.rules.ownNamespace" . }}
{{- end }}
{{- end -}}

{{- define "kubewright.rules.reviews" -}}
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end -}}

{{/* An account, and the rights that any process needs. Takes an operator, with `leases` added. */}}
{{- define "kubewright.account" -}}
{{- if .account.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .account.name | quote }}
  namespace: {{ .namespace | quote }}
  labels: {{- include "kubewright.labels" . | nindent 4 }}
  {{- with .account.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{ include "kubewright.grant" (dict "operator" . "name" (print .name "-election") "namespace" .namespace "rules" (include "kubewright.rules.election" .)) }}
{{- if and .root.Values.metrics.enabled .root.Values.metrics.secure }}
{{ include "kubewright.grant" (dict "operator" . "name" (print .name "-reviews") "rules" (include "kubewright.rules.reviews" .)) }}
{{- end }}
{{- end -}}
