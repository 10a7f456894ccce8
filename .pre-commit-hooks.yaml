# Both read a whole folder, since a rule needs its CRD and a policy sees other objects.
- id: kubewright-check
  name: kubewright check
  description: Checks rules and queries against the schemas.
  language: python
  entry: kubewright check
  args: [.]
  files: (?i)\.(ya?ml|json|cypher)$
  pass_filenames: false
- id: kubewright-scan
  name: kubewright scan
  description: Judges manifests by the policies among them, or else by the library's default set.
  language: python
  entry: kubewright scan
  args: [--from, ., --fail-on, high]
  files: (?i)\.(ya?ml|json)$
  pass_filenames: false
