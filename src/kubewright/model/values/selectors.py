"""Label selectors, with Kubernetes' meaning."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec import Struct

from kubewright.model.errors import KubewrightError

_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_KEY = re.compile(rf"((?=[^/]{{1,253}}/){_DNS_LABEL}(\.{_DNS_LABEL})*/)?{_NAME}")
_VALUE = re.compile(rf"({_NAME})?")
_SYNTAX = {
    "In": "{key} in ({values})",
    "NotIn": "{key} notin ({values})",
    "Exists": "{key}",
    "DoesNotExist": "!{key}",
}


def is_label(key: str, value: str = "") -> bool:
    """Whether an object could carry this label."""
    return bool(_KEY.fullmatch(key) and _VALUE.fullmatch(value))


class Requirement(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        if self.operator in ("In", "NotIn"):
            return (labels.get(self.key) in self.values) == (self.operator == "In")
        return (self.key in labels) == (self.operator == "Exists")


class Selector(Struct, frozen=True):
    """Requirements that must all hold. With none, it matches everything."""

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def equal_to(cls, labels: Mapping[str, str]) -> "Selector":
        return cls(tuple(Requirement(key, "In", (labels[key],)) for key in sorted(labels)))

    @classmethod
    def parse(cls, selector: Mapping[str, Any]) -> "Selector":
        """From a LabelSelector: `matchLabels` and `matchExpressions`."""
        requirements = list(cls.equal_to(selector.get("matchLabels") or {}).requirements)
        for entry in selector.get("matchExpressions") or ():
            operator = entry.get("operator")
            if operator not in _SYNTAX:
                raise KubewrightError(
                    f"a selector's operator is one of {', '.join(_SYNTAX)}, not {operator}"
                )
            values = tuple(entry.get("values") or ())
            requirements.append(Requirement(entry.get("key", ""), operator, values))
        return cls(tuple(requirements))

    def __bool__(self) -> bool:
        return bool(self.requirements)

    def matches(self, labels: Mapping[str, str]) -> bool:
        for requirement in self.requirements:  # noqa: SIM110  all() takes three times as long
            if not requirement.matches(labels):
                return False
        return True

    def query(self) -> str:
        """The `labelSelector` parameter. It may select more than `matches` does, never less.

        Text that is no valid label is left out, since the server would read it as syntax.
        """
        return ",".join(
            f"{key}={values[0]}"
            if operator == "In" and len(values) == 1
            else _SYNTAX[operator].format(key=key, values=",".join(values))
            for key, operator, values in self.requirements
            if is_label(key)
            and all(is_label(key, value) for value in values)
            and bool(values) == (operator in ("In", "NotIn"))
        )
