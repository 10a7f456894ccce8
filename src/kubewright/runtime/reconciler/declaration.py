"""The `@reconciler` decorator, which pairs a function with the kind that it reconciles."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

from kubewright.model.errors import Invalid
from kubewright.model.values.selectors import is_label
from kubewright.runtime.controller.outcomes import Outcome, Unready
from kubewright.runtime.reconciler.cluster import Cluster
from kubewright.runtime.resources.models import Resource, Typed
from kubewright.runtime.resources.objects import Object

T = TypeVar("T", bound=Typed)

Reconcile: TypeAlias = Callable[[T, Cluster], Awaitable[Outcome[Any]]]
Finalize: TypeAlias = Callable[[T, Cluster], Awaitable[Unready[Any] | None]]


@dataclass(eq=False)
class Reconciler(Generic[T]):
    """What `@reconciler` makes of a function. Give it to `run` or `running`."""

    kind: type[T]
    name: str
    reconcile: Reconcile[T]
    owns: Sequence[type[Typed]]
    adopts: Callable[[T, Object], bool] | None
    concurrency: int
    timeout: float
    overrides: Sequence[type[Typed]]
    wait_for_children: bool
    max_hold: float | None
    cleanup: Finalize[T] | None = None

    def finalize(self, cleanup: Finalize[T]) -> Finalize[T]:
        """Holds a deleted object until `cleanup` returns None. It must be safe to repeat."""
        self.cleanup = cleanup
        return cleanup


def reconciler(
    kind: type[T],
    *,
    owns: Sequence[type[Typed]] = (),
    name: str | None = None,
    adopts: Callable[[T, Object], bool] | None = None,
    concurrency: int = 8,
    timeout: float = 60,
    overrides: Sequence[type[Typed]] = (),
    wait_for_children: bool = False,
    max_hold: float | None = None,
) -> Callable[[Reconcile[T]], Reconciler[T]]:
    """Runs the function for each object of `kind`, and again when anything that it read changes.

    `owns` lists the kinds of its children. `name` is its field manager, and the start of its
    finalizer and of its mark on children: changing it disowns them. `adopts(it, existing)` says
    whether an object that nobody controls may become a child.

    `overrides` lists the kinds in which it overrides fields. With `wait_for_children`, an object
    is Ready only once its children are. `max_hold` is the most seconds for which `finalize` may
    keep a deleted object.
    """
    if name is None:
        if not issubclass(kind, Resource):
            raise Invalid(f'a reconciler of {kind.__name__} needs a name, like "sync.example.dev"')
        name = kind.kind_info.resource
    if "." not in name or len(name) > 128 or not is_label(f"{name}/finalizer"):
        raise Invalid(f'a reconciler\'s name is a domain, like "sync.example.dev", not "{name}"')
    if concurrency < 1:
        raise Invalid(f"concurrency is at least 1, not {concurrency}")
    return lambda function: Reconciler(
        kind,
        name,
        function,
        owns,
        adopts,
        concurrency,
        timeout,
        overrides,
        wait_for_children,
        max_hold,
    )
