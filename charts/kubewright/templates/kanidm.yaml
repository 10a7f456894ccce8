{{- if .Values.kanidm.enabled }}
{{- $own := .Values.kanidm }}
{{- $operator := set (include "kubewright.operator" (list . "kanidm") | fromYaml) "root" . }}
{{ include "kubewright.account" (set $operator "leases" (list "kaniop-leader")) }}
{{ include "kubewright.grant" (dict "operator" $operator "name" $operator.name "rules" (print (.Files.Get "files/kanidm/rules.yaml") (include "kubewright.rules.ownRoles" $operator))) }}

{{- $args := list
  (printf "--cluster-domain=%s" $own.clusterDomain)
  (printf "--idm-reconcile-interval-seconds=%d" (int $own.idmReconcileIntervalSeconds))
  (printf "--reset-links-in-events=%t" $own.resetLinksInEvents) }}
{{- if $own.webhook.enabled }}
{{ include "kubewright.webhook" $operator }}
{{- $args = concat $args (list "--webhook-bind-address=:9443" "--tls-cert=/etc/kubewright/tls.crt" "--tls-key=/etc/kubewright/tls.key") }}
{{- $_ := set $operator "ports" (list (dict "name" "webhook" "containerPort" 9443)) }}
{{- $_ := set $operator "config" (dict "secret" (dict "secretName" (print $operator.name "-webhook"))) }}
{{- end }}
{{- $_ := set $operator "env" (list (dict "name" "KUBEWRIGHT_IMAGE" "value" (include "kubewright.image" .))) }}
{{ include "kubewright.deployment" (set $operator "args" $args) }}
{{- end }}
