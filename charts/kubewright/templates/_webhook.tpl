{{/* The Kanidm operator's webhook: its Service, certificate and registration. Takes an operator. */}}
{{- define "kubewright.webhook" -}}
{{- $name := print .name "-webhook" -}}
{{- $host := printf "%s.%s.svc" $name .namespace -}}
{{- $labels := include "kubewright.labels" . | fromYaml -}}
{{- $metadata := dict "name" $name "namespace" .namespace "labels" $labels | toJson -}}
{{- $authority := "" }}
---
apiVersion: v1
kind: Service
metadata: {{ $metadata }}
spec:
  selector: {{- include "kubewright.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
{{- if .own.webhook.certManager }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{ $metadata }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{ $metadata }}
spec:
  secretName: {{ $name }}
  dnsNames: [{{ $host }}]
  issuerRef: {name: {{ $name }}}
{{- else }}
{{- $data := (lookup "v1" "Secret" .namespace $name).data }}
{{- if not $data }}
{{- $ca := genCA "kubewright-ca" 3650 }}
{{- $made := genSignedCert $name nil (list $host) 3650 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $made.Cert) "tls.key" (b64enc $made.Key) }}
{{- end }}
{{- $authority = get $data "ca.crt" }}
---
apiVersion: v1
kind: Secret
metadata: {{ $metadata }}
type: kubernetes.io/tls
data: {{ toJson $data }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels: {{ toJson $labels }}
  {{- if not $authority }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .namespace }}/{{ $name }}
  {{- end }}
webhooks:
  {{- range $path, $plural := dict "group" "kanidmgroups" "person" "kanidmpersonaccounts" "oauth2" "kanidmoauth2clients" "service-account" "kanidmserviceaccounts" }}
  - name: {{ $plural }}.kubewright.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    rules:
      - {apiGroups: [kaniop.rs], apiVersions: [v1beta1], operations: [CREATE], resources: [{{ $plural }}]}
    clientConfig:
      service: {name: {{ $name }}, namespace: {{ quote $.namespace }}, path: /validate-kanidm-{{ $path }}}
      {{- with $authority }}
      caBundle: {{ . }}
      {{- end }}
  {{- end }}
{{- end -}}
