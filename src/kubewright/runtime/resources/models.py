"""Custom resources as typed Python classes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema, core_schema

from kubewright.model.errors import Invalid, UnknownKind
from kubewright.model.kinds import Catalog, Kind, plural_of
from kubewright.model.objects import Obj
from kubewright.model.reader import Reader, find_kind
from kubewright.model.values.durations import seconds_in
from kubewright.model.values.selectors import Selector
from kubewright.runtime.resources.admission import policy
from kubewright.runtime.resources.crds import Column, definition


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


def _as_timedelta(value: Any) -> Any:
    seconds = seconds_in(value.strip()) if isinstance(value, str) else None
    try:
        return value if seconds is None else timedelta(seconds=float(seconds))
    except OverflowError:
        raise ValueError("the duration is too long") from None


def _widen_durations(schema: Any) -> None:
    """Lets each `timedelta` in a pydantic core schema take what a rule's `duration()` takes."""
    if isinstance(schema, list | tuple):
        for each in schema:
            _widen_durations(each)
    elif isinstance(schema, dict):
        if schema.get("type") == "timedelta":
            inner: Any = dict(schema)
            schema.clear()
            schema.update(core_schema.no_info_before_validator_function(_as_timedelta, inner))
        elif schema.get("function") != {"type": "no-info", "function": _as_timedelta}:
            # A default is the user's own data, but only below a node that is not a map of fields.
            skipped = ("default", "metadata") if isinstance(schema.get("type"), str) else ()
            _widen_durations([each for key, each in schema.items() if key not in skipped])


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
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        schema = handler(source)
        _widen_durations(handler.resolve_ref_schema(schema))
        return schema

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

    @field_validator("conditions", mode="before")
    @classmethod
    def _complete(cls, conditions: Any) -> Any:
        """An earlier CRD of this kind may have stored them without a type or a status."""
        unknown = {"type": "Ready", "status": "Unknown"}
        return [unknown | each if isinstance(each, dict) else each for each in conditions]

    def condition(self, type: str) -> Condition | None:
        return next((each for each in self.conditions if each.type == type), None)


class Metadata(Model):
    """The fields of an object's `metadata` that operators use."""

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


class LabelRequirement(Model):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[str] | None = None


class LabelSelector(Model):
    """Labels that must all match. An empty selector matches everything."""

    match_labels: dict[str, str] | None = None
    match_expressions: list[LabelRequirement] | None = None

    def matches(self, labels: Mapping[str, str]) -> bool:
        return Selector.parse(self.to_dict()).matches(labels)


class Typed(ABC):
    """An object whose class stands for its kind."""

    metadata: Metadata

    @classmethod
    @abstractmethod
    def from_dict(cls, obj: Obj) -> Self: ...

    @abstractmethod
    def to_dict(self) -> Obj: ...

    @classmethod
    @abstractmethod
    def _served(cls, catalog: Catalog) -> tuple[Kind | None, str]:
        """The cluster's kind for this class, and the version that the class is written for."""

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        """Empty if the kind is cluster-scoped."""
        return self.metadata.namespace

    @property
    def terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    def is_owned_by(self, owner: "Typed") -> bool:
        """Whether it has an owner reference to that very object, not just one of its name."""
        return any(each["uid"] == owner.metadata.uid for each in self.metadata.owner_references)


SpecT = TypeVar("SpecT", bound=Model)
StatusT = TypeVar("StatusT", bound=Status | None)
_FILLED_IN: Any = None


class Resource(Model, Typed, Generic[SpecT, StatusT]):
    """A kind of your own: `class Site(Resource[SiteSpec, SiteStatus], api="example.dev/v1")`.

    Every field of the status needs a default. Give None for a kind with no status.
    """

    # pydantic would look for the source of `Resource[Spec, Status]` inside a class header.
    model_config = ConfigDict(use_attribute_docstrings=False)

    kind_info: ClassVar[Kind]
    _columns: ClassVar[Sequence[Column]]
    _categories: ClassVar[Sequence[str]]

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
        categories: Sequence[str] = (),
        columns: Sequence[Column] = (),
    ) -> None:
        super().__init_subclass__()
        if api is None:  # pydantic makes a subclass for `Resource[Spec, Status]` too
            return
        group, _, version = api.partition("/")
        if "." not in group or not version:
            raise Invalid(f"{cls.__name__}: api must look like example.dev/v1, not {api}")
        name = kind or cls.__name__
        cls._columns, cls._categories = columns, categories
        cls.kind_info = Kind(
            group,
            version,
            name,
            plural or plural_of(name),
            namespaced=scope == "Namespaced",
            singular=name.lower(),
            short_names=tuple(short_names),
            has_status=cls._has_status(),
        )

    @classmethod
    def _has_status(cls) -> bool:
        return cls.model_fields["status"].annotation not in (None, type(None))

    @classmethod
    def _served(cls, catalog: Catalog) -> tuple[Kind | None, str]:
        # By plural, since an installed CRD keeps the spelling of its kind for ever.
        return catalog.get(cls.kind_info.resource), cls.kind_info.version

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        status = data.get("status") or {} if cls._has_status() else None
        return {"spec": {}} | data | {"status": status}

    @property
    def ready(self) -> bool:
        """Whether its status says Ready, and says so of the present spec."""
        said = self.status.condition("Ready") if isinstance(self.status, Status) else None
        now = ("True", self.metadata.generation)
        return said is not None and (said.status, said.observed_generation) == now

    @classmethod
    def crd(cls) -> Obj:
        """The CustomResourceDefinition, ready to apply."""
        return definition(cls.kind_info, cls.model_json_schema(), cls._columns, cls._categories)

    @classmethod
    def admission_policy(cls, name: str, *rules: Rule, **variables: str) -> list[Obj]:
        """A ValidatingAdmissionPolicy and its binding, for checks too costly for the CRD."""
        validations = [{"expression": each.rule, "message": each.message} for each in rules]
        return policy(name, cls.kind_info, validations, variables)

    def to_dict(self) -> Obj:
        metadata = self.metadata.model_dump(mode="json", exclude_defaults=True)
        header = {"apiVersion": self.kind_info.api_version, "kind": self.kind_info.name}
        return header | super().to_dict() | {"metadata": metadata}


def served_as(cls: type[Typed], catalog: Catalog) -> Kind | None:
    """The cluster's kind for a class, at the class's version; None if the catalog lacks it."""
    kind, version = cls._served(catalog)
    return kind and kind.at(version)


async def kind_of(cls: type[Typed], reader: Reader) -> Kind:
    """As `served_as`, but refreshes discovery before it gives up and raises UnknownKind."""
    if kind := await find_kind(reader, lambda catalog: served_as(cls, catalog)):
        return kind
    raise UnknownKind(f"the cluster does not serve {cls.__name__}; is its CRD installed?")
