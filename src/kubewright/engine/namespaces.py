"""Tells a namespace that does not exist from one that is empty, which the API server does not."""

from collections.abc import Collection
from contextlib import suppress

from kubewright.model.errors import ApiError, did_you_mean
from kubewright.model.fields import IDENTITY
from kubewright.model.kinds import Kind
from kubewright.model.objects import Ref, name_of
from kubewright.model.reader import Reader, Selection, read_one


async def missing_namespace(
    name: str, reader: Reader, in_files: Collection[str] | None = None
) -> str | None:
    """What to tell the user, or None if the namespace exists or they have no right to know.

    `in_files` are the namespaces that objects in files are in, which need no manifest to exist.
    """
    if name == "default" or name in (in_files or ()):  # no cluster lets `default` be deleted
        return None
    kind = (await reader.catalog()).resolve("core.namespaces")
    is_absent = False
    with suppress(ApiError):
        if await read_one(reader, Ref(kind, "", name), IDENTITY):
            return None
        is_absent = True
    listed = await _names(reader, kind)
    if not is_absent and (listed is None or name in listed):
        return None
    hint = did_you_mean(name, ["default", *(listed or ()), *(in_files or ())])
    return f"there is no namespace {name}{'' if in_files is None else ' in these files'}{hint}"


async def _names(reader: Reader, kind: Kind) -> list[str] | None:
    with suppress(ApiError):
        return list(map(name_of, (await reader.open(Selection(kind, fields=IDENTITY))).all()))
    return None
