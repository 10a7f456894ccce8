# Starts a database, migrates it, and only then starts the front end. Apply crds/application.yaml
# and this file, and then:
#   apiVersion: example.com/v1
#   kind: Application
#   metadata: {name: shop}
#   spec: {image: example.com/shop:1}
# `kubectl wait application/shop --for=condition=Ready` returns once all three are ready.
# A new image is migrated before it is rolled out. While the database is down, nothing is deleted.
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: application, namespace: automation}
spec:
  serviceAccountName: application
  resourceKind: applications.example.com
  reportStatus: true
  reconcile: |
    WITH self.name + "-db" AS db
    WITH db, [{name: "PGHOST", value: db},
              {name: "PGPASSWORD", valueFrom: {secretKeyRef: {name: db, key: "password"}}}] AS env
    CREATE (:Secret {name: db, stringData: {password: randomToken(32)}})
    MERGE (:Service {name: db, spec: {clusterIP: "None", selector: {app: db}}})
    MERGE (database:StatefulSet {name: db, spec: {serviceName: db, selector: {matchLabels: {app: db}},
      volumeClaimTemplates: [{metadata: {name: "data"}, spec: {
        accessModes: ["ReadWriteOnce"], resources: {requests: {storage: "10Gi"}}}}],
      template: {metadata: {labels: {app: db}}, spec: {containers: [{
        name: "postgres", image: "postgres:17", readinessProbe: {tcpSocket: {port: 5432}},
        env: [{name: "POSTGRES_PASSWORD", valueFrom: env[1].valueFrom}],
        volumeMounts: [{name: "data", mountPath: "/var/lib/postgresql/data", subPath: "data"}]}]}}}})
    WAIT UNTIL ready(database)

    // It runs once for each image, also if the finished Job is deleted.
    MERGE (migration:Job {name: self.name + "-migrate", spec: {backoffLimit: 0,
      template: {spec: {restartPolicy: "Never", containers: [
        {name: "migrate", image: self.spec.image, args: ["migrate"], env: env}]}}}})
    WAIT UNTIL ready(migration)

    MERGE (:Service {name: self.name, spec: {selector: {app: self.name}, ports: [{port: 8080}]}})
    MERGE (:Deployment {name: self.name, spec: {
      replicas: self.spec.replicas, selector: {matchLabels: {app: self.name}},
      template: {metadata: {labels: {app: self.name}}, spec: {containers: [
        {name: "web", image: self.spec.image, env: env}]}}}})
