name: keeps a policy and a quota for as long as the label is there
rules: [../namespace-defaults.yaml]
given:
  - {kind: Namespace, metadata: {name: shop, labels: {example.com/defaults: "true"}}}
steps:
  - patch: {kind: ResourceQuota, metadata: {name: default, namespace: shop}, spec: {hard: {pods: "500"}}}
  - expect:
      - {kind: ResourceQuota, metadata: {name: default, namespace: shop}, spec: {hard: {pods: "100"}}}
      - {kind: NetworkPolicy, metadata: {name: default, namespace: shop}, spec: {policyTypes: [Ingress]}}
  - patch: {kind: Namespace, metadata: {name: shop, labels: {example.com/defaults: null}}}
  - absent: [ResourceQuota/shop/default, NetworkPolicy/shop/default]
