# Copies a template namespace for each Preview, and deletes the copy with it. Apply
# crds/previews.yaml and this file, and then:
#   kubectl label namespace staging example.com/template=true
#   apiVersion: example.com/v1
#   kind: Preview
#   metadata: {name: pr-42}
#   spec: {template: staging, images: {web: example.com/shop:pr-42}}
# `images` gives the first container of a Deployment another image. Secrets are not copied.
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
