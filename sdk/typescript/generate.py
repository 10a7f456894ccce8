"""Writes src/generated from the Python types. Run it with Kubewright's Python."""

import json
from pathlib import Path

from kubewright.operators.eevee.api import RESOURCES

FOLDER = Path(__file__).parent / "src" / "generated"
_BANNER = "// Made by generate.py from Kubewright's Python types. Do not edit.\n"
_SCALARS = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean"}


def files() -> dict[str, str]:
    types = {name: schema for each in RESOURCES for name, schema in _types_of(each).items()}
    interfaces = "".join(_interface(name, types[name]) for name in sorted(types))
    namespaces = "".join(
        f"export * as {each.__name__} from './{each.__name__}.js';\n" for each in RESOURCES
    )
    texts = {
        "types.ts": f"import {{ toJson, type ToJson }} from '../base.js';\n{interfaces}",
        "eevee.ts": f"{namespaces}export * as Enums from '../enums.js';\n",
        "index.ts": "import { constructFor } from '../base.js';\n"
        "import type * as types from './types.js';\n\n"
        "export * as eevee from './eevee.js';\n" + "".join(map(_lower_case, RESOURCES)),
    } | {f"{each.__name__}.ts": _namespace(each) for each in RESOURCES}
    return {name: _BANNER + text for name, text in texts.items()}


def _types_of(resource) -> dict[str, dict]:
    """Every type that the resource's spec and status use."""
    types = resource.model_json_schema()["$defs"]
    return {name: types[name] for name in sorted(types) if name != "Metadata"}


def _interface(name: str, schema: dict) -> str:
    fields = "".join(
        f"{_comment(each, '  ')}  {field}{'' if field in schema.get('required', ()) else '?'}: "
        f"{_type(each)};\n"
        for field, each in schema["properties"].items()
    )
    return (
        f"\n{_comment(schema)}export interface {name} {{\n{fields}}}\n"
        f"export const toJson_{name}: ToJson<{name}> = toJson;\n"
    )


def _type(schema: dict) -> str:
    match schema:
        case {"$ref": reference}:
            return reference.rpartition("/")[2]
        case {"anyOf": choices}:
            return " | ".join(_type(each) for each in choices if each != {"type": "null"})
        case {"enum": values}:
            return " | ".join(map(repr, values))
        case {"items": item}:
            return f"Array<{_type(item)}>"
        case {"additionalProperties": dict(value)}:
            return f"Record<string, {_type(value)}>"
    return _SCALARS[schema["type"]]


def _comment(schema: dict, indent: str = "") -> str:
    words = schema.get("description", "").split()
    if schema.get("default") not in (None, ""):
        words += ["@default", json.dumps(schema["default"])]
    return f"{indent}/** {' '.join(words)} */\n" if words else ""


def _construct(resource, kind: str) -> str:
    crd = resource.crd()["spec"]
    api_version = f"{crd['group']}/{crd['versions'][0]['name']}"
    base = f"constructFor<types.{resource.__name__}Spec>({api_version!r}, {kind!r})"
    comment = _comment({"description": f"{resource.__doc__} Emits `kind: {kind}`."})
    return f"{comment}export class {kind} extends {base} {{}}\n"


def _lower_case(resource) -> str:
    kind = resource.crd()["spec"]["names"]["kind"]
    spec = f"export type {kind}Spec = types.{resource.__name__}Spec;\n"
    return f"\n{_construct(resource, kind)}{spec}"


def _namespace(resource) -> str:
    name, crd = resource.__name__, resource.crd()["spec"]
    details = {
        "name": name,
        "plural": crd["names"]["plural"],
        "group": crd["group"],
        "version": crd["versions"][0]["name"],
        "scope": crd["scope"],
        "shortName": crd["names"]["shortNames"][0],
    }
    exported = "".join(f"  type {each},\n  toJson_{each},\n" for each in _types_of(resource))
    entries = "".join(f"  {key}: {value!r},\n" for key, value in details.items())
    return f"""\
import {{ constructFor, RoleTarget, toJson }} from '../base.js';
import type {{ Props, Resource, ToJson }} from '../base.js';
import type * as types from './types.js';

export {{
{exported}}} from './types.js';

export type {name}Props = Props<types.{name}Spec>;
export const toJson_{name}Props: ToJson<{name}Props> = toJson;
export type {name}Resource = Resource<types.{name}Spec, types.{name}Status>;
export type {name}StatusCondition = types.Condition;

{_construct(resource, name)}
export const details = {{
{entries}}};

export class ApiResource extends RoleTarget {{
  readonly apiGroup = details.group;
  readonly resourceType = details.plural;
}}
"""


if __name__ == "__main__":
    for file, text in files().items():
        (FOLDER / file).write_text(text)
