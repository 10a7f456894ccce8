"""Compiling with no cluster, where a kind may be that of a CRD which the files do not hold."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Generic, NamedTuple, TypeVar

from kubewright.engine.compile.typecheck.paths import SchemaMismatch
from kubewright.model.errors import KubewrightError, UnknownKind
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.overlay import Overlay
from kubewright.model.reader import Reader

E = TypeVar("E", bound=BaseException)
K = TypeVar("K")


class Assuming(Overlay):
    """Also offers kinds of which only a name is known. All but their metadata is open."""

    def __init__(self, files: Reader) -> None:
        super().__init__(files, {})
        self.assumed: list[Kind] = []

    def assume(self, spelling: str) -> bool:
        """False if that has been tried, and so does not help."""
        name, _, group = spelling.partition(".")
        kind = Kind(group.lower() or "unknown.invalid", "v1", name, name.lower(), has_status=True)
        new = kind not in self.assumed
        self.assumed += [kind] * new
        return new

    async def catalog(self, *, refresh: bool = False) -> Catalog:
        return Catalog([*await super().catalog(), *self.assumed])


class Checked(NamedTuple, Generic[K]):
    faults: dict[K, KubewrightError]
    assumed: list[str]
    """The spellings of the kinds that were taken to exist."""


async def check_assuming_kinds(
    check: Callable[[Reader], Awaitable[Mapping[K, KubewrightError]]], files: Reader
) -> Checked[K]:
    """A kind that may be a CRD's is assumed to exist, so that the rest is still checked."""
    reader, catalog, assumed = Assuming(files), await files.catalog(), []
    errors = certain = await check(reader)
    while spelling := next(filter(None, (possible_crd(e, catalog) for e in errors.values())), None):
        assumed.append(spelling)
        if not reader.assume(spelling):
            break
        errors = await check(reader)
    # Any other error that the assumptions brought may come from what they do not know.
    faults = {
        key: error
        for key, error in errors.items()
        if not possible_crd(error, catalog)
        and (key in certain or cause_of(error, UnknownKind) or cause_of(error, SchemaMismatch))
    }
    return Checked(faults, assumed)


def possible_crd(error: KubewrightError, catalog: Catalog) -> str | None:
    """The spelling of the kind that the error is about, if that is unknown and no typo."""
    unknown = cause_of(error, UnknownKind)
    return unknown.spelling if unknown and not catalog.is_typo(unknown.spelling) else None


def cause_of(error: BaseException | None, wanted: type[E]) -> E | None:
    while error is not None and not isinstance(error, wanted):
        error = error.__cause__
    return error
