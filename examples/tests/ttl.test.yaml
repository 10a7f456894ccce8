name: deletes each kind when its time is up, and not before
rules: [../ttl.yaml]
given:
  - kind: Deployment
    metadata: &week {name: web, annotations: {example.com/ttl: 7d}}
    spec: &workload
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: {containers: [{name: main, image: "app:1"}]}
  - {kind: StatefulSet, metadata: *week, spec: *workload}
  - kind: Job
    metadata: *week
    spec:
      template: {spec: {restartPolicy: Never, containers: [{name: main, image: "app:1"}]}}
  - {kind: Service, metadata: *week, spec: {ports: [{port: 80}]}}
  - {kind: ConfigMap, metadata: {name: web, annotations: {example.com/ttl: 1h}}}
  - {kind: ConfigMap, metadata: {name: kept}}
steps:
  - advance: 6d23h59m59s
  - absent: ConfigMap/web
  - expect:
      - {kind: Deployment, metadata: {name: web}}
      - {kind: Service, metadata: {name: web}}
  - advance: 1s
  - absent: [Deployment/web, StatefulSet/web, Job/web, Service/web]
  - expect: {kind: ConfigMap, metadata: {name: kept}}
