"""`kubewright run`: the operators that it can mount, and the event loop that runs them."""

import asyncio
import sys
from functools import partial

import structlog

from kubewright.kube.config import Config
from kubewright.model.errors import KubewrightError
from kubewright.operators.dynamic.settings import Settings, lease_of
from kubewright.runtime.leases import Election
from kubewright.runtime.process import Elected, Operator, Options, serve

if sys.platform == "win32":
    from asyncio import new_event_loop
else:
    from uvloop import new_event_loop

log = structlog.get_logger()


def operate(
    names: list[str],
    config: Config,
    settings: Settings,
    options: Options,
    election: Election | None,
) -> None:
    """Once it has begun, a failure is a log line like any other, and exit status 2."""
    mounted = [_mount(name, settings) for name in names]
    operators = [Elected(each, lease, election) if election else each for each, lease in mounted]
    try:
        with asyncio.Runner(loop_factory=new_event_loop) as runner:
            runner.run(serve(operators, config, options))
    except Exception as error:
        log.critical("failed", error=str(error), exc_info=not isinstance(error, KubewrightError))
        sys.exit(2)


def _mount(name: str, settings: Settings) -> tuple[Operator, str]:
    """An operator and the name of its Lease. Only those that are asked for are imported."""
    if name == "dynamic":
        from kubewright.operators.dynamic.operator import dynamic_operator

        return partial(dynamic_operator, settings=settings), lease_of(settings.shard)
    raise KubewrightError(f"the {name} operator is not built yet")
