"""The mail sender: a Deployment, its configuration, and its account in Kanidm."""

import tomllib

import kubewright as kw
from kubewright.kinds import Deployment, Secret
from kubewright.operators.kanidm.api.server import Kanidm, MailSenderStatus
from kubewright.operators.kanidm.api.server_fields import MailSender
from kubewright.operators.kanidm.connections import Connections
from kubewright.operators.kanidm.rest.client import KanidmClient, token_id_of
from kubewright.operators.kanidm.server import names
from kubewright.operators.kanidm.server.kanidmd import toml
from kubewright.operators.kanidm.server.kanidmd.releases import Reference
from kubewright.operators.kanidm.server.setup.relays import relay_for
from kubewright.operators.kanidm.server.statefulsets.rollout import keep_only, replace
from kubewright.operators.kanidm.server.statefulsets.template import placed, wanted_image

_PROGRAM = "kanidm-mail-sender"
_GROUP = "idm_message_senders"
_FOLDER = "/data/config"
_CLIENT, _SETTINGS, _AUTHORITY = "client.toml", "mail-sender.toml", "ca.crt"
_NOBODY = 65534


async def ensure_mail_sender(
    it: Kanidm, connections: Connections, cluster: kw.Cluster, *, serving: bool
) -> None:
    """Brings `it.status.mail_sender` up to date. Kanidm is asked only if it is `serving`."""
    secret = await cluster.get(Secret, _secret_name(it))
    if (sender := it.spec.mail_sender) is None:
        await keep_only(it, Deployment, [], cluster)
        if secret and secret.is_owned_by(it):
            await cluster.delete(secret)
        if it.status.mail_sender:
            it.status.mail_sender.ready = False
        if serving:
            await remove_account(it, connections, cluster)
        return

    # Before any token is issued, so that none is for a Secret that cannot be written.
    token = _token_in(secret)
    await _deploy(it, sender, token, cluster)
    if not serving:
        return
    client, account = await connections.client(it, cluster), names.mail_sender(it)
    await _ensure_account(client, account)
    ours = [each for each in await client.tokens(account) if each.label == _PROGRAM]
    kept = [t for t in ours if t.id == token_id_of(token) and t.purpose.lower() == "readwrite"]
    if kept and kept == ours:
        return
    cluster.insist_on_live_reads()
    for each in ours:
        if each not in kept:
            await client.revoke_token(account, each.id)
    if not kept:
        token = await client.issue_token(account, _PROGRAM, read_write=True)
        await _deploy(it, sender, token, cluster)


async def remove_account(it: Kanidm, connections: Connections, cluster: kw.Cluster) -> None:
    """With its token, if the status says that there may be one."""
    if it.status.mail_sender is None:
        return
    client, account = await connections.client(it, cluster), names.mail_sender(it)
    if await _may_send(client, account):  # so it is privileged, and idm_admin may not delete it
        await client.remove_values("group", _GROUP, "member", [account])
    await client.delete("service_account", account)
    it.status.mail_sender = None


def schedule_for(seconds: int) -> str:
    """Cron with seconds and years. A step cannot cross its unit, so it is rounded down."""
    if seconds < 60:
        return f"*/{seconds} * * * * * *"
    if seconds < 3600:
        return f"0 */{seconds // 60} * * * * *"
    return f"0 0 */{min(seconds // 3600, 23)} * * * *"


def tools_image(server_image: str) -> str:
    """Of the same release. The server's digest would name no image there."""
    repository, tag, _ = Reference.parse(server_image)
    folder, slash, last = repository.rpartition("/")
    if last != "server":
        raise kw.Stalled("MailSenderImageUnknown", f"set mailSender.image to match {server_image}")
    return f"{folder}{slash}tools:{tag or 'latest'}"


async def _ensure_account(client: KanidmClient, account: str) -> None:
    if await client.get("service_account", account) is None:
        attributes = {"displayname": ["Mail sender"], "entry_managed_by": ["idm_admin"]}
        await client.create("service_account", account, attributes)
    if not await _may_send(client, account):
        await client.add_values("group", _GROUP, "member", [account])


async def _may_send(client: KanidmClient, account: str) -> bool:
    """Asked of the group, since a privileged account's own memberships are hidden."""
    group = await client.get("group", _GROUP)
    return group is not None and any(each.startswith(f"{account}@") for each in group["member"])


async def _deploy(it: Kanidm, sender: MailSender, token: str, cluster: kw.Cluster) -> None:
    name, secret = names.mail_sender(it), _secret_name(it)
    image = sender.image or tools_image(wanted_image(it))
    files = await _files(it, sender, image, token, cluster)
    await cluster.apply(Secret(secret, labels=_labels(it), stringData=files))
    status = it.status.mail_sender = MailSenderStatus(
        service_account_name=name,
        deployment_name=name,
        token_secret_name=secret,
        config_map_name=secret,
        token_id=token_id_of(token),
    )
    if token:
        wanted = _deployment(it, sender, image, kw.digest(files))
        running = await replace(it, wanted, lambda each: each.get("spec.selector"), cluster)
        counts = {running.get(f"status.{each}") for each in ("readyReplicas", "updatedReplicas")}
        status.ready = running.observed and counts == {1}


async def _files(
    it: Kanidm, sender: MailSender, image: str, token: str, cluster: kw.Cluster
) -> dict[str, str]:
    source = sender.credentials_secret
    credentials = await cluster.need(Secret, source.name)
    username, password = map(credentials.text, (source.username_key, source.password_key))
    if username is None or password is None:
        keys = f"{source.username_key} and {source.password_key}"
        raise kw.Waiting("SecretKeyNotFound", f"Secret {source.name} needs the keys {keys}")
    appearance = it.spec.domain_appearance
    settings = {
        "token": token,
        "schedule": schedule_for(sender.queue_poll_interval_seconds),
        "instance_display_name": (appearance and appearance.display_name) or it.spec.domain,
        "instance_url": it.origin,
        "mail_from_address": sender.from_address,
        "mail_reply_to_address": sender.reply_to_address or sender.from_address,
        "mail_relay": relay_for(image, sender.relay),
        # A Secret made from a file ends with that file's line ending.
        "mail_username": username.rstrip("\r\n"),
        "mail_password": password.rstrip("\r\n"),
        "mail_connect_timeout_seconds": sender.connect_timeout_seconds,
    }
    files, client = {_SETTINGS: toml.dumps(settings)}, {"uri": it.origin}
    if authority := (await cluster.need(Secret, it.tls_secret_name)).text(_AUTHORITY):
        files[_AUTHORITY], client["ca_path"] = authority, f"{_FOLDER}/{_AUTHORITY}"
    return files | {_CLIENT: toml.dumps(client)}


def _deployment(it: Kanidm, sender: MailSender, image: str, config_hash: str) -> Deployment:
    container = {
        "name": "mail-sender",
        "image": image,
        "imagePullPolicy": it.spec.image_pull_policy,
        "command": [f"/sbin/{_PROGRAM}"],
        "args": ["-c", f"{_FOLDER}/{_CLIENT}", "-m", f"{_FOLDER}/{_SETTINGS}"],
        "resources": sender.resources,
        "volumeMounts": [{"name": "config", "mountPath": _FOLDER, "readOnly": True}],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    # It refuses to run as root, or in root's group.
    nobody = dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), _NOBODY)
    pod = placed(sender) | {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": nobody | (it.spec.security_context or {}),
        "containers": [container],
        "volumes": [
            {"name": "config", "secret": {"secretName": _secret_name(it), "defaultMode": 0o440}}
        ],
    }
    labels = _labels(it)
    metadata = {"labels": labels, "annotations": {names.CONFIG_HASH: config_hash}}
    spec = {
        "replicas": 1,
        "strategy": {"type": "Recreate"},  # two would each send every mail
        "selector": {"matchLabels": labels},
        "template": {"metadata": metadata, "spec": pod},
    }
    return Deployment(names.mail_sender(it), labels=labels, spec=spec)


def _token_in(secret: Secret | None) -> str:
    try:
        return str(tomllib.loads((secret and secret.text(_SETTINGS)) or "").get("token", ""))
    except tomllib.TOMLDecodeError:
        return ""


def _secret_name(it: Kanidm) -> str:
    return f"{names.mail_sender(it)}-config"


def _labels(it: Kanidm) -> dict[str, str]:
    return names.labels(it) | {"app.kubernetes.io/name": _PROGRAM, "mail-sender": it.name}
