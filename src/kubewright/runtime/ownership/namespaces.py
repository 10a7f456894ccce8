"""The Namespaces that one run states, and what may be put into them.

A Namespace's name often comes from the watched object. If the run could fill one that it does
not own, whoever picks the name would get its RoleBindings in any namespace.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from kubewright.model.errors import KubewrightError
from kubewright.model.objects import Ref
from kubewright.runtime.ownership.marks import NameTaken


def is_namespace(ref: Ref) -> bool:
    return ref.kind.resource == "namespaces"


class StatedNamespaces:
    """Notes which Namespaces a run owns and which it could not get.

    It lives for one run, which must write each Namespace before what goes into it.
    """

    def __init__(self) -> None:
        self.owned: set[str] = set()
        self._faults: dict[str, tuple[Ref, KubewrightError]] = {}

    @property
    def taken(self) -> dict[Ref, NameTaken]:
        return {ref: fault for ref, fault in self._faults.values() if isinstance(fault, NameTaken)}

    def own(self, ref: Ref) -> None:
        """Notes that the object is the run's own. Only a Namespace is of interest."""
        if is_namespace(ref):
            self.owned.add(ref.name)
            self._faults.pop(ref.name, None)

    @contextmanager
    def stating(self, ref: Ref) -> Iterator[None]:
        """Around the write of a stated object. A Namespace is the run's own if that succeeds.

        After a failure it is only if `own` was called: a creation may have met someone's
        Namespace that a cache had not shown yet.
        """
        if is_namespace(ref):
            self.owned.discard(ref.name)
        try:
            yield
        except KubewrightError as fault:
            if is_namespace(ref) and ref.name not in self.owned:
                self._faults[ref.name] = ref, fault
            raise
        self.own(ref)

    def check(self, ref: Ref) -> None:
        """Raises if `ref` is in a Namespace that the run has stated and does not own."""
        _, fault = self._faults.get(ref.namespace, (None, None))
        if isinstance(fault, NameTaken):
            raise NameTaken(f"{ref} is not written, since {fault}")
        if fault:
            raise fault
