# The kind that ../application.yaml watches. It is apart because deleting a CRD deletes all its objects.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: applications.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Application, plural: applications}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 40, pattern: "^[a-z][-a-z0-9]*$"}
            spec:
              type: object
              required: [image]
              properties:
                image: {type: string}
                replicas: {type: integer, default: 2}
            status:
              type: object
              properties:
                observedGeneration: {type: integer}
                conditions:
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
