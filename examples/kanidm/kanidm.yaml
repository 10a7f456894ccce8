# Runs the Kanidm servers of one domain.
# Made by `make examples`. To set a field that is left out, remove the # in front of it.
apiVersion: kaniop.rs/v1beta1
kind: Kanidm
metadata:
  name: my-idm
spec:
  # The DNS name that accounts and passkeys belong to. It cannot be changed.
  domain: idm.example.com
  # The servers. They replicate if there is more than one.
  replicaGroups:
    -
      # The end of the StatefulSet's name.
      name: default
      # How many servers. More than one in all needs storage.volumeClaimTemplate.
      replicas: 1
      # The container's requests and limits.
      #resources: {requests: {cpu: 100m, memory: 128Mi}}
      # As in a pod.
      #nodeSelector: {kubernetes.io/os: linux}
      # As in a pod.
      #affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: kubernetes.io/os, operator: In, values: [linux]}]}}]}}
      # As in a pod.
      #tolerations: [{key: dedicated, operator: Exists}]
      # Whether the servers accept writes, and whether they serve the web interface. One of
      # write_replica, write_replica_no_ui, read_only_replica. Default: write_replica.
      #role: write_replica
      # Makes the group's first pod the one that takes backups, and wins if databases diverge.
      # Default: false.
      primaryNode: true
      # Annotations of the StatefulSet.
      #statefulSetAnnotations: {team: identity}
      # A LoadBalancer Service for each pod, for replication with other clusters. The templates may
      # hold {pod_name}, {replica_index} and {domain}.
      #services:
      #  # Annotations of each Service.
      #  annotationsTemplate: {external-dns.alpha.kubernetes.io/hostname: '{pod_name}.{domain}'}
      #  # The name at which peers reach the pod. If left out, its name inside the cluster.
      #  replicationHostnameTemplate: '{pod_name}.{domain}'
      #  # Labels of each Service.
      #  additionalLabels: {team: identity}
      # As in a pod.
      #topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway}]
  # The address that people use; `https://<domain>` if left out.
  #origin: 'https://idm.example.com'
  # Servers elsewhere to replicate with.
  #externalReplicationNodes:
  #  -
  #    # What messages call it.
  #    name: other-site
  #    # Where its replication port is reached.
  #    hostname: idm.other.example.com
  #    # Its replication port.
  #    port: 8444
  #    # One value of a Secret in the same namespace.
  #    certificate:
  #      # The Secret.
  #      name: other-site-cert
  #      # The key that holds what `kanidmd show-replication-certificate` printed on that node.
  #      key: tls.der.b64url
  #      # Whether to go on without the node while the value is missing.
  #      optional: false
  #    # `pull` takes its changes, `allow-pull` lets it take ours, and `mutual-pull` does both. One
  #    # of mutual-pull, allow-pull, pull. Default: mutual-pull.
  #    type: mutual-pull
  #    # Whether its database replaces ours if they diverge. Default: false.
  #    automaticRefresh: false
  # The server's image. Name a release, so that upgrades can be checked and backups restored.
  # Default: 'kanidm/server:latest'.
  image: 'kanidm/server:1.10.5'
  # As in a container.
  #imagePullPolicy: IfNotPresent
  # Rolls out any image, even one that the database may not survive. Default: false.
  #disableUpgradeChecks: false
  # How much the servers log. One of trace, debug, info. Default: info.
  #logLevel: info
  # The name of port 8443. Default: https.
  #portName: https
  # Turns LDAP on, and names port 3636.
  #ldapPortName: ldaps
  # Your Secret with tls.crt and tls.key. If left out, the Ingress's, or else `<name>-tls`.
  #tlsSecretName: idm-tls
  # Which addresses the servers listen on. One of ipv4, ipv6. Default: ipv4.
  #ipFamily: ipv4
  # The namespaces whose people are managed. Left out: only this one. Empty: all.
  #personNamespaceSelector: {matchLabels: {team: identity}}
  # The same for groups.
  #groupNamespaceSelector: {matchLabels: {team: identity}}
  # The same for OAuth2 clients.
  #oauth2ClientNamespaceSelector: {matchLabels: {team: identity}}
  # The same for service accounts.
  #serviceAccountNamespaceSelector: {matchLabels: {team: identity}}
  # Where the database is. The first that is given is used; with none, a claim of 1Gi.
  storage:
    # As in a pod's volume. The database is lost with the pod.
    #emptyDir: {sizeLimit: 1Gi}
    # As in a pod's volume. The database is lost with the pod.
    #ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
    # A PersistentVolumeClaim for each server.
    volumeClaimTemplate:
      # Labels and annotations of each claim.
      #metadata: {labels: {team: identity}}
      # As in a PersistentVolumeClaim. It cannot change once the servers exist.
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  # Backups that the primary server writes to /data/backups on its own volume.
  backup:
    # When, as a cron expression in UTC. Name the days of the week: to Kanidm, 1 is Sunday.
    schedule: 0 2 * * *
    # How many are kept on the volume. Default: 7.
    #versions: 7
    # An S3 bucket, which holds each backup as `<prefix>/<domain>/<file>`.
    #s3:
    #  # The server's URL.
    #  endpoint: 'https://s3.example.com'
    #  # The bucket.
    #  bucket: backups
    #  # A Secret in the same namespace, with the store's two keys.
    #  credentialsSecret:
    #    # The Secret.
    #    name: s3
    #    # The key of the access key ID. Default: AWS_ACCESS_KEY_ID.
    #    accessKeyIdKey: AWS_ACCESS_KEY_ID
    #    # The key of the secret access key. Default: AWS_SECRET_ACCESS_KEY.
    #    secretAccessKeyKey: AWS_SECRET_ACCESS_KEY
    #  # A folder of the bucket. The credentials need no rights outside it.
    #  prefix: kanidm
    #  # As the store names it. Default: us-east-1.
    #  region: us-east-1
    #  # Whether the bucket goes in the URL's path, as MinIO needs, or else in its host name.
    #  # Default: false.
    #  pathStyle: false
    #  # Those Jobs' requests and limits.
    #  resources: {requests: {cpu: 100m, memory: 128Mi}}
  # The Service in front of the servers that take writes.
  #service:
  #  # As in a Service. Under replication, a ClusterIP Service is headless.
  #  type: ClusterIP
  #  # Annotations of the Service.
  #  annotations: {team: identity}
  #  # Labels of the Service.
  #  additionalLabels: {team: identity}
  # An Ingress for the domain.
  #ingress:
  #  # Annotations of the Ingress. Its controller has to speak HTTPS to the servers.
  #  annotations: {cert-manager.io/cluster-issuer: letsencrypt, nginx.ingress.kubernetes.io/backend-protocol: HTTPS}
  #  # As in an Ingress.
  #  ingressClassName: nginx
  #  # The Secret with its certificate; `<name>-tls` if left out.
  #  tlsSecretName: idm-tls
  #  # More names for the certificate.
  #  extraTlsHosts: [ldap.idm.example.com]
  # A second Ingress, for `<region>.<domain>`.
  #regionIngress:
  #  # What goes before the domain.
  #  region: eu-west
  #  # Annotations of the Ingress. Its controller has to speak HTTPS to the servers.
  #  annotations: {cert-manager.io/cluster-issuer: letsencrypt, nginx.ingress.kubernetes.io/backend-protocol: HTTPS}
  #  # As in an Ingress.
  #  ingressClassName: nginx
  #  # The Secret with its certificate; `<name>-region-tls` if left out.
  #  tlsSecretName: idm-region-tls
  # An HTTPRoute for the domain.
  #gateway:
  #  # The Gateways that serve it.
  #  parentRefs:
  #    -
  #      # Its name.
  #      name: public
  #      # Its namespace, if that is another.
  #      namespace: gateways
  #      # One of its listeners.
  #      sectionName: https
  #      # One of its ports.
  #      port: 443
  #      # Its API group. Default: gateway.networking.k8s.io.
  #      group: gateway.networking.k8s.io
  #      # Its kind. Default: Gateway.
  #      kind: Gateway
  #  # The domain if left out.
  #  hostnames: [idm.example.com]
  #  # Annotations of the route.
  #  annotations: {team: identity}
  #  # As in an HTTPRoute. If left out, everything goes to the servers.
  #  rules: [{backendRefs: [{name: idm, port: 8443}]}]
  #  # A BackendTLSPolicy, which makes the Gateway speak HTTPS to the servers.
  #  backendTlsPolicy:
  #    # How the Gateway checks the servers' certificate.
  #    validation:
  #      # The name that it expects; the domain if left out.
  #      hostname: idm.example.com
  #      # `System` trusts public authorities. Give this or caCertificateRefs.
  #      wellKnownCaCertificates: System
  #      # The authorities to trust.
  #      caCertificateRefs:
  #        -
  #          # Its name.
  #          name: idm-ca
  #          # Its API group. Default: ''.
  #          group: ''
  #          # Its kind. Default: Secret.
  #          kind: Secret
  #    # Annotations of the policy.
  #    annotations: {team: identity}
  # How the sign-in pages look.
  #domainAppearance:
  #  # The name at the top of each page.
  #  displayName: Example Identity
  #  # The logo.
  #  image:
  #    # Where the operator downloads it, over HTTP or HTTPS.
  #    url: 'https://example.com/logo.svg'
  # A Deployment that sends the mail that Kanidm queues.
  #mailSender:
  #  # The SMTP server: a host, or a URL with `smtps://` for TLS or `smtp://` for STARTTLS.
  #  relay: smtp.example.com
  #  # The sender of each mail.
  #  fromAddress: idm@example.com
  #  # A Secret in the same namespace, with the relay's user name and password.
  #  credentialsSecret:
  #    # The Secret.
  #    name: smtp
  #    # The key of the user name. Default: username.
  #    usernameKey: username
  #    # The key of the password. Default: password.
  #    passwordKey: password
  #  # The container's requests and limits.
  #  resources: {requests: {cpu: 100m, memory: 128Mi}}
  #  # As in a pod.
  #  nodeSelector: {kubernetes.io/os: linux}
  #  # As in a pod.
  #  affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: kubernetes.io/os, operator: In, values: [linux]}]}}]}}
  #  # As in a pod.
  #  tolerations: [{key: dedicated, operator: Exists}]
  #  # fromAddress if left out.
  #  replyToAddress: help@example.com
  #  # How often the queue is read. Default: 5.
  #  queuePollIntervalSeconds: 5
  #  # How long the relay has to answer. Default: 15.
  #  connectTimeoutSeconds: 15
  #  # If left out, the server's image with `tools` in place of `server`.
  #  image: 'kanidm/tools:1.10.5'
  # More variables for the server. Those that the operator sets win.
  #env: [{name: KANIDM_DB_ARC_SIZE, value: '2048'}]
  # More volumes for the pod.
  #volumes: [{name: scratch, emptyDir: {}}]
  # More mounts for the server.
  #volumeMounts: [{name: scratch, mountPath: /tmp}]
  # More containers. One named `kanidm` is a JSON merge patch to the server's.
  #containers: [{name: kanidm, securityContext: {readOnlyRootFilesystem: true}}]
  # Containers that run before the server.
  #initContainers: [{name: prepare, image: busybox, command: ['true']}]
  # As in a pod. With runAsUser, give fsGroup too, so that the server can read its key.
  #securityContext: {runAsUser: 389, runAsGroup: 389, fsGroup: 389}
  # As in a StatefulSet.
  #persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  # As in a StatefulSet.
  #minReadySeconds: 10
  # As in a pod.
  #dnsPolicy: ClusterFirst
  # As in a pod.
  #dnsConfig: {options: [{name: ndots, value: '2'}]}
  # As in a pod.
  #hostAliases: [{ip: 192.0.2.10, hostnames: [idm.other.example.com]}]
  # As in a pod.
  #hostNetwork: false
  # As in a pod.
  #hostUsers: true
  # As in a pod.
  #runtimeClassName: gvisor
  # As in a pod.
  #automountServiceAccountToken: false
  # As in a pod. Default: false.
  #enableServiceLinks: false
