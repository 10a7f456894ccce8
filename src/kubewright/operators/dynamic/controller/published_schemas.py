"""Whether the schemas that the server publishes have caught up with a CRD."""

from kubewright.kube.openapi import schema_in_crd
from kubewright.model.fields import Fields
from kubewright.model.objects import Ref
from kubewright.model.reader import Reader, read_one
from kubewright.model.schema.types import ANY, Schema
from kubewright.runtime.resources.crds import CRDS

_ANY_METADATA = Schema("object", rest=ANY)


async def publishes_dropped_fields(live: Reader, crd_name: str) -> bool:
    """Objects lose such a field at once, so a query that may still name it finds it unset."""
    kind = (await live.catalog()).get(crd_name)
    crd = await read_one(live, Ref(CRDS, "", crd_name), Fields.of("spec.versions"))
    if not (kind and crd):
        return False
    for version in (each for each in crd["spec"]["versions"] if each["served"]):
        declared = schema_in_crd(version.get("schema", {}).get("openAPIV3Schema"), _ANY_METADATA)
        published = await live.schema(kind.at(version["name"]), refresh=True)
        if published and _has_more(published, declared):
            return True
    return False


def _has_more(published: Schema, declared: Schema) -> bool:
    for key, below in published.fields.items():
        if (kept := declared.field(key)) is None or _has_more(below, kept):
            return True
    return bool(published.rest and declared.rest and _has_more(published.rest, declared.rest))
