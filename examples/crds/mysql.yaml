# The kind that ../mysql.yaml watches. It is apart because deleting a CRD deletes all its objects.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: mysqls.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: MySQL, plural: mysqls}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Servers, type: integer, jsonPath: .status.readyReplicas}
        - {name: Endpoint, type: string, jsonPath: .status.endpoint}
        - {name: Backup, type: date, jsonPath: .status.lastBackupTime}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 39, pattern: "^[a-z][-a-z0-9]*$"}
            spec:
              type: object
              required: [version]
              properties:
                version: {type: string, pattern: "^[0-9]+([.][0-9]+)*$"}
                replicas: {type: integer, minimum: 0, default: 1}
                port: {type: integer, minimum: 1024, maximum: 65535, default: 3306}
                resources: {type: object, x-kubernetes-preserve-unknown-fields: true}
                backupSchedule: {type: string}
            status:
              type: object
              properties:
                readyReplicas: {type: integer}
                endpoint: {type: string}
                lastBackupTime: {type: string, format: date-time}
                observedGeneration: {type: integer}
                conditions:
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
