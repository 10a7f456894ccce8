name: unpinned-image
library: [unpinned-image]
given:
  - {kind: Pod, metadata: {name: web}, spec: {containers: [{name: main, image: 'host:5000/app:1'}]}}
  - {kind: Pod, metadata: {name: b}, spec: {containers: [{name: main, image: 'app@sha256:0a'}]}}
steps:
  - findings: []
  - delete: Pod/web
  - apply:
      - kind: Pod
        metadata: {name: web}
        spec: {containers: [{name: main, image: 'host:5000/app'}]}
  - findings:
      - {object: Pod/web, message: 'main runs whatever host:5000/app is at the time'}
---
name: missing-requests
library: [missing-requests]
given:
  - kind: Pod
    metadata: {name: web}
    spec:
      containers:
        - {name: main, image: 'app:1', resources: {requests: {cpu: '1'}, limits: {memory: 1Gi}}}
steps:
  - findings: []
  - delete: Pod/web
  - apply:
      - kind: Pod
        metadata: {name: web}
        spec: {containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}}}]}
  - findings:
      - {object: Pod/web, message: main requests no memory}
---
name: missing-probe
library: [missing-probe]
given:
  - kind: Pod
    metadata: {name: web}
    spec:
      containers:
        - name: main
          image: 'app:1'
          ports: [{containerPort: 80}]
          readinessProbe: {tcpSocket: {port: 80}}
  - {kind: Pod, metadata: {name: worker}, spec: {containers: [{name: main, image: 'app:1'}]}}
steps:
  - findings: []
  - delete: Pod/web
  - apply:
      - kind: Pod
        metadata: {name: web}
        spec: {containers: [{name: main, image: 'app:1', ports: [{containerPort: 80}]}]}
  - findings:
      - {object: Pod/web, message: 'it has ports, and no readiness probe'}
---
# The certificate runs from 2029-12-01 to 2030-03-01.
name: expiring-certificate
library: [expiring-certificate]
given:
  - kind: Secret
    metadata: {name: a}
    type: kubernetes.io/tls
    stringData:
      tls.key: ""
      tls.crt: |
        -----BEGIN CERTIFICATE-----
        MIIBGjCBwaADAgECAgEBMAoGCCqGSM49BAMCMBcxFTATBgNVBAMMDHNob3AuZXhh
        bXBsZTAeFw0yOTEyMDEwMDAwMDBaFw0zMDAzMDEwMDAwMDBaMBcxFTATBgNVBAMM
        DHNob3AuZXhhbXBsZTBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABJVlzan64ZJV
        Yokj4blEfxNPwtAxMBYEB9pTrclkltthulJnAyn/oHRYd2vfrrJE1gOeWIfj0k2O
        htdczSQ4GYwwCgYIKoZIzj0EAwIDSAAwRQIgVkx16akweWKnfbz6hyHiyz5jUi5T
        Mvz0II5E7rCFXLICIQDXaBm6YBezLfa9HDDo/6tunnK5xFX8CDeIRW2HI3a8Kg==
        -----END CERTIFICATE-----
  - kind: Secret
    metadata: {name: empty}
    type: kubernetes.io/tls
    stringData: {tls.key: "", tls.crt: ""}
steps:
  - findings: []
  - advance: 46d
  - findings:
      - {object: Secret/a, message: 'its certificate has expired, or is about to'}
---
name: unused-configmap
library: [unused-configmap]
given:
  - {kind: ConfigMap, metadata: {name: a}}
  - kind: Pod
    metadata: {name: web}
    spec: {containers: [{name: main, image: 'app:1', envFrom: [{configMapRef: {name: a}}]}]}
steps:
  - findings: []
  - delete: Pod/web
  - findings:
      - {object: ConfigMap/a, message: nothing uses it}
---
name: unused-secret
library: [unused-secret]
given:
  - {kind: Secret, metadata: {name: a}}
  - kind: Pod
    metadata: {name: web}
    spec: {imagePullSecrets: [{name: a}], containers: [{name: main, image: 'app:1'}]}
steps:
  - findings: []
  - delete: Pod/web
  - findings:
      - {object: Secret/a, message: nothing uses it}
---
name: unused-claim
library: [unused-claim]
given:
  - kind: PersistentVolumeClaim
    metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - kind: Pod
    metadata: {name: web}
    spec:
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
      containers: [{name: main, image: 'app:1'}]
steps:
  - findings: []
  - delete: Pod/web
  - findings:
      - {object: PersistentVolumeClaim/data, message: nothing uses it}
---
name: removed-api-version
library: [removed-api-version]
steps:
  - scan:
      manifests:
        - {kind: CronJob, metadata: {name: a}}
        - {kind: PodDisruptionBudget, metadata: {name: a}}
        - {kind: HorizontalPodAutoscaler, metadata: {name: a}}
        - {kind: Ingress, metadata: {name: a}}
      findings: []
  - scan:
      manifests:
        - {apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: a}}
        - {apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: a}}
        - {apiVersion: autoscaling/v2beta2, kind: HorizontalPodAutoscaler, metadata: {name: a}}
        - {apiVersion: networking.k8s.io/v1beta1, kind: Ingress, metadata: {name: a}}
      findings:
        - {object: CronJob/a, message: batch/v1beta1 is gone; use batch/v1}
        - {object: PodDisruptionBudget/a, message: use policy/v1}
        - {object: HorizontalPodAutoscaler/a, message: use autoscaling/v2}
        - {object: Ingress/a, message: use networking.k8s.io/v1}
---
name: removed-api-extensions-ingress
library: [removed-api-extensions-ingress]
steps:
  - scan:
      manifests:
        - {kind: Ingress, metadata: {name: a}}
      findings: []
  - scan:
      manifests:
        - {apiVersion: extensions/v1beta1, kind: Ingress, metadata: {name: a}}
      findings:
        - {object: Ingress/a, message: extensions/v1beta1 is gone}
---
name: removed-api-pod-security-policy
library: [removed-api-pod-security-policy]
steps:
  - scan:
      manifests:
        - {kind: ConfigMap, metadata: {name: a}}
      findings: []
  - scan:
      manifests:
        - {apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: a}}
      findings:
        - {object: PodSecurityPolicy/a, message: use Pod Security admission}
