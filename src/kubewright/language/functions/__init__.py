"""The functions that a query can call. Importing a module declares those in it."""

from kubewright.language.functions import (  # noqa: F401
    access,
    aggregates,
    collections,
    formats,
    graph,
    numbers,
    objects,
    scalars,
    strings,
)
