apiVersion: v2
name: kubewright
description: Kubernetes automation with graph queries
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.31.0-0"
