"""Chooses the cluster: the one that the developer names, or else the private one."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_state_path

from kubewright.sandbox.binaries import find_binaries
from tests.e2e.harness import images
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.private import PrivateCluster
from tests.e2e.harness.programs import HarnessError, installed, run, setting


def is_named():
    return bool(setting("E2E_KUBECONFIG") or setting("E2E_CONTEXT"))


def private():
    folder = setting("E2E_STATE") or user_state_path("kubewright") / "e2e"
    return PrivateCluster(Path(folder).expanduser().absolute())


@contextmanager
def connect():
    """The chosen cluster, which must be up. Nothing falls back to the current context."""
    image = setting("E2E_IMAGE") or images.E2E_IMAGE
    if not is_named():
        if not private().is_up():
            raise HarnessError(
                "no cluster is up: run `make e2e-up`, or set E2E_CONTEXT or E2E_KUBECONFIG"
            )
        yield Cluster(private().kubeconfig, image)
        return
    # A copy with one context, so that a later `kubectl config use-context` redirects nothing.
    with tempfile.TemporaryDirectory() as folder:
        kubeconfig = Path(folder) / "kubeconfig"
        kubeconfig.write_text(_named_config("view", "--minify", "--flatten"))
        yield Cluster(kubeconfig, image)


def deliver_image():
    """Builds the image and loads it into the chosen cluster, unless E2E_IMAGE names another."""
    if setting("E2E_IMAGE"):
        return
    load = loader()
    images.build(images.E2E_IMAGE, setting("BASE_IMAGE") or images.LOCAL_BASE)
    for image in images.family(images.E2E_IMAGE).values():
        load(image)


def loader():
    """A function that makes a built image available to the chosen cluster's pods."""
    return _kind_loader() if is_named() else private().load


def _kind_loader():
    context = _named_config("view", "--minify", "--output=jsonpath={.current-context}")
    if not context.startswith("kind-"):
        raise HarnessError(
            f"an image can be loaded only into Kind, and {context} is not a Kind context; "
            "set E2E_IMAGE to an image that this cluster can pull"
        )
    kind = installed("kind", "kind")

    def load(image):
        with images.archive(image) as archive:
            run(kind, "load", "image-archive", archive, "--name", context.removeprefix("kind-"))

    return load


def _named_config(*arguments):
    flags = []
    if path := setting("E2E_KUBECONFIG"):
        file = Path(path).expanduser()
        if not file.is_file():  # kubectl would take it for an empty one
            raise HarnessError(f"E2E_KUBECONFIG names {file}, which is not a file")
        flags.append(f"--kubeconfig={file}")
    if context := setting("E2E_CONTEXT"):
        flags.append(f"--context={context}")
    return run(find_binaries() / "kubectl", "config", *arguments, *flags).stdout
