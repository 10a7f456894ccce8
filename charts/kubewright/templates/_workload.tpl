{{/* The part of a pod's spec that the operators and the uninstall Job share. Takes an operator. */}}
{{- define "kubewright.pod" -}}
{{- $values := .root.Values -}}
serviceAccountName: {{ .account.name | quote }}
automountServiceAccountToken: true
{{- /* A Service named kubewright-something would set variables that the program reads as flags. */}}
enableServiceLinks: false
{{- with $values.podSecurityContext }}
securityContext: {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- end -}}

{{/* The same for their container. */}}
{{- define "kubewright.container" -}}
{{- $values := .root.Values -}}
image: {{ include "kubewright.image" .root | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{- with $values.securityContext }}
securityContext: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with mergeOverwrite (deepCopy ($values.resources | default dict)) (.own.resources | default dict) }}
resources: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{/*
Takes an operator, with any of these added: `shard`, `args`, `env`, `ports`, `annotations`, and
`config`, the source of a volume for /etc/kubewright.
*/}}
{{- define "kubewright.deployment" -}}
{{- $values := .root.Values -}}
{{- $shard := empty .shard | ternary dict (dict "kubewright.dev/shard" .shard) -}}
{{- $selector := merge (include "kubewright.selector" . | fromYaml) $shard -}}
{{- $labels := merge (include "kubewright.labels" . | fromYaml) $shard -}}
{{- $env := .env | default list -}}
{{- if .hasFinalizers -}}
{{- $env = concat $env (include "kubewright.installation" . | fromYamlArray) -}}
{{- end -}}
{{- with $values.otlp.endpoint -}}
{{- $env = append $env (dict "name" "OTEL_EXPORTER_OTLP_ENDPOINT" "value" .) -}}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "kubewright.deploymentName" . }}
  namespace: {{ .namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  replicas: {{ $values.replicaCount }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge dict $labels ($values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with merge dict (.annotations | default dict) ($values.podAnnotations | default dict) }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "kubewright.pod" . | nindent 6 }}
      {{- if .hasFinalizers }}
      {{- /* Time to release them, if the pod is stopping because its Deployment was deleted. */}}
      terminationGracePeriodSeconds: 60
      {{- end }}
      {{- if gt (int $values.replicaCount) 1 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- toYaml $selector | nindent 14 }}
      {{- end }}
      containers:
        - name: operator
          {{- include "kubewright.container" . | nindent 10 }}
          args:
            - run
            - --operators={{ .component }}
            {{- /* Also for one replica, since two pods overlap during an upgrade. */}}
            - --leader-elect
            - --leader-election-namespace={{ .namespace }}
            - --loglevel={{ $values.logLevel }}
            - --health-probe-bind-address=:8081
            {{- if $values.metrics.enabled }}
            - --metrics-bind-address=:{{ include "kubewright.metricsPort" .root }}
            - --metrics-secure={{ $values.metrics.secure }}
            {{- end }}
            {{- range concat (.args | default list) (.own.extraArgs | default list) }}
            - {{ quote . }}
            {{- end }}
          {{- with concat $env (.own.extraEnv | default list) }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: probes, containerPort: 8081}
            {{- if $values.metrics.enabled }}
            - {name: metrics, containerPort: {{ include "kubewright.metricsPort" .root }}}
            {{- end }}
            {{- range .ports }}
            - {{ toJson . }}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if .config }}
            - {name: config, mountPath: /etc/kubewright, readOnly: true}
            {{- end }}
      volumes:
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 8Mi}
        {{- with .config }}
        - {{ merge (dict "name" "config") . | toJson }}
        {{- end }}
{{- end -}}

{{- define "kubewright.metricsPort" -}}
{{- .Values.metrics.secure | ternary 8443 8080 -}}
{{- end -}}
