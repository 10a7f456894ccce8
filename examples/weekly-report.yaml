# Each Monday, posts every namespace's Deployments and replicas to a chat channel. Install the
# operator with the channel's host in `dynamic.notifyHosts`, and then:
#   kubectl -n automation create secret generic weekly-report --from-literal=url=https://...
# The rows also go to the operator's log.
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: weekly-report, namespace: automation}
spec:
  serviceAccountName: weekly-report
  schedule: "0 8 * * 1"
  timeZone: UTC
  notify: {secretName: weekly-report}
  onSchedule: |
    MATCH (d:Deployment)
    RETURN d.namespace AS namespace, count(d) AS deployments, sum(d.spec.replicas) AS replicas,
           count(CASE WHEN NOT ready(d) THEN 1 END) AS unready,
           toInteger(max(age(d)) / duration("1d")) AS oldestInDays
    ORDER BY replicas DESC, namespace
