{{- /*
Before Helm deletes anything, a Job stops an operator and releases its finalizers, which covers an
operator that is not running. It runs as the operator, which can reach whatever it holds.

`helm template` prints hooks like any other object, so the Job may also be applied with no uninstall
in sight. It acts only if Helm's record of the release says `uninstalling`. A rollback reuses this
text under a later revision, so it may read the records of twenty.
*/ -}}
{{- define "kubewright.rules.stop" -}}
{{- $release := .root.Release -}}
{{- $records := list -}}
{{- range until 20 -}}
{{- $records = append $records (printf "sh.helm.release.v1.%s.v%d" $release.Name (add $release.Revision .)) -}}
{{- end -}}
{{- $deployments := list -}}
{{- range eq .component "dynamic" | ternary .root.Values.dynamic.shards (list "") -}}
{{- $deployments = append $deployments (include "kubewright.deploymentName" (dict "name" $.name "shard" .)) -}}
{{- end -}}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: {{ toJson $records }}
  verbs: [get]
- apiGroups: [apps]
  resources: [deployments]
  resourceNames: {{ toJson $deployments }}
  verbs: [delete]
- apiGroups: [apps]
  resources: [replicasets]
  verbs: [list]
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
{{- end -}}

{{- range $component, $suffix := dict "dynamic" "uninstall" "kanidm" "uninstall-kanidm" }}
{{- if (get $.Values $component).enabled }}
{{- $operator := set (include "kubewright.operator" (list $ $component) | fromYaml) "root" $ }}
{{- $rules := include "kubewright.rules.stop" $operator }}
{{- $env := include "kubewright.installation" $operator }}
{{- $_ := set $operator "component" $suffix }}
{{- $name := printf "%s-%s" (include "kubewright.fullname" $) $suffix }}
{{- $hook := dict "helm.sh/hook" "pre-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{ include "kubewright.grant" (dict "operator" $operator "name" $name "namespace" $operator.namespace "annotations" $hook "rules" $rules) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ $operator.namespace | quote }}
  labels: {{- include "kubewright.labels" $operator | nindent 4 }}
  annotations: {{- merge (dict "helm.sh/hook-weight" "1") $hook | toYaml | nindent 4 }}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 280
  {{- /* Helm leaves a Job that failed, and its log says why. */}}
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels: {{- merge (include "kubewright.labels" $operator | fromYaml) ($.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $.Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "kubewright.pod" $operator | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: uninstall
          {{- include "kubewright.container" $operator | nindent 10 }}
          args:
            - operator
            - remove
            - --namespace={{ $.Release.Namespace }}
            - --helm-release={{ $.Release.Name }}
            - --helm-revision={{ $.Release.Revision }}
            - --operators={{ $component }}
          env: {{- $env | nindent 12 }}
{{- end }}
{{- end }}
