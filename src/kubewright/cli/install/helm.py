"""What Helm's own record says of a release."""

from kubewright.cli.install.installer import Installer
from kubewright.model.fields import Fields
from kubewright.model.kinds import Kind
from kubewright.model.objects import Ref, labels_of

_SECRETS = Kind("", "v1", "Secret", "secrets")
_REVISIONS = 20
"""As many as the chart lets its hook read. A rollback reuses the hook under a later revision."""


async def is_uninstalling(
    installer: Installer, namespace: str, release: str, revision: int
) -> bool:
    """Helm stores this status before it starts a pre-delete hook."""
    for each in range(revision, revision + _REVISIONS):
        ref = Ref(_SECRETS, namespace, f"sh.helm.release.v1.{release}.v{each}")
        record = await installer.client.get(ref, Fields.of("metadata.labels"))
        if record and labels_of(record).get("status") == "uninstalling":
            return True
    return False
