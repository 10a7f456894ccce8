"""The botmodule reconciler: a module's Deployment, and when it may use its volume."""
