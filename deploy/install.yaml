# Written by `make crdgen`.
# Apply it with `kubectl apply -f`, and undo that with `kubewright operator remove`, which keeps
# the rules. `kubectl delete -f` also deletes the CRDs, and with them every rule.
apiVersion: v1
kind: Namespace
metadata:
  name: cyphernetes-system
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: dynamicoperators.kubewright.dev
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: oldObject == null || object.spec != oldObject.spec
    name: new-or-changed-spec
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - cyphernetes-operator.cyphernet.es
      apiVersions:
      - '*'
      operations:
      - CREATE
      - UPDATE
      resources:
      - dynamicoperators
      scope: '*'
  validations:
  - expression: variables.account == '' || authorizer.group('').resource('serviceaccounts').namespace(request.namespace).name(variables.account).check('impersonate').allowed()
    message: to name a ServiceAccount in spec.serviceAccountName, you need the verb impersonate on it
    reason: Forbidden
  - expression: variables.account != '' || authorizer.group('cyphernetes-operator.cyphernet.es').resource('dynamicoperators').check('escalate').allowed()
    message: a rule without spec.serviceAccountName has the operator's rights; name a ServiceAccount, or get the verb escalate on dynamicoperators cluster-wide
    reason: Forbidden
  - expression: '!(has(object.spec.enforcement) && object.spec.enforcement != ''Audit'') || authorizer.group(''admissionregistration.k8s.io'').resource(''validatingwebhookconfigurations'').check(''create'').allowed()'
    message: to write a rule with the enforcement Warn or Deny, you need the verb create on validatingwebhookconfigurations
    reason: Forbidden
  - expression: '!(has(object.spec.mutate)) || authorizer.group(''admissionregistration.k8s.io'').resource(''mutatingwebhookconfigurations'').check(''create'').allowed()'
    message: to write a rule with mutate, you need the verb create on mutatingwebhookconfigurations
    reason: Forbidden
  variables:
  - expression: 'has(object.spec.serviceAccountName) ? object.spec.serviceAccountName : '''''
    name: account
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: dynamicoperators.kubewright.dev
spec:
  policyName: dynamicoperators.kubewright.dev
  validationActions:
  - Deny
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ruleledgers.kubewright.dev
spec:
  group: kubewright.dev
  names:
    kind: RuleLedger
    listKind: RuleLedgerList
    plural: ruleledgers
    singular: ruleledger
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.rule
      name: Rule
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: One chunk of what a rule has handled and what it owns. Only the operator may write it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              records:
                type: string
              rule:
                description: The namespace and name of the rule, whose uid is in this object's name.
                type: string
              version:
                description: The format of `records`.
                type: integer
            required:
            - version
            - rule
            - records
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dynamicoperators.cyphernetes-operator.cyphernet.es
spec:
  group: cyphernetes-operator.cyphernet.es
  names:
    kind: DynamicOperator
    listKind: DynamicOperatorList
    plural: dynamicoperators
    singular: dynamicoperator
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.resourceKind
      name: ResourceKind
      type: string
    - jsonPath: .spec.resourceKinds
      name: ResourceKinds
      priority: 1
      type: string
    - jsonPath: .spec.namespace
      name: Namespace
      type: string
    - jsonPath: .status.activeWatchers
      name: ActiveWatchers
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.changes
      name: Changes
      type: integer
    - jsonPath: .spec.enforcement
      name: Enforcement
      type: string
    - jsonPath: .status.findings.fail
      name: Findings
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: 'A rule: queries that run for the objects of the kinds that it watches.'
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What to watch, and the queries to run for each watched object.
            properties:
              adopt:
                default: false
                description: Let MERGE take over objects that no controller and no existing rule owns.
                type: boolean
              deleteLimit:
                description: Deletes and prunes stop at `count` within `per`, until the rule's spec is edited.
                properties:
                  count:
                    minimum: 0
                    type: integer
                  per:
                    description: A duration, such as 10m, 1h or 7d.
                    type: string
                required:
                - count
                - per
                type: object
              deletionPolicy:
                default: Orphan
                description: Whether what the rule owns stays or goes when the rule is deleted.
                enum:
                - Orphan
                - Delete
                type: string
              description:
                description: What the policy is for. It is shown with each finding.
                maxLength: 1024
                type: string
              dryRun:
                default: false
                description: Report what would change, and change nothing.
                type: boolean
              enforcement:
                description: Audit, the default, reports findings. Warn also tells the writer, and Deny refuses.
                enum:
                - Audit
                - Warn
                - Deny
                type: string
              exemptions:
                items:
                  description: Objects that a policy neither refuses nor changes. All that is given must match.
                  properties:
                    name:
                      description: An object's, or that of the workload that makes it.
                      type: string
                    namespace:
                      type: string
                    reason:
                      type: string
                    selector:
                      description: Labels that must all match. An empty selector matches everything.
                      properties:
                        matchExpressions:
                          items:
                            properties:
                              key:
                                type: string
                              operator:
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          type: object
                      type: object
                    until:
                      description: 'When it ends: 2030-01-01, or 2030-01-01T12:00:00Z.'
                      type: string
                  type: object
                maxItems: 1000
                type: array
              failurePolicy:
                description: For a write that gets no verdict. The default is Fail for Deny and for mutate.
                enum:
                - Fail
                - Ignore
                type: string
              finalizer:
                description: Accepted for Cyphernetes' manifests, and ignored.
                type: boolean
              maxHold:
                description: The longest that onDelete may keep a deleted object, such as 1h.
                type: string
              mutate:
                description: Sets and removes fields of each object as it is written.
                type: string
              namespace:
                description: The namespace to watch. Empty means all of them.
                type: string
              notify:
                description: Where to post the rows that a handler returns.
                properties:
                  secretName:
                    description: A Secret in the rule's namespace, with the address under the key `url`.
                    minLength: 1
                    type: string
                required:
                - secretName
                type: object
              onCreate:
                description: Runs once for each object, including those that exist when the rule first starts.
                type: string
              onDelete:
                description: Runs when an object is deleted. A finalizer holds the object until then.
                type: string
              onSchedule:
                description: 'Runs at each tick of the schedule: for each object, or once if there is no resourceKind.'
                type: string
              onUpdate:
                description: Runs after any change to an object.
                type: string
              reconcile:
                description: 'Kept true for each object: runs again whenever anything that it read changes.'
                type: string
              reportStatus:
                default: false
                description: Give each watched object an observedGeneration and a Ready condition.
                type: boolean
              resourceKind:
                description: 'The kind to watch: pods, Deployment, svc, backups.acme.io. Only onSchedule can do without.'
                type: string
              resourceKinds:
                description: Several kinds to watch, in place of resourceKind.
                items:
                  type: string
                maxItems: 64
                minItems: 1
                type: array
              schedule:
                description: A cron expression.
                type: string
              selector:
                description: Watch only objects with these labels.
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    type: object
                type: object
              serviceAccountName:
                description: A ServiceAccount in the rule's namespace, whose rights are all that the rule has.
                maxLength: 253
                pattern: ^[a-z0-9.-]*$
                type: string
              severity:
                description: Of a finding that states none. The default is medium.
                enum:
                - info
                - low
                - medium
                - high
                - critical
                type: string
              suspend:
                default: false
                description: Run nothing and prune nothing. The rule catches up when it is resumed.
                type: boolean
              timeZone:
                description: 'For the schedule and the parts of a time: Europe/Lisbon, say. The default is UTC.'
                type: string
              timeout:
                default: 60s
                description: The longest that one run may take.
                type: string
              validate:
                description: Judges each object. Every row that it returns is a finding, with a `message`.
                type: string
            type: object
            x-kubernetes-validations:
            - message: at least one of onCreate, onUpdate, onDelete, reconcile, onSchedule, validate, mutate must be specified
              rule: (has(self.onCreate) && size(self.onCreate) > 0) || (has(self.onUpdate) && size(self.onUpdate) > 0) || (has(self.onDelete) && size(self.onDelete) > 0) || (has(self.reconcile) && size(self.reconcile) > 0) || (has(self.onSchedule) && size(self.onSchedule) > 0) || (has(self.validate) && size(self.validate) > 0) || (has(self.mutate) && size(self.mutate) > 0)
            - message: onSchedule and schedule go together
              rule: has(self.onSchedule) == has(self.schedule)
            - message: give resourceKind or resourceKinds, and not both
              rule: '!has(self.resourceKind) || !has(self.resourceKinds)'
            - message: resourceKind or resourceKinds is required, unless onSchedule is the only query
              rule: has(self.resourceKind) || has(self.resourceKinds) || !has(self.onCreate) && !has(self.onUpdate) && !has(self.onDelete) && !has(self.reconcile) && !has(self.validate) && !has(self.mutate)
          status:
            default: {}
            properties:
              activeWatchers:
                default: 0
                description: 1 while the rule is watching.
                type: integer
              admission:
                description: 'What judges a write: the API server by itself, or the operator.'
                enum:
                - APIServer
                - Webhook
                type: string
              admissionReason:
                type: string
              changes:
                default: 0
                type: integer
              conditions:
                items:
                  description: One aspect of the resource's state.
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      default: ""
                      type: string
                    observedGeneration:
                      type: integer
                    reason:
                      default: ""
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              enforcedGeneration:
                description: 'The version of the policy that is in force: the last one that compiled.'
                type: integer
              errors:
                default: 0
                type: integer
              failingObjects:
                description: 'With reportStatus: how many watched objects cannot become Ready as they are.'
                type: integer
              findings:
                properties:
                  error:
                    default: 0
                    description: Statements that gave no verdict.
                    type: integer
                  fail:
                    default: 0
                    type: integer
                  pass:
                    default: 0
                    description: Objects with no finding.
                    type: integer
                  skip:
                    default: 0
                    description: Those of exempt objects.
                    type: integer
                  unlisted:
                    default: 0
                    description: Those of the first three for which the reports had no room.
                    type: integer
                type: object
              lastExecutedQuery:
                description: As written in the spec, with no value filled in.
                type: string
              lastExecutionTime:
                format: date-time
                type: string
              lastScheduleTime:
                format: date-time
                type: string
              lease:
                description: The namespace and name of a Lease that the rule's operator renews for as long as it runs.
                type: string
              nextScheduleTime:
                format: date-time
                type: string
              notices:
                description: What runs had to tell although they did not fail, such as why nothing was written.
                items:
                  properties:
                    message:
                      type: string
                    object:
                      description: The watched object whose run gave the notice.
                      type: string
                    time:
                      format: date-time
                      type: string
                  required:
                  - time
                  - object
                  - message
                  type: object
                type: array
              observedGeneration:
                default: -1
                description: The generation of the spec that this status describes; -1 until there is one.
                type: integer
              recentChanges:
                items:
                  properties:
                    action:
                      type: string
                    fields:
                      description: The paths that a patch changed. Values are never shown.
                      items:
                        type: string
                      type: array
                    object:
                      type: string
                    query:
                      description: The field of the spec that ran, such as onCreate.
                      type: string
                    time:
                      format: date-time
                      type: string
                    trigger:
                      description: The watched object whose run made the change.
                      type: string
                  required:
                  - time
                  - action
                  - object
                  - trigger
                  type: object
                type: array
              recentFailures:
                items:
                  properties:
                    message:
                      type: string
                    object:
                      description: The watched object whose run failed.
                      type: string
                    reason:
                      type: string
                    time:
                      format: date-time
                      type: string
                  required:
                  - time
                  - object
                  - reason
                  - message
                  type: object
                type: array
              runs:
                default: 0
                type: integer
              shard:
                description: The shard that runs the rule. Another takes over only once this is released.
                type: string
              waitingObjects:
                description: 'With reportStatus: how many are on their way.'
                type: integer
              wouldChange:
                description: Under dryRun, the latest changes that were not made.
                items:
                  properties:
                    action:
                      type: string
                    fields:
                      description: The paths that a patch changed. Values are never shown.
                      items:
                        type: string
                      type: array
                    object:
                      type: string
                    query:
                      description: The field of the spec that ran, such as onCreate.
                      type: string
                    time:
                      format: date-time
                      type: string
                    trigger:
                      description: The watched object whose run made the change.
                      type: string
                  required:
                  - time
                  - action
                  - object
                  - trigger
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: dynamic
    app.kubernetes.io/instance: kubewright
    app.kubernetes.io/managed-by: kubewright
    app.kubernetes.io/name: kubewright
    app.kubernetes.io/part-of: kubewright
    app.kubernetes.io/version: 0.1.0
  name: kubewright-dynamic
  namespace: cyphernetes-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: dynamic
    app.kubernetes.io/instance: kubewright
    app.kubernetes.io/managed-by: kubewright
    app.kubernetes.io/name: kubewright
    app.kubernetes.io/part-of: kubewright
    app.kubernetes.io/version: 0.1.0
  name: kubewright-dynamic-reviews
rules:
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: dynamic
    app.kubernetes.io/instance: kubewright
    app.kubernetes.io/managed-by: kubewright
    app.kubernetes.io/name: kubewright
    app.kubernetes.io/part-of: kubewright
    app.kubernetes.io/version: 0.1.0
  name: kubewright-dynamic
rules:
- apiGroups:
  - cyphernetes-operator.cyphernet.es
  resources:
  - dynamicoperators
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - cyphernetes-operator.cyphernet.es
  resources:
  - dynamicoperators/status
  verbs:
  - patch
- apiGroups:
  - kubewright.dev
  resources:
  - ruleledgers
  verbs:
  - get
  - list
  - create
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - reports.openreports.io
  - clusterreports.openreports.io
  resources:
  - customresourcedefinitions
  verbs:
  - create
  - patch
- apiGroups:
  - openreports.io
  resources:
  - reports
  - clusterreports
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - dynamicoperators.kubewright.dev
  resources:
  - validatingadmissionpolicies
  - validatingadmissionpolicybindings
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resourceNames:
  - cyphernetes-system
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - kubewright-dynamic
  - kubewright-dynamic-kinds
  resources:
  - clusterroles
  - clusterrolebindings
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - kubewright-dynamic-impersonate
  resources:
  - roles
  - rolebindings
  verbs:
  - get
  - list
  - watch
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: dynamic
    app.kubernetes.io/instance: kubewright
    app.kubernetes.io/managed-by: kubewright
    app.kubernetes.io/name: kubewright
    app.kubernetes.io/part-of: kubewright
    app.kubernetes.io/version: 0.1.0
  name: kubewright-dynamic-kinds
rules:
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
  - apps
  resources:
  - deployments/status
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
  - list
  - watch
  - delete
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - get
  - list
  - watch
  - delete
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - get
  - list
  - watch
  - delete
- apiGroups:
  - ""
  resources:
  - endpoints
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses
  verbs:
  - get
  - list
  - watch
  - update
  - patch
- apiGroups:
  - apps
  resources:
  - replicasets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - statefulsets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - daemonsets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - batch
  resources:
  - cronjobs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - replicationcontrollers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - podtemplates
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: dynamic
    app.kubernetes.io/instance: kubewright
    app.kubernetes.io/managed-by: kubewright
    app.kubernetes.io/name: kubewright
    app.kubernetes.io/part-of: kubewright
    app.kubernetes.io/version: 0.1.0
  name: kubewright-dynamic-admission
rules:
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingwebhookconfigurations
  - validatingwebhookconfigurations
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - kubewright-policies
  resources:
  - mutatingwebhookconfigurations
  - validatingwebhookconfigurations
  verbs:
  - create
  - patch
  - delete
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - validatingadmissionpolicies
  - validatingadmissionpolicybindings
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - kubewright-dynamic-admission
  resources:
  - clusterroles
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: monitoring
    app.kubernetes.io/instance: kubewright
    app.kubernetes.io/managed-by: kubewright
    app.kubernetes.io/name: kubewright
    app.kubernetes.io/part-of: kubewright
    app.kubernetes.io/version: 0.1.0
  name: kubewright-metrics-reader
rules:
- nonResourceURLs:
  - /metrics
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: dynamic
    app.kubernetes.io/instance: kubewright
    app.kubernetes.io/managed-by: kubewright
    app.kubernetes.io/name: kubewright
    app.kubernetes.io/part-of: kubewright
    app.kubernetes.io/version: 0.1.0
  name: kubewright-dynamic-reviews
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kubewright-dynamic-reviews
subjects:
- kind: ServiceAccount
  name: kubewright-dynamic
  namespace: cyphernetes-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: dynamic
    app.kubernetes.io/instance: kubewright
    app.kubernetes.io/managed-by: kubewright
    app.kubernetes.io/name: kubewright
    app.kubernetes.io/part-of: kubewright
    app.kubernetes.io/version: 0.1.0
  name: kubewright-dynamic
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kubewright-dynamic
subjects:
- kind: ServiceAccount
  name: kubewright-dynamic
  namespace: cyphernetes-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: dynamic
    app.kubernetes.io/instance: kubewright
    app.kubernetes.io/managed-by: kubewright
    app.kubernetes.io/name: kubewright
    app.kubernetes.io/part-of: kubewright
    app.kubernetes.io/version: 0.1.0
  name: kubewright-dynamic-kinds
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kubewright-dynamic-kinds
subjects:
- kind: ServiceAccount
  name: kubewright-dynamic
  namespace: cyphernetes-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: dynamic
    app.kubernetes.io/instance: kubewright
    app.kubernetes.io/managed-by: kubewright
    app.kubernetes.io/name: kubewright
    app.kubernetes.io/part-of: kubewright
    app.kubernetes.io/version: 0.1.0
  name: kubewright-dynamic-admission
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kubewright-dynamic-admission
subjects:
- kind: ServiceAccount
  name: kubewright-dynamic
  namespace: cyphernetes-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: dynamic
    app.kubernetes.io/instance: kubewright
    app.kubernetes.io/managed-by: kubewright
    app.kubernetes.io/name: kubewright
    app.kubernetes.io/part-of: kubewright
    app.kubernetes.io/version: 0.1.0
  name: kubewright-dynamic-election
  namespace: cyphernetes-system
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - 8ab42d44.cyphernet.es
  resources:
  - leases
  verbs:
  - update
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resourceNames:
  - kubewright-dynamic
  resources:
  - serviceaccounts
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - kubewright-dynamic-election
  resources:
  - roles
  - rolebindings
  verbs:
  - get
  - list
  - watch
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: dynamic
    app.kubernetes.io/instance: kubewright
    app.kubernetes.io/managed-by: kubewright
    app.kubernetes.io/name: kubewright
    app.kubernetes.io/part-of: kubewright
    app.kubernetes.io/version: 0.1.0
  name: kubewright-dynamic-tls
  namespace: cyphernetes-system
rules:
- apiGroups:
  - ""
  resourceNames:
  - kubewright-dynamic-tls
  resources:
  - secrets
  verbs:
  - list
  - watch
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: dynamic
    app.kubernetes.io/instance: kubewright
    app.kubernetes.io/managed-by: kubewright
    app.kubernetes.io/name: kubewright
    app.kubernetes.io/part-of: kubewright
    app.kubernetes.io/version: 0.1.0
  name: kubewright-dynamic-election
  namespace: cyphernetes-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kubewright-dynamic-election
subjects:
- kind: ServiceAccount
  name: kubewright-dynamic
  namespace: cyphernetes-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: dynamic
    app.kubernetes.io/instance: kubewright
    app.kubernetes.io/managed-by: kubewright
    app.kubernetes.io/name: kubewright
    app.kubernetes.io/part-of: kubewright
    app.kubernetes.io/version: 0.1.0
  name: kubewright-dynamic-tls
  namespace: cyphernetes-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kubewright-dynamic-tls
subjects:
- kind: ServiceAccount
  name: kubewright-dynamic
  namespace: cyphernetes-system
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: dynamic
    app.kubernetes.io/instance: kubewright
    app.kubernetes.io/managed-by: kubewright
    app.kubernetes.io/name: kubewright
    app.kubernetes.io/part-of: kubewright
    app.kubernetes.io/version: 0.1.0
  name: kubewright-dynamic
  namespace: cyphernetes-system
spec:
  ports:
  - name: webhook
    port: 443
    targetPort: webhook
  selector:
    app.kubernetes.io/component: dynamic
    app.kubernetes.io/instance: kubewright
    app.kubernetes.io/part-of: kubewright
    kubewright.dev/shard: default
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: dynamic
    app.kubernetes.io/instance: kubewright
    app.kubernetes.io/managed-by: kubewright
    app.kubernetes.io/name: kubewright
    app.kubernetes.io/part-of: kubewright
    app.kubernetes.io/version: 0.1.0
  name: kubewright-dynamic-metrics
  namespace: cyphernetes-system
spec:
  clusterIP: None
  ports:
  - name: metrics
    port: 8443
    targetPort: metrics
  selector:
    app.kubernetes.io/component: dynamic
    app.kubernetes.io/instance: kubewright
    app.kubernetes.io/part-of: kubewright
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: dynamic
    app.kubernetes.io/instance: kubewright
    app.kubernetes.io/managed-by: kubewright
    app.kubernetes.io/name: kubewright
    app.kubernetes.io/part-of: kubewright
    app.kubernetes.io/version: 0.1.0
    kubewright.dev/shard: default
  name: kubewright-dynamic
  namespace: cyphernetes-system
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: dynamic
      app.kubernetes.io/instance: kubewright
      app.kubernetes.io/part-of: kubewright
      kubewright.dev/shard: default
  template:
    metadata:
      labels:
        app.kubernetes.io/component: dynamic
        app.kubernetes.io/instance: kubewright
        app.kubernetes.io/managed-by: kubewright
        app.kubernetes.io/name: kubewright
        app.kubernetes.io/part-of: kubewright
        app.kubernetes.io/version: 0.1.0
        kubewright.dev/shard: default
    spec:
      automountServiceAccountToken: true
      containers:
      - args:
        - run
        - --operators=dynamic
        - --leader-elect
        - --leader-election-namespace=cyphernetes-system
        - --loglevel=info
        - --health-probe-bind-address=:8081
        - --metrics-bind-address=:8443
        - --metrics-secure=true
        - --shard=default
        - --admission-service=kubewright-dynamic
        env:
        - name: KUBEWRIGHT_INSTALLATION
          value: Deployment/cyphernetes-system/kubewright-dynamic,Namespace/cyphernetes-system,ServiceAccount/cyphernetes-system/kubewright-dynamic,Role/cyphernetes-system/kubewright-dynamic-election,RoleBinding/cyphernetes-system/kubewright-dynamic-election,ClusterRole/kubewright-dynamic,ClusterRoleBinding/kubewright-dynamic
        - name: KUBEWRIGHT_GRANTS
          value: ClusterRole/kubewright-dynamic-kinds,ClusterRoleBinding/kubewright-dynamic-kinds
        image: localhost/kubewright:0.1.0
        imagePullPolicy: IfNotPresent
        livenessProbe:
          httpGet:
            path: /healthz
            port: probes
          periodSeconds: 20
          timeoutSeconds: 10
        name: operator
        ports:
        - containerPort: 8081
          name: probes
        - containerPort: 8443
          name: metrics
        - containerPort: 9443
          name: webhook
        readinessProbe:
          httpGet:
            path: /readyz
            port: probes
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          limits:
            cpu: 500m
            memory: 320Mi
          requests:
            cpu: 10m
            memory: 96Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 60
          httpGet:
            path: /healthz
            port: probes
          periodSeconds: 2
          timeoutSeconds: 2
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /tmp
          name: tmp
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: kubewright-dynamic
      terminationGracePeriodSeconds: 60
      volumes:
      - emptyDir:
          medium: Memory
          sizeLimit: 8Mi
        name: tmp
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
  labels:
    app.kubernetes.io/component: warning
    app.kubernetes.io/instance: kubewright
    app.kubernetes.io/managed-by: kubewright
    app.kubernetes.io/name: kubewright
    app.kubernetes.io/part-of: kubewright
    app.kubernetes.io/version: 0.1.0
  name: kubewright-finalizers
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: oldObject != null && has(oldObject.metadata.finalizers)
    name: has-finalizers
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - '*'
      apiVersions:
      - '*'
      operations:
      - DELETE
      resources:
      - '*'
      scope: '*'
  validations:
  - expression: '!oldObject.metadata.finalizers.exists(f, f.endsWith(''.kubewright.dev/if-stuck-run-kubewright-operator-remove'') || variables.again && f.startsWith(''kubewright.dev/''))'
    message: 'this waits for the Kubewright operator; if that is not running, start it, or uninstall it with: kubewright operator remove -n cyphernetes-system'
  variables:
  - expression: has(oldObject.metadata.deletionTimestamp)
    name: again
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
  labels:
    app.kubernetes.io/component: warning
    app.kubernetes.io/instance: kubewright
    app.kubernetes.io/managed-by: kubewright
    app.kubernetes.io/name: kubewright
    app.kubernetes.io/part-of: kubewright
    app.kubernetes.io/version: 0.1.0
  name: kubewright-finalizers
spec:
  policyName: kubewright-finalizers
  validationActions:
  - Warn
