name: keeps a budget while there are several replicas
rules: [../disruption-budgets.yaml]
given:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 2
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: {containers: [{name: main, image: "app:1"}]}
steps:
  - expect: {kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 1}}
  - patch: {kind: Deployment, metadata: {name: web}, spec: {replicas: 1}}
  - absent: PodDisruptionBudget/web
