# Written by `make crdgen`.
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: kanidms.kubewright.dev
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
        - kaniop.rs
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - kanidms
        scope: '*'
    validations:
    - expression: object.metadata.name.matches('^[a-z0-9-]{1,48}$')
      message: metadata.name is at most 48 lower-case letters, digits and hyphens
    - expression: variables.spec.replicaGroups.all(g, size(object.metadata.name) + size(g.name) <= 62)
      message: metadata.name and each spec.replicaGroups name are at most 62 characters together
    - expression: size(variables.spec.replicaGroups.map(g, g.name)) < 2 || size(url('/?k' + variables.spec.replicaGroups.map(g, g.name).join('\x00').lowerAscii().replace('%', '%25').replace('&', '%26').replace(';', '%3B').replace('+', '%2B').replace('#', '%23').replace('=', '%3D').replace('\t', '%09').replace('\r', '%0D').replace('\n', '%0A').replace('\x00', '&k')).getQuery()) == size(variables.spec.replicaGroups.map(g, g.name))
      message: spec.replicaGroups has a name twice
    - expression: size(variables.spec.replicaGroups) == 1 && variables.spec.replicaGroups[0].replicas <= 1 && size(variables.spec.?externalReplicationNodes.orValue([])) == 0 || variables.spec.?storage.?volumeClaimTemplate.hasValue() && !variables.spec.?storage.?emptyDir.hasValue() && !variables.spec.?storage.?ephemeral.hasValue()
      message: replication needs spec.storage.volumeClaimTemplate, and no other storage
    - expression: '!variables.spec.replicaGroups.exists(g, g.primaryNode && g.role == ''read_only_replica'')'
      message: in spec.replicaGroups, primaryNode needs a role that writes
    - expression: size(variables.spec.replicaGroups.filter(g, g.primaryNode)) + size(variables.spec.?externalReplicationNodes.orValue([]).filter(n, n.automaticRefresh)) <= 1
      message: of spec.replicaGroups with primaryNode and spec.externalReplicationNodes with automaticRefresh, there is at most one in all
    - expression: '!variables.spec.?externalReplicationNodes.orValue([]).exists(n, n.automaticRefresh && n.type == ''allow-pull'')'
      message: in spec.externalReplicationNodes, the type allow-pull rules out automaticRefresh
    - expression: size(variables.spec.?ingress.?extraTlsHosts.orValue([])) < 2 || size(url('/?k' + variables.spec.?ingress.?extraTlsHosts.orValue([]).join('\x00').lowerAscii().replace('%', '%25').replace('&', '%26').replace(';', '%3B').replace('+', '%2B').replace('#', '%23').replace('=', '%3D').replace('\t', '%09').replace('\r', '%0D').replace('\n', '%0A').replace('\x00', '&k')).getQuery()) == size(variables.spec.?ingress.?extraTlsHosts.orValue([]))
      message: spec.ingress.extraTlsHosts has an entry twice
    variables:
    - expression: dyn(object.spec)
      name: spec
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: kanidms.kubewright.dev
  spec:
    policyName: kanidms.kubewright.dev
    validationActions:
    - Deny
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: kanidmpersonaccounts.kubewright.dev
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
        - kaniop.rs
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - kanidmpersonaccounts
        scope: '*'
    validations:
    - expression: size(variables.spec.?personAttributes.?mail.orValue([])) < 2 || size(url('/?k' + variables.spec.?personAttributes.?mail.orValue([]).join('\x00').lowerAscii().replace('%', '%25').replace('&', '%26').replace(';', '%3B').replace('+', '%2B').replace('#', '%23').replace('=', '%3D').replace('\t', '%09').replace('\r', '%0D').replace('\n', '%0A').replace('\x00', '&k')).getQuery()) == size(variables.spec.?personAttributes.?mail.orValue([]))
      message: spec.personAttributes.mail has an entry twice
    variables:
    - expression: dyn(object.spec)
      name: spec
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: kanidmpersonaccounts.kubewright.dev
  spec:
    policyName: kanidmpersonaccounts.kubewright.dev
    validationActions:
    - Deny
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: kanidmgroups.kubewright.dev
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
        - kaniop.rs
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - kanidmgroups
        scope: '*'
    validations:
    - expression: size(variables.members) < 2 || size(url('/?k' + variables.members.join('\x00').lowerAscii().replace('%', '%25').replace('&', '%26').replace(';', '%3B').replace('+', '%2B').replace('#', '%23').replace('=', '%3D').replace('\t', '%09').replace('\r', '%0D').replace('\n', '%0A').replace('\x00', '&k')).getQuery()) == size(variables.members)
      message: spec.members has an entry twice
    - expression: size(variables.spec.?mail.orValue([])) < 2 || size(url('/?k' + variables.spec.?mail.orValue([]).join('\x00').lowerAscii().replace('%', '%25').replace('&', '%26').replace(';', '%3B').replace('+', '%2B').replace('#', '%23').replace('=', '%3D').replace('\t', '%09').replace('\r', '%0D').replace('\n', '%0A').replace('\x00', '&k')).getQuery()) == size(variables.spec.?mail.orValue([]))
      message: spec.mail has an entry twice
    variables:
    - expression: dyn(object.spec)
      name: spec
    - expression: variables.spec.?members.orValue([]).map(m, m.split('@')[0])
      name: members
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: kanidmgroups.kubewright.dev
  spec:
    policyName: kanidmgroups.kubewright.dev
    validationActions:
    - Deny
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: kanidmserviceaccounts.kubewright.dev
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
        - kaniop.rs
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - kanidmserviceaccounts
        scope: '*'
    validations:
    - expression: size(variables.spec.?serviceAccountAttributes.?mail.orValue([])) < 2 || size(url('/?k' + variables.spec.?serviceAccountAttributes.?mail.orValue([]).join('\x00').lowerAscii().replace('%', '%25').replace('&', '%26').replace(';', '%3B').replace('+', '%2B').replace('#', '%23').replace('=', '%3D').replace('\t', '%09').replace('\r', '%0D').replace('\n', '%0A').replace('\x00', '&k')).getQuery()) == size(variables.spec.?serviceAccountAttributes.?mail.orValue([]))
      message: spec.serviceAccountAttributes.mail has an entry twice
    - expression: size(variables.spec.?apiTokens.orValue([]).map(t, t.label)) < 2 || size(url('/?k' + variables.spec.?apiTokens.orValue([]).map(t, t.label).join('\x00').lowerAscii().replace('%', '%25').replace('&', '%26').replace(';', '%3B').replace('+', '%2B').replace('#', '%23').replace('=', '%3D').replace('\t', '%09').replace('\r', '%0D').replace('\n', '%0A').replace('\x00', '&k')).getQuery()) == size(variables.spec.?apiTokens.orValue([]).map(t, t.label))
      message: spec.apiTokens has a label twice
    - expression: size(variables.secrets) < 2 || size(url('/?k' + variables.secrets.join('\x00').lowerAscii().replace('%', '%25').replace('&', '%26').replace(';', '%3B').replace('+', '%2B').replace('#', '%23').replace('=', '%3D').replace('\t', '%09').replace('\r', '%0D').replace('\n', '%0A').replace('\x00', '&k')).getQuery()) == size(variables.secrets)
      message: spec.apiTokens has a secretName twice
    - expression: variables.secrets.all(s, size(s) <= 253 && s.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'))
      message: in spec.apiTokens, a secretName is a DNS subdomain
    variables:
    - expression: dyn(object.spec)
      name: spec
    - expression: variables.spec.?apiTokens.orValue([]).filter(t, has(t.secretName)).map(t, t.secretName)
      name: secrets
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: kanidmserviceaccounts.kubewright.dev
  spec:
    policyName: kanidmserviceaccounts.kubewright.dev
    validationActions:
    - Deny
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: kanidmoauth2clients.kubewright.dev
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
        - kaniop.rs
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - kanidmoauth2clients
        scope: '*'
    validations:
    - expression: size(variables.spec.?redirectUrl.orValue([])) < 2 || size(url('/?k' + variables.spec.?redirectUrl.orValue([]).join('\x00').lowerAscii().replace('%', '%25').replace('&', '%26').replace(';', '%3B').replace('+', '%2B').replace('#', '%23').replace('=', '%3D').replace('\t', '%09').replace('\r', '%0D').replace('\n', '%0A').replace('\x00', '&k')).getQuery()) == size(variables.spec.?redirectUrl.orValue([]))
      message: spec.redirectUrl has an entry twice
    - expression: size(variables.spec.?scopeMap.orValue([]).map(e, e.group.split('@')[0])) < 2 || size(url('/?k' + variables.spec.?scopeMap.orValue([]).map(e, e.group.split('@')[0]).join('\x00').lowerAscii().replace('%', '%25').replace('&', '%26').replace(';', '%3B').replace('+', '%2B').replace('#', '%23').replace('=', '%3D').replace('\t', '%09').replace('\r', '%0D').replace('\n', '%0A').replace('\x00', '&k')).getQuery()) == size(variables.spec.?scopeMap.orValue([]).map(e, e.group.split('@')[0]))
      message: spec.scopeMap has a group twice
    - expression: variables.spec.?scopeMap.orValue([]).all(e, size(e.scopes) < 2 || size(url('/?k' + e.scopes.join('\x00').lowerAscii().replace('%', '%25').replace('&', '%26').replace(';', '%3B').replace('+', '%2B').replace('#', '%23').replace('=', '%3D').replace('\t', '%09').replace('\r', '%0D').replace('\n', '%0A').replace('\x00', '&k')).getQuery()) == size(e.scopes))
      message: spec.scopeMap has a scope twice in scopes
    - expression: '!variables.spec.?scopeMap.orValue([]).exists(e, e.group.matches(''(?i)^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$''))'
      message: in spec.scopeMap, a group is a name, not a UUID
    - expression: size(variables.spec.?supScopeMap.orValue([]).map(e, e.group.split('@')[0])) < 2 || size(url('/?k' + variables.spec.?supScopeMap.orValue([]).map(e, e.group.split('@')[0]).join('\x00').lowerAscii().replace('%', '%25').replace('&', '%26').replace(';', '%3B').replace('+', '%2B').replace('#', '%23').replace('=', '%3D').replace('\t', '%09').replace('\r', '%0D').replace('\n', '%0A').replace('\x00', '&k')).getQuery()) == size(variables.spec.?supScopeMap.orValue([]).map(e, e.group.split('@')[0]))
      message: spec.supScopeMap has a group twice
    - expression: variables.spec.?supScopeMap.orValue([]).all(e, size(e.scopes) < 2 || size(url('/?k' + e.scopes.join('\x00').lowerAscii().replace('%', '%25').replace('&', '%26').replace(';', '%3B').replace('+', '%2B').replace('#', '%23').replace('=', '%3D').replace('\t', '%09').replace('\r', '%0D').replace('\n', '%0A').replace('\x00', '&k')).getQuery()) == size(e.scopes))
      message: spec.supScopeMap has a scope twice in scopes
    - expression: '!variables.spec.?supScopeMap.orValue([]).exists(e, e.group.matches(''(?i)^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$''))'
      message: in spec.supScopeMap, a group is a name, not a UUID
    - expression: variables.spec.?claimMap.orValue([]).all(c, size(c.valuesMap.map(e, e.group.split('@')[0])) < 2 || size(url('/?k' + c.valuesMap.map(e, e.group.split('@')[0]).join('\x00').lowerAscii().replace('%', '%25').replace('&', '%26').replace(';', '%3B').replace('+', '%2B').replace('#', '%23').replace('=', '%3D').replace('\t', '%09').replace('\r', '%0D').replace('\n', '%0A').replace('\x00', '&k')).getQuery()) == size(c.valuesMap.map(e, e.group.split('@')[0])))
      message: spec.claimMap has a group twice in one valuesMap
    - expression: variables.spec.?claimMap.orValue([]).all(c, c.valuesMap.all(e, size(e.values) < 2 || size(url('/?k' + e.values.join('\x00').lowerAscii().replace('%', '%25').replace('&', '%26').replace(';', '%3B').replace('+', '%2B').replace('#', '%23').replace('=', '%3D').replace('\t', '%09').replace('\r', '%0D').replace('\n', '%0A').replace('\x00', '&k')).getQuery()) == size(e.values)))
      message: spec.claimMap has a value twice in values
    - expression: '!variables.spec.?claimMap.orValue([]).exists(c, c.valuesMap.exists(e, e.group.matches(''(?i)^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$'')))'
      message: in spec.claimMap, a group is a name, not a UUID
    - expression: '!(variables.spec.public && has(variables.spec.allowInsecureClientDisablePkce))'
      message: a public client has no spec.allowInsecureClientDisablePkce
    - expression: '!(variables.spec.public && has(variables.spec.secretRotation))'
      message: a public client has no spec.secretRotation
    - expression: '!(variables.spec.public && has(variables.spec.secretKeyAliases))'
      message: a public client has no spec.secretKeyAliases
    - expression: variables.spec.public || !has(variables.spec.allowLocalhostRedirect)
      message: only a public client has spec.allowLocalhostRedirect
    - expression: (variables.ids + variables.secrets).all(a, a.matches('^[a-zA-Z0-9._-]{1,253}$'))
      message: each of spec.secretKeyAliases is 1 to 253 letters, digits, dots, hyphens, underscores
    - expression: '!(variables.ids + variables.secrets).exists(a, a in [''CLIENT_ID'', ''CLIENT_SECRET''])'
      message: spec.secretKeyAliases cannot hold CLIENT_ID or CLIENT_SECRET, which are always there
    - expression: '!variables.ids.exists(a, a in variables.secrets)'
      message: spec.secretKeyAliases has a key under both clientId and clientSecret
    variables:
    - expression: dyn(object.spec)
      name: spec
    - expression: variables.spec.?secretKeyAliases.?clientId.orValue([])
      name: ids
    - expression: variables.spec.?secretKeyAliases.?clientSecret.orValue([])
      name: secrets
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: kanidmoauth2clients.kubewright.dev
  spec:
    policyName: kanidmoauth2clients.kubewright.dev
    validationActions:
    - Deny
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: kanidms.kaniop.rs
  spec:
    group: kaniop.rs
    names:
      categories:
      - kaniop
      kind: Kanidm
      listKind: KanidmList
      plural: kanidms
      shortNames:
      - idm
      singular: kanidm
    scope: Namespaced
    versions:
    - additionalPrinterColumns:
      - jsonPath: .status.replicaColumn
        name: Replicas
        type: string
      - jsonPath: .spec.domain
        name: Domain
        type: string
      - jsonPath: .status.secretName
        name: Secret
        type: string
      - jsonPath: .metadata.creationTimestamp
        name: Age
        type: date
      name: v1beta1
      schema:
        openAPIV3Schema:
          description: Runs the Kanidm servers of one domain.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: The servers of one Kanidm domain.
              properties:
                automountServiceAccountToken:
                  description: As in a pod.
                  type: boolean
                backup:
                  description: Backups that the primary server writes to /data/backups on its own volume.
                  properties:
                    s3:
                      description: An S3 bucket, which holds each backup as `<prefix>/<domain>/<file>`.
                      properties:
                        bucket:
                          description: The bucket.
                          maxLength: 255
                          minLength: 1
                          type: string
                        caBundle:
                          description: Certificates in PEM, to trust in place of the usual ones.
                          maxLength: 100000
                          type: string
                        credentialsSecret:
                          description: A Secret in the same namespace, with the store's two keys.
                          properties:
                            accessKeyIdKey:
                              default: AWS_ACCESS_KEY_ID
                              description: The key of the access key ID.
                              minLength: 1
                              type: string
                            name:
                              description: The Secret.
                              minLength: 1
                              type: string
                            secretAccessKeyKey:
                              default: AWS_SECRET_ACCESS_KEY
                              description: The key of the secret access key.
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                        endpoint:
                          description: The server's URL.
                          maxLength: 2000
                          pattern: ^https?://
                          type: string
                        image:
                          description: Kubewright's image, for the Jobs that reach the store. The operator's own if left out.
                          maxLength: 1000
                          type: string
                        pathStyle:
                          default: false
                          description: Whether the bucket goes in the URL's path, as MinIO needs, or else in its host name.
                          type: boolean
                        prefix:
                          description: A folder of the bucket. The credentials need no rights outside it.
                          maxLength: 500
                          type: string
                        region:
                          default: us-east-1
                          description: As the store names it.
                          maxLength: 100
                          type: string
                        resources:
                          description: Those Jobs' requests and limits.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - endpoint
                      - bucket
                      - credentialsSecret
                      type: object
                    schedule:
                      description: 'When, as a cron expression in UTC. Name the days of the week: to Kanidm, 1 is Sunday.'
                      minLength: 1
                      type: string
                    versions:
                      default: 7
                      description: How many are kept on the volume.
                      minimum: 1
                      type: integer
                  required:
                  - schedule
                  type: object
                containers:
                  description: More containers. One named `kanidm` is a JSON merge patch to the server's.
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  maxItems: 1000
                  type: array
                disableUpgradeChecks:
                  default: false
                  description: Rolls out any image, even one that the database may not survive.
                  type: boolean
                dnsConfig:
                  description: As in a pod.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                dnsPolicy:
                  description: As in a pod.
                  type: string
                domain:
                  description: The DNS name that accounts and passkeys belong to. It cannot be changed.
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  type: string
                  x-kubernetes-validations:
                  - message: domain cannot be changed
                    rule: self == oldSelf
                domainAppearance:
                  description: How the sign-in pages look.
                  properties:
                    displayName:
                      description: The name at the top of each page.
                      type: string
                    image:
                      description: The logo.
                      properties:
                        url:
                          description: Where the operator downloads it, over HTTP or HTTPS.
                          type: string
                      required:
                      - url
                      type: object
                  type: object
                enableServiceLinks:
                  default: false
                  description: As in a pod.
                  type: boolean
                env:
                  description: More variables for the server. Those that the operator sets win.
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  maxItems: 1000
                  type: array
                externalReplicationNodes:
                  description: Servers elsewhere to replicate with.
                  items:
                    description: A Kanidm server that this resource does not run.
                    properties:
                      automaticRefresh:
                        default: false
                        description: Whether its database replaces ours if they diverge.
                        type: boolean
                      certificate:
                        description: One value of a Secret in the same namespace.
                        properties:
                          key:
                            description: The key that holds what `kanidmd show-replication-certificate` printed on that node.
                            type: string
                          name:
                            description: The Secret.
                            type: string
                          optional:
                            description: Whether to go on without the node while the value is missing.
                            type: boolean
                        required:
                        - name
                        - key
                        type: object
                      hostname:
                        description: Where its replication port is reached.
                        minLength: 1
                        type: string
                      name:
                        description: What messages call it.
                        maxLength: 253
                        type: string
                      port:
                        description: Its replication port.
                        maximum: 65535
                        minimum: 1
                        type: integer
                      type:
                        default: mutual-pull
                        description: '`pull` takes its changes, `allow-pull` lets it take ours, and `mutual-pull` does both.'
                        enum:
                        - mutual-pull
                        - allow-pull
                        - pull
                        type: string
                    required:
                    - name
                    - hostname
                    - port
                    - certificate
                    type: object
                  maxItems: 100
                  type: array
                gateway:
                  description: An HTTPRoute for the domain.
                  properties:
                    annotations:
                      additionalProperties:
                        type: string
                      description: Annotations of the route.
                      type: object
                    backendTlsPolicy:
                      description: A BackendTLSPolicy, which makes the Gateway speak HTTPS to the servers.
                      properties:
                        annotations:
                          additionalProperties:
                            type: string
                          description: Annotations of the policy.
                          type: object
                        validation:
                          description: How the Gateway checks the servers' certificate.
                          properties:
                            caCertificateRefs:
                              description: The authorities to trust.
                              items:
                                description: An object that holds a certificate authority.
                                properties:
                                  group:
                                    default: ""
                                    description: Its API group.
                                    type: string
                                  kind:
                                    default: Secret
                                    description: Its kind.
                                    type: string
                                  name:
                                    description: Its name.
                                    type: string
                                required:
                                - name
                                type: object
                              maxItems: 8
                              type: array
                            hostname:
                              description: The name that it expects; the domain if left out.
                              type: string
                            wellKnownCaCertificates:
                              description: '`System` trusts public authorities. Give this or caCertificateRefs.'
                              type: string
                          type: object
                      required:
                      - validation
                      type: object
                    hostnames:
                      description: The domain if left out.
                      items:
                        type: string
                      maxItems: 16
                      type: array
                    parentRefs:
                      description: The Gateways that serve it.
                      items:
                        description: A Gateway that the route attaches to.
                        properties:
                          group:
                            default: gateway.networking.k8s.io
                            description: Its API group.
                            type: string
                          kind:
                            default: Gateway
                            description: Its kind.
                            type: string
                          name:
                            description: Its name.
                            type: string
                          namespace:
                            description: Its namespace, if that is another.
                            type: string
                          port:
                            description: One of its ports.
                            maximum: 65535
                            minimum: 1
                            type: integer
                          sectionName:
                            description: One of its listeners.
                            type: string
                        required:
                        - name
                        type: object
                      maxItems: 32
                      minItems: 1
                      type: array
                    rules:
                      description: As in an HTTPRoute. If left out, everything goes to the servers.
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      maxItems: 1000
                      type: array
                  required:
                  - parentRefs
                  type: object
                groupNamespaceSelector:
                  description: The same for groups.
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
                hostAliases:
                  description: As in a pod.
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  maxItems: 1000
                  type: array
                hostNetwork:
                  description: As in a pod.
                  type: boolean
                hostUsers:
                  description: As in a pod.
                  type: boolean
                image:
                  default: kanidm/server:latest
                  description: The server's image. Name a release, so that upgrades can be checked and backups restored.
                  type: string
                imagePullPolicy:
                  description: As in a container.
                  type: string
                ingress:
                  description: An Ingress for the domain.
                  properties:
                    annotations:
                      additionalProperties:
                        type: string
                      description: Annotations of the Ingress. Its controller has to speak HTTPS to the servers.
                      type: object
                    extraTlsHosts:
                      description: More names for the certificate.
                      items:
                        maxLength: 253
                        type: string
                      maxItems: 100
                      type: array
                    ingressClassName:
                      description: As in an Ingress.
                      type: string
                    tlsSecretName:
                      description: The Secret with its certificate; `<name>-tls` if left out.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                  type: object
                initContainers:
                  description: Containers that run before the server.
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  maxItems: 1000
                  type: array
                ipFamily:
                  default: ipv4
                  description: Which addresses the servers listen on.
                  enum:
                  - ipv4
                  - ipv6
                  type: string
                ldapPortName:
                  description: Turns LDAP on, and names port 3636.
                  type: string
                logLevel:
                  default: info
                  description: How much the servers log.
                  enum:
                  - trace
                  - debug
                  - info
                  type: string
                mailSender:
                  description: A Deployment that sends the mail that Kanidm queues.
                  properties:
                    affinity:
                      description: As in a pod.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    connectTimeoutSeconds:
                      default: 15
                      description: How long the relay has to answer.
                      minimum: 1
                      type: integer
                    credentialsSecret:
                      description: A Secret in the same namespace, with the relay's user name and password.
                      properties:
                        name:
                          description: The Secret.
                          type: string
                        passwordKey:
                          default: password
                          description: The key of the password.
                          type: string
                        usernameKey:
                          default: username
                          description: The key of the user name.
                          type: string
                      required:
                      - name
                      type: object
                    fromAddress:
                      description: The sender of each mail.
                      minLength: 1
                      type: string
                    image:
                      description: If left out, the server's image with `tools` in place of `server`.
                      type: string
                    nodeSelector:
                      additionalProperties:
                        type: string
                      description: As in a pod.
                      type: object
                    queuePollIntervalSeconds:
                      default: 5
                      description: How often the queue is read.
                      minimum: 1
                      type: integer
                    relay:
                      description: 'The SMTP server: a host, or a URL with `smtps://` for TLS or `smtp://` for STARTTLS.'
                      minLength: 1
                      type: string
                    replyToAddress:
                      description: fromAddress if left out.
                      type: string
                    resources:
                      description: The container's requests and limits.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    tolerations:
                      description: As in a pod.
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      maxItems: 1000
                      type: array
                  required:
                  - relay
                  - fromAddress
                  - credentialsSecret
                  type: object
                minReadySeconds:
                  description: As in a StatefulSet.
                  minimum: 0
                  type: integer
                oauth2ClientNamespaceSelector:
                  description: The same for OAuth2 clients.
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
                origin:
                  description: The address that people use; `https://<domain>` if left out.
                  type: string
                persistentVolumeClaimRetentionPolicy:
                  description: As in a StatefulSet.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                personNamespaceSelector:
                  description: 'The namespaces whose people are managed. Left out: only this one. Empty: all.'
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
                portName:
                  default: https
                  description: The name of port 8443.
                  type: string
                regionIngress:
                  description: A second Ingress, for `<region>.<domain>`.
                  properties:
                    annotations:
                      additionalProperties:
                        type: string
                      description: Annotations of the Ingress. Its controller has to speak HTTPS to the servers.
                      type: object
                    ingressClassName:
                      description: As in an Ingress.
                      type: string
                    region:
                      description: What goes before the domain.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    tlsSecretName:
                      description: The Secret with its certificate; `<name>-region-tls` if left out.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                  required:
                  - region
                  type: object
                replicaGroups:
                  description: The servers. They replicate if there is more than one.
                  items:
                    description: Servers that are alike. Each group is one StatefulSet.
                    properties:
                      affinity:
                        description: As in a pod.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      name:
                        description: The end of the StatefulSet's name.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      nodeSelector:
                        additionalProperties:
                          type: string
                        description: As in a pod.
                        type: object
                      primaryNode:
                        default: false
                        description: Makes the group's first pod the one that takes backups, and wins if databases diverge.
                        type: boolean
                      replicas:
                        description: How many servers. More than one in all needs storage.volumeClaimTemplate.
                        minimum: 0
                        type: integer
                      resources:
                        description: The container's requests and limits.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      role:
                        default: write_replica
                        description: Whether the servers accept writes, and whether they serve the web interface.
                        enum:
                        - write_replica
                        - write_replica_no_ui
                        - read_only_replica
                        type: string
                      services:
                        description: |-
                          A LoadBalancer Service for each pod, for replication with other clusters.

                          The templates may hold {pod_name}, {replica_index} and {domain}.
                        properties:
                          additionalLabels:
                            additionalProperties:
                              type: string
                            description: Labels of each Service.
                            type: object
                          annotationsTemplate:
                            additionalProperties:
                              type: string
                            description: Annotations of each Service.
                            type: object
                          replicationHostnameTemplate:
                            description: The name at which peers reach the pod. If left out, its name inside the cluster.
                            type: string
                        type: object
                      statefulSetAnnotations:
                        additionalProperties:
                          type: string
                        description: Annotations of the StatefulSet.
                        type: object
                      tolerations:
                        description: As in a pod.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 1000
                        type: array
                      topologySpreadConstraints:
                        description: As in a pod.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 1000
                        type: array
                    required:
                    - name
                    - replicas
                    type: object
                  maxItems: 100
                  minItems: 1
                  type: array
                runtimeClassName:
                  description: As in a pod.
                  type: string
                securityContext:
                  description: As in a pod. With runAsUser, give fsGroup too, so that the server can read its key.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                service:
                  description: The Service in front of the servers that take writes.
                  properties:
                    additionalLabels:
                      additionalProperties:
                        type: string
                      description: Labels of the Service.
                      type: object
                    annotations:
                      additionalProperties:
                        type: string
                      description: Annotations of the Service.
                      type: object
                    type:
                      description: As in a Service. Under replication, a ClusterIP Service is headless.
                      type: string
                  type: object
                serviceAccountNamespaceSelector:
                  description: The same for service accounts.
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
                storage:
                  description: Where the database is. The first that is given is used; with none, a claim of 1Gi.
                  properties:
                    emptyDir:
                      description: As in a pod's volume. The database is lost with the pod.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    ephemeral:
                      description: As in a pod's volume. The database is lost with the pod.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    volumeClaimTemplate:
                      description: A PersistentVolumeClaim for each server.
                      properties:
                        metadata:
                          description: Labels and annotations of each claim.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        spec:
                          description: As in a PersistentVolumeClaim. It cannot change once the servers exist.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                  type: object
                tlsSecretName:
                  description: Your Secret with tls.crt and tls.key. If left out, the Ingress's, or else `<name>-tls`.
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  type: string
                volumeMounts:
                  description: More mounts for the server.
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  maxItems: 1000
                  type: array
                volumes:
                  description: More volumes for the pod.
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  maxItems: 1000
                  type: array
              required:
              - domain
              - replicaGroups
              type: object
              x-kubernetes-validations:
              - message: backup needs storage.volumeClaimTemplate, and no other storage
                rule: '!has(self.backup) || has(self.storage) && has(self.storage.volumeClaimTemplate) && !has(self.storage.emptyDir) && !has(self.storage.ephemeral)'
              - message: 'backup needs exactly one of replicaGroups with primaryNode: true'
                rule: '!has(self.backup) || self.replicaGroups.exists_one(g, g.primaryNode)'
            status:
              default: {}
              description: What the operator last saw and did.
              properties:
                availableReplicas:
                  default: 0
                  type: integer
                backup:
                  description: How copying the backups to S3 has gone.
                  properties:
                    failingSince:
                      format: date-time
                      type: string
                    failure:
                      description: Why the last one failed, if it did.
                      type: string
                    lastCopyTime:
                      description: When the last copy that succeeded began.
                      format: date-time
                      type: string
                    lastFailureTime:
                      format: date-time
                      type: string
                    latest:
                      description: The newest of the volume's backups that the bucket has.
                      type: string
                    storeDigest:
                      description: Of the settings that the last copy had. When they change, one is made at once.
                      type: string
                  type: object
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
                domainAppearanceImage:
                  description: The image that was last uploaded.
                  properties:
                    contentHash:
                      description: Its SHA-256.
                      type: string
                    contentLength:
                      description: Its Content-Length header.
                      type: integer
                    etag:
                      description: Its ETag header.
                      type: string
                    lastModified:
                      description: Its Last-Modified header.
                      type: string
                    url:
                      default: ""
                      description: Where it came from.
                      type: string
                  type: object
                domainSource:
                  description: The pod or external node whose domain that is.
                  type: string
                domainUuid:
                  description: Under replication, the domain that a server has to hold before it gets traffic.
                  type: string
                lastRestoreUid:
                  description: The KanidmRestore that last paused the servers.
                  type: string
                mailSender:
                  description: What was made for the mail sender.
                  properties:
                    configMapName:
                      description: The same Secret as tokenSecretName.
                      type: string
                    deploymentName:
                      type: string
                    ready:
                      default: false
                      type: boolean
                    serviceAccountName:
                      type: string
                    tokenId:
                      type: string
                    tokenSecretName:
                      type: string
                  type: object
                observedGeneration:
                  default: -1
                  description: The generation of the spec that this status describes; -1 until there is one.
                  type: integer
                replicaColumn:
                  description: Available replicas, and all of them.
                  type: string
                replicaStatuses:
                  items:
                    description: Where one server stands in replication.
                    properties:
                      podName:
                        default: ""
                        type: string
                      state:
                        default: pending
                        enum:
                        - ready
                        - pending
                        - certificateExpiring
                        - certificateHostInvalid
                        type: string
                      statefulsetName:
                        default: ""
                        type: string
                    type: object
                  type: array
                replicas:
                  default: 0
                  type: integer
                secretName:
                  description: The Secret with the passwords of admin and idm_admin.
                  type: string
                unavailableReplicas:
                  default: 0
                  type: integer
                updatedReplicas:
                  default: 0
                  type: integer
                version:
                  description: The running release, and whether the one that the spec names may follow it.
                  properties:
                    compatibilityResult:
                      enum:
                      - compatible
                      - incompatible
                      type: string
                    imageTag:
                      default: ""
                      type: string
                    upgradeCheckResult:
                      enum:
                      - passed
                      - failed
                      type: string
                  type: object
              type: object
          required:
          - spec
          type: object
      served: true
      storage: true
      subresources:
        status: {}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: kanidmrestores.kaniop.rs
  spec:
    group: kaniop.rs
    names:
      categories:
      - kaniop
      kind: KanidmRestore
      listKind: KanidmRestoreList
      plural: kanidmrestores
      shortNames:
      - idmrestore
      singular: kanidmrestore
    scope: Namespaced
    versions:
    - additionalPrinterColumns:
      - jsonPath: .spec.targetRef.name
        name: Target
        type: string
      - jsonPath: .status.phase
        name: Phase
        type: string
      - jsonPath: .metadata.creationTimestamp
        name: Age
        type: date
      name: v1beta1
      schema:
        openAPIV3Schema:
          description: Replaces a Kanidm's database with one of its backups, once. The servers stop meanwhile.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              properties:
                restoreImage:
                  description: The Kanidm's spec.image, with a fixed tag. A backup loads only into its own minor release.
                  maxLength: 1000
                  type: string
                  x-kubernetes-validations:
                  - message: restoreImage cannot be changed
                    rule: self == oldSelf
                source:
                  description: Where the backup is. Give one of the two.
                  properties:
                    local:
                      description: A backup on the primary server's volume.
                      properties:
                        fileName:
                          description: The name of a file in /data/backups.
                          maxLength: 255
                          type: string
                      required:
                      - fileName
                      type: object
                    s3:
                      description: A backup in S3.
                      properties:
                        fileName:
                          description: The name of a file in the folder of the Kanidm's domain.
                          maxLength: 255
                          type: string
                        store:
                          description: The Kanidm's backup.s3 if left out.
                          properties:
                            bucket:
                              description: The bucket.
                              maxLength: 255
                              minLength: 1
                              type: string
                            caBundle:
                              description: Certificates in PEM, to trust in place of the usual ones.
                              maxLength: 100000
                              type: string
                            credentialsSecret:
                              description: A Secret in the same namespace, with the store's two keys.
                              properties:
                                accessKeyIdKey:
                                  default: AWS_ACCESS_KEY_ID
                                  description: The key of the access key ID.
                                  minLength: 1
                                  type: string
                                name:
                                  description: The Secret.
                                  minLength: 1
                                  type: string
                                secretAccessKeyKey:
                                  default: AWS_SECRET_ACCESS_KEY
                                  description: The key of the secret access key.
                                  minLength: 1
                                  type: string
                              required:
                              - name
                              type: object
                            endpoint:
                              description: The server's URL.
                              maxLength: 2000
                              pattern: ^https?://
                              type: string
                            image:
                              description: Kubewright's image, for the Jobs that reach the store. The operator's own if left out.
                              maxLength: 1000
                              type: string
                            pathStyle:
                              default: false
                              description: Whether the bucket goes in the URL's path, as MinIO needs, or else in its host name.
                              type: boolean
                            prefix:
                              description: A folder of the bucket. The credentials need no rights outside it.
                              maxLength: 500
                              type: string
                            region:
                              default: us-east-1
                              description: As the store names it.
                              maxLength: 100
                              type: string
                            resources:
                              description: Those Jobs' requests and limits.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - endpoint
                          - bucket
                          - credentialsSecret
                          type: object
                      required:
                      - fileName
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: source needs either local or s3
                    rule: has(self.local) != has(self.s3)
                  - message: source cannot be changed
                    rule: self == oldSelf
                targetRef:
                  description: The Kanidm, in the same namespace.
                  properties:
                    name:
                      description: Its name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    uid:
                      description: Its metadata.uid, so that a restore left in git never meets a later Kanidm of that name.
                      maxLength: 64
                      type: string
                  required:
                  - name
                  - uid
                  type: object
                  x-kubernetes-validations:
                  - message: targetRef cannot be changed
                    rule: self == oldSelf
              required:
              - targetRef
              - source
              - restoreImage
              type: object
            status:
              default: {}
              properties:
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
                databaseMutationStarted:
                  default: false
                  description: 'The point of no return: from here, a failure leaves the servers stopped.'
                  type: boolean
                message:
                  type: string
                observedGeneration:
                  default: -1
                  description: The generation of the spec that this status describes; -1 until there is one.
                  type: integer
                observedTargetUid:
                  type: string
                phase:
                  default: Pending
                  enum:
                  - Pending
                  - Validating
                  - Quiescing
                  - RestoringPrimary
                  - Verifying
                  - RebuildingReplicas
                  - Resuming
                  - Completed
                  - Failed
                  type: string
                replicasCleared:
                  default: false
                  type: boolean
                restoreJobName:
                  description: Set before that Job may start, so it is never made twice.
                  type: string
                verifyJobName:
                  type: string
              type: object
          required:
          - spec
          type: object
      served: true
      storage: true
      subresources:
        status: {}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: kanidmpersonaccounts.kaniop.rs
  spec:
    group: kaniop.rs
    names:
      categories:
      - kaniop
      kind: KanidmPersonAccount
      listKind: KanidmPersonAccountList
      plural: kanidmpersonaccounts
      shortNames:
      - person
      singular: kanidmpersonaccount
    scope: Namespaced
    versions:
    - additionalPrinterColumns:
      - jsonPath: .status.kanidmRef
        name: Kanidm
        type: string
      - jsonPath: .status.gid
        name: GID
        type: integer
      - jsonPath: .status.conditions[?(@.type=="Valid")].status
        name: Valid
        type: string
      - jsonPath: .status.conditions[?(@.type=="Ready")].status
        name: Ready
        type: string
      - jsonPath: .metadata.creationTimestamp
        name: Age
        type: date
      name: v1beta1
      schema:
        openAPIV3Schema:
          description: A person's account in Kanidm.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              properties:
                credentialsTokenTtl:
                  default: 3600
                  description: Seconds for which a link to set credentials lasts. Kanidm allows 300 to 86400.
                  maximum: 4294967295
                  minimum: 0
                  type: integer
                kanidmName:
                  description: The entry's name, if not this resource's own. It cannot be changed.
                  maxLength: 320
                  minLength: 1
                  type: string
                kanidmRef:
                  description: The Kanidm that holds the entry. It cannot be changed.
                  properties:
                    name:
                      description: Its name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    namespace:
                      description: Its namespace, if not this resource's own. Its namespace selector must admit this one.
                      maxLength: 63
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: kanidmRef cannot be changed
                    rule: self == oldSelf
                personAttributes:
                  description: What Kanidm knows of the person. An attribute that is left out is left alone.
                  properties:
                    accountExpire:
                      description: The account cannot log in after this time.
                      format: date-time
                      type: string
                    accountValidFrom:
                      description: The account cannot log in before this time.
                      format: date-time
                      type: string
                    displayname:
                      description: The name that people see.
                      type: string
                    legalname:
                      description: The name for official use.
                      type: string
                    mail:
                      description: Mail addresses. The first is the primary one.
                      items:
                        maxLength: 320
                        minLength: 1
                        type: string
                      maxItems: 256
                      type: array
                  required:
                  - displayname
                  type: object
                posixAttributes:
                  description: Makes the account known to POSIX systems. That cannot be undone.
                  properties:
                    gidnumber:
                      description: Its number. Kanidm picks one if this is left out.
                      maximum: 4294967295
                      minimum: 0
                      type: integer
                    loginshell:
                      description: Its shell.
                      type: string
                  type: object
              required:
              - kanidmRef
              - personAttributes
              type: object
              x-kubernetes-validations:
              - message: kanidmName cannot be changed, added or removed
                rule: 'has(self.kanidmName) ? has(oldSelf.kanidmName) && self.kanidmName == oldSelf.kanidmName : !has(oldSelf.kanidmName)'
            status:
              default: {}
              properties:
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
                gid:
                  description: The entry's POSIX number.
                  type: integer
                kanidmRef:
                  description: The Kanidm, as namespace/name, once this resource has taken charge of the entry.
                  type: string
                observedGeneration:
                  default: -1
                  description: The generation of the spec that this status describes; -1 until there is one.
                  type: integer
                ready:
                  default: false
                  description: Whether the entry is as the spec asks.
                  type: boolean
              type: object
          required:
          - spec
          type: object
      served: true
      storage: true
      subresources:
        status: {}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: kanidmgroups.kaniop.rs
  spec:
    group: kaniop.rs
    names:
      categories:
      - kaniop
      kind: KanidmGroup
      listKind: KanidmGroupList
      plural: kanidmgroups
      shortNames:
      - kg
      singular: kanidmgroup
    scope: Namespaced
    versions:
    - additionalPrinterColumns:
      - jsonPath: .status.kanidmRef
        name: Kanidm
        type: string
      - jsonPath: .spec.entryManagedBy
        name: ManagedBy
        type: string
      - jsonPath: .status.gid
        name: GID
        type: integer
      - jsonPath: .status.conditions[?(@.type=="Ready")].status
        name: Ready
        type: string
      - jsonPath: .metadata.creationTimestamp
        name: Age
        type: date
      name: v1beta1
      schema:
        openAPIV3Schema:
          description: A group in Kanidm.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              properties:
                accountPolicy:
                  description: Rules for the group's members. Within it, a rule that is left out is reset.
                  properties:
                    allowPrimaryCredFallback:
                      description: Whether the primary password may stand in for a POSIX password.
                      type: boolean
                    authSessionExpiry:
                      description: Seconds for which a session lasts.
                      maximum: 4294967295
                      minimum: 0
                      type: integer
                    credentialTypeMinimum:
                      description: The weakest kind of credential that members may have.
                      enum:
                      - any
                      - mfa
                      - passkey
                      - attested_passkey
                      type: string
                    limitSearchMaxFilterTest:
                      description: The most entries that a partly indexed search may test.
                      maximum: 4294967295
                      minimum: 0
                      type: integer
                    limitSearchMaxResults:
                      description: The most entries that one search may return.
                      maximum: 4294967295
                      minimum: 0
                      type: integer
                    passwordMinimumLength:
                      description: The fewest characters in a password.
                      maximum: 4294967295
                      minimum: 0
                      type: integer
                    privilegeExpiry:
                      description: Seconds for which a session may write after authenticating.
                      maximum: 3600
                      minimum: 0
                      type: integer
                    webauthnAttestationCaList:
                      description: The authenticators that members may use, as the JSON that fido-mds-tool prints.
                      type: string
                  type: object
                entryManagedBy:
                  description: The group or account that may change this group.
                  maxLength: 320
                  minLength: 1
                  type: string
                kanidmName:
                  description: The entry's name, if not this resource's own. It cannot be changed.
                  maxLength: 320
                  minLength: 1
                  type: string
                kanidmRef:
                  description: The Kanidm that holds the entry. It cannot be changed.
                  properties:
                    name:
                      description: Its name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    namespace:
                      description: Its namespace, if not this resource's own. Its namespace selector must admit this one.
                      maxLength: 63
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: kanidmRef cannot be changed
                    rule: self == oldSelf
                mail:
                  description: Mail addresses. The first is the primary one.
                  items:
                    maxLength: 320
                    minLength: 1
                    type: string
                  maxItems: 256
                  type: array
                members:
                  description: All its members, by name. If this is left out, members are left alone.
                  items:
                    maxLength: 320
                    minLength: 1
                    type: string
                  maxItems: 10000
                  type: array
                posixAttributes:
                  description: Makes the group known to POSIX systems. That cannot be undone.
                  properties:
                    gidnumber:
                      description: Its number. Kanidm picks one if this is left out.
                      maximum: 4294967295
                      minimum: 0
                      type: integer
                  type: object
              required:
              - kanidmRef
              type: object
              x-kubernetes-validations:
              - message: kanidmName cannot be changed, added or removed
                rule: 'has(self.kanidmName) ? has(oldSelf.kanidmName) && self.kanidmName == oldSelf.kanidmName : !has(oldSelf.kanidmName)'
            status:
              default: {}
              properties:
                attestationCaListHash:
                  description: A digest of the webauthnAttestationCaList that was last set, which Kanidm does not show.
                  type: string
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
                gid:
                  description: The entry's POSIX number.
                  type: integer
                kanidmRef:
                  description: The Kanidm, as namespace/name, once this resource has taken charge of the entry.
                  type: string
                observedGeneration:
                  default: -1
                  description: The generation of the spec that this status describes; -1 until there is one.
                  type: integer
                ready:
                  default: false
                  description: Whether the entry is as the spec asks.
                  type: boolean
              type: object
          required:
          - spec
          type: object
      served: true
      storage: true
      subresources:
        status: {}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: kanidmoauth2clients.kaniop.rs
  spec:
    group: kaniop.rs
    names:
      categories:
      - kaniop
      kind: KanidmOAuth2Client
      listKind: KanidmOAuth2ClientList
      plural: kanidmoauth2clients
      shortNames:
      - oauth2
      singular: kanidmoauth2client
    scope: Namespaced
    versions:
    - additionalPrinterColumns:
      - jsonPath: .status.kanidmRef
        name: Kanidm
        type: string
      - jsonPath: .spec.public
        name: Public
        type: boolean
      - jsonPath: .status.secretName
        name: Secret
        type: string
      - jsonPath: .status.conditions[?(@.type=="Ready")].status
        name: Ready
        type: string
      - jsonPath: .metadata.creationTimestamp
        name: Age
        type: date
      name: v1beta1
      schema:
        openAPIV3Schema:
          description: An application that logs people in through Kanidm.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              properties:
                allowInsecureClientDisablePkce:
                  description: Whether the client may do without PKCE. Not for public clients.
                  type: boolean
                allowLocalhostRedirect:
                  description: Whether a login may return to localhost. For public clients only.
                  type: boolean
                claimMap:
                  description: Claims whose values depend on the person's groups.
                  items:
                    description: A claim whose values depend on the person's groups.
                    properties:
                      joinStrategy:
                        default: array
                        description: 'How several values are joined: with commas, with spaces or as a JSON array.'
                        enum:
                        - csv
                        - ssv
                        - array
                        type: string
                      name:
                        description: The claim's name.
                        maxLength: 320
                        minLength: 1
                        type: string
                      valuesMap:
                        description: Its values for each group.
                        items:
                          description: The values that one group gets.
                          properties:
                            group:
                              description: The group's name.
                              maxLength: 320
                              minLength: 1
                              type: string
                            values:
                              description: The values.
                              items:
                                maxLength: 320
                                minLength: 1
                                type: string
                              maxItems: 256
                              type: array
                          required:
                          - group
                          - values
                          type: object
                        maxItems: 256
                        type: array
                    required:
                    - name
                    - valuesMap
                    type: object
                  maxItems: 256
                  type: array
                disableConsentPrompt:
                  description: Whether people log in without being asked for consent.
                  type: boolean
                displayname:
                  description: The name that people see.
                  type: string
                image:
                  description: The client's logo.
                  properties:
                    url:
                      description: Where the operator downloads it, over HTTP or HTTPS.
                      type: string
                  required:
                  - url
                  type: object
                jwtLegacyCryptoEnable:
                  description: Whether tokens are signed with RS256 in place of ES256.
                  type: boolean
                kanidmName:
                  description: The entry's name, if not this resource's own. It cannot be changed.
                  maxLength: 320
                  minLength: 1
                  type: string
                kanidmRef:
                  description: The Kanidm that holds the entry. It cannot be changed.
                  properties:
                    name:
                      description: Its name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    namespace:
                      description: Its namespace, if not this resource's own. Its namespace selector must admit this one.
                      maxLength: 63
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: kanidmRef cannot be changed
                    rule: self == oldSelf
                origin:
                  description: The page to which Kanidm's list of applications leads.
                  maxLength: 2048
                  minLength: 1
                  type: string
                preferShortUsername:
                  description: Whether preferred_username is the name alone, without @domain.
                  type: boolean
                public:
                  default: false
                  description: Whether the client has no secret, as in a browser or native app. It cannot be changed.
                  type: boolean
                  x-kubernetes-validations:
                  - message: public cannot be changed
                    rule: self == oldSelf
                redirectUrl:
                  description: All the URLs to which a login may return.
                  items:
                    maxLength: 2048
                    minLength: 1
                    type: string
                  maxItems: 256
                  type: array
                scopeMap:
                  description: The groups that may log in, and the scopes that they may ask for.
                  items:
                    description: The scopes that one group gets.
                    properties:
                      group:
                        description: The group's name.
                        maxLength: 320
                        minLength: 1
                        type: string
                      scopes:
                        description: The scopes.
                        items:
                          maxLength: 320
                          minLength: 1
                          type: string
                        maxItems: 256
                        type: array
                    required:
                    - group
                    - scopes
                    type: object
                  maxItems: 256
                  type: array
                secretKeyAliases:
                  description: More keys in the Secret, for programs that expect other names. Not for public clients.
                  properties:
                    clientId:
                      description: Keys that repeat CLIENT_ID.
                      items:
                        maxLength: 320
                        minLength: 1
                        type: string
                      maxItems: 256
                      type: array
                    clientSecret:
                      description: Keys that repeat CLIENT_SECRET.
                      items:
                        maxLength: 320
                        minLength: 1
                        type: string
                      maxItems: 256
                      type: array
                  type: object
                secretRotation:
                  description: Replaces the client secret at intervals. Not for public clients.
                  properties:
                    enabled:
                      default: false
                      description: Whether to rotate. Turning it on rotates at once.
                      type: boolean
                    periodDays:
                      default: 90
                      description: Days from one rotation to the next.
                      maximum: 36500
                      minimum: 1
                      type: integer
                  type: object
                secretTemplate:
                  description: Metadata for the Secret. The operator's own keys win.
                  properties:
                    annotations:
                      additionalProperties:
                        type: string
                      description: More annotations.
                      type: object
                    labels:
                      additionalProperties:
                        type: string
                      description: More labels.
                      type: object
                  type: object
                strictRedirectUrl:
                  description: Whether a redirect URL must match in full. A new client starts with true.
                  type: boolean
                supScopeMap:
                  description: Scopes that groups get without asking.
                  items:
                    description: The scopes that one group gets.
                    properties:
                      group:
                        description: The group's name.
                        maxLength: 320
                        minLength: 1
                        type: string
                      scopes:
                        description: The scopes.
                        items:
                          maxLength: 320
                          minLength: 1
                          type: string
                        maxItems: 256
                        type: array
                    required:
                    - group
                    - scopes
                    type: object
                  maxItems: 256
                  type: array
              required:
              - kanidmRef
              - displayname
              - origin
              - redirectUrl
              type: object
              x-kubernetes-validations:
              - message: kanidmName cannot be changed, added or removed
                rule: 'has(self.kanidmName) ? has(oldSelf.kanidmName) && self.kanidmName == oldSelf.kanidmName : !has(oldSelf.kanidmName)'
            status:
              default: {}
              properties:
                claimsMap:
                  description: The claim map, as Kanidm prints it.
                  items:
                    type: string
                  type: array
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
                image:
                  description: The logo that was last uploaded.
                  properties:
                    contentHash:
                      description: Its SHA-256.
                      type: string
                    contentLength:
                      description: Its Content-Length header.
                      type: integer
                    etag:
                      description: Its ETag header.
                      type: string
                    lastModified:
                      description: Its Last-Modified header.
                      type: string
                    url:
                      default: ""
                      description: Where it came from.
                      type: string
                  type: object
                imageId:
                  description: Kanidm's own hash of that logo.
                  type: string
                kanidmRef:
                  description: The Kanidm, as namespace/name, once this resource has taken charge of the entry.
                  type: string
                observedGeneration:
                  default: -1
                  description: The generation of the spec that this status describes; -1 until there is one.
                  type: integer
                origin:
                  description: The redirect URLs that Kanidm holds.
                  items:
                    type: string
                  type: array
                ready:
                  default: false
                  description: Whether the entry is as the spec asks.
                  type: boolean
                scopeMap:
                  description: The scope map, as Kanidm prints it.
                  items:
                    type: string
                  type: array
                secretName:
                  description: The Secret that holds CLIENT_ID and CLIENT_SECRET.
                  type: string
                supScopeMap:
                  description: The supplementary scope map, as Kanidm prints it.
                  items:
                    type: string
                  type: array
              type: object
          required:
          - spec
          type: object
      served: true
      storage: true
      subresources:
        status: {}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: kanidmserviceaccounts.kaniop.rs
  spec:
    group: kaniop.rs
    names:
      categories:
      - kaniop
      kind: KanidmServiceAccount
      listKind: KanidmServiceAccountList
      plural: kanidmserviceaccounts
      shortNames:
      - kanidmsa
      singular: kanidmserviceaccount
    scope: Namespaced
    versions:
    - additionalPrinterColumns:
      - jsonPath: .status.kanidmRef
        name: Kanidm
        type: string
      - jsonPath: .status.gid
        name: GID
        type: integer
      - jsonPath: .status.conditions[?(@.type=="Valid")].status
        name: Valid
        type: string
      - jsonPath: .status.conditions[?(@.type=="Ready")].status
        name: Ready
        type: string
      - jsonPath: .metadata.creationTimestamp
        name: Age
        type: date
      name: v1beta1
      schema:
        openAPIV3Schema:
          description: A program's account in Kanidm.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              properties:
                apiTokenRotation:
                  description: Replaces each API token at intervals.
                  properties:
                    enabled:
                      default: false
                      description: Whether to rotate. Turning it on rotates at once.
                      type: boolean
                    periodDays:
                      default: 90
                      description: Days from one rotation to the next.
                      maximum: 36500
                      minimum: 1
                      type: integer
                  type: object
                apiTokens:
                  description: 'All its API tokens: any other is revoked. If left out, tokens made by hand stay.'
                  items:
                    description: An API token, and the Secret that holds it under the key `token`.
                    properties:
                      expiry:
                        description: When it stops working. Never, if this is left out.
                        format: date-time
                        type: string
                      label:
                        description: Tells it from the account's other tokens.
                        maxLength: 320
                        minLength: 1
                        type: string
                      purpose:
                        default: readonly
                        description: Whether it may write.
                        enum:
                        - readonly
                        - readwrite
                        type: string
                      secretName:
                        description: The Secret's name, if not NAME-LABEL-api-token.
                        maxLength: 253
                        type: string
                    required:
                    - label
                    type: object
                  maxItems: 256
                  type: array
                credentialsRotation:
                  description: Replaces the password at intervals.
                  properties:
                    enabled:
                      default: false
                      description: Whether to rotate. Turning it on rotates at once.
                      type: boolean
                    periodDays:
                      default: 90
                      description: Days from one rotation to the next.
                      maximum: 36500
                      minimum: 1
                      type: integer
                  type: object
                generateCredentials:
                  default: false
                  description: Whether it has a password, in the Secret NAME-kanidm-service-account-credentials.
                  type: boolean
                kanidmName:
                  description: The entry's name, if not this resource's own. It cannot be changed.
                  maxLength: 320
                  minLength: 1
                  type: string
                kanidmRef:
                  description: The Kanidm that holds the entry. It cannot be changed.
                  properties:
                    name:
                      description: Its name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    namespace:
                      description: Its namespace, if not this resource's own. Its namespace selector must admit this one.
                      maxLength: 63
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: kanidmRef cannot be changed
                    rule: self == oldSelf
                posixAttributes:
                  description: Makes the account known to POSIX systems. That cannot be undone.
                  properties:
                    gidnumber:
                      description: Its number. Kanidm picks one if this is left out.
                      maximum: 4294967295
                      minimum: 0
                      type: integer
                    loginshell:
                      description: Its shell.
                      type: string
                  type: object
                serviceAccountAttributes:
                  description: What Kanidm knows of the account. An attribute that is left out is left alone.
                  properties:
                    accountExpire:
                      description: The account cannot log in after this time.
                      format: date-time
                      type: string
                    accountValidFrom:
                      description: The account cannot log in before this time.
                      format: date-time
                      type: string
                    displayname:
                      description: The name that people see.
                      type: string
                    entryManagedBy:
                      description: The group or account that may change this account.
                      maxLength: 320
                      minLength: 1
                      type: string
                    mail:
                      description: Mail addresses. The first is the primary one.
                      items:
                        maxLength: 320
                        minLength: 1
                        type: string
                      maxItems: 256
                      type: array
                  required:
                  - displayname
                  - entryManagedBy
                  type: object
              required:
              - kanidmRef
              - serviceAccountAttributes
              type: object
              x-kubernetes-validations:
              - message: kanidmName cannot be changed, added or removed
                rule: 'has(self.kanidmName) ? has(oldSelf.kanidmName) && self.kanidmName == oldSelf.kanidmName : !has(oldSelf.kanidmName)'
            status:
              default: {}
              properties:
                apiTokens:
                  description: The tokens that are in Secrets.
                  items:
                    description: A token that Kanidm holds.
                    properties:
                      expiry:
                        description: When it stops working.
                        format: date-time
                        type: string
                      label:
                        default: ""
                        description: Its label.
                        type: string
                      purpose:
                        description: Whether it may write.
                        type: string
                      secretName:
                        description: The Secret that holds it.
                        type: string
                      tokenId:
                        description: Kanidm's ID for it.
                        type: string
                    type: object
                  type: array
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
                credentialsSecret:
                  description: The Secret that holds the password.
                  type: string
                gid:
                  description: The entry's POSIX number.
                  type: integer
                issuedLabels:
                  description: The labels under which the operator may have issued a token, noted before it does.
                  items:
                    type: string
                  type: array
                kanidmRef:
                  description: The Kanidm, as namespace/name, once this resource has taken charge of the entry.
                  type: string
                lastKnown:
                  additionalProperties:
                    type: string
                  description: The attributes that Kanidm shows only to the account's manager, as last seen or written.
                  type: object
                observedGeneration:
                  default: -1
                  description: The generation of the spec that this status describes; -1 until there is one.
                  type: integer
                ready:
                  default: false
                  description: Whether the entry is as the spec asks.
                  type: boolean
              type: object
          required:
          - spec
          type: object
      served: true
      storage: true
      subresources:
        status: {}
