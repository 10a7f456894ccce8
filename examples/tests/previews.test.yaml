name: copies the template, follows it, and deletes the copy
rules: [../previews.yaml]
given:
  - ../crds/previews.yaml
  - {kind: Namespace, metadata: {name: staging, labels: {example.com/template: "true"}}}
  - {kind: ConfigMap, metadata: &web {name: web, namespace: staging}, data: {colour: red}}
  - {kind: Service, metadata: *web, spec: {ports: [{port: 80}]}}
  - kind: Deployment
    metadata: *web
    spec:
      replicas: 3
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: {containers: [{name: main, image: "app:1"}]}
  - {kind: Preview, metadata: {name: pr-42}, spec: {template: staging, images: {web: "app:pr-42"}}}
steps:
  - expect:
      - {kind: ConfigMap, metadata: &copy {name: web, namespace: preview-pr-42}, data: {colour: red}}
      - {kind: Service, metadata: *copy}
      - {kind: Deployment, metadata: *copy, spec: {replicas: 1, template: {spec: {containers: [{image: "app:pr-42"}]}}}}
  - delete: [ConfigMap/staging/web, Service/staging/web, Deployment/staging/web]
  - absent: [ConfigMap/preview-pr-42/web, Service/preview-pr-42/web, Deployment/preview-pr-42/web]
  # What is no longer selected loses what the rule owns for it.
  - patch:
      kind: DynamicOperator
      metadata: {name: previews, namespace: automation}
      spec: {selector: {matchLabels: {managed: "true"}}}
  - absent: Namespace/preview-pr-42
