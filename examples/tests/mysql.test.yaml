name: makes a server, reports on it, and keeps the data when the rest goes
rules: [../mysql.yaml]
given:
  - ../crds/mysql.yaml
  - {kind: MySQL, metadata: {name: shop}, spec: {version: "8.4", backupSchedule: "0 3 * * *"}}
steps:
  - expect:
      - {kind: CronJob, metadata: {name: shop-mysql}, spec: {schedule: "0 3 * * *"}}
      - {kind: MySQL, metadata: {name: shop}, status: {conditions: [{type: Ready, reason: ChildNotReady}]}}
  - patch:
      kind: StatefulSet
      metadata: {name: shop-mysql}
      status: {observedGeneration: 1, replicas: 1, readyReplicas: 1, updatedReplicas: 1, currentReplicas: 1}
  - expect:
      kind: MySQL
      metadata: {name: shop}
      status:
        endpoint: shop-mysql-0.shop-mysql.default.svc:3306
        conditions: [{type: Ready, status: "True"}]
  - patch: {kind: MySQL, metadata: {name: shop}, spec: {backupSchedule: null}}
  - absent: CronJob/shop-mysql
  # What is no longer selected loses what the rule owns for it.
  - patch:
      kind: DynamicOperator
      metadata: {name: mysql, namespace: automation}
      spec: {selector: {matchLabels: {managed: "true"}}}
  - absent: [StatefulSet/shop-mysql, Service/shop-mysql]
  - expect:
      - {kind: Secret, metadata: {name: shop-mysql}}
      - {kind: PersistentVolumeClaim, metadata: {name: shop-mysql-backups}}
