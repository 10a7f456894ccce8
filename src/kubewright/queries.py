"""Queries for Python programs. It joins `runtime` and `engine`, which do not know each other."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import structlog

from kubewright.engine import session as api
from kubewright.language.values.basic import SMALL_OBJECT
from kubewright.model.limits.memory import RunMemory
from kubewright.model.limits.pacing import paced, reserve, run_paced
from kubewright.runtime.reconciler.cluster import Cluster, reader_of

log = structlog.get_logger()


async def query(
    text: str,
    cluster: Cluster,
    *,
    namespace: str | None = None,
    params: Mapping[str, Any] | None = None,
) -> list[dict[str, Any]]:
    """The rows of one statement that only reads, each by column name.

    In a reconciler, a change in the answer runs it again. The namespace "" means all of them.
    Notices, such as one of text that is no time, go to the log.
    """
    where = cluster.namespace if namespace is None else namespace
    result = await api.query(text, reader_of(cluster), namespace=where, params=params)
    for notice in result.notices:
        log.warning("notice", notice=notice)
    with RunMemory(text) as memory:
        return await run_paced(partial(_own_rows, result.columns, result.rows), memory)


def _own_rows(columns: list[str], rows: list[list[Any]]) -> list[dict[str, Any]]:
    copies: dict[int, Any] = {}
    return [{k: _copy(v, copies) for k, v in zip(columns, row, strict=True)} for row in paced(rows)]


def _copy(value: Any, copies: dict[int, Any]) -> Any:
    """A value may be a cache's own. One that many rows share is copied once."""
    if not isinstance(value, list | dict):
        return value
    if id(value) not in copies:
        reserve(SMALL_OBJECT * len(value))
        if isinstance(value, list):
            copies[id(value)] = [_copy(item, copies) for item in value]
        else:
            copies[id(value)] = {key: _copy(item, copies) for key, item in value.items()}
    return copies[id(value)]
