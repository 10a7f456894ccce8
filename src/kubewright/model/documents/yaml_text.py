"""YAML that reads back as the same data, in Kubernetes and in any other reader."""

from typing import Any

import yaml

from kubewright.model.documents.yaml_scalars import unquoted
from kubewright.model.values.text import UNSAFE, escape_unsafe

_NEVER_FOLD = 2**30


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    """PyYAML itself quotes only what YAML 1.1 would misread, which leaves out `y` and `1e3`."""
    style = "|" if "\n" in text else None
    if not text.isascii():
        text = text.encode(errors="replace").decode()
    if unquoted(text) is not text or UNSAFE.search(text):
        style = '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)


def to_yaml(value: Any, *, compact: bool = False) -> str:
    """`compact` keeps the order of keys, and puts each innermost list or map on one line."""
    text = yaml.dump(
        value,
        Dumper=_Dumper,
        allow_unicode=True,
        width=_NEVER_FOLD,
        default_flow_style=None if compact else False,
        sort_keys=not compact,
    )
    return escape_unsafe(text)
