"""The requests that an API server has answered, read from its audit log."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple


class AuditedRequest(NamedTuple):
    """One request. A field that does not apply to it is empty."""

    verb: str
    resource: str
    subresource: str
    namespace: str
    name: str
    user: str
    impersonated: str
    uri: str
    code: int


class AuditLog:
    """Follows the log of an API server that was started with `flags`."""

    def __init__(self, folder: Path, ignored_users: Iterable[str]) -> None:
        self._path = folder / "audit.log"
        self._offset = 0
        self._requests: dict[str, AuditedRequest] = {}
        policy = {
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["RequestReceived"],
            "rules": [{"level": "None", "users": list(ignored_users)}, {"level": "Metadata"}],
        }
        policy_path = folder / "audit-policy.json"
        policy_path.write_text(json.dumps(policy))
        self.flags = {
            "audit-policy-file": policy_path,
            "audit-log-path": self._path,
            "audit-log-maxsize": 1_000_000,  # megabytes: never rotate under the reader
        }

    def read(self) -> list[AuditedRequest]:
        """Every request so far, oldest first. Only new lines are parsed."""
        with self._path.open("rb") as log:
            log.seek(self._offset)
            for line in log:
                if not line.endswith(b"\n"):
                    break  # still being written
                self._offset += len(line)
                event = json.loads(line)
                # A watch is logged when it starts and again when it ends.
                self._requests.setdefault(event["auditID"], _request(event))
        return list(self._requests.values())


def _request(event: dict[str, Any]) -> AuditedRequest:
    target = event.get("objectRef", {})
    return AuditedRequest(
        verb=event["verb"],
        resource=target.get("resource", ""),
        subresource=target.get("subresource", ""),
        namespace=target.get("namespace", ""),
        name=target.get("name", ""),
        user=event["user"].get("username", ""),
        impersonated=event.get("impersonatedUser", {}).get("username", ""),
        uri=event["requestURI"],
        code=event.get("responseStatus", {}).get("code", 0),
    )
