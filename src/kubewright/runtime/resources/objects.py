"""Objects of kinds that have no model here: typed metadata, and the rest as on the wire."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, ClassVar, Self

from pydantic_core import to_jsonable_python

from kubewright.model.copies import copy_of
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.objects import Obj
from kubewright.model.readiness import readiness
from kubewright.model.values.patches import value_at, without_nulls
from kubewright.runtime.resources.models import Condition, Metadata, Typed


class Object(Typed):
    """A kind that someone else defines: `class Certificate(Object, api="cert-manager.io/v1")`."""

    api_version: ClassVar[str]
    kind: ClassVar[str]
    _preferred_only: ClassVar[bool]

    def __init_subclass__(
        cls, *, api: str, kind: str | None = None, preferred_only: bool = False
    ) -> None:
        """With `preferred_only`, a cluster that prefers another version counts as lacking it."""
        cls._preferred_only = preferred_only
        cls.api_version = api
        cls.kind = kind or cls.__name__

    def __init__(
        self,
        name: str,
        namespace: str = "",
        *,
        labels: Mapping[str, str] | None = None,
        annotations: Mapping[str, str] | None = None,
        **fields: Any,
    ) -> None:
        """`fields` have their wire names and may hold models. A None is left out, at any depth."""
        metadata = {
            "name": name,
            "namespace": namespace or None,
            "labels": labels or None,
            "annotations": annotations or None,
        }
        header = {"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata}
        self._hold(without_nulls(to_jsonable_python(header | fields)))

    @classmethod
    def from_dict(cls, obj: Obj) -> Self:
        held = cls.__new__(cls)
        held._hold(obj)
        return held

    @classmethod
    def _served(cls, catalog: Catalog) -> tuple[Kind | None, str]:
        kind, version = catalog.find(cls.api_version, cls.kind), cls.api_version.rpartition("/")[2]
        return None if cls._preferred_only and kind and kind.version != version else kind, version

    def _hold(self, obj: Obj) -> None:
        self._obj = obj  # perhaps a cache's own, so only copies are handed out
        self.metadata = Metadata.from_dict(obj["metadata"])

    def to_dict(self) -> Obj:
        return deepcopy(self._obj)

    def __getitem__(self, field: str) -> Any:
        return deepcopy(self._obj[field])

    def get(self, path: str, default: Any = None) -> Any:
        """The value at a dotted path, such as `status.readyReplicas`."""
        value = value_at(self._obj, path.split("."))
        return default if value is None else deepcopy(value)

    def condition(self, type: str) -> Condition | None:
        found = (each for each in self.get("status.conditions", ()) if each.get("type") == type)
        return next(map(Condition.from_dict, found), None)

    @property
    def observed(self) -> bool:
        """Whether its controller has seen the present spec, so that the status is about that."""
        return bool(self.get("status.observedGeneration") == self.metadata.generation)

    @property
    def ready(self) -> bool:
        """Whether it has become what its spec asks: rolled out, complete, bound or `Ready`."""
        return readiness(self._obj).is_ready

    def copy_to(self, namespace: str, name: str | None = None) -> Self:
        """A new object like this one, without what the server gave to this one alone."""
        return self.from_dict(copy_of(self._obj, namespace, name or self.name))

    def __repr__(self) -> str:
        return f"{self._obj['kind']}({self.name!r}, {self.namespace!r})"
