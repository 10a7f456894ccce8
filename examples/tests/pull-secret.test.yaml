name: copies the Secret, follows it, and takes the copy away with the label
rules: [../pull-secret.yaml]
given:
  - {kind: Secret, metadata: {name: pull-secret, namespace: automation}, stringData: {token: one}}
  - {kind: Namespace, metadata: {name: shop, labels: {example.com/pull-secret: "true"}}}
  - {kind: Namespace, metadata: {name: blog}}
steps:
  - expect: {kind: Secret, metadata: {name: pull-secret, namespace: shop}, stringData: {token: one}}
  - absent: Secret/blog/pull-secret
  - patch: {kind: Secret, metadata: {name: pull-secret, namespace: automation}, stringData: {token: two}}
  - expect: {kind: Secret, metadata: {name: pull-secret, namespace: shop}, stringData: {token: two}}
  - patch: {kind: Namespace, metadata: {name: shop, labels: {example.com/pull-secret: null}}}
  - absent: Secret/shop/pull-secret
