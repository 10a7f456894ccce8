name: pod-security-volume-types
library: [pod-security-volume-types]
given:
  - kind: Pod
    metadata: {name: good}
    spec: {volumes: [{name: a, emptyDir: {}}], containers: [{name: main, image: 'app:1'}]}
steps:
  - findings: []
  - apply:
      - kind: Pod
        metadata: {name: bad}
        spec:
          volumes: [{name: a, nfs: {server: nas, path: /a}}]
          containers: [{name: main, image: 'app:1'}]
  - findings:
      - {object: Pod/bad, message: the volume a is of a type that is not allowed}
---
name: pod-security-privilege-escalation
library: [pod-security-privilege-escalation]
given:
  - kind: Pod
    metadata: {name: good}
    spec:
      containers: [{name: main, image: 'app:1', securityContext: {allowPrivilegeEscalation: false}}]
steps:
  - findings: []
  - apply:
      - {kind: Pod, metadata: {name: bad}, spec: {containers: [{name: main, image: 'app:1'}]}}
  - findings:
      - {object: Pod/bad, message: main allows privilege escalation}
---
name: pod-security-run-as-non-root
library: [pod-security-run-as-non-root]
given:
  - kind: Pod
    metadata: {name: good}
    spec: {securityContext: {runAsNonRoot: true}, containers: [{name: main, image: 'app:1'}]}
steps:
  - findings: []
  - apply:
      - {kind: Pod, metadata: {name: bad}, spec: {containers: [{name: main, image: 'app:1'}]}}
  - findings:
      - {object: Pod/bad, message: main may run as root}
---
name: pod-security-run-as-user
library: [pod-security-run-as-user]
given:
  - kind: Pod
    metadata: {name: good}
    spec: {containers: [{name: main, image: 'app:1', securityContext: {runAsUser: 1000}}]}
steps:
  - findings: []
  - apply:
      - kind: Pod
        metadata: {name: bad}
        spec: {containers: [{name: main, image: 'app:1', securityContext: {runAsUser: 0}}]}
  - findings:
      - {object: Pod/bad, message: main runs as root}
---
name: pod-security-seccomp-profile
library: [pod-security-seccomp-profile]
given:
  - kind: Pod
    metadata: {name: good}
    spec:
      securityContext: {seccompProfile: {type: RuntimeDefault}}
      containers: [{name: main, image: 'app:1'}]
steps:
  - findings: []
  - apply:
      - {kind: Pod, metadata: {name: bad}, spec: {containers: [{name: main, image: 'app:1'}]}}
  - findings:
      - {object: Pod/bad, message: main has no seccomp profile}
---
name: pod-security-drop-capabilities
library: [pod-security-drop-capabilities]
given:
  - kind: Pod
    metadata: {name: good}
    spec:
      containers:
        - name: main
          image: 'app:1'
          securityContext: {capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}}
steps:
  - findings: []
  - apply:
      - kind: Pod
        metadata: {name: bad}
        spec:
          containers:
            - {name: main, image: 'app:1', securityContext: {capabilities: {drop: [NET_RAW]}}}
  - findings:
      - {object: Pod/bad, message: main keeps capabilities}
