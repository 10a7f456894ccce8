{{- /*
Deleting an object that a dead operator holds gives no error: kubectl just waits. This policy adds
a warning with the way out. It refuses nothing, and Argo CD deletes it after all the rest.
*/ -}}
{{- if or .Values.dynamic.enabled .Values.kanidm.enabled }}
{{- $name := printf "%s-finalizers" (include "kubewright.fullname" .) }}
{{- $metadata := dict
  "name" $name
  "labels" (include "kubewright.labels" (dict "root" . "component" "warning") | fromYaml)
  "annotations" (dict "argocd.argoproj.io/sync-wave" "-1") }}
{{- $remove := printf "kubewright operator remove -n %s --helm-release %s" .Release.Namespace .Release.Name }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], operations: [DELETE], resources: ["*"], scope: "*"}
  matchConditions:
    - name: has-finalizers
      expression: oldObject != null && has(oldObject.metadata.finalizers)
  variables:
    - name: again
      expression: has(oldObject.metadata.deletionTimestamp)
  {{- /* On an operator's own RBAC at once; on users' objects when they are deleted again. */}}
  validations:
    {{- if .Values.dynamic.enabled }}
    - expression: >-
        !oldObject.metadata.finalizers.exists(f,
        f.endsWith('.kubewright.dev/if-stuck-run-kubewright-operator-remove')
        || variables.again && f.startsWith('kubewright.dev/'))
      message: "this waits for the Kubewright operator; if that is not running, start it, or uninstall it with: {{ $remove }}"
    {{- end }}
    {{- if .Values.kanidm.enabled }}
    - expression: >-
        !oldObject.metadata.finalizers.exists(f,
        f.endsWith('.kubewright.dev/if-stuck-run-kubewright-operator-remove--operators-kanidm')
        || variables.again && f.endsWith('.kaniop.rs/finalizer'))
      message: "this waits for the Kanidm operator; if that is not running, start it, or uninstall it with: {{ $remove }} --operators kanidm"
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Warn]
{{- end }}
