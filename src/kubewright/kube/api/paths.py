"""URLs and selectors in which a user's text can only ever be a name."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from kubewright.model.kinds import Kind
from kubewright.model.objects import Ref
from kubewright.model.reader import Selection

_NO_NAMESPACE = "-"
"""Fits in a URL, but no namespace can be called this."""


def is_segment(text: str) -> bool:
    """Whether any object could have this name. The server reads the rest as paths."""
    return text not in ("", ".", "..") and "/" not in text and "%" not in text


def is_addressable(ref: Ref) -> bool:
    return is_segment(ref.name) and (not ref.kind.namespaced or is_segment(ref.namespace))


def api_path(kind: Kind) -> str:
    version = _encode(kind.version)
    return f"/apis/{kind.group}/{version}" if kind.group else f"/api/{version}"


def collection_path(kind: Kind, namespace: str) -> str:
    if not (kind.namespaced and namespace):
        return f"{api_path(kind)}/{kind.plural}"
    segment = _encode(namespace) if is_segment(namespace) else _NO_NAMESPACE
    return f"{api_path(kind)}/namespaces/{segment}/{kind.plural}"


def object_path(ref: Ref) -> str:
    """The ref must be addressable."""
    return f"{collection_path(ref.kind, ref.namespace)}/{_encode(ref.name)}"


def selector_params(selection: Selection) -> dict[str, str]:
    named = () if selection.name is None else (("metadata.name", selection.name),)
    fields = ",".join(f"{path}={_escape(text)}" for path, text in (*named, *selection.where))
    params = {"labelSelector": selection.labels.query(), "fieldSelector": fields}
    return {key: value for key, value in params.items() if value}


def query_string(params: Mapping[str, Any]) -> str:
    """With its `?`, if there is any. A list repeats its key."""
    # Not `urlencode`: every write has the same few values, and `_encode` remembers them.
    text = "&".join(
        f"{_encode(key)}={_encode(str(each))}"
        for key, value in params.items()
        for each in (value if isinstance(value, list | tuple) else (value,))
    )
    return f"?{text}" if text else ""


@lru_cache(maxsize=256)
def _encode(segment: str) -> str:
    return quote(segment, safe="", errors="surrogatepass")


def _escape(value: str) -> str:
    return re.sub(r"[\\,=]", r"\\\g<0>", value)
