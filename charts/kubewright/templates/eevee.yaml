{{- if .Values.eevee.enabled }}
{{- $operator := set (include "kubewright.operator" (list . "eevee") | fromYaml) "root" . }}
{{- $namespace := $operator.namespace }}
{{- $grant := dict "operator" $operator "name" $operator.name "rules" (.Files.Get "files/eevee/rules.yaml") }}
{{- if not .Values.eevee.watchOtherNamespaces }}
{{- $_ := set $grant "namespace" $namespace }}
{{- end }}
{{ include "kubewright.account" (set $operator "leases" (list "eevee.kubewright.dev")) }}
{{ include "kubewright.grant" $grant }}

{{- /* Modules find the Secret and the Service by these two names. */}}
{{- $secret := "eevee-operator-api-token" }}
{{- if .Values.eevee.createApiToken }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $secret }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "kubewright.labels" $operator | nindent 4 }}
  annotations:
    {{- /* Modules outlive the operator, and cannot start without it. */}}
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
data:
  token: {{ lookup "v1" "Secret" $namespace $secret | dig "data" "token" "" | default (randAlphaNum 48 | b64enc) }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: eevee-eevee-operator-service
  namespace: {{ $namespace | quote }}
  labels: {{- include "kubewright.labels" $operator | nindent 4 }}
spec:
  selector: {{- include "kubewright.selector" $operator | nindent 4 }}
  ports:
    - {name: api, port: 9000, targetPort: api}

{{- $_ := set $operator "ports" (list (dict "name" "api" "containerPort" 9000)) }}
{{- $_ := set $operator "env" (list
  (dict "name" "NAMESPACE" "value" $namespace)
  (dict "name" "WATCH_OTHER_NAMESPACES" "value" (toString .Values.eevee.watchOtherNamespaces))
  (dict "name" "KUBEWRIGHT_IMAGE" "value" (include "kubewright.image" .))
  (dict "name" "HTTP_API_PORT" "value" "9000")
  (dict "name" "EEVEE_OPERATOR_API_TOKEN" "valueFrom" (dict "secretKeyRef" (dict "name" $secret "key" "token")))
) }}
{{ include "kubewright.deployment" $operator }}
{{- end }}
