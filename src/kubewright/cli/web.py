"""`kubewright web`."""

from kubewright.model.errors import KubewrightError


def web() -> None:
    """Serve the console."""
    raise KubewrightError("the console is not built yet")
