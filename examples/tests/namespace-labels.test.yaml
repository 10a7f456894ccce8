name: copies the label down, leaves a workload's own, and withdraws it again
rules: [../namespace-labels.yaml]
given:
  - {kind: Namespace, metadata: {name: shop, labels: {team: sales}}}
  - kind: Deployment
    metadata: {name: web, namespace: shop}
    spec: &workload
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: {containers: [{name: main, image: "app:1"}]}
  - {kind: StatefulSet, metadata: {name: web, namespace: shop}, spec: *workload}
  - {kind: DaemonSet, metadata: {name: web, namespace: shop}, spec: *workload}
  - {kind: Deployment, metadata: {name: own, namespace: shop, labels: {team: ops}}, spec: *workload}
steps:
  - expect:
      - {kind: Deployment, metadata: {name: web, namespace: shop, labels: {team: sales}}}
      - {kind: StatefulSet, metadata: {name: web, namespace: shop, labels: {team: sales}}}
      - {kind: DaemonSet, metadata: {name: web, namespace: shop, labels: {team: sales}}}
  - patch: {kind: Namespace, metadata: {name: shop, labels: {team: null}}}
  - expect:
      - {kind: Deployment, metadata: {name: web, namespace: shop, labels: {team: null}}}
      - {kind: Deployment, metadata: {name: own, namespace: shop, labels: {team: ops}}}
