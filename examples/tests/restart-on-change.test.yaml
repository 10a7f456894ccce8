name: restarts for a change to data that is read, and for nothing else
rules: [../restart-on-change.yaml]
given:
  - {kind: ConfigMap, metadata: {name: settings}, data: {colour: red}}
  - {kind: Secret, metadata: {name: login}, stringData: {password: one, unread: one}}
  - kind: Deployment
    metadata: {name: web, labels: {example.com/restart-on-change: "true"}}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers:
            - name: main
              image: app:1
              envFrom: [{configMapRef: {name: settings}}]
              env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}]
steps:
  - patch: {kind: Secret, metadata: {name: login}, stringData: {unread: two}}
  - expect: {kind: Deployment, metadata: {name: web, generation: 1}}
  - patch: {kind: Secret, metadata: {name: login}, stringData: {password: two}}
  - expect: {kind: Deployment, metadata: {name: web, generation: 2}}
  - patch: {kind: ConfigMap, metadata: {name: settings}, data: {colour: blue}}
  - expect: {kind: Deployment, metadata: {name: web, generation: 3}}
