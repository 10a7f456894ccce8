# Written by `make crdgen`.
- apiGroups:
  - eevee.bot
  resources:
  - botmodules
  - ipcconfigs
  - s3stores
  - backupschedules
  - backuprestores
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - eevee.bot
  resources:
  - botmodules
  - botmodules/status
  - ipcconfigs/status
  - s3stores/status
  - backupschedules/status
  - backuprestores/status
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - configmaps
  - services
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - get
  - list
  - watch
  - create
  - patch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - batch
  resources:
  - cronjobs
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
