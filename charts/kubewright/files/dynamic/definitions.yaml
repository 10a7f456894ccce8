# Written by `make crdgen`.
- apiVersion: admissionregistration.k8s.io/v1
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
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: dynamicoperators.kubewright.dev
  spec:
    policyName: dynamicoperators.kubewright.dev
    validationActions:
    - Deny
- apiVersion: apiextensions.k8s.io/v1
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
- apiVersion: apiextensions.k8s.io/v1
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
