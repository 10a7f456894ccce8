# Restarts a Deployment when ConfigMap or Secret data that its containers read has changed:
#   kubectl label deployment web example.com/restart-on-change=true
# Installing the rule restarts nothing, and neither does deleting a ConfigMap or Secret.

# Its uid salts the hashes, so that whoever reads a Deployment cannot guess a short secret from one.
apiVersion: v1
kind: Secret
metadata: {name: restart-on-change, namespace: automation}
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: restart-on-change, namespace: automation}
spec:
  serviceAccountName: restart-on-change
  resourceKind: deployments
  selector: {matchLabels: {example.com/restart-on-change: "true"}}
  reconcile: |
    MATCH (salt:Secret {name: "restart-on-change", namespace: "automation"})
    WITH salt.metadata.uid AS salt, self.spec.template.spec AS pod

    // One row for each variable, envFrom and mounted volume source that names a ConfigMap or Secret.
    UNWIND pod.containers + coalesce(pod.initContainers, []) AS c
    UNWIND [e IN coalesce(c.env, []) | {sources: [{configMap: e.valueFrom.configMapKeyRef,
                                                   secret: e.valueFrom.secretKeyRef}]}]
         + [e IN coalesce(c.envFrom, []) | {sources: [{configMap: e.configMapRef,
                                                       secret: e.secretRef}]}]
         + [m IN coalesce(c.volumeMounts, []) | {mounted: true, subPath: m.subPath, sources:
             [v IN pod.volumes WHERE v.name = m.name | coalesce(v.projected.sources, [v])][0]}] AS use
    UNWIND use.sources AS source
    WITH salt, use, source, coalesce(source.configMap, source.secret) AS ref WHERE ref IS NOT NULL
    OPTIONAL MATCH (map:ConfigMap {name: source.configMap.name})
    OPTIONAL MATCH (secret:Secret {name: coalesce(source.secret.name, source.secret.secretName)})

    // The keys that it reads, and their values.
    WITH *, coalesce(map.data, secret.data, {})
            + coalesce(CASE WHEN use.mounted THEN map.binaryData END, {}) AS data
    WITH *, coalesce(ref.items, [k IN keys(data) WHERE k = coalesce(ref.key, k) | {key: k, path: k}])
            AS items
    WITH salt, source.secret IS NULL AS isMap, coalesce(ref.name, ref.secretName) AS name,
         coalesce(map.name, secret.name) IS NOT NULL AS found,
         collect([ref, use.subPath]) AS refs, collect(coalesce(ref.optional, false)) AS optional,
         collect([i IN items WHERE data[i.key] IS NOT NULL
                    AND (use.subPath IS NULL OR (i.path + "/") STARTS WITH (use.subPath + "/"))
                  | [i.key, data[i.key]]]) AS values

    // A label remembers each. `kubectl rollout undo` would put back an older annotation.
    WITH "seen.example.com/" + hash([salt, isMap, name, refs]) AS key,
         hash([salt, values]) AS current, found, NOT (false IN optional) AS mayBeAbsent
    WITH *, self.metadata.labels[key] AS seen
    SET self.metadata.labels[key] = CASE WHEN found OR (mayBeAbsent AND seen IS NULL) THEN current END,
        // Changing the pod template is the restart. At first sight there is nothing to differ from.
        self.spec.template.metadata.annotations["example.com/restarted-for"] =
          CASE WHEN found AND seen <> current THEN hash([self.metadata.uid, self.metadata.generation]) END

    // Forget what is no longer read, so that reading it again is a first sight.
    WITH collect(key) AS wanted
    MATCH (salt:Secret {name: "restart-on-change", namespace: "automation"})
    UNWIND [k IN keys(self.metadata.labels)
            WHERE k STARTS WITH "seen.example.com/" AND NOT (k IN wanted)] AS unwanted
    REMOVE self.metadata.labels[unwanted]
