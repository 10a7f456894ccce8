"""The operators' CRDs and admission policies."""

from collections.abc import Collection
from functools import partial

from kubewright.cli.install.installer import Installer
from kubewright.model.errors import KubewrightError
from kubewright.model.objects import Obj, Ref, is_terminating, name_of
from kubewright.operators.dynamic import installation
from kubewright.operators.eevee import api as eevee
from kubewright.operators.kanidm import definitions as kanidm
from kubewright.runtime.resources.crds import CRDS, spelt_as


def definitions(operators: Collection[str], *, pascal_case: bool = False) -> list[Obj]:
    return [
        *(installation.manifests() if "dynamic" in operators else ()),
        *(eevee.manifests(pascal_case) if "eevee" in operators else ()),
        *(kanidm.manifests() if "kanidm" in operators else ()),
    ]


async def install(installer: Installer, wanted: list[Obj]) -> None:
    """Returns once every CRD is Established."""
    for obj in wanted:
        installed = await installer.client.get(_ref(obj)) if _is_crd(obj) else None
        await installer.apply(spelt_as(installed, obj))
    for obj in filter(_is_crd, wanted):
        await installer.wait(partial(_not_established, installer, _ref(obj)))


def _is_crd(obj: Obj) -> bool:
    return bool(obj["kind"] == CRDS.name)


def _ref(crd: Obj) -> Ref:
    return Ref(CRDS, "", name_of(crd))


async def _not_established(installer: Installer, ref: Ref) -> str:
    crd = await installer.client.get(ref)
    if crd is None or is_terminating(crd):
        raise KubewrightError(f"{ref} is being deleted; install it again once it is gone")
    conditions = {each["type"]: each for each in crd.get("status", {}).get("conditions") or ()}
    if (names := conditions.get("NamesAccepted")) and names["status"] == "False":
        raise KubewrightError(f"{ref} clashes with another CRD: {names['message']}")
    established = conditions.get("Established", {}).get("status") == "True"
    return "" if established else f"{ref} is not Established"
