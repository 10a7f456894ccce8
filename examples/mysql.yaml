# A whole operator in YAML. Apply crds/mysql.yaml and this file, and then ask for a database:
#   apiVersion: example.com/v1
#   kind: MySQL
#   metadata: {name: shop}
#   spec: {version: "8.4", backupSchedule: "0 3 * * *"}
# Deleting a MySQL keeps its data, its backups and its password; one of the same name gets them.
# The servers do not replicate: the endpoint and the backups are those of the first.
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: mysql, namespace: automation}
spec:
  serviceAccountName: mysql
  resourceKind: mysqls.example.com
  reportStatus: true
  deleteLimit: {count: 30, per: 1h}
  reconcile: |
    // reportStatus adds Ready. The rest comes first, to be kept up even if a write below is refused.
    WITH self.name + "-mysql" AS name
    OPTIONAL MATCH (servers:StatefulSet {name: name})
    OPTIONAL MATCH (backup:CronJob {name: name})
    WITH *, backup.status.active IS NULL AND backup.status.lastScheduleTime >
            coalesce(backup.status.lastSuccessfulTime, backup.metadata.creationTimestamp) AS failed
    KEEP self.status.readyReplicas = coalesce(servers.status.readyReplicas, 0),
         self.status.endpoint =
           name + "-0." + name + "." + self.metadata.namespace + ".svc:" + self.spec.port,
         self.status.lastBackupTime = backup.status.lastSuccessfulTime,
         self.status.conditions = [{type: "BackupFailed",
                                    status: CASE WHEN failed THEN "True" ELSE "False" END}];

    WITH self.name + "-mysql" AS name, {"example.com/mysql": self.name} AS labels,
         {accessModes: ["ReadWriteOnce"], resources: {requests: {storage: "10Gi"}}} AS disk
    WITH *, {secretKeyRef: {name: name, key: "password"}} AS password

    // CREATE makes an object once and never deletes it. MERGE keeps one as it is stated here.
    CREATE (:Secret {name: name, stringData: {password: randomToken(32)}})
    MERGE (:Service {name: name, spec: {
      clusterIP: "None", selector: labels, ports: [{name: "mysql", port: self.spec.port}]}})
    MERGE (:StatefulSet {name: name, spec: {
      serviceName: name, replicas: self.spec.replicas, selector: {matchLabels: labels},
      volumeClaimTemplates: [{metadata: {name: "data"}, spec: disk}],
      template: {metadata: {labels: labels}, spec: {containers: [{
        name: "mysql", image: "mysql:" + self.spec.version, args: ["--port=" + self.spec.port],
        env: [{name: "MYSQL_ROOT_PASSWORD", valueFrom: password}],
        resources: self.spec.resources,
        readinessProbe: {tcpSocket: {port: self.spec.port}},
        volumeMounts: [{name: "data", mountPath: "/var/lib/mysql", subPath: "mysql"}]}]}}}})

    // Without a schedule the rest is not stated, so an earlier CronJob is pruned.
    WITH * WHERE self.spec.backupSchedule <> ""
    CREATE (:PersistentVolumeClaim {name: name + "-backups", spec: disk})
    MERGE (:CronJob {name: name, spec: {
      schedule: self.spec.backupSchedule, concurrencyPolicy: "Forbid",
      jobTemplate: {spec: {template: {spec: {
        restartPolicy: "Never",
        volumes: [{name: "backups", persistentVolumeClaim: {claimName: name + "-backups"}}],
        containers: [{
          name: "dump", image: "mysql:" + self.spec.version,
          env: [{name: "MYSQL_PWD", valueFrom: password},
                {name: "MYSQL_HOST", value: name + "-0." + name},
                {name: "MYSQL_TCP_PORT", value: toString(self.spec.port)}],
          // One file for each day of the week, replaced only by a whole dump.
          command: ["sh", "-ec", "cd /backups; mysqldump -A --single-transaction > new; "
                                 + "mv new `date +%a`.sql"],
          volumeMounts: [{name: "backups", mountPath: "/backups"}]}]}}}}}})
