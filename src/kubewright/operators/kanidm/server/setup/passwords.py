"""The Secret with the passwords of admin and idm_admin.

Recovering an account also removes its passkeys and its expiry, which someone may have set on
purpose. So a password that stops working is replaced only if the database has been.
"""

from collections.abc import Mapping

import kubewright as kw
from kubewright.kinds import Pod, Secret
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.connections import Connections
from kubewright.operators.kanidm.rest.session import LoginDenied
from kubewright.operators.kanidm.server import names
from kubewright.operators.kanidm.server.kanidmd.commands import is_ready, kanidmd
from kubewright.operators.kanidm.server.kanidmd.databases import database_of

_USERS = ("admin", "idm_admin")
_PASSWORD = r'new_password\s*[:=]\s*"([^"\s]+)"'


async def ensure_passwords(
    it: Kanidm,
    pods: Mapping[str, Pod],
    connections: Connections,
    cluster: kw.Cluster,
    *,
    settled: bool,
) -> bool:
    """Whether the Secret is for the present database.

    Until the servers have `settled`, a login may reach one that is still empty, so none is tried.
    """
    writers = (g for g in it.spec.replica_groups if g.replicas and g.role != "read_only_replica")
    name = names.pod(it, it.primary_group or next(writers, it.spec.replica_groups[0]))
    database = await database_of(it, name, cluster)
    secret = await cluster.get(Secret, it.admin_secret_name)
    read_from = secret.metadata.annotations.get(names.READ_FROM) if secret else None
    if secret and (not secret.is_owned_by(it) or read_from == database):
        return True
    pod = pods.get(name)
    if not (database and pod and is_ready(pod)) or (read_from and not settled):
        return False

    cluster.insist_on_live_reads()
    mark = {names.READ_FROM: database}
    values: dict[str, str] = {}
    if secret is None:
        for user in _USERS:
            values |= await _recover(it, user, pod, cluster)
        labels = names.labels(it) | {names.SECRET_TYPE: "admin-passwords"}
        new = Secret(it.admin_secret_name, labels=labels, annotations=mark, stringData=values)
        await cluster.create(new, owner=it)
        return True
    if read_from:  # Kaniop's has no mark, and is taken on trust
        for user in await _denied(it, connections, cluster):
            values |= await _recover(it, user, pod, cluster)
    recovered = {"stringData": values} if values else {}
    await cluster.patch(secret, {"metadata": {"annotations": mark}} | recovered)
    return True


async def _denied(it: Kanidm, connections: Connections, cluster: kw.Cluster) -> list[str]:
    # For some minutes, a session outlives the database that it was opened in.
    await connections.drop(it.namespace, it.name)
    denied = []
    for user in ("admin", "idm_admin"):
        try:
            await (await connections.client(it, cluster, user)).get("service_account", user)
        except LoginDenied:
            denied.append(str(user))
    return denied


async def _recover(it: Kanidm, user: str, pod: Pod, cluster: kw.Cluster) -> dict[str, str]:
    [password, *_] = await kanidmd(cluster, pod, "recover-account", user, find=_PASSWORD)
    cluster.event(it, "AccountRecovered", f"{user} has a new password in {it.admin_secret_name}")
    return {f"{user.upper()}_USERNAME": user, f"{user.upper()}_PASSWORD": password}
