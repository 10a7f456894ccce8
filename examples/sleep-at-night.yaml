# Scales a Deployment to zero from 20:00 to 07:00, and then back to its earlier size:
#   kubectl label deployment web example.com/sleep-at-night=true
# A size that someone sets during the night is the one that it wakes to.
# One that loses the label during the night wakes at once. So do all when the rule is deleted:
# delete the rule before its account.
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: sleep-at-night, namespace: automation}
spec:
  serviceAccountName: sleep-at-night
  resourceKind: deployments
  selector: {matchLabels: {example.com/sleep-at-night: "true"}}
  timeZone: UTC
  reconcile: |
    WITH datetime().hour AS hour WHERE hour >= 20 OR hour < 7
    OVERRIDE self.spec.replicas = 0
