"""Finding the cluster and the identity to use: from kubeconfig files, or inside a pod."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from kubewright.kube.auth.kubeconfig import ClusterSettings, Kubeconfig, User, read_kubeconfigs
from kubewright.model.errors import KubewrightError, did_you_mean

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True, slots=True)
class Config:
    """One cluster and one identity. Credentials are read or fetched when they are first used."""

    server: str
    """The URL, with any path prefix and no trailing slash."""
    context: str
    namespace: str
    """The context's or the pod's; empty if it has none."""
    cluster: ClusterSettings = field(repr=False)
    user: User = field(repr=False)


def load_config(kubeconfig: Path | None = None, context: str | None = None) -> Config:
    """In kubectl's order: the file given, else $KUBECONFIG, else ~/.kube/config, else the pod.

    Whoever names a file or a context means some other cluster than the pod's. So where kubectl
    falls back on the pod because $KUBECONFIG's files are missing or empty, this is an error.
    """
    paths = _files(kubeconfig)
    merged = read_kubeconfigs(paths)
    named = kubeconfig or context or os.environ.get("KUBECONFIG")
    if not named and merged == Kubeconfig() and (config := _in_cluster()):
        return config
    if not paths:
        way_out = "start a local cluster with `kubewright sandbox up`"
        if not context and _in_cluster():
            way_out = "unset KUBECONFIG to use this pod's own cluster"
        raise KubewrightError(
            f"no kubeconfig at {os.environ.get('KUBECONFIG') or '~/.kube/config'}; "
            f"name one with --kubeconfig, or {way_out}"
        )
    return _choose(merged, context)


def _files(explicit: Path | None) -> list[Path]:
    if explicit is not None:
        return [explicit]
    listed = os.environ.get("KUBECONFIG") or "~/.kube/config"
    # Path's own methods raise where there is no home folder, or no right to look in it.
    paths = map(os.path.expanduser, listed.split(os.pathsep))
    return [Path(path) for path in filter(os.path.exists, paths)]


def _choose(merged: Kubeconfig, name: str | None) -> Config:
    name = name or merged.current_context
    if not name:
        choices = ", ".join(sorted(merged.contexts)) or "it has none"
        raise KubewrightError(
            f"the kubeconfig has no current context; choose one with --context ({choices})"
        )
    context = merged.contexts.get(name)
    if context is None:
        raise KubewrightError(
            f"the kubeconfig has no context {name}{did_you_mean(name, merged.contexts)}"
        )
    cluster = merged.clusters.get(context.cluster)
    if cluster is None:
        raise KubewrightError(f"context {name} names a missing cluster: {context.cluster!r}")
    if cluster.insecure_skip_tls_verify and (
        cluster.certificate_authority or cluster.certificate_authority_data
    ):
        raise KubewrightError(
            f"cluster {context.cluster} has both a certificate authority and "
            "insecure-skip-tls-verify; remove one"
        )
    user = merged.users.get(context.user) if context.user else User()
    if user is None:
        raise KubewrightError(f"context {name} names a missing user: {context.user!r}")
    return Config(_server_url(cluster.server, name), name, context.namespace, cluster, user)


def _server_url(server: str, context: str) -> str:
    try:
        url = urlsplit(server if "://" in server else f"https://{server}")
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and not url.username:
            return f"{url.scheme}://{url.netloc}{url.path.rstrip('/')}"
    except ValueError:
        pass
    raise KubewrightError(f"the server of context {context} must look like https://HOST[:PORT]")


def _in_cluster() -> Config | None:
    host = os.environ.get("KUBERNETES_SERVICE_HOST")
    port = os.environ.get("KUBERNETES_SERVICE_PORT")
    token, namespace = SERVICE_ACCOUNT / "token", SERVICE_ACCOUNT / "namespace"
    if not (host and port and token.exists()):
        return None
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    return Config(
        server,
        "in-cluster",
        namespace.read_text().strip() if namespace.exists() else "",
        ClusterSettings(server=server, certificate_authority=str(SERVICE_ACCOUNT / "ca.crt")),
        User(token_file=str(token)),
    )
