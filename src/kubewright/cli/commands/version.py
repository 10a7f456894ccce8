"""`kubewright version`."""

from kubewright.cli.options import Options, version_text, with_options


@with_options
def version(options: Options) -> None:
    """Print the version."""
    print(version_text())
