name: sleeps at eight, and wakes to the size that was set meanwhile
rules: [../sleep-at-night.yaml]
time: 2030-01-01T19:00:00Z
given:
  - kind: Deployment
    metadata: {name: web, labels: {example.com/sleep-at-night: "true"}}
    spec:
      replicas: 3
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: {containers: [{name: main, image: "app:1"}]}
steps:
  - expect: {kind: Deployment, metadata: {name: web}, spec: {replicas: 3}}
  - advance: 1h
  - expect: {kind: Deployment, metadata: {name: web}, spec: {replicas: 0}}
  - patch: {kind: Deployment, metadata: {name: web}, spec: {replicas: 5}}
  - expect: {kind: Deployment, metadata: {name: web}, spec: {replicas: 0}}
  - advance: 11h
  - expect: {kind: Deployment, metadata: {name: web}, spec: {replicas: 5}}
