"""`kubewright version`."""

from kubewright.cli.options import GlobalFlags, version_text, with_options


@with_options
def version(options: GlobalFlags) -> None:
    """Print the version."""
    print(version_text())
