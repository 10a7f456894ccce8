"""What a case runs on: objects in memory, or a real control plane."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import TypeAlias

from kubewright.kube.api.client import Client
from kubewright.model.objects import Obj
from kubewright.operators.dynamic.rights import Right
from kubewright.operators.dynamic.settings import WebhookEndpoint
from kubewright.runtime.webhook.reviews import Reviewer

FindReviewer: TypeAlias = Callable[[str], Awaitable[Reviewer | None]]
"""By a webhook's path."""

_NO_PART_OF_A_RESULT = ("Event", "DynamicOperator", "RuleLedger")


class CaseLog:
    """What a cluster has seen of one case."""

    def __init__(self) -> None:
        self.writes = 0
        self.backdated: dict[tuple[str, str, str], str] = {}
        """The `creationTimestamp` that the case gives, by kind, namespace and name."""
        self.denials: list[str] = []
        """Watches that a rule's account was refused, after which it may limp on by lists."""

    def wrote(self, kind_name: str) -> None:
        self.writes += kind_name not in _NO_PART_OF_A_RESULT


class CaseCluster(ABC):
    """Runs one case at a time. Within `fresh`, it has what a new cluster has, and these CRDs."""

    patience: float = 0
    """Seconds for which Kubernetes' own controllers may still be at work after the rules rest."""
    poll_seconds: float = 0
    client: Client
    """With all rights. The times that it reads follow the case's clock."""
    log: CaseLog
    endpoint: WebhookEndpoint

    @abstractmethod
    def fresh(self, crds: Sequence[Obj]) -> AbstractAsyncContextManager[object]: ...

    def serve_webhooks(self, find: FindReviewer) -> None:
        """For a cluster that does not call the operator over the network."""

    async def await_namespace(self, name: str) -> None:
        """Until it can take pods."""

    async def await_rights(self, user: str, rights: Sequence[Right]) -> None:
        """Until these, which were just granted, are in force."""

    async def await_webhooks(self) -> None:
        """Until the webhook configurations that are stored are in force."""
