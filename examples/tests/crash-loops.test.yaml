name: scales down at the tenth crash
rules: [../crash-loops.yaml]
given:
  - kind: Deployment
    metadata: {name: web, labels: {example.com/stop-crash-loops: "true"}}
    spec: &workload
      replicas: 2
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: {containers: [{name: main, image: "app:1"}]}
  - kind: ReplicaSet
    metadata: {name: web-1, ownerReferences: [{kind: Deployment, name: web}]}
    spec: *workload
  - kind: Pod
    metadata: {name: web-1-a, ownerReferences: [{kind: ReplicaSet, name: web-1}]}
    spec: {containers: [{name: main, image: "app:1"}]}
    status: {containerStatuses: [{name: main, restartCount: 9, state: &crashed {waiting: {reason: CrashLoopBackOff}}}]}
steps:
  - expect: {kind: Deployment, metadata: {name: web}, spec: {replicas: 2}}
  - patch:
      kind: Pod
      metadata: {name: web-1-a}
      status: {containerStatuses: [{name: main, restartCount: 10, state: *crashed}]}
  - expect:
      kind: Deployment
      metadata: {name: web, annotations: {example.com/stopped: "web-1-a kept crashing; replicas was 2"}}
      spec: {replicas: 0}
