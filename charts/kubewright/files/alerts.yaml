groups:
  - name: kubewright
    rules:
      - alert: KubewrightDown
        expr: up{job="kubewright"} == 0 or absent(up{job="kubewright"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Prometheus cannot read Kubewright's metrics.
          description: Check that its pods run, and that Prometheus may get /metrics.
      - alert: KubewrightNoLeader
        expr: max by (lease) (kubewright_leader{job="kubewright"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No pod holds the Lease {{ $labels.lease }}, so its work is not being done.
          description: The pods' logs say why they cannot take it.
      - alert: KubewrightRuleFailing
        expr: sum by (namespace, name) (increase(cyphernetes_operator_errors_total{job="kubewright"}[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The rule {{ $labels.namespace }}/{{ $labels.name }} keeps failing.
          description: kubectl describe dynamicoperator {{ $labels.name }} -n {{ $labels.namespace }}
      - alert: KubewrightWatchBroken
        expr: sum by (resource) (kubewright_watches{job="kubewright", state="broken"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Kubewright cannot watch {{ $labels.resource }}.
          description: Whatever reads that resource waits until the watch is back.
      - alert: KubewrightApiErrors
        expr: >-
          sum(rate(kubewright_api_requests_total{job="kubewright", code=~"0|429|5.."}[5m]))
          / sum(rate(kubewright_api_requests_total{job="kubewright"}[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of Kubewright's API requests fail or are throttled.
          description: Look at the API server, and at any admission webhook.
      - alert: KubewrightFallingBehind
        expr: >-
          sum by (queue) (rate(kubewright_queue_wait_seconds_sum{job="kubewright"}[5m]))
          / sum by (queue) (rate(kubewright_queue_wait_seconds_count{job="kubewright"}[5m])) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Work in the queue {{ $labels.queue }} waits for over a minute.
          description: Raise the CPU limit, or move rules to another shard.
      - alert: KubewrightAdmissionFailing
        expr: sum by (rule) (increase(kubewright_admission_reviews_total{job="kubewright", result="error"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Writes get no verdict from the policy {{ $labels.rule }}.
          description: Its failurePolicy refuses them, or lets them through unchecked. Its status says why.
      - alert: KubewrightAdmissionSlow
        expr: >-
          histogram_quantile(0.99, sum by (rule, le)
          (rate(kubewright_admission_duration_seconds_bucket{job="kubewright"}[5m]))) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The policy {{ $labels.rule }} delays writes by over half a second.
          description: Narrow what it matches, or raise the CPU limit.
      - alert: KubewrightCriticalFindings
        expr: sum by (rule) (kubewright_findings{job="kubewright", severity="critical"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The policy {{ $labels.rule }} has critical findings.
          description: List them with kubewright scan, or kubectl get reports,clusterreports -A.
