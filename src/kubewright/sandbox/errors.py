"""What the sandbox raises."""

from kubewright.model.errors import KubewrightError


class SandboxError(KubewrightError):
    """The control plane could not be fetched or started, or kubectl failed against it."""
