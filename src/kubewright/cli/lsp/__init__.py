"""`kubewright lsp`: a language server for queries, also inside the YAML of a rule."""
