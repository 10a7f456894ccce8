"""The commands behind the Makefile's image and end-to-end targets."""

import os
import shlex
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from importlib.metadata import version

from kubewright.model.errors import KubewrightError
from tests.e2e.harness import images, shards, targets
from tests.e2e.harness.programs import CHECKOUT, HarnessError, setting


def everything():
    with ExitStack() as stack:
        if not targets.is_named():
            # A cluster of its own, so that one from `up` is neither reused nor ended.
            os.environ["E2E_STATE"] = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="e2e-")
            )
            stack.enter_context(targets.private().running())
        targets.deliver_image()
        return test_shard() if setting("SHARD") else test()


def up():
    if targets.is_named():
        targets.deliver_image()
        return
    cluster = targets.private()
    cluster.up()
    targets.deliver_image()
    kubeconfig, programs = shlex.quote(str(cluster.kubeconfig)), shlex.quote(str(cluster.bin))
    print(f'export KUBECONFIG={kubeconfig} PATH={programs}:"$PATH"')


def test(selection=shards.EVERYTHING):
    command = [sys.executable, "-m", "pytest", *selection, *shlex.split(setting("ARGS") or "")]
    return subprocess.call(command, cwd=CHECKOUT)


def test_shard():
    return test(shards.selection(setting("SHARD") or ""))


def check_shards():
    print(f"Each of {shards.check(shards.SHARDS)} tests is in exactly one shard.")


def update():
    with targets.connect() as cluster:
        targets.deliver_image()
        cluster.restart()


def clean():
    with targets.connect() as cluster:
        print(cluster.clean(), end="")


def delete():
    if targets.is_named():
        raise HarnessError("a cluster named by E2E_CONTEXT or E2E_KUBECONFIG is yours to delete")
    targets.private().down()


def build_image():
    charts_default = f"localhost/kubewright:{version('kubewright')}"
    images.build(setting("IMAGE") or charts_default, setting("BASE_IMAGE"))


def push_images():
    image = setting("IMAGE") or ""
    registry, _, repository = image.partition("/")
    # An engine takes any other first part for an account on its own default registry.
    if not repository or not (registry == "localhost" or "." in registry or ":" in registry):
        raise HarnessError("name the registry: make push-images IMAGE=HOST/REPOSITORY:TAG")
    if setting("BASE_IMAGE") == images.LOCAL_BASE:
        raise HarnessError("the local base image has one architecture; name another BASE_IMAGE")
    images.push(image, setting("BASE_IMAGE"))


COMMANDS = {
    "e2e": everything,
    "e2e-up": up,
    "e2e-test": test,
    "e2e-test-shard": test_shard,
    "check-e2e-shards": check_shards,
    "update-e2e": update,
    "clean-e2e": clean,
    "delete-e2e": delete,
    "images": build_image,
    "push-images": push_images,
}

if __name__ == "__main__":
    try:
        sys.exit(COMMANDS[sys.argv[1]]())
    except KubewrightError as failure:
        sys.exit(f"error: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
