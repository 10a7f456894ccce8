"""Custom resources as typed Python classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema

from kubewright.model.errors import Invalid
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj
from kubewright.runtime.crds import Column, definition

__all__ = ["Column", "Condition", "Metadata", "Model", "Resource", "Rule", "Status"]


@dataclass(frozen=True)
class Rule:
    """A CEL expression that the API server checks. For `Model.rules`, or in `Annotated`."""

    rule: str
    message: str

    def __get_pydantic_json_schema__(self, core: CoreSchema, handler: GetJsonSchemaHandler) -> Obj:
        return self.add_to(handler(core))

    def add_to(self, schema: Obj) -> Obj:
        entry = {"rule": self.rule, "message": self.message}
        schema["x-kubernetes-validations"] = [*schema.get("x-kubernetes-validations", ()), entry]
        return schema


def _add_rules(schema: Obj, model: type["Model"]) -> None:
    for rule in model.rules:
        rule.add_to(schema)


class Model(BaseModel):
    """Part of a resource: snake_case in Python, camelCase on the wire.

    Docstrings, of the class and below each field, become descriptions in the CRD.
    """

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
        json_schema_extra=_add_rules,
        defer_build=True,
    )
    rules: ClassVar[Sequence[Rule]] = ()

    @classmethod
    def from_dict(cls, obj: Obj) -> Self:
        """Raises Invalid, which names the fields at fault but not their values."""
        try:
            return cls.model_validate(obj)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise Invalid("; ".join(fault.removeprefix(": ") for fault in faults)) from None

    def to_dict(self) -> Obj:
        """As on the wire. Fields that are None are left out."""
        return self.model_dump(mode="json", exclude_none=True)


class Condition(Model):
    """One aspect of the resource's state."""

    type: str
    status: Literal["True", "False", "Unknown"]
    reason: str = ""
    message: str = ""
    observed_generation: int | None = None
    last_transition_time: datetime | None = None


class Status(Model):
    """What the operator last saw and did."""

    observed_generation: int = -1
    """The generation of the spec that this status describes; -1 until there is one."""
    conditions: list[Condition] = Field(
        default_factory=list,
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    )


class Metadata(Model):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)
    finalizers: list[str] = Field(default_factory=list)
    owner_references: list[Obj] = Field(default_factory=list)
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None


SpecT = TypeVar("SpecT", bound=Model)
StatusT = TypeVar("StatusT", bound=Status | None)
_FILLED_IN: Any = None


class Resource(Model, Generic[SpecT, StatusT]):
    """A kind of your own: `class Site(Resource[SiteSpec, SiteStatus], api="example.dev/v1")`.

    Every field of the status needs a default. Give None for a kind with no status.
    """

    kind_info: ClassVar[Kind]
    _columns: ClassVar[Sequence[Column]]

    metadata: Metadata
    spec: SpecT
    status: StatusT = _FILLED_IN

    def __init_subclass__(
        cls,
        *,
        api: str | None = None,
        scope: Literal["Namespaced", "Cluster"] = "Namespaced",
        kind: str | None = None,
        plural: str | None = None,
        short_names: Sequence[str] = (),
        columns: Sequence[Column] = (),
    ) -> None:
        super().__init_subclass__()
        if api is None:  # pydantic makes a subclass for `Resource[Spec, Status]` too
            return
        group, _, version = api.partition("/")
        if "." not in group or not version:
            raise Invalid(f"{cls.__name__}: api must look like example.dev/v1, not {api}")
        name = kind or cls.__name__
        cls._columns = columns
        cls.kind_info = Kind(
            group,
            version,
            name,
            plural or _plural(name.lower()),
            namespaced=scope == "Namespaced",
            singular=name.lower(),
            short_names=tuple(short_names),
            has_status=cls._has_status(),
        )

    @classmethod
    def _has_status(cls) -> bool:
        return cls.model_fields["status"].annotation not in (None, type(None))

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        status = data.get("status") or {} if cls._has_status() else None
        return {"spec": {}} | data | {"status": status}

    @classmethod
    def crd(cls) -> Obj:
        """The CustomResourceDefinition, ready to apply."""
        return definition(cls.kind_info, cls.model_json_schema(), cls._columns)

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        """Empty if the kind is cluster-scoped."""
        return self.metadata.namespace

    def to_dict(self) -> Obj:
        metadata = self.metadata.model_dump(mode="json", exclude_defaults=True)
        header = {"apiVersion": self.kind_info.api_version, "kind": self.kind_info.name}
        return header | super().to_dict() | {"metadata": metadata}


def _plural(word: str) -> str:
    if word.endswith(("s", "x", "ch", "sh")):
        return f"{word}es"
    if word.endswith("y") and not word.endswith(("ay", "ey", "oy", "uy")):
        return f"{word[:-1]}ies"
    return f"{word}s"
