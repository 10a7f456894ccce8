# Copies a template namespace for each Preview, and deletes the copy with it. Apply
# crds/previews.yaml and this file, and then:
#   kubectl label namespace staging example.com/template=true
#   apiVersion: example.com/v1
#   kind: Preview
#   metadata: {name: pr-42}
#   spec: {template: staging, images: {web: example.com/shop:pr-42}}
# `images` gives the first container of a Deployment another image. Secrets are not copied.
apiVersion: v1
kind: ServiceAccount
metadata: {name: previews, namespace: automation}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: automation-previews}
rules:
  - {apiGroups: [example.com], resources: [previews], verbs: [get, list, watch]}
  - {apiGroups: [example.com], resources: [previews/status], verbs: [patch]}
  - apiGroups: [""]
    resources: [namespaces, configmaps, services]
    verbs: &own [get, list, watch, create, patch, delete]
  - {apiGroups: [apps], resources: [deployments], verbs: *own}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: automation-previews}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: automation-previews}
subjects: [{kind: ServiceAccount, name: previews, namespace: automation}]
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: previews, namespace: automation}
spec:
  serviceAccountName: previews
  resourceKind: previews.example.com
  reportStatus: true
  reconcile: |
    // Without this label, anyone who may make a Preview could copy any namespace.
    MATCH (template:Namespace {name: self.spec.template})
    WAIT UNTIL template.metadata.labels["example.com/template"] = "true"
    MERGE (:Namespace {name: "preview-" + self.name,
                       metadata: {annotations: {"kubewright.dev/prune": "always"}}});

    MATCH (c:ConfigMap {namespace: self.spec.template}) WHERE c.name <> "kube-root-ca.crt"
    MERGE (:ConfigMap {name: c.name, namespace: "preview-" + self.name, data: c.data});

    // The copy gets an address and node ports of its own.
    MATCH (s:Service {namespace: self.spec.template})
    MERGE (:Service {name: s.name, namespace: "preview-" + self.name, spec: s.spec});

    MATCH (d:Deployment {namespace: self.spec.template})
    MERGE (copy:Deployment {name: d.name, namespace: "preview-" + self.name, spec: d.spec})
    SET copy.spec.replicas = 1,
        copy.spec.template.spec.containers[0].image = self.spec.images[d.name]
