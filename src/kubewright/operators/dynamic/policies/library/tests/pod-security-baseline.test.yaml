name: pod-security-host-process
library: [pod-security-host-process]
given:
  - {kind: Pod, metadata: {name: good}, spec: {containers: [{name: main, image: 'app:1'}]}}
steps:
  - findings: []
  - apply:
      - kind: Pod
        metadata: {name: bad}
        spec:
          hostNetwork: true
          securityContext: {windowsOptions: {hostProcess: true}}
          containers: [{name: main, image: 'app:1'}]
  - findings:
      - {object: Pod/bad, message: the pod is a host process}
---
name: pod-security-host-namespaces
library: [pod-security-host-namespaces]
given:
  - kind: Pod
    metadata: {name: good}
    spec: {hostPID: false, containers: [{name: main, image: 'app:1'}]}
steps:
  - findings: []
  - apply:
      - kind: Pod
        metadata: {name: bad}
        spec: {hostPID: true, containers: [{name: main, image: 'app:1'}]}
  - findings:
      - {object: Pod/bad, message: the pod sets hostPID}
---
name: pod-security-privileged
library: [pod-security-privileged]
given:
  - kind: Pod
    metadata: {name: good}
    spec: {containers: [{name: main, image: 'app:1', securityContext: {privileged: false}}]}
steps:
  - findings: []
  - apply:
      - kind: Pod
        metadata: {name: bad}
        spec: {containers: [{name: main, image: 'app:1', securityContext: {privileged: true}}]}
  - findings:
      - {object: Pod/bad, message: main is privileged}
---
name: pod-security-added-capabilities
library: [pod-security-added-capabilities]
given:
  - kind: Pod
    metadata: {name: good}
    spec:
      containers: [{name: main, image: 'app:1', securityContext: {capabilities: {add: [CHOWN]}}}]
steps:
  - findings: []
  - apply:
      - kind: Pod
        metadata: {name: bad}
        spec:
          containers:
            - {name: main, image: 'app:1', securityContext: {capabilities: {add: [NET_ADMIN]}}}
  - findings:
      - {object: Pod/bad, message: main adds NET_ADMIN}
---
name: pod-security-host-path
library: [pod-security-host-path]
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
          volumes: [{name: a, hostPath: {path: /etc}}]
          containers: [{name: main, image: 'app:1'}]
  - findings:
      - {object: Pod/bad, message: is the node's /etc}
---
name: pod-security-host-ports
library: [pod-security-host-ports]
given:
  - kind: Pod
    metadata: {name: good}
    spec: {containers: [{name: main, image: 'app:1', ports: [{containerPort: 80}]}]}
steps:
  - findings: []
  - apply:
      - kind: Pod
        metadata: {name: bad}
        spec:
          containers: [{name: main, image: 'app:1', ports: [{containerPort: 80, hostPort: 80}]}]
  - findings:
      - {object: Pod/bad, message: main takes the node's port 80}
---
name: pod-security-probe-hosts
library: [pod-security-probe-hosts]
given:
  - kind: Pod
    metadata: {name: good}
    spec: {containers: [{name: main, image: 'app:1', livenessProbe: {tcpSocket: {port: 80}}}]}
steps:
  - findings: []
  - apply:
      - kind: Pod
        metadata: {name: bad}
        spec:
          containers:
            - {name: main, image: 'app:1', livenessProbe: {tcpSocket: {port: 80, host: db}}}
  - findings:
      - {object: Pod/bad, message: main has a probe or hook with a host}
---
name: pod-security-apparmor
library: [pod-security-apparmor]
given:
  - kind: Pod
    metadata: {name: good}
    spec:
      containers:
        - {name: main, image: 'app:1', securityContext: {appArmorProfile: {type: RuntimeDefault}}}
steps:
  - findings: []
  - apply:
      - kind: Pod
        metadata: {name: bad}
        spec:
          securityContext: {appArmorProfile: {type: Unconfined}}
          containers: [{name: main, image: 'app:1'}]
  - findings:
      - {object: Pod/bad, message: the pod turns AppArmor off}
---
name: pod-security-selinux
library: [pod-security-selinux]
given:
  - kind: Pod
    metadata: {name: good}
    spec:
      containers:
        - {name: main, image: 'app:1', securityContext: {seLinuxOptions: {type: container_t}}}
steps:
  - findings: []
  - apply:
      - kind: Pod
        metadata: {name: bad}
        spec:
          containers:
            - {name: main, image: 'app:1', securityContext: {seLinuxOptions: {type: spc_t}}}
  - findings:
      - {object: Pod/bad, message: main has SELinux options of its own}
---
name: pod-security-proc-mount
library: [pod-security-proc-mount]
given:
  - kind: Pod
    metadata: {name: good}
    spec: {containers: [{name: main, image: 'app:1', securityContext: {procMount: Default}}]}
steps:
  - findings: []
  - apply:
      - kind: Pod
        metadata: {name: bad}
        spec:
          hostUsers: false
          containers: [{name: main, image: 'app:1', securityContext: {procMount: Unmasked}}]
  - findings:
      - {object: Pod/bad, message: main unmasks /proc}
---
name: pod-security-seccomp-unconfined
library: [pod-security-seccomp-unconfined]
given:
  - kind: Pod
    metadata: {name: good}
    spec:
      containers:
        - {name: main, image: 'app:1', securityContext: {seccompProfile: {type: RuntimeDefault}}}
steps:
  - findings: []
  - apply:
      - kind: Pod
        metadata: {name: bad}
        spec:
          containers:
            - {name: main, image: 'app:1', securityContext: {seccompProfile: {type: Unconfined}}}
  - findings:
      - {object: Pod/bad, message: main turns seccomp off}
---
name: pod-security-sysctls
library: [pod-security-sysctls]
given:
  - kind: Pod
    metadata: {name: good}
    spec:
      securityContext: {sysctls: [{name: net.ipv4.tcp_syncookies, value: '1'}]}
      containers: [{name: main, image: 'app:1'}]
steps:
  - findings: []
  - apply:
      - kind: Pod
        metadata: {name: bad}
        spec:
          securityContext: {sysctls: [{name: kernel.msgmax, value: '1'}]}
          containers: [{name: main, image: 'app:1'}]
  - findings:
      - {object: Pod/bad, message: the pod sets kernel.msgmax}
