"""`install_crds`: applying the CRDs of the reconciled kinds before an operator starts."""

import asyncio
from collections.abc import Sequence
from typing import Any

from kubewright.model.changes import Apply
from kubewright.model.errors import Stale, Unavailable
from kubewright.model.objects import Ref
from kubewright.model.reader import read_one
from kubewright.runtime.process.manager import OperatorContext
from kubewright.runtime.reconciler.declaration import Reconciler
from kubewright.runtime.reconciler.effects import EffectWriter
from kubewright.runtime.resources.crds import CRDS, spelt_as
from kubewright.runtime.resources.models import Resource, served_as

_INSTALL_SECONDS = 30
_INSTALL_TRIES = 5


async def install_crds_of(reconcilers: Sequence[Reconciler[Any]], context: OperatorContext) -> None:
    for each in reconcilers:
        if issubclass(each.kind, Resource):
            await _install(each.kind, context)


async def _install(kind: type[Resource[Any, Any]], context: OperatorContext) -> None:
    """Returns once the API server serves the kind."""
    ref = Ref(CRDS, "", kind.kind_info.resource)
    for tries_left in reversed(range(_INSTALL_TRIES)):
        before = await read_one(context.caches.live(), ref)
        crd = Apply(ref=ref, body=spelt_as(before, kind.crd()), before=before, manager="kubewright")
        try:
            await EffectWriter(context).write(crd)
            break
        except Stale:  # another replica is starting too
            if not tries_left:
                raise
    for _ in range(_INSTALL_SECONDS * 10):
        if served_as(kind, await context.client.catalog(refresh=True)):
            return
        await asyncio.sleep(0.1)
    raise Unavailable(f"{ref} is not served after {_INSTALL_SECONDS} s; see its conditions")
