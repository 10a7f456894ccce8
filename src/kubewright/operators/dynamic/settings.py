"""What the operator's flags set, for all rules."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from kubewright.engine.execute.decision import MAX_ROWS
from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.model.objects import Obj
from kubewright.operators.dynamic.policies.policy import SPARED_NAMESPACES
from kubewright.runtime.election.leases import Election


@dataclass(frozen=True, kw_only=True)
class WebhookEndpoint:
    """Where the API server reaches this operator: at a Service in `namespace`, or at a URL."""

    bind_address: str
    namespace: str
    """Where its certificates are kept."""
    service: str = ""
    url: str = ""
    drain_seconds: float = 0
    """How long it goes on answering after it is told to stop."""

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or f"{self.service}.{self.namespace}.svc"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The same for all the rules that one process runs."""

    relationships: Sequence[CustomRelationship] = ()
    require_policy: bool = True
    shard: str = "default"
    """Runs the rules with this shard label; "default" also those with none."""
    election: Election = field(default_factory=Election)
    """Where to look whether another shard is alive."""
    heartbeat: bool = False
    """With no election, it still keeps a Lease, so that others can tell when it has gone."""
    max_rows: int = MAX_ROWS
    max_hold: float = 300
    """Seconds for which a finalizer may keep a deleted object, unless its rule says otherwise."""
    notify_hosts: Sequence[str] = ()
    """The only ones that a rule may post to."""
    post: Callable[[Obj, Obj, Sequence[str]], Awaitable[None]] | None = None
    """Takes notifications in place of the network, as `kubewright test` does."""
    statement_delay: float = 0
    webhook: WebhookEndpoint | None = None
    generate_policies: bool = True
    """Whether what compiles to CEL runs in the API server."""
    namespace: str = ""
    """Where its own pods are, if it has any."""

    @property
    def spared_namespaces(self) -> set[str]:
        """Where no write is refused or changed."""
        return {*SPARED_NAMESPACES, self.namespace} - {""}


def heartbeat_of(shard: str) -> str:
    """Not the election's Lease, which would keep a process that does take part from leading."""
    return f"{shard}.running.kubewright.dev"


def lease_of(shard: str) -> str:
    """The default shard has Cyphernetes' Lease, so that the two never run together."""
    return "8ab42d44.cyphernet.es" if shard == "default" else f"{shard}.dynamic.kubewright.dev"
