name: routes a host to the first Service that asks, until it no longer does
rules: [../ingress.yaml]
given:
  - kind: Service
    metadata: {name: web, annotations: &host {example.com/host: shop.example.com}}
    spec: {ports: [{port: 80}]}
steps:
  - apply: {kind: Service, metadata: {name: thief, namespace: blog, annotations: *host}, spec: {ports: [{port: 80}]}}
  - expect: {kind: Ingress, metadata: {name: web}, spec: {rules: [{host: shop.example.com}]}}
  - absent: Ingress/blog/thief
  - patch: {kind: Service, metadata: {name: web, annotations: {example.com/host: null}}}
  - absent: Ingress/web
