{{- /* Two mistakes that only the cluster can reveal. Without one, `lookup` finds nothing. */ -}}

{{- /* "own" or "other" for an object of a dynamic operator, else nothing. Takes (list $ OBJECT). */}}
{{- define "kubewright.whose" -}}
{{- $release := (first .).Release -}}
{{- $labels := (last .).metadata.labels | default dict -}}
{{- $notes := (last .).metadata.annotations | default dict -}}
{{- if and (eq (get $labels "app.kubernetes.io/part-of") "kubewright") (eq (get $labels "app.kubernetes.io/component") "dynamic") -}}
{{- and (eq (get $notes "meta.helm.sh/release-name") $release.Name) (eq (get $notes "meta.helm.sh/release-namespace") $release.Namespace) | ternary "own" "other" -}}
{{- end -}}
{{- end -}}

{{- if .Values.dynamic.enabled }}
{{- range (lookup "rbac.authorization.k8s.io/v1" "ClusterRoleBinding" "" "").items }}
{{- if eq (include "kubewright.whose" (list $ .)) "other" }}
{{- fail (printf "the ClusterRoleBinding %s is of another installation, and two would run each rule twice; remove that with `helm uninstall` or `kubewright operator remove`" .metadata.name) }}
{{- end }}
{{- end }}
{{- else }}
{{- range (lookup "apps/v1" "Deployment" .Release.Namespace "").items }}
{{- if eq (include "kubewright.whose" (list $ .)) "own" }}
{{- fail (printf "the dynamic operator's finalizers would stay; first run `kubewright operator remove -n %s --helm-release %s`" $.Release.Namespace $.Release.Name) }}
{{- end }}
{{- end }}
{{- end }}
