"""`kubewright test`: runs the rule operator through cases written in YAML."""
