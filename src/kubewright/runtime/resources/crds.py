"""From pydantic's JSON Schema to a CustomResourceDefinition with a structural schema."""

from collections.abc import Sequence
from typing import NamedTuple

from kubewright.model.errors import Invalid
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj
from kubewright.model.values.patches import without_nulls

CRDS = Kind(
    "apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", False
)

_ANYTHING = "x-kubernetes-preserve-unknown-fields"
_RULES = "x-kubernetes-validations"
_COPIED = {
    *("type", "description", "enum", "format", "pattern", "required", "multipleOf"),
    *("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"),
    *("minProperties", "maxProperties"),
}


class Column(NamedTuple):
    """A column of `kubectl get`. One with a priority above 0 shows only with `-o wide`."""

    name: str
    json_path: str
    type: str = "string"
    priority: int = 0


_AGE = Column("Age", ".metadata.creationTimestamp", "date")
_READINESS = (
    Column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
    Column("Reason", '.status.conditions[?(@.type=="Ready")].reason'),
)


def definition(
    kind: Kind, json_schema: Obj, columns: Sequence[Column], categories: Sequence[str] = ()
) -> Obj:
    """With no `columns`, a kind that has a status shows its readiness and age."""
    version: Obj = {
        "name": kind.version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": _root(kind, json_schema)},
    }
    if kind.has_status:
        version["subresources"] = {"status": {}}
        columns = columns or (*_READINESS, _AGE)
    if columns:
        version["additionalPrinterColumns"] = [
            {"name": name, "jsonPath": path, "type": type_}
            | ({"priority": priority} if priority else {})
            for name, path, type_, priority in columns
        ]
    names: Obj = {
        "kind": kind.name,
        "listKind": f"{kind.name}List",
        "plural": kind.plural,
        "singular": kind.singular,
    }
    if kind.short_names:
        names["shortNames"] = list(kind.short_names)
    if categories:
        names["categories"] = list(categories)
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": kind.resource},
        "spec": {
            "group": kind.group,
            "names": names,
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "versions": [version],
        },
    }


def spelt_as(installed: Obj | None, crd: Obj) -> Obj:
    """`crd` with the installed one's `kind`, which could change only by deleting every object."""
    if installed is None:
        return crd
    kept = {key: installed["spec"]["names"][key] for key in ("kind", "listKind")}
    return crd | {"spec": crd["spec"] | {"names": crd["spec"]["names"] | kept}}


def _root(kind: Kind, json_schema: Obj) -> Obj:
    root = _structural(json_schema, json_schema.get("$defs", {}), ())
    parts = root["properties"]
    text = {"type": "string"}
    root["properties"] = {
        "apiVersion": text,
        "kind": dict(text),
        "metadata": {"type": "object"},
        "spec": parts["spec"],
    }
    # The server fills in defaults only below an object that is there.
    if kind.has_status:
        root["properties"]["status"] = parts["status"] | {"default": {}}
    if "required" in parts["spec"] or _RULES in parts["spec"]:
        root["required"] = ["spec"]
    else:
        del root["required"]
        parts["spec"]["default"] = {}
    return root


def _structural(schema: Obj, definitions: Obj, inside: tuple[str, ...]) -> Obj:
    """One schema with each `$ref` inlined. `inside` names the definitions on the way to it."""
    if reference := schema.get("$ref"):
        name = reference.rpartition("/")[2]
        if name in inside:
            raise Invalid(f"{name} contains itself, which a CRD cannot describe")
        return _structural(_merged(definitions[name], schema), definitions, (*inside, name))
    choices = [c for c in schema.get("anyOf") or schema.get("oneOf", ()) if c != {"type": "null"}]
    if len(choices) == 1:
        return _structural(_merged(choices[0], schema), definitions, inside)

    result = {k: v for k, v in schema.items() if k in _COPIED or k.startswith("x-kubernetes-")}
    if schema.get("default") is not None:
        result["default"] = without_nulls(schema["default"])
    if "const" in schema:
        result["enum"] = [schema["const"]]
    if result.get("format") == "duration":  # ISO 8601 to pydantic, but `1h30m` to the server
        del result["format"]
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if exclusive in schema:
            result |= {bound: schema[exclusive], exclusive: True}

    if sorted(choice.get("type", "") for choice in choices) == ["integer", "string"]:
        result["x-kubernetes-int-or-string"] = True
        result["anyOf"] = [{"type": "integer"}, {"type": "string"}]
    elif schema.get("type") == "array":
        result["items"] = _structural(schema.get("items", {}), definitions, inside)
        if schema.get("uniqueItems"):
            result["x-kubernetes-list-type"] = "set"
    elif schema.get("type") == "object":
        values = schema.get("additionalProperties", "properties" not in schema)
        if isinstance(values, dict):
            result["additionalProperties"] = _structural(values, definitions, inside)
        elif values:
            result[_ANYTHING] = True
        if properties := schema.get("properties"):
            result["properties"] = {
                name: _structural(each, definitions, inside) for name, each in properties.items()
            }
    elif "type" not in schema:
        result[_ANYTHING] = True
    return result


def _merged(inner: Obj, outer: Obj) -> Obj:
    """What a field says of itself, on top of what its type says."""
    merged = inner | {k: v for k, v in outer.items() if k not in ("$ref", "anyOf", "oneOf")}
    if _RULES in inner and _RULES in outer:
        merged[_RULES] = inner[_RULES] + outer[_RULES]
    return merged
