{{- /*
Templates, since Helm never upgrades what is in crds/. Deleting a CRD deletes all its objects, and
deleting the policy would leave rules open to anyone, so Helm and Argo CD are told to keep them.
*/ -}}
{{- if .Values.installCRDs }}
{{- $wanted := list }}
{{- if .Values.dynamic.enabled }}
{{- $wanted = .Files.Get "files/dynamic/definitions.yaml" | fromYamlArray }}
{{- end }}
{{- if .Values.eevee.enabled }}
{{- $pascal := .Files.Get "files/eevee/definitions-pascal-case.yaml" | fromYamlArray }}
{{- range $index, $lower := .Files.Get "files/eevee/definitions.yaml" | fromYamlArray }}
{{- $other := index $pascal $index }}
{{- $usePascal := $.Values.eevee.pascalCase }}
{{- with lookup $lower.apiVersion $lower.kind "" $lower.metadata.name }}
{{- $usePascal = eq .spec.names.kind $other.spec.names.kind }}
{{- end }}
{{- $wanted = append $wanted (ternary $other $lower $usePascal) }}
{{- end }}
{{- end }}
{{- if .Values.kanidm.enabled }}
{{- $wanted = concat $wanted (.Files.Get "files/kanidm/definitions.yaml" | fromYamlArray) }}
{{- end }}
{{- range $wanted }}
---
{{ merge . (dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false"))) | toYaml }}
{{- end }}
{{- end }}
