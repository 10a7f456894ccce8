{{/*
An operator that puts finalizers on users' objects releases them when its installation is deleted.
To keep its rights until then, it has a finalizer on its own account, roles and bindings. So it is
told their names, and may patch them. RBAC lets no role be patched to grant more than it has.
*/}}

{{/* The roles besides its main one that can be revoked on their own, as JSON. Takes an operator. */}}
{{- define "kubewright.grants" -}}
{{- $grants := list -}}
{{- if eq .component "dynamic" -}}
{{- if include "kubewright.rules.kinds" .root -}}
{{- $grants = list (printf "ClusterRole/%s-kinds" .name) (printf "ClusterRoleBinding/%s-kinds" .name) -}}
{{- end -}}
{{- range .root.Values.dynamic.impersonateIn -}}
{{- $grants = concat $grants (list (printf "Role/%s/%s-impersonate" . $.name) (printf "RoleBinding/%s/%s-impersonate" . $.name)) -}}
{{- end -}}
{{- end -}}
{{- toJson $grants -}}
{{- end -}}

{{/* The variables that name them, as YAML. Takes an operator, with `shard` if it has one. */}}
{{- define "kubewright.installation" -}}
- name: KUBEWRIGHT_INSTALLATION
  value: {{ list
    (printf "Deployment/%s/%s" .namespace (include "kubewright.deploymentName" .))
    (printf "Namespace/%s" .namespace)
    (printf "ServiceAccount/%s/%s" .namespace .account.name)
    (printf "Role/%s/%s-election" .namespace .name)
    (printf "RoleBinding/%s/%s-election" .namespace .name)
    (printf "ClusterRole/%s" .name)
    (printf "ClusterRoleBinding/%s" .name)
    | join "," | quote }}
{{- with include "kubewright.grants" . | fromJsonArray }}
- name: KUBEWRIGHT_GRANTS
  value: {{ join "," . | quote }}
{{- end }}
{{- end -}}

{{/* For its Role in its own namespace. Takes an operator. */}}
{{- define "kubewright.rules.ownNamespace" -}}
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [serviceaccounts]
  resourceNames: [{{ quote .account.name }}]
  verbs: [get, list, watch, patch]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  resourceNames: [{{ .name }}-election]
  verbs: [get, list, watch, patch]
{{- end -}}

{{/* For its ClusterRole. Takes an operator. */}}
{{- define "kubewright.rules.ownRoles" -}}
{{- $isDynamic := eq .component "dynamic" -}}
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [{{ quote .namespace }}]
  verbs: [get, list, watch]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles, clusterrolebindings]
  resourceNames: [{{ quote .name }}{{ if $isDynamic }}, {{ .name }}-kinds{{ end }}]
  verbs: [get, list, watch, patch]
{{- if $isDynamic }}
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  resourceNames: [{{ .name }}-impersonate]
  verbs: [get, list, watch, patch]
{{- end }}
{{- end -}}
