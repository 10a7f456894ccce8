{{- $metrics := .Values.metrics }}
{{- $name := include "kubewright.fullname" . }}
{{- $labels := include "kubewright.labels" (dict "root" . "component" "monitoring") | fromYaml }}
{{- if and (not $metrics.enabled) (or $metrics.serviceMonitor.enabled $metrics.alerts.enabled) }}
{{- fail "metrics.serviceMonitor and metrics.alerts need metrics.enabled" }}
{{- end }}

{{- $namespaces := list }}
{{- range $component := list "dynamic" "eevee" "kanidm" }}
{{- if and $metrics.enabled (get $.Values $component).enabled }}
{{- $operator := set (include "kubewright.operator" (list $ $component) | fromYaml) "root" $ }}
{{- $namespaces = append $namespaces $operator.namespace }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $operator.name }}-metrics
  namespace: {{ $operator.namespace | quote }}
  labels: {{- include "kubewright.labels" $operator | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "kubewright.selector" $operator | nindent 4 }}
  ports:
    - {name: metrics, port: {{ include "kubewright.metricsPort" $ }}, targetPort: metrics}
{{- end }}
{{- end }}

{{- if and $metrics.enabled $metrics.secure }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-metrics-reader
  labels: {{- toYaml $labels | nindent 4 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- end }}

{{- if $metrics.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge dict $labels $metrics.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  {{- /* The alerts and the dashboard select job="kubewright". */}}
  jobLabel: app.kubernetes.io/part-of
  namespaceSelector:
    matchNames: {{ uniq $namespaces | toJson }}
  selector:
    matchLabels: {{- pick $labels "app.kubernetes.io/part-of" "app.kubernetes.io/instance" | toYaml | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ $metrics.serviceMonitor.interval }}
      {{- /* So that `namespace` is the rule's, and not the pod's. */}}
      honorLabels: true
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: operator
        - sourceLabels: [__meta_kubernetes_pod_label_kubewright_dev_shard]
          targetLabel: shard
      {{- if $metrics.secure }}
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        {{- /* Each process signs its own certificate. */}}
        insecureSkipVerify: true
      {{- end }}
{{- end }}

{{- if $metrics.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge dict $labels $metrics.alerts.labels | toYaml | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}

{{- if $metrics.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge dict $labels $metrics.dashboard.labels | toYaml | nindent 4 }}
data:
  kubewright.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
