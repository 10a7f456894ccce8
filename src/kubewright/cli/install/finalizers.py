"""Releasing the finalizers of an operator that is not running."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress

from kubewright.cli.install.installer import Installer
from kubewright.cli.install.names import finalizer_suffix
from kubewright.cli.output.terminal import say
from kubewright.model.errors import Forbidden
from kubewright.model.kinds import Kind
from kubewright.model.reader import Selection, read_one
from kubewright.operators.dynamic.uninstall import disarm, release_everything
from kubewright.operators.kanidm.definitions import RESOURCES as KANIDM_RESOURCES
from kubewright.runtime.controller.finalizers import FINALIZER_FIELDS, release_all, release_object
from kubewright.runtime.process.installation import ACCESS_KINDS, Installation, deployment_named_by

_OF_A_RULE = re.compile(r"kubewright\.dev/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_OF_KANIDM = re.compile(r"kanidm[a-z0-9]*\.kaniop\.rs/finalizer")


async def release_users_objects(installer: Installer, operator: str, *, search: bool) -> None:
    """`search` looks in every kind, since RuleLedgers are deleted with their CRD."""
    catalog = await installer.client.catalog(refresh=True)
    if operator == "kanidm":
        for kind in filter(None, (catalog.get(r.kind_info.resource) for r in KANIDM_RESOURCES)):
            await release_all(installer.live, installer.writer(), Selection(kind), _is_kanidms)
    elif operator == "dynamic":
        with suppress(Forbidden):  # then the operator could register none either
            await disarm(installer)
        if search:
            await _search(installer, (kind for kind in catalog if kind.listable), _is_a_rules)
        await release_everything(installer)


async def release_installation(installer: Installer, operator: str) -> None:
    """Lets the operator's own ServiceAccount, roles and bindings go."""

    def is_ours(finalizer: str) -> bool:
        return deployment_named_by(finalizer, finalizer_suffix(operator)) is not None

    installation = Installation.from_environment()
    if installation is None:
        await _search(installer, ACCESS_KINDS, is_ours)
        return
    for ref in (*installation.grants, *installation.access):  # Helm's hook may list none of them
        if obj := await read_one(installer.live(), ref, FINALIZER_FIELDS):
            await release_object(installer.live, installer.writer(), ref.kind, obj, is_ours)


async def _search(
    installer: Installer, kinds: Iterable[Kind], is_ours: Callable[[str], bool]
) -> None:
    refused = []
    for kind in kinds:
        try:
            await release_all(installer.live, installer.writer(), Selection(kind), is_ours)
        except Forbidden:
            refused.append(kind.resource)
    if refused:
        say(f"Finalizers may stay on kinds that you cannot list or patch: {', '.join(refused)}")


def _is_a_rules(finalizer: str) -> bool:
    return bool(_OF_A_RULE.fullmatch(finalizer))


def _is_kanidms(finalizer: str) -> bool:
    return bool(_OF_KANIDM.fullmatch(finalizer))
