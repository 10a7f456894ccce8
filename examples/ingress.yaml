# Routes a host name to the first port of each Service that asks for one:
#   kubectl annotate service web example.com/host=shop.example.com
# The Ingress follows the Service, and goes with the annotation.
# A host that another namespace already routes gets no Ingress, so nobody can take its traffic.
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: ingress, namespace: automation}
spec:
  serviceAccountName: ingress
  resourceKind: services
  deleteLimit: {count: 20, per: 1h}
  reconcile: |
    // An Ingress with an empty host would take the traffic of every host.
    WITH self.metadata.annotations["example.com/host"] AS host WHERE host <> ""
    OPTIONAL MATCH (other:Ingress {namespace: ""})
    WHERE other.metadata.namespace <> self.metadata.namespace AND other.spec.rules[*].host = host
    OPTIONAL MATCH (own:Ingress {name: self.name}) WHERE own.spec.rules[*].host = host
    WITH DISTINCT host, other IS NULL OR own IS NOT NULL AS isOurs WHERE isOurs
    MERGE (:Ingress {name: self.name, spec: {rules: [{host: host, http: {paths: [{
      path: "/", pathType: "Prefix",
      backend: {service: {name: self.name, port: {number: self.spec.ports[0].port}}}}]}}]}})
