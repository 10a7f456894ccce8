name: service-selects-nothing
library: [service-selects-nothing]
given:
  - {kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}], selector: {app: web}}}
  - kind: Service
    metadata: {name: first}
    spec: {ports: [{port: 80}], selector: {statefulset.kubernetes.io/pod-name: db-0}}
  - {kind: Service, metadata: {name: manual}, spec: {ports: [{port: 80}]}}
  - kind: Pod
    metadata: {name: web, labels: {app: web}}
    spec: {containers: [{name: main, image: 'app:1'}]}
steps:
  - findings: []
  - delete: Pod/web
  - findings:
      - {object: Service/web, message: it selects nothing}
---
name: service-port-missing
library: [service-port-missing]
given:
  - kind: Service
    metadata: {name: web}
    spec: {ports: [{port: 80, targetPort: http}], selector: {app: web}}
  - kind: Service
    metadata: {name: elsewhere}
    spec: {ports: [{port: 80, targetPort: http}], selector: {app: other}}
  - kind: Pod
    metadata: {name: web, labels: {app: web}}
    spec: {containers: [{name: main, image: 'app:1', ports: [{name: http, containerPort: 80}]}]}
steps:
  - findings: []
  - delete: Pod/web
  - apply:
      - kind: Pod
        metadata: {name: web, labels: {app: web}}
        spec: {containers: [{name: main, image: 'app:1'}]}
  - findings:
      - {object: Service/web, message: nothing that it selects has a port named http}
---
name: ingress-without-service
library: [ingress-without-service]
given:
  - kind: Ingress
    metadata: {name: web}
    spec:
      defaultBackend: {service: {name: web, port: {name: http}}}
      rules:
        - http:
            paths:
              - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
  - {kind: Service, metadata: {name: web}, spec: {ports: [{name: http, port: 80}]}}
steps:
  - findings: []
  - patch:
      - {kind: Service, metadata: {name: web}, spec: {ports: [{name: http, port: 81}]}}
  - findings:
      - {object: Ingress/web, message: the Service web has no port 80}
---
name: route-without-service
library: [route-without-service]
given:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: httproutes.gateway.networking.k8s.io
      annotations: {api-approved.kubernetes.io: unapproved}
    spec:
      group: gateway.networking.k8s.io
      scope: Namespaced
      names: {kind: HTTPRoute, plural: httproutes}
      versions:
        - name: v1
          served: true
          storage: true
          schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
  - kind: HTTPRoute
    metadata: {name: web}
    spec: {rules: [{backendRefs: [{name: web}, {name: b, kind: Bucket}]}]}
  - {kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}
steps:
  - findings: []
  - delete: Service/web
  - findings:
      - {object: HTTPRoute/web, message: there is no Service default/web}
---
name: missing-configmap
library: [missing-configmap]
given:
  - kind: Pod
    metadata: {name: web}
    spec:
      volumes: [{name: a, configMap: {name: a}}]
      containers:
        - name: main
          image: 'app:1'
          envFrom: [{configMapRef: {name: a}}, {configMapRef: {name: b, optional: true}}]
  - kind: Pod
    metadata: {name: done}
    spec: {containers: [{name: main, image: 'app:1', envFrom: [{configMapRef: {name: old}}]}]}
    status: {phase: Succeeded}
  - {kind: ConfigMap, metadata: {name: a}}
steps:
  - findings: []
  - delete: ConfigMap/a
  - findings:
      - {object: Pod/web, message: there is no ConfigMap a}
---
name: missing-secret
library: [missing-secret]
given:
  - kind: Pod
    metadata: {name: web}
    spec:
      volumes: [{name: a, secret: {secretName: a}}, {name: b, emptyDir: {}}]
      containers: [{name: main, image: 'app:1'}]
  - {kind: Secret, metadata: {name: a}}
steps:
  - findings: []
  - delete: Secret/a
  - findings:
      - {object: Pod/web, message: there is no Secret a}
---
name: missing-key
library: [missing-key]
given:
  - kind: Pod
    metadata: {name: web}
    spec:
      containers:
        - name: main
          image: 'app:1'
          env: [{name: A, valueFrom: {secretKeyRef: {name: a, key: key}}}]
  - {kind: Secret, metadata: {name: a}, stringData: {key: x}}
steps:
  - findings: []
  - apply:
      - {kind: Secret, metadata: {name: a}, stringData: {other: x}}
  - findings:
      - {object: Pod/web, message: the Secret a has no key key}
---
name: missing-claim
library: [missing-claim]
given:
  - kind: Pod
    metadata: {name: web}
    spec:
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
      containers: [{name: main, image: 'app:1'}]
  - kind: PersistentVolumeClaim
    metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
steps:
  - findings: []
  - apply:
      - kind: Pod
        metadata: {name: typo}
        spec:
          volumes: [{name: data, persistentVolumeClaim: {claimName: date}}]
          containers: [{name: main, image: 'app:1'}]
  - findings:
      - {object: Pod/typo, message: there is no PersistentVolumeClaim date}
---
name: missing-service-account
library: [missing-service-account]
given:
  - {kind: ServiceAccount, metadata: {name: a}}
  - kind: Pod
    metadata: {name: web}
    spec: {serviceAccountName: a, containers: [{name: main, image: 'app:1'}]}
  - {kind: Pod, metadata: {name: plain}, spec: {containers: [{name: main, image: 'app:1'}]}}
steps:
  - findings: []
  - delete: ServiceAccount/a
  - findings:
      - {object: Pod/web, message: there is no ServiceAccount a}
---
name: autoscaler-without-target
library: [autoscaler-without-target]
given:
  - kind: HorizontalPodAutoscaler
    metadata: {name: web}
    spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
  - kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: 'app:1'}]}}
  - kind: StatefulSet
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: 'app:1'}]}}
steps:
  - findings: []
  - delete: Deployment/web
  - findings:
      - {object: HorizontalPodAutoscaler/web, message: there is no Deployment web}
---
name: budget-selects-nothing
library: [budget-selects-nothing]
given:
  - {kind: PodDisruptionBudget, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}}}
  - kind: Pod
    metadata: {name: web, labels: {app: web}}
    spec: {containers: [{name: main, image: 'app:1'}]}
steps:
  - findings: []
  - delete: Pod/web
  - findings:
      - {object: PodDisruptionBudget/web, message: it selects nothing}
---
name: budget-allows-no-eviction
library: [budget-allows-no-eviction]
given:
  - kind: PodDisruptionBudget
    metadata: {name: web}
    spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}
  - kind: PodDisruptionBudget
    metadata: {name: half}
    spec: {minAvailable: 50%, selector: {matchLabels: {app: web}}}
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 3
      selector: {matchLabels: {app: web}}
      template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: 'app:1'}]}}
steps:
  - findings: []
  - patch:
      - {kind: Deployment, metadata: {name: web}, spec: {replicas: 2}}
  - findings:
      - {object: PodDisruptionBudget/web, message: it needs every replica}
---
name: overlapping-budgets
library: [overlapping-budgets]
given:
  - {kind: PodDisruptionBudget, metadata: {name: a}, spec: {selector: {matchLabels: {app: web}}}}
  - {kind: PodDisruptionBudget, metadata: {name: b}, spec: {selector: {matchLabels: {app: db}}}}
  - kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: 'app:1'}]}}
steps:
  - findings: []
  - apply:
      - kind: PodDisruptionBudget
        metadata: {name: b}
        spec: {selector: {matchLabels: {app: web}}}
  - findings:
      - {object: Deployment/web, message: 'it is in the budgets a, b'}
---
name: host-claimed-twice
library: [host-claimed-twice]
given:
  - {kind: Ingress, metadata: {name: a}, spec: {rules: [{host: a.example}]}}
  - {kind: Ingress, metadata: {name: beside}, spec: {rules: [{host: a.example}]}}
  - kind: Ingress
    metadata: {name: b, namespace: blog}
    spec: {ingressClassName: own, rules: [{host: a.example}]}
steps:
  - findings: []
  - apply:
      - {kind: Ingress, metadata: {name: b, namespace: blog}, spec: {rules: [{host: a.example}]}}
  - findings:
      - {object: Ingress/a, message: a.example is also claimed in blog}
      - {object: Ingress/beside, message: a.example is also claimed in blog}
      - {object: Ingress/blog/b, message: a.example is also claimed in default}
---
name: webhook-without-service
library: [webhook-without-service]
given:
  - kind: ValidatingWebhookConfiguration
    metadata: {name: hook}
    webhooks:
      - name: hook.shop.example
        sideEffects: None
        admissionReviewVersions: [v1]
        clientConfig: {service: {namespace: default, name: hook}}
  - kind: MutatingWebhookConfiguration
    metadata: {name: hook}
    webhooks:
      - name: hook.shop.example
        sideEffects: None
        admissionReviewVersions: [v1]
        clientConfig: {service: {namespace: default, name: hook}}
  - {kind: Service, metadata: {name: hook}, spec: {ports: [{port: 80}]}}
steps:
  - findings: []
  - delete: Service/hook
  - findings:
      - {object: ValidatingWebhookConfiguration/hook, message: there is no Service default/hook}
      - {object: MutatingWebhookConfiguration/hook, message: there is no Service default/hook}
