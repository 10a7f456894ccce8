"""The functions that a query can call. Importing a module declares those in it."""

from kubewright.language.functions import aggregates, scalars  # noqa: F401
