"""The admission policies. They are not in the CRDs, whose cost limits rule out such checks."""

from itertools import starmap
from typing import Any

import kubewright as kw
from kubewright.operators.kanidm.api.identities import (
    KanidmGroup,
    KanidmOAuth2Client,
    KanidmPersonAccount,
    KanidmServiceAccount,
)
from kubewright.operators.kanidm.api.server import Kanidm

_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_UUID = "(?i)^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"


def _list(path: str) -> str:
    """The list at a path below the spec, or an empty one."""
    return f"variables.spec.?{path.replace('.', '.?')}.orValue([])"


def _distinct(texts: str) -> str:
    """Whether no two texts are the same, ignoring case.

    Comparing each pair would pass CEL's cost limit at a few hundred members. Before Kubernetes 1.33
    its only way to make a map, which counts keys in linear time, is to parse a URL's query.
    """
    escapes = "".join(f".replace({each!r}, '%{ord(each):02X}')" for each in "%&;+#=\t\r\n")
    query = rf"{texts}.join('\x00').lowerAscii(){escapes}.replace('\x00', '&k')"
    return f"size({texts}) < 2 || size(url('/?k' + {query}).getQuery()) == size({texts})"


def _unique(path: str) -> tuple[str, str]:
    return _distinct(_list(path)), f"spec.{path} has an entry twice"


def _distinct_groups(entries: str) -> str:
    return _distinct(f"{entries}.map(e, e.group.split('@')[0])")


def _policy(
    kind: type[kw.Resource[Any, Any]], *checks: tuple[str, str], **variables: str
) -> list[kw.JsonDict]:
    name, rules = f"{kind.kind_info.plural}.kubewright.dev", starmap(kw.Rule, checks)
    return kind.admission_policy(name, *rules, spec="dyn(object.spec)", **variables)


def _of_servers() -> list[kw.JsonDict]:
    groups, nodes = "variables.spec.replicaGroups", _list("externalReplicationNodes")
    name, storage = "object.metadata.name", "variables.spec.?storage"
    return _policy(
        Kanidm,
        (
            f"{name}.matches('^[a-z0-9-]{{1,48}}$')",
            "metadata.name is at most 48 lower-case letters, digits and hyphens",
        ),
        (
            f"{groups}.all(g, size({name}) + size(g.name) <= 62)",
            "metadata.name and each spec.replicaGroups name are at most 62 characters together",
        ),
        (_distinct(f"{groups}.map(g, g.name)"), "spec.replicaGroups has a name twice"),
        (
            f"size({groups}) == 1 && {groups}[0].replicas <= 1 && size({nodes}) == 0"
            f" || {storage}.?volumeClaimTemplate.hasValue()"
            f" && !{storage}.?emptyDir.hasValue() && !{storage}.?ephemeral.hasValue()",
            "replication needs spec.storage.volumeClaimTemplate, and no other storage",
        ),
        (
            f"!{groups}.exists(g, g.primaryNode && g.role == 'read_only_replica')",
            "in spec.replicaGroups, primaryNode needs a role that writes",
        ),
        (
            f"size({groups}.filter(g, g.primaryNode))"
            f" + size({nodes}.filter(n, n.automaticRefresh)) <= 1",
            "of spec.replicaGroups with primaryNode and spec.externalReplicationNodes with"
            " automaticRefresh, there is at most one in all",
        ),
        (
            f"!{nodes}.exists(n, n.automaticRefresh && n.type == 'allow-pull')",
            "in spec.externalReplicationNodes, the type allow-pull rules out automaticRefresh",
        ),
        _unique("ingress.extraTlsHosts"),
    )


def _of_groups() -> list[kw.JsonDict]:
    return _policy(
        KanidmGroup,
        (_distinct("variables.members"), "spec.members has an entry twice"),
        _unique("mail"),
        members=f"{_list('members')}.map(m, m.split('@')[0])",
    )


def _of_service_accounts() -> list[kw.JsonDict]:
    return _policy(
        KanidmServiceAccount,
        _unique("serviceAccountAttributes.mail"),
        (_distinct(f"{_list('apiTokens')}.map(t, t.label)"), "spec.apiTokens has a label twice"),
        (_distinct("variables.secrets"), "spec.apiTokens has a secretName twice"),
        (
            rf"variables.secrets.all(s, size(s) <= 253 && s.matches(r'^{_LABEL}(\.{_LABEL})*$'))",
            "in spec.apiTokens, a secretName is a DNS subdomain",
        ),
        secrets=f"{_list('apiTokens')}.filter(t, has(t.secretName)).map(t, t.secretName)",
    )


def _of_scope_map(field: str) -> list[tuple[str, str]]:
    entries = _list(field)
    return [
        (_distinct_groups(entries), f"spec.{field} has a group twice"),
        (f"{entries}.all(e, {_distinct('e.scopes')})", f"spec.{field} has a scope twice in scopes"),
        (
            f"!{entries}.exists(e, e.group.matches('{_UUID}'))",
            f"in spec.{field}, a group is a name, not a UUID",
        ),
    ]


def _of_oauth2_clients() -> list[kw.JsonDict]:
    claims, public = _list("claimMap"), "variables.spec.public"
    aliases = "(variables.ids + variables.secrets)"
    return _policy(
        KanidmOAuth2Client,
        _unique("redirectUrl"),
        *_of_scope_map("scopeMap"),
        *_of_scope_map("supScopeMap"),
        (
            f"{claims}.all(c, {_distinct_groups('c.valuesMap')})",
            "spec.claimMap has a group twice in one valuesMap",
        ),
        (
            f"{claims}.all(c, c.valuesMap.all(e, {_distinct('e.values')}))",
            "spec.claimMap has a value twice in values",
        ),
        (
            f"!{claims}.exists(c, c.valuesMap.exists(e, e.group.matches('{_UUID}')))",
            "in spec.claimMap, a group is a name, not a UUID",
        ),
        *(
            (f"!({public} && has(variables.spec.{field}))", f"a public client has no spec.{field}")
            for field in ("allowInsecureClientDisablePkce", "secretRotation", "secretKeyAliases")
        ),
        (
            f"{public} || !has(variables.spec.allowLocalhostRedirect)",
            "only a public client has spec.allowLocalhostRedirect",
        ),
        (
            f"{aliases}.all(a, a.matches('^[a-zA-Z0-9._-]{{1,253}}$'))",
            "each of spec.secretKeyAliases is 1 to 253 letters, digits, dots, hyphens, underscores",
        ),
        (
            f"!{aliases}.exists(a, a in ['CLIENT_ID', 'CLIENT_SECRET'])",
            "spec.secretKeyAliases cannot hold CLIENT_ID or CLIENT_SECRET, which are always there",
        ),
        (
            "!variables.ids.exists(a, a in variables.secrets)",
            "spec.secretKeyAliases has a key under both clientId and clientSecret",
        ),
        ids=_list("secretKeyAliases.clientId"),
        secrets=_list("secretKeyAliases.clientSecret"),
    )


def policies() -> list[kw.JsonDict]:
    return [
        *_of_servers(),
        *_policy(KanidmPersonAccount, _unique("personAttributes.mail")),
        *_of_groups(),
        *_of_service_accounts(),
        *_of_oauth2_clients(),
    ]
