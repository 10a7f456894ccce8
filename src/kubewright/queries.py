"""Queries for Python programs. It joins `runtime` and `graph`, which do not know each other."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from kubewright.graph import api
from kubewright.runtime.cluster import Cluster, reader_of


async def query(
    text: str,
    cluster: Cluster,
    *,
    namespace: str | None = None,
    params: Mapping[str, Any] | None = None,
) -> list[dict[str, Any]]:
    """The rows of one statement that only reads, each by column name.

    In a reconciler, a change in the answer runs it again. The namespace "" means all of them.
    """
    where = cluster.namespace if namespace is None else namespace
    result = await api.query(text, reader_of(cluster), namespace=where, params=params)
    rows = deepcopy(result.rows)  # their values may be a cache's own
    return [dict(zip(result.columns, row, strict=True)) for row in rows]
