name: posts each Monday at eight
rules: [../weekly-report.yaml]
time: 2030-01-01T08:00:00Z # a Tuesday
given:
  - {kind: Secret, metadata: {name: weekly-report, namespace: automation}, stringData: {url: "https://chat.example"}}
  - kind: Deployment
    metadata: {name: web, namespace: shop}
    spec:
      replicas: 3
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: {containers: [{name: main, image: "app:1"}]}
steps:
  - advance: 5d
  - notified: []
  - advance: 1d
  - notified: "namespace: shop, deployments: 1, replicas: 3, unready: 1, oldestInDays: 6"
