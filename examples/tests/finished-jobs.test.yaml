name: deletes a Job an hour after it ends
rules: [../finished-jobs.yaml]
given:
  - kind: Job
    metadata: {name: import, labels: &clean-up {example.com/clean-up: "true"}}
    spec: &job
      template: {spec: {restartPolicy: Never, containers: [{name: main, image: "app:1"}]}}
    status:
      startTime: 2030-01-01T00:00:00Z
      completionTime: 2030-01-01T00:00:00Z
      conditions:
        - {type: SuccessCriteriaMet, status: "True", lastTransitionTime: "2030-01-01T00:00:00Z"}
        - {type: Complete, status: "True", lastTransitionTime: "2030-01-01T00:00:00Z"}
  - {kind: Job, metadata: {name: running, labels: *clean-up}, spec: *job}
steps:
  - advance: 59m
  - expect: {kind: Job, metadata: {name: import}}
  - advance: 1m
  - absent: Job/import
  - expect: {kind: Job, metadata: {name: running}}
