{{/* Short enough for "-dynamic-SHARD" to fit in 63 characters. */}}
{{- define "kubewright.fullname" -}}
{{- $name := .Values.nameOverride | default .Chart.Name -}}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) -}}
{{- $full := .Values.fullnameOverride | default $joined -}}
{{- if gt (len $full) 34 -}}
{{- $full = printf "%s-%s" (trunc 27 $full | trimAll "-.") (sha256sum $full | trunc 6) -}}
{{- end -}}
{{- $full | replace "." "-" -}}
{{- end -}}

{{- define "kubewright.image" -}}
{{- printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) -}}
{{- end -}}

{{/*
What the templates below need to know about one operator, as YAML. Takes (list $ "dynamic").
A template that says "takes an operator" takes this, with the chart's root as `root`.
*/}}
{{- define "kubewright.operator" -}}
{{- $root := first . -}}
{{- $component := last . -}}
{{- $own := get $root.Values $component -}}
{{- $account := $own.serviceAccount | default $root.Values.serviceAccount -}}
{{- $name := printf "%s-%s" (include "kubewright.fullname" $root) $component -}}
{{- if not (or $account.create $account.name) -}}
{{- fail (printf "name the %s operator's ServiceAccount, since the chart is not to create it" $component) -}}
{{- end -}}
{{- dict
  "component" $component
  "name" $name
  "namespace" ($own.namespace | default $root.Release.Namespace)
  "account" (merge (dict "name" ($account.name | default $name)) $account)
  "own" $own
  "hasFinalizers" (ne $component "eevee")
  | toYaml -}}
{{- end -}}

{{/* Takes an operator, with `shard` if it has one. */}}
{{- define "kubewright.deploymentName" -}}
{{ .name }}{{ if and .shard (ne .shard "default") }}-{{ .shard }}{{ end }}
{{- end -}}

{{/* Takes an operator. */}}
{{- define "kubewright.selector" -}}
app.kubernetes.io/part-of: kubewright
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .component }}
{{- end -}}

{{/* Takes an operator. `kubewright operator remove` finds its way by these. */}}
{{- define "kubewright.labels" -}}
{{ include "kubewright.selector" . }}
app.kubernetes.io/name: {{ .root.Values.nameOverride | default .root.Chart.Name | quote }}
app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end -}}
