name: deletes a claim seven days after its last use
rules: [../unused-claims.yaml]
given:
  - kind: PersistentVolumeClaim
    metadata: {name: scratch, labels: {example.com/delete-when-unused: "true"}}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - kind: Pod
    metadata: {name: web}
    spec:
      containers: [{name: main, image: "app:1"}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: scratch}}]
steps:
  - advance: 30d
  - delete: Pod/web
  - advance: 6d23h
  - expect:
      kind: PersistentVolumeClaim
      metadata: {name: scratch, annotations: {example.com/unused-since: "2030-01-31T00:00:00Z"}}
  - advance: 1h
  - absent: PersistentVolumeClaim/scratch
