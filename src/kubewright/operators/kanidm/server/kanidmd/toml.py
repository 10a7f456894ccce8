"""Writing the TOML that Kanidm's programs read."""

import tomli_w

import kubewright as kw


def dumps(table: kw.JsonDict) -> str:
    """Pods carry a digest of this text, so any change to its spelling restarts them all."""
    # Running pods' digests are of escaped tabs. tomli-w writes a tab only inside a string.
    return tomli_w.dumps(table).replace("\t", r"\t")
