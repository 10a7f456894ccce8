# Installs or upgrades eevee's CRDs from inside a cluster: kubectl apply -f deploy/crds-job.yaml
# It needs the namespace `eevee`. Deleting these objects leaves the CRDs in place.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: install-crds
  namespace: eevee
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubewright-install-crds
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - backuprestores.eevee.bot
      - backupschedules.eevee.bot
      - botmodules.eevee.bot
      - ipcconfigs.eevee.bot
      - s3stores.eevee.bot
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubewright-install-crds
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kubewright-install-crds
subjects:
  - kind: ServiceAccount
    name: install-crds
    namespace: eevee
---
apiVersion: batch/v1
kind: Job
metadata:
  name: install-crds
  namespace: eevee
spec:
  backoffLimit: 2
  ttlSecondsAfterFinished: 600
  template:
    spec:
      serviceAccountName: install-crds
      restartPolicy: Never
      containers:
        - name: crds
          image: localhost/kubewright-crds:0.1.0
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
