"""The objects that a policy leaves alone."""

import math
from collections.abc import Sequence
from datetime import tzinfo
from typing import NamedTuple

from kubewright.language.values.times import Time
from kubewright.model.errors import KubewrightError
from kubewright.model.objects import Obj, labels_of, name_of, namespace_of
from kubewright.model.values.selectors import Selector, is_label
from kubewright.operators.dynamic.api import Exemption
from kubewright.operators.dynamic.problems import checking


class CheckedExemption(NamedTuple):
    """An empty part matches every object."""

    namespace: str
    name: str
    selector: Selector
    until: float
    """In seconds since 1970."""
    reason: str

    def matches(self, obj: Obj) -> bool:
        return (
            self.namespace in ("", home_of(obj))
            and self.name in ("", name_of(obj))
            and self.selector.matches(labels_of(obj))
        )

    @property
    def is_whole_namespace(self) -> bool:
        """And for good, so that a webhook need not cover it."""
        return bool(self.namespace) and not (self.name or self.selector or self.until < math.inf)


def home_of(obj: Obj) -> str:
    """Its namespace. A Namespace is in itself, as it is for a webhook's `namespaceSelector`."""
    is_namespace = (obj.get("apiVersion"), obj.get("kind")) == ("v1", "Namespace")
    return name_of(obj) if is_namespace else namespace_of(obj)


def checked_exemptions(written: Sequence[Exemption], zone: tzinfo) -> list[CheckedExemption]:
    found = []
    for position, each in enumerate(written):
        with checking(f"exemptions[{position}]"):
            found.append(_checked(each, zone))
    return found


def _checked(written: Exemption, zone: tzinfo) -> CheckedExemption:
    selector = Selector.parse(written.selector.to_dict() if written.selector else {})
    namespace, name, until = written.namespace or "", written.name or "", math.inf
    check_scope(namespace, selector)
    if name.endswith("*"):
        raise KubewrightError("a name has no wildcards; use a selector")
    if written.until:
        if not (time := Time.parse(written.until.strip(), zone)):
            raise KubewrightError("until is a time such as 2030-01-01 or 2030-01-01T12:00:00Z")
        until = time.seconds
    elif not (namespace or name or selector):
        raise KubewrightError("give a namespace, name, selector or until; this exempts everything")
    return CheckedExemption(namespace, name, selector, until, written.reason or "")


def check_scope(namespace: str, selector: Selector) -> None:
    """These go into a webhook configuration, where one fault would refuse every rule's entry."""
    if not is_label("namespace", namespace) or namespace != namespace.lower():
        raise KubewrightError(f"{namespace!r} is not the name of a namespace")
    for key, operator, values in selector.requirements:
        if not all(is_label(key, value) for value in ("", *values)):
            raise KubewrightError(f"the selector's {key!r} or one of its values is not a label")
        if bool(values) != (operator in ("In", "NotIn")):
            raise KubewrightError(f"{operator} takes {'no ' * bool(values)}values")
