# For each rule outside the Pod Security Standards: objects that pass, and a merge patch to one of
# them, or null to delete it, after which the rule says this. test_library.py adds apiVersions, the
# Namespace and each pod's container.
service-selects-nothing:
  objects:
    Service/web: {spec: {selector: {app: web}}}
    Service/first: {spec: {selector: {statefulset.kubernetes.io/pod-name: db-0}}}
    Service/manual: {}
    Pod/web: {metadata: {labels: {app: web}}}
  change: {Pod/web: null}
  says: it selects nothing
service-port-missing:
  objects:
    Service/web: {spec: {selector: {app: web}, ports: [{port: 80, targetPort: http}, {port: 81}]}}
    Service/elsewhere: {spec: {selector: {app: other}, ports: [{port: 80, targetPort: http}]}}
    Pod/web: {metadata: {labels: {app: web}}, container: {ports: [{name: http, containerPort: 1}]}}
  change: {Pod/web: {container: {ports: null}}}
  says: nothing that it selects has a port named http
ingress-without-service:
  objects:
    Ingress/web:
      spec:
        defaultBackend: {service: {name: web, port: {name: http}}}
        rules: [{http: {paths: [{backend: {service: {name: web, port: {number: 80}}}}]}}]
    Service/web: {spec: {ports: [{name: http, port: 80}]}}
  change: {Service/web: {spec: {ports: [{name: http, port: 81}]}}}
  says: the Service web has no port 80
route-without-service:
  objects:
    HTTPRoute/web: {spec: {rules: [{backendRefs: [{name: web}, {name: b, kind: Bucket}]}]}}
    Service/web: {}
  change: {Service/web: null}
  says: there is no Service shop/web
missing-configmap:
  objects:
    Pod/web:
      spec: {volumes: [{name: a, configMap: {name: a}}, {name: b, emptyDir: {}}]}
      container: {envFrom: [{configMapRef: {name: a}}, {configMapRef: {name: b, optional: true}}]}
    Pod/done: {status: {phase: Succeeded}, container: {envFrom: [{configMapRef: {name: old}}]}}
    ConfigMap/a: {}
  change: {ConfigMap/a: null}
  says: there is no ConfigMap a
missing-secret:
  objects:
    Pod/web: {spec: {volumes: [{name: a, secret: {secretName: a}}, {name: b, emptyDir: {}}]}}
    Secret/a: {}
  change: {Secret/a: null}
  says: there is no Secret a
missing-key:
  objects:
    Pod/web: {container: {env: [{name: A, valueFrom: {secretKeyRef: {name: a, key: tls.key}}}]}}
    Secret/a: {stringData: {tls.key: hunter2}}
  change: {Secret/a: {stringData: {tls.key: null, other: x}}}
  says: the Secret a has no key tls.key
missing-claim:
  objects:
    Pod/web: {spec: {volumes: [{name: a, persistentVolumeClaim: {claimName: a}}]}}
    PersistentVolumeClaim/a: {}
  change: {PersistentVolumeClaim/a: null}
  says: there is no PersistentVolumeClaim a
missing-service-account:
  objects: {Pod/web: {spec: {serviceAccountName: a}}, Pod/plain: {}, ServiceAccount/a: {}}
  change: {ServiceAccount/a: null}
  says: there is no ServiceAccount a
autoscaler-without-target:
  objects:
    HorizontalPodAutoscaler/web: {spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}
    Deployment/web: {}
    StatefulSet/web: {}
  change: {Deployment/web: null}
  says: there is no Deployment web
budget-selects-nothing:
  objects:
    PodDisruptionBudget/web: {spec: {selector: {matchLabels: {app: web}}}}
    Pod/web: {metadata: {labels: {app: web}}}
  change: {Pod/web: null}
  says: it selects nothing
budget-allows-no-eviction:
  objects:
    PodDisruptionBudget/web: {spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}}
    PodDisruptionBudget/half: {spec: {minAvailable: 50%, selector: {matchLabels: {app: web}}}}
    Deployment/web: {spec: {replicas: 3, template: {metadata: {labels: {app: web}}}}}
  change: {Deployment/web: {spec: {replicas: 2}}}
  says: it needs every replica, and so allows no eviction
overlapping-budgets:
  objects:
    PodDisruptionBudget/a: {spec: {selector: {matchLabels: {app: web}}}}
    PodDisruptionBudget/b: {spec: {selector: {matchLabels: {app: db}}}}
    Deployment/web: {spec: {template: {metadata: {labels: {app: web}}}}}
  change: {PodDisruptionBudget/b: {spec: {selector: {matchLabels: {app: web}}}}}
  says: it is in the budgets a, b
host-claimed-twice:
  objects:
    Ingress/a: {spec: {rules: [{host: a.example}]}}
    Ingress/same-namespace: {spec: {rules: [{host: a.example}]}}
    Ingress/b: {metadata: {namespace: blog}, spec: {ingressClassName: own, rules: [{host: a.example}]}}
  change: {Ingress/b: {spec: {ingressClassName: null}}}
  says: a.example is also claimed in blog
validating-webhook-without-service:
  objects:
    ValidatingWebhookConfiguration/a: &hook
      webhooks: [{clientConfig: {service: {namespace: shop, name: hook}}}, {clientConfig: {url: "https://a"}}]
    Service/hook: {}
  change: {Service/hook: null}
  says: there is no Service shop/hook
mutating-webhook-without-service:
  objects: {MutatingWebhookConfiguration/a: *hook, Service/hook: {}}
  change: {Service/hook: null}
  says: there is no Service shop/hook
wildcard-role:
  objects: {Role/a: {rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}}
  change: {Role/a: {rules: [{apiGroups: [""], resources: [pods], verbs: ["*"]}]}}
  says: it has * among its verbs
wildcard-cluster-role:
  objects:
    ClusterRole/a: {metadata: {labels: {kubernetes.io/bootstrapping: rbac-defaults}}, rules: [{resources: ["*"]}]}
  change: {ClusterRole/a: {metadata: {labels: null}}}
  says: it has * among its resources
reaches-cluster-admin:
  objects:
    ClusterRoleBinding/a: &binding
      roleRef: {kind: ClusterRole, name: a}
      subjects: [{kind: ServiceAccount, namespace: shop, name: ci}]
    ClusterRole/a: {rules: [{apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [get]}]}
  change: {ClusterRole/a: {rules: [{apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [bind]}]}}
  says: ServiceAccount shop/ci can reach cluster-admin
reads-every-secret:
  objects:
    ClusterRoleBinding/a: *binding
    ClusterRole/a: {rules: [{apiGroups: [""], resources: [secrets], verbs: [get], resourceNames: [one]}]}
  change: {ClusterRole/a: {rules: [{apiGroups: [""], resources: [secrets], verbs: [list]}]}}
  says: ServiceAccount shop/ci can read every Secret
execs-into-every-pod:
  objects:
    ClusterRoleBinding/a: *binding
    ClusterRole/a: {rules: [{apiGroups: [""], resources: [pods], verbs: [create]}]}
  change: {ClusterRole/a: {rules: [{apiGroups: [""], resources: [pods/exec], verbs: [create]}]}}
  says: ServiceAccount shop/ci can exec into every pod
exposes-powerful-workload:
  objects:
    Ingress/web: {spec: {rules: [{http: {paths: [{backend: {service: {name: web}}}]}}]}}
    Service/web: {spec: {selector: {app: web}}}
    Pod/web: {metadata: {labels: {app: web}}}
    ClusterRoleBinding/a: {roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, namespace: shop, name: ci}]}
  change: {Pod/web: {spec: {serviceAccountName: ci}}}
  says: it leads to the Pod web, which is cluster-admin
unpinned-image:
  objects: {Pod/a: {container: {image: "host:5000/app:1"}}, Pod/b: {container: {image: "app@sha256:0a"}}}
  change: {Pod/a: {container: {image: "host:5000/app"}}}
  says: main runs whatever host:5000/app is at the time
missing-requests:
  objects: {Pod/a: {container: {resources: {requests: {cpu: 1}, limits: {memory: 1Gi}}}}}
  change: {Pod/a: {container: {resources: {limits: null}}}}
  says: main requests no memory
missing-probe:
  objects: {Pod/a: {container: {ports: [{containerPort: 80}], readinessProbe: {tcpSocket: {port: 80}}}}, Pod/worker: {}}
  change: {Pod/a: {container: {readinessProbe: null}}}
  says: it has ports, and no readiness probe
expiring-certificate:
  objects:
    Secret/a: {type: kubernetes.io/tls, stringData: {tls.crt: FRESH}}
    Secret/empty: {type: kubernetes.io/tls, stringData: {tls.crt: ""}}
  change: {Secret/a: {stringData: {tls.crt: EXPIRING}}}
  says: its certificate has expired, or is about to
unused-configmap:
  objects: {ConfigMap/a: {}, Pod/a: {container: {envFrom: [{configMapRef: {name: a}}]}}}
  change: {Pod/a: null}
  says: nothing uses it
unused-secret:
  objects: {Secret/a: {}, Pod/a: {spec: {imagePullSecrets: [{name: a}]}}}
  change: {Pod/a: null}
  says: nothing uses it
unused-claim:
  objects:
    PersistentVolumeClaim/a: {spec: {volumeName: a, storageClassName: fast}}
    PersistentVolume/a: {}
    StorageClass/fast: {}
    Pod/a: {spec: {volumes: [{name: a, persistentVolumeClaim: {claimName: a}}]}}
  change: {Pod/a: null}
  says: nothing uses it
removed-api-cronjob:
  objects: {CronJob/a: {}}
  change: {CronJob/a: {apiVersion: batch/v1beta1}}
  says: batch/v1beta1 is gone; use batch/v1
removed-api-budget:
  objects: {PodDisruptionBudget/a: {}}
  change: {PodDisruptionBudget/a: {apiVersion: policy/v1beta1}}
  says: policy/v1beta1 is gone; use policy/v1
removed-api-autoscaler:
  objects: {HorizontalPodAutoscaler/a: {}}
  change: {HorizontalPodAutoscaler/a: {apiVersion: autoscaling/v2beta2}}
  says: autoscaling/v2beta2 is gone; use autoscaling/v2
removed-api-ingress:
  objects: {Ingress/a: {}}
  change: {Ingress/a: {apiVersion: networking.k8s.io/v1beta1}}
  says: networking.k8s.io/v1beta1 is gone; use networking.k8s.io/v1
removed-api-extensions-ingress:
  objects: {Ingress/a: {}}
  change: {Ingress/a: {apiVersion: extensions/v1beta1}}
  says: extensions/v1beta1 is gone; use networking.k8s.io/v1
removed-api-pod-security-policy:
  objects: {ConfigMap/a: {}}
  change: {ConfigMap/a: {apiVersion: policy/v1beta1, kind: PodSecurityPolicy}}
  says: policy/v1beta1 is gone; use Pod Security admission
