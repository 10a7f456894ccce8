# The baseline Pod Security Standard of Kubernetes 1.34.
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: pod-security-host-process}
spec:
  resourceKind: pods
  severity: high
  description: A Windows HostProcess container has all the rights of its node.
  exemptions: [{namespace: kube-system, reason: It runs the cluster itself.}]
  validate: |
    WITH self WHERE self.spec.securityContext.windowsOptions.hostProcess
    RETURN "the pod is a host process" AS message;

    UNWIND containers(self) AS c
    WITH c WHERE c.securityContext.windowsOptions.hostProcess
    RETURN c.name + " is a host process" AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: pod-security-host-namespaces}
spec:
  resourceKind: pods
  severity: high
  description: A pod in its node's namespaces can see the node's traffic and processes.
  exemptions: [{namespace: kube-system, reason: It runs the cluster itself.}]
  validate: |
    UNWIND [
      CASE WHEN self.spec.hostNetwork THEN "hostNetwork" END,
      CASE WHEN self.spec.hostPID THEN "hostPID" END,
      CASE WHEN self.spec.hostIPC THEN "hostIPC" END
    ] AS field
    WITH field WHERE field IS NOT NULL
    RETURN "the pod sets " + field AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: pod-security-privileged}
spec:
  resourceKind: pods
  severity: high
  description: A privileged container has all the rights of its node.
  exemptions: [{namespace: kube-system, reason: It runs the cluster itself.}]
  validate: |
    UNWIND containers(self) AS c
    WITH c WHERE c.securityContext.privileged
    RETURN c.name + " is privileged" AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: pod-security-added-capabilities}
spec:
  resourceKind: pods
  severity: high
  description: Add only capabilities that container runtimes grant by default.
  exemptions: [{namespace: kube-system, reason: It runs the cluster itself.}]
  validate: |
    UNWIND containers(self) AS c
    UNWIND c.securityContext.capabilities.add AS capability
    WITH c, capability WHERE NOT capability IN [
      "AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD",
      "NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"]
    RETURN c.name + " adds " + capability AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: pod-security-host-path}
spec:
  resourceKind: pods
  severity: high
  description: A hostPath volume reaches the node's own files.
  exemptions: [{namespace: kube-system, reason: It runs the cluster itself.}]
  validate: |
    UNWIND self.spec.volumes AS v
    WITH v WHERE v.hostPath IS NOT NULL
    RETURN "the volume " + v.name + " is the node's " + v.hostPath.path AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: pod-security-host-ports}
spec:
  resourceKind: pods
  severity: medium
  description: A host port is open on the node's own address. Use a Service.
  exemptions: [{namespace: kube-system, reason: It runs the cluster itself.}]
  validate: |
    UNWIND containers(self) AS c
    UNWIND c.ports AS port
    WITH c, port WHERE port.hostPort != 0
    RETURN c.name + " takes the node's port " + port.hostPort AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: pod-security-probe-hosts}
spec:
  resourceKind: pods
  severity: medium
  description: With a host, a probe or hook makes the kubelet call any address.
  exemptions: [{namespace: kube-system, reason: It runs the cluster itself.}]
  validate: |
    UNWIND containers(self) AS c
    WITH c WHERE any(
      action IN [c.livenessProbe, c.readinessProbe, c.startupProbe, c.lifecycle.postStart, c.lifecycle.preStop]
      WHERE action.httpGet.host != "" OR action.tcpSocket.host != "")
    RETURN c.name + " has a probe or hook with a host" AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: pod-security-apparmor}
spec:
  resourceKind: pods
  severity: medium
  description: Keep the runtime's AppArmor profile, or name one of the node's.
  exemptions: [{namespace: kube-system, reason: It runs the cluster itself.}]
  validate: |
    WITH self WHERE self.spec.securityContext.appArmorProfile.type = "Unconfined"
    RETURN "the pod turns AppArmor off" AS message;

    UNWIND containers(self) AS c
    WITH c WHERE c.securityContext.appArmorProfile.type = "Unconfined"
    RETURN c.name + " turns AppArmor off" AS message;

    UNWIND keys(self.metadata.annotations) AS key
    WITH key, self.metadata.annotations[key] AS profile
    WHERE key STARTS WITH "container.apparmor.security.beta.kubernetes.io/"
      AND NOT profile IN ["", "runtime/default"] AND NOT profile STARTS WITH "localhost/"
    RETURN key + " is " + profile AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: pod-security-selinux}
spec:
  resourceKind: pods
  severity: medium
  description: Set no SELinux user or role, and only a container's type.
  exemptions: [{namespace: kube-system, reason: It runs the cluster itself.}]
  validate: |
    WITH self.spec.securityContext.seLinuxOptions AS o
    WHERE o.user != "" OR o.role != ""
      OR NOT o.type IN ["", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"]
    RETURN "the pod has SELinux options of its own" AS message;

    UNWIND containers(self) AS c
    WITH c, c.securityContext.seLinuxOptions AS o
    WHERE o.user != "" OR o.role != ""
      OR NOT o.type IN ["", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"]
    RETURN c.name + " has SELinux options of its own" AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: pod-security-proc-mount}
spec:
  resourceKind: pods
  severity: medium
  description: The masks on /proc hide the node's kernel settings.
  exemptions: [{namespace: kube-system, reason: It runs the cluster itself.}]
  validate: |
    UNWIND containers(self) AS c
    WITH c WHERE c.securityContext.procMount != "Default"
    RETURN c.name + " unmasks /proc" AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: pod-security-seccomp-unconfined}
spec:
  resourceKind: pods
  severity: medium
  description: Without seccomp, a container may make any system call.
  exemptions: [{namespace: kube-system, reason: It runs the cluster itself.}]
  validate: |
    WITH self WHERE self.spec.securityContext.seccompProfile.type = "Unconfined"
    RETURN "the pod turns seccomp off" AS message;

    UNWIND containers(self) AS c
    WITH c WHERE c.securityContext.seccompProfile.type = "Unconfined"
    RETURN c.name + " turns seccomp off" AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: pod-security-sysctls}
spec:
  resourceKind: pods
  severity: medium
  description: Set only sysctls that cannot affect other pods.
  exemptions: [{namespace: kube-system, reason: It runs the cluster itself.}]
  validate: |
    UNWIND self.spec.securityContext.sysctls AS sysctl
    WITH sysctl WHERE NOT sysctl.name IN [
      "kernel.shm_rmid_forced", "net.ipv4.ip_local_port_range", "net.ipv4.ip_local_reserved_ports",
      "net.ipv4.ip_unprivileged_port_start", "net.ipv4.ping_group_range", "net.ipv4.tcp_fin_timeout",
      "net.ipv4.tcp_keepalive_intvl", "net.ipv4.tcp_keepalive_probes", "net.ipv4.tcp_keepalive_time",
      "net.ipv4.tcp_rmem", "net.ipv4.tcp_syncookies", "net.ipv4.tcp_wmem"]
    RETURN "the pod sets " + sysctl.name AS message
