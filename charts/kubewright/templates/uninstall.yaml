{{- /*
Before anything is deleted, a Job stops the operator and releases its finalizers. It runs as the
operator, which can reach whatever it holds, and may stop Deployments only for that time.
*/ -}}
{{- define "kubewright.rules.stop" -}}
- apiGroups: [apps]
  resources: [deployments]
  verbs: [list, delete]
- apiGroups: [apps]
  resources: [replicasets]
  verbs: [list]
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
{{- end -}}

{{- if .Values.dynamic.enabled }}
{{- $operator := set (include "kubewright.operator" (list . "dynamic") | fromYaml) "root" . }}
{{- $_ := set $operator "component" "uninstall" }}
{{- $name := printf "%s-uninstall" (include "kubewright.fullname" .) }}
{{- $hook := dict "helm.sh/hook" "pre-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{ include "kubewright.grant" (dict "operator" $operator "name" $name "namespace" $operator.namespace "annotations" $hook "rules" (include "kubewright.rules.stop" .)) }}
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
      labels: {{- merge (include "kubewright.labels" $operator | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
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
            - --namespace={{ .Release.Namespace }}
            - --helm-release={{ .Release.Name }}
{{- end }}
