name: starts the database, migrates it, and only then starts the front end
rules: [../application.yaml]
given:
  - ../crds/application.yaml
  - {kind: Application, metadata: {name: shop}, spec: {image: "shop:1"}}
steps:
  - absent: [Job/shop-migrate, Deployment/shop]
  - patch:
      kind: StatefulSet
      metadata: {name: shop-db}
      status: {observedGeneration: 1, replicas: 1, readyReplicas: 1, updatedReplicas: 1, currentReplicas: 1}
  - absent: Deployment/shop
  - patch:
      kind: Job
      metadata: {name: shop-migrate}
      status:
        startTime: 2030-01-01T00:00:00Z
        completionTime: 2030-01-01T00:00:00Z
        conditions:
          - {type: SuccessCriteriaMet, status: "True", lastTransitionTime: "2030-01-01T00:00:00Z"}
          - {type: Complete, status: "True", lastTransitionTime: "2030-01-01T00:00:00Z"}
  - expect: {kind: Deployment, metadata: {name: shop}, spec: {replicas: 2}}
  - patch: {kind: Application, metadata: {name: shop}, spec: {image: "shop:2"}}
  - expect:
      - {kind: Job, metadata: {name: shop-migrate}, spec: {template: {spec: {containers: [{image: "shop:2"}]}}}}
      - {kind: Deployment, metadata: {name: shop}, spec: {template: {spec: {containers: [{image: "shop:1"}]}}}}
  # What is no longer selected loses what the rule owns for it.
  - patch:
      kind: DynamicOperator
      metadata: {name: application, namespace: automation}
      spec: {selector: {matchLabels: {managed: "true"}}}
  - absent: [StatefulSet/shop-db, Service/shop-db, Job/shop-migrate, Deployment/shop]
