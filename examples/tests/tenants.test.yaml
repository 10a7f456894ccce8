name: onboards a team, and archives before it deletes
rules: [../tenants.yaml]
given:
  - ../crds/tenants.yaml
  - {kind: Tenant, metadata: {name: shop}, spec: {envs: [dev], admins: [shop-team]}}
steps:
  - expect:
      - {kind: Tenant, metadata: {name: shop}, status: {conditions: [{type: Ready, status: "True"}]}}
      - {kind: ResourceQuota, metadata: &own {name: tenant, namespace: shop-dev}, spec: {hard: {requests.memory: 8Gi}}}
      - {kind: NetworkPolicy, metadata: *own}
      - {kind: RoleBinding, metadata: *own, subjects: [{name: shop-team}]}
  - delete: Tenant/shop
  - expect:
      - {kind: Tenant, metadata: {name: shop}}
      - {kind: Namespace, metadata: {name: shop-dev, deletionTimestamp: null}}
  - patch:
      kind: Job
      metadata: {name: archive-*, namespace: automation}
      status:
        startTime: 2030-01-01T00:00:00Z
        completionTime: 2030-01-01T00:00:00Z
        conditions:
          - {type: SuccessCriteriaMet, status: "True", lastTransitionTime: "2030-01-01T00:00:00Z"}
          - {type: Complete, status: "True", lastTransitionTime: "2030-01-01T00:00:00Z"}
  - absent: [Tenant/shop, Namespace/shop-dev]
---
name: leaves a dropped environment alone, and prunes what the rule no longer states
rules: [../tenants.yaml]
given:
  - ../crds/tenants.yaml
  - {kind: Tenant, metadata: {name: shop}, spec: {envs: [dev, prod], admins: [shop-team]}}
steps:
  - patch: {kind: Tenant, metadata: {name: shop}, spec: {envs: [prod]}}
  - patch:
      kind: DynamicOperator
      metadata: {name: tenants, namespace: automation}
      spec: {reconcile: 'UNWIND self.spec.envs AS env MERGE (:Namespace {name: self.name + "-" + env})'}
  - absent: [ResourceQuota/shop-prod/tenant, NetworkPolicy/shop-prod/tenant, RoleBinding/shop-prod/tenant]
  - expect: {kind: ResourceQuota, metadata: {name: tenant, namespace: shop-dev}}
