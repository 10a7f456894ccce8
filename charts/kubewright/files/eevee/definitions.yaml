# Written by `make crdgen`.
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: botmodules.eevee.bot
  spec:
    group: eevee.bot
    names:
      kind: botmodule
      listKind: botmoduleList
      plural: botmodules
      shortNames:
      - botmodule
      singular: botmodule
    scope: Namespaced
    versions:
    - additionalPrinterColumns:
      - jsonPath: .spec.image
        name: Image
        type: string
      - jsonPath: .status.conditions[?(@.type=="Ready")].status
        name: Ready
        type: string
      - jsonPath: .spec.size
        name: Size
        type: integer
      - jsonPath: .status.conditions[?(@.type=="Ready")].reason
        name: Reason
        type: string
      - jsonPath: .metadata.creationTimestamp
        name: Age
        type: date
      name: v1
      schema:
        openAPIV3Schema:
          description: 'One module of a bot: its pods, configuration and volume.'
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              default: {}
              properties:
                backupSchedule:
                  description: The schedule on which the volume is backed up.
                  properties:
                    name:
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
                bootstrapFromBackup:
                  description: Fills a new volume from the latest backup before the module first starts.
                  properties:
                    image:
                      description: The image that restores it. The operator's own if left out.
                      type: string
                    imagePullPolicy:
                      default: IfNotPresent
                      enum:
                      - Always
                      - IfNotPresent
                      - Never
                      type: string
                    s3Store:
                      description: An s3store in the same namespace.
                      properties:
                        name:
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                  required:
                  - s3Store
                  type: object
                enabled:
                  default: true
                  description: A disabled module has no Deployment, and keeps its volume.
                  type: boolean
                envSecret:
                  description: A Secret whose keys become environment variables.
                  properties:
                    name:
                      type: string
                    namespace:
                      description: If given, it must be this resource's own.
                      type: string
                  type: object
                image:
                  default: ghcr.io/eeveebot/echo:latest
                  minLength: 1
                  type: string
                imagePullPolicy:
                  description: Overrides pullPolicy.
                  enum:
                  - Always
                  - IfNotPresent
                  - Never
                  type: string
                ipcConfig:
                  description: The ipcconfig that gives the module its NATS host and token.
                  type: string
                livenessProbe:
                  description: Replaces the default, a GET of /health on metricsPort.
                  properties:
                    exec:
                      properties:
                        command:
                          items:
                            type: string
                          type: array
                      type: object
                    failureThreshold:
                      type: integer
                    grpc:
                      properties:
                        port:
                          type: integer
                        service:
                          type: string
                      required:
                      - port
                      type: object
                    httpGet:
                      properties:
                        host:
                          type: string
                        httpHeaders:
                          items:
                            properties:
                              name:
                                type: string
                              value:
                                type: string
                            required:
                            - name
                            - value
                            type: object
                          type: array
                        path:
                          type: string
                        port:
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                        scheme:
                          type: string
                      required:
                      - port
                      type: object
                    initialDelaySeconds:
                      type: integer
                    periodSeconds:
                      type: integer
                    successThreshold:
                      type: integer
                    tcpSocket:
                      properties:
                        host:
                          type: string
                        port:
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                      required:
                      - port
                      type: object
                    terminationGracePeriodSeconds:
                      type: integer
                    timeoutSeconds:
                      type: integer
                  type: object
                metrics:
                  default: false
                  description: Whether the module serves metrics.
                  type: boolean
                metricsPort:
                  default: 9000
                  description: The port of the module's metrics and health check.
                  maximum: 65535
                  minimum: 1
                  type: integer
                moduleConfig:
                  description: YAML, given to the module unchanged as the file at MODULE_CONFIG_PATH.
                  type: string
                moduleName:
                  description: The name that its backups are stored under. The resource's name if left out.
                  pattern: ^[^/]*$
                  type: string
                mountOperatorApiToken:
                  default: false
                  description: Whether the module gets the URL and token of the operator's HTTP API.
                  type: boolean
                persistentVolumeClaim:
                  description: Asks for a volume. The claim is made once; its spec is never changed, nor is it deleted.
                  properties:
                    accessModes:
                      description: ReadWriteOnce if left out.
                      items:
                        type: string
                      type: array
                    dataSource:
                      description: What a new volume is filled from.
                      properties:
                        apiGroup:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    dataSourceRef:
                      description: What a new volume is filled from.
                      properties:
                        apiGroup:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    resources:
                      description: Requests 1Gi of storage if left out.
                      properties:
                        limits:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          type: object
                        requests:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          type: object
                      type: object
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
                    storageClassName:
                      type: string
                    volumeAttributesClassName:
                      type: string
                    volumeMode:
                      type: string
                    volumeName:
                      type: string
                  type: object
                pullPolicy:
                  default: Always
                  enum:
                  - Always
                  - IfNotPresent
                  - Never
                  type: string
                readinessProbe:
                  description: Replaces the default, a GET of /health on metricsPort.
                  properties:
                    exec:
                      properties:
                        command:
                          items:
                            type: string
                          type: array
                      type: object
                    failureThreshold:
                      type: integer
                    grpc:
                      properties:
                        port:
                          type: integer
                        service:
                          type: string
                      required:
                      - port
                      type: object
                    httpGet:
                      properties:
                        host:
                          type: string
                        httpHeaders:
                          items:
                            properties:
                              name:
                                type: string
                              value:
                                type: string
                            required:
                            - name
                            - value
                            type: object
                          type: array
                        path:
                          type: string
                        port:
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                        scheme:
                          type: string
                      required:
                      - port
                      type: object
                    initialDelaySeconds:
                      type: integer
                    periodSeconds:
                      type: integer
                    successThreshold:
                      type: integer
                    tcpSocket:
                      properties:
                        host:
                          type: string
                        port:
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                      required:
                      - port
                      type: object
                    terminationGracePeriodSeconds:
                      type: integer
                    timeoutSeconds:
                      type: integer
                  type: object
                resources:
                  description: Requests and limits, as in Kubernetes.
                  properties:
                    limits:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        x-kubernetes-int-or-string: true
                      type: object
                    requests:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        x-kubernetes-int-or-string: true
                      type: object
                  type: object
                size:
                  default: 1
                  description: How many pods to run.
                  minimum: 0
                  type: integer
                startupProbe:
                  description: A container's probe, as in Kubernetes.
                  properties:
                    exec:
                      properties:
                        command:
                          items:
                            type: string
                          type: array
                      type: object
                    failureThreshold:
                      type: integer
                    grpc:
                      properties:
                        port:
                          type: integer
                        service:
                          type: string
                      required:
                      - port
                      type: object
                    httpGet:
                      properties:
                        host:
                          type: string
                        httpHeaders:
                          items:
                            properties:
                              name:
                                type: string
                              value:
                                type: string
                            required:
                            - name
                            - value
                            type: object
                          type: array
                        path:
                          type: string
                        port:
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                        scheme:
                          type: string
                      required:
                      - port
                      type: object
                    initialDelaySeconds:
                      type: integer
                    periodSeconds:
                      type: integer
                    successThreshold:
                      type: integer
                    tcpSocket:
                      properties:
                        host:
                          type: string
                        port:
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                      required:
                      - port
                      type: object
                    terminationGracePeriodSeconds:
                      type: integer
                    timeoutSeconds:
                      type: integer
                  type: object
                volumeMountPath:
                  default: /data
                  description: Where the volume is mounted.
                  minLength: 1
                  type: string
              type: object
            status:
              default: {}
              description: The conditions Ready and, with bootstrapFromBackup, Bootstrapped.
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
                observedGeneration:
                  default: -1
                  description: The generation of the spec that this status describes; -1 until there is one.
                  type: integer
              type: object
          type: object
      served: true
      storage: true
      subresources:
        status: {}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: ipcconfigs.eevee.bot
  spec:
    group: eevee.bot
    names:
      kind: ipcconfig
      listKind: ipcconfigList
      plural: ipcconfigs
      shortNames:
      - ipcconfig
      singular: ipcconfig
    scope: Namespaced
    versions:
    - additionalPrinterColumns:
      - jsonPath: .status.conditions[?(@.type=="Ready")].status
        name: Ready
        type: string
      - jsonPath: .status.conditions[?(@.type=="Ready")].reason
        name: Reason
        type: string
      - jsonPath: .metadata.creationTimestamp
        name: Age
        type: date
      name: v1
      schema:
        openAPIV3Schema:
          description: 'How modules reach each other: a NATS server and its token.'
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              default: {}
              properties:
                nats:
                  properties:
                    managed:
                      description: Unless this is enabled, the token's Secret must name a server in its key `host`.
                      properties:
                        enabled:
                          type: boolean
                        image:
                          default: docker.io/nats:latest
                          minLength: 1
                          type: string
                        imagePullPolicy:
                          default: IfNotPresent
                          enum:
                          - Always
                          - IfNotPresent
                          - Never
                          type: string
                        resources:
                          description: Requests and limits, as in Kubernetes.
                          properties:
                            limits:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                x-kubernetes-int-or-string: true
                              type: object
                            requests:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                x-kubernetes-int-or-string: true
                              type: object
                          type: object
                      required:
                      - enabled
                      type: object
                    token:
                      description: The token that modules give to NATS.
                      properties:
                        generate:
                          description: Whether to make the Secret if there is none. An existing one is never changed.
                          type: boolean
                        secretKeyRef:
                          description: The key `token` of the Secret `nats-token` if left out.
                          properties:
                            key:
                              type: string
                            secret:
                              description: A Secret in this resource's own namespace.
                              properties:
                                name:
                                  type: string
                                namespace:
                                  description: If given, it must be this resource's own.
                                  type: string
                              type: object
                          required:
                          - secret
                          - key
                          type: object
                      required:
                      - generate
                      type: object
                  type: object
              type: object
            status:
              default: {}
              description: The condition Ready.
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
                observedGeneration:
                  default: -1
                  description: The generation of the spec that this status describes; -1 until there is one.
                  type: integer
              type: object
          type: object
      served: true
      storage: true
      subresources:
        status: {}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: s3stores.eevee.bot
  spec:
    group: eevee.bot
    names:
      kind: s3store
      listKind: s3storeList
      plural: s3stores
      shortNames:
      - s3store
      singular: s3store
    scope: Namespaced
    versions:
    - additionalPrinterColumns:
      - jsonPath: .spec.endpoint
        name: Endpoint
        type: string
      - jsonPath: .spec.bucket
        name: Bucket
        type: string
      - jsonPath: .status.conditions[?(@.type=="Ready")].status
        name: Ready
        type: string
      - jsonPath: .status.conditions[?(@.type=="Ready")].reason
        name: Reason
        type: string
      - jsonPath: .metadata.creationTimestamp
        name: Age
        type: date
      name: v1
      schema:
        openAPIV3Schema:
          description: An S3 bucket that holds backups.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              properties:
                accessId:
                  description: The access key ID.
                  properties:
                    secretKeyRef:
                      description: One value of a Secret.
                      properties:
                        key:
                          type: string
                        secret:
                          description: A Secret in this resource's own namespace.
                          properties:
                            name:
                              type: string
                            namespace:
                              description: If given, it must be this resource's own.
                              type: string
                          type: object
                      required:
                      - secret
                      - key
                      type: object
                  required:
                  - secretKeyRef
                  type: object
                accessKey:
                  description: The secret access key.
                  properties:
                    secretKeyRef:
                      description: One value of a Secret.
                      properties:
                        key:
                          type: string
                        secret:
                          description: A Secret in this resource's own namespace.
                          properties:
                            name:
                              type: string
                            namespace:
                              description: If given, it must be this resource's own.
                              type: string
                          type: object
                      required:
                      - secret
                      - key
                      type: object
                  required:
                  - secretKeyRef
                  type: object
                bucket:
                  minLength: 1
                  type: string
                caBundle:
                  description: Certificates in PEM, to trust in place of the usual ones.
                  maxLength: 100000
                  type: string
                endpoint:
                  description: The server's URL, such as https://s3.example.com.
                  minLength: 1
                  type: string
                pathStyle:
                  default: false
                  description: Whether the bucket goes in the URL's path, as MinIO needs, or else in its host name.
                  type: boolean
                prefix:
                  description: The folder of the bucket that holds the backups.
                  type: string
                region:
                  default: us-east-1
                  type: string
                signatureV2:
                  default: false
                  description: Whether to sign requests in the old way, for a server that knows no other.
                  type: boolean
              required:
              - endpoint
              - accessId
              - accessKey
              - bucket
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
                lastConnectionTest:
                  description: When the bucket last answered a test.
                  format: date-time
                  type: string
                observedGeneration:
                  default: -1
                  description: The generation of the spec that this status describes; -1 until there is one.
                  type: integer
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
    name: backupschedules.eevee.bot
  spec:
    group: eevee.bot
    names:
      kind: backupschedule
      listKind: backupscheduleList
      plural: backupschedules
      shortNames:
      - backupschedule
      singular: backupschedule
    scope: Namespaced
    versions:
    - additionalPrinterColumns:
      - jsonPath: .spec.schedule
        name: Schedule
        type: string
      - jsonPath: .spec.s3Store.name
        name: S3Store
        type: string
      - jsonPath: .status.conditions[?(@.type=="Ready")].status
        name: Ready
        type: string
      - jsonPath: .status.conditions[?(@.type=="Ready")].reason
        name: Reason
        type: string
      - jsonPath: .metadata.creationTimestamp
        name: Age
        type: date
      name: v1
      schema:
        openAPIV3Schema:
          description: Backs up the volume of each botmodule that names it.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              properties:
                image:
                  description: An image with /usr/local/bin/backup.sh, such as the operator's own.
                  minLength: 1
                  type: string
                imagePullPolicy:
                  default: IfNotPresent
                  enum:
                  - Always
                  - IfNotPresent
                  - Never
                  type: string
                s3Store:
                  description: An s3store in the same namespace.
                  properties:
                    name:
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
                schedule:
                  description: When to back up, in cron format.
                  minLength: 1
                  type: string
              required:
              - schedule
              - s3Store
              - image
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
                cronJobName:
                  description: Its CronJob; the first by name if there are several.
                  type: string
                lastBackup:
                  description: When a backup last succeeded.
                  format: date-time
                  type: string
                observedGeneration:
                  default: -1
                  description: The generation of the spec that this status describes; -1 until there is one.
                  type: integer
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
    name: backuprestores.eevee.bot
  spec:
    group: eevee.bot
    names:
      kind: backuprestore
      listKind: backuprestoreList
      plural: backuprestores
      shortNames:
      - backuprestore
      singular: backuprestore
    scope: Namespaced
    versions:
    - additionalPrinterColumns:
      - jsonPath: .spec.botModule.name
        name: Module
        type: string
      - jsonPath: .status.conditions[?(@.type=="Ready")].status
        name: Ready
        type: string
      - jsonPath: .status.conditions[?(@.type=="Ready")].reason
        name: Reason
        type: string
      - jsonPath: .metadata.creationTimestamp
        name: Age
        type: date
      name: v1
      schema:
        openAPIV3Schema:
          description: Restores a module's volume from a backup, once.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              properties:
                backupId:
                  description: The backup's UUID. The latest backup if left out.
                  pattern: ^[^/]*$
                  type: string
                botModule:
                  description: The module whose volume is restored. It is stopped meanwhile.
                  properties:
                    name:
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: make a new backuprestore instead
                    rule: self == oldSelf
                cleanRestore:
                  default: false
                  description: Whether to remove the files that the backup does not have.
                  type: boolean
                image:
                  description: An image with /usr/local/bin/restore.sh, such as the operator's own.
                  minLength: 1
                  type: string
                imagePullPolicy:
                  default: IfNotPresent
                  enum:
                  - Always
                  - IfNotPresent
                  - Never
                  type: string
                s3Store:
                  description: An s3store in the same namespace.
                  properties:
                    name:
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
              required:
              - botModule
              - s3Store
              - image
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
                jobName:
                  description: Its Job, once there is one.
                  type: string
                observedGeneration:
                  default: -1
                  description: The generation of the spec that this status describes; -1 until there is one.
                  type: integer
                phase:
                  enum:
                  - Pending
                  - Running
                  - Succeeded
                  - Failed
                  type: string
                restoredBackupId:
                  description: The backup that was chosen.
                  type: string
              type: object
          required:
          - spec
          type: object
      served: true
      storage: true
      subresources:
        status: {}
