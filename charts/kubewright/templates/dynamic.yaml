{{- define "kubewright.rules.dynamic" -}}
- apiGroups: [cyphernetes-operator.cyphernet.es]
  resources: [dynamicoperators]
  verbs: [get, list, watch, patch]
- apiGroups: [cyphernetes-operator.cyphernet.es]
  resources: [dynamicoperators/status]
  verbs: [patch]
- apiGroups: [kubewright.dev]
  resources: [ruleledgers]
  verbs: [get, list, create, patch, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch]
{{- /* To make these where no other tool has. An apply that creates needs both verbs. */}}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [reports.openreports.io, clusterreports.openreports.io]
  verbs: [create, patch]
- apiGroups: [openreports.io]
  resources: [reports, clusterreports]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  resourceNames: [dynamicoperators.kubewright.dev]
  verbs: [get, list, watch]
{{- end -}}

{{- define "kubewright.rules.kinds" -}}
{{- if .Values.dynamic.allKinds }}
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection, bind, escalate]
{{- end }}
{{- range .Values.managedKinds }}
{{ include "kubewright.rule" (list . (list "get" "list" "watch" "create" "patch" "delete")) }}
{{- if not (contains "/" .) }}
{{ include "kubewright.rule" (list (regexReplaceAll "^[^.]+" . "${0}/status") (list "patch")) }}
{{- end }}
{{- end }}
{{- range .Values.extraPermissions }}
{{ include "kubewright.rule" (list .kind .verbs) }}
{{- end }}
{{- end -}}

{{- if .Values.dynamic.enabled }}
{{- $operator := set (include "kubewright.operator" (list . "dynamic") | fromYaml) "root" . }}
{{- $name := $operator.name }}
{{- $leases := list }}
{{- range .Values.dynamic.shards }}
{{- $leases = append $leases (eq . "default" | ternary "8ab42d44.cyphernet.es" (print . ".dynamic.kubewright.dev")) }}
{{- end }}
{{ include "kubewright.account" (set $operator "leases" $leases) }}
{{ include "kubewright.grant" (dict "operator" $operator "name" $name "rules" (print (include "kubewright.rules.dynamic" .) "\n" (include "kubewright.rules.ownRoles" $operator))) }}
{{- with include "kubewright.rules.kinds" . }}
{{ include "kubewright.grant" (dict "operator" $operator "name" (print $name "-kinds") "rules" .) }}
{{- end }}
{{- range .Values.dynamic.impersonateIn }}
{{ include "kubewright.grant" (dict "operator" $operator "name" (print $name "-impersonate") "namespace" . "rules" (include "kubewright.rule" (list "serviceaccounts" (list "impersonate")))) }}
{{- end }}

{{- $args := list }}
{{- with .Values.dynamic.relationships }}
{{- $file := dict "relationships" . | toYaml }}
{{- $args = list "--relationships=/etc/kubewright/relationships.yaml" }}
{{- $_ := set $operator "config" (dict "configMap" (dict "name" $name)) }}
{{- $_ := set $operator "annotations" (dict "kubewright.dev/relationships" (sha256sum $file)) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ $operator.namespace | quote }}
  labels: {{- include "kubewright.labels" $operator | nindent 4 }}
data: {{- dict "relationships.yaml" $file | toYaml | nindent 2 }}
{{- end }}

{{- with .Values.dynamic.notifyHosts }}
{{- $args = append $args (print "--notify-hosts=" (join "," .)) }}
{{- end }}

{{- range .Values.dynamic.shards }}
{{- $_ := set $operator "shard" . }}
{{- $own := prepend $args (print "--shard=" .) }}
{{- if $.Values.dynamic.admission.enabled }}
{{- $own = append $own (print "--admission-service=" (include "kubewright.deploymentName" $operator)) }}
{{- $_ := set $operator "ports" (list (dict "name" "webhook" "containerPort" 9443)) }}
{{ include "kubewright.admission" $operator }}
{{- end }}
{{ include "kubewright.deployment" (set $operator "args" $own) }}
{{- end }}
{{- end }}
