"""The user's own relationships."""

import os
from pathlib import Path

from kubewright.engine.relationships.custom_file import (
    CustomRelationship,
    parse_custom_relationships,
)


def user_file(name: str) -> Path:
    """Kept where Cyphernetes keeps it, so that one set of files serves both."""
    # Path's own method raises where there is no home folder.
    return Path(os.path.expanduser("~"), ".cyphernetes", name)  # noqa: PTH111


def load_custom_relationships(path: Path | None) -> tuple[CustomRelationship, ...]:
    """A file that is named must exist; the default one need not."""
    if path is None:
        path = user_file("relationships.yaml")
        if not os.path.exists(path):  # noqa: PTH110
            return ()
    from kubewright.kube.manifests import read_documents

    documents = read_documents(path)
    return tuple(rule for each in documents for rule in parse_custom_relationships(each, str(path)))
