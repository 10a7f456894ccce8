name: reports a latest image in a pod, and in each kind of workload
rules: [../flag-risks.yaml]
given:
  - kind: Pod
    metadata: {name: web}
    spec: &pod
      containers: &latest [{name: main, image: app, resources: {limits: {cpu: "1", memory: 1Gi}}}]
  - {kind: PodTemplate, metadata: {name: web}, template: &template {metadata: {labels: {app: web}}, spec: *pod}}
  - {kind: ReplicationController, metadata: {name: web}, spec: {template: *template}}
  - {kind: Deployment, metadata: {name: web}, spec: &workload {selector: {matchLabels: {app: web}}, template: *template}}
  - {kind: ReplicaSet, metadata: {name: web}, spec: *workload}
  - {kind: StatefulSet, metadata: {name: web}, spec: *workload}
  - {kind: DaemonSet, metadata: {name: web}, spec: *workload}
  - {kind: Job, metadata: {name: web}, spec: &job {template: {spec: {restartPolicy: Never, containers: *latest}}}}
  - {kind: CronJob, metadata: {name: web}, spec: {schedule: "@daily", jobTemplate: {spec: *job}}}
steps:
  - findings:
      - {object: Pod/web, message: main runs the latest app}
      - {object: PodTemplate/web}
      - {object: ReplicationController/web}
      - {object: Deployment/web}
      - {object: ReplicaSet/web}
      - {object: StatefulSet/web}
      - {object: DaemonSet/web}
      - {object: Job/web}
      - {object: CronJob/web}
---
name: with Deny, refuses a pod with no limits
rules: [../flag-risks.yaml]
steps:
  - patch: {kind: DynamicOperator, metadata: {name: flag-risks, namespace: automation}, spec: {enforcement: Deny}}
  - admit:
      user: developer
      apply: {kind: Pod, metadata: {name: web}, spec: {containers: [{name: main, image: "app:1"}]}}
      refused: main has no cpu limit
  - admit:
      user: developer
      apply:
        kind: Pod
        metadata: {name: web}
        spec: {containers: [{name: main, image: "app:1", resources: {limits: {cpu: "1", memory: 1Gi}}}]}
  - findings: []
