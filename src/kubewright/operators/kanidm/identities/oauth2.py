"""KanidmOAuth2Client."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from kubewright.operators.kanidm.api.identities import (
    ClaimMap,
    KanidmOAuth2Client,
    OAuth2Spec,
    OAuth2Status,
    ScopeMap,
)
from kubewright.operators.kanidm.identities.client_secrets import keep_client_secret
from kubewright.operators.kanidm.identities.entry_sync import Differences, EntrySync, Write
from kubewright.operators.kanidm.identities.values import (
    Claim,
    claims_in,
    normal_url,
    scopes_in,
    short_name,
)
from kubewright.operators.kanidm.images import sync_image
from kubewright.operators.kanidm.rest.client import KanidmEntry, ScopeMapName

_LANDING, _REDIRECTS = "oauth2_rs_origin_landing", "oauth2_rs_origin"
_SCOPES, _SUP_SCOPES = "oauth2_rs_scope_map", "oauth2_rs_sup_scope_map"
_CLAIMS = "oauth2_rs_claim_map"
_STRICT, _NO_PKCE = "oauth2_strict_redirect_uri", "oauth2_allow_insecure_client_disable_pkce"
_CONSENT = "oauth2_consent_prompt_enable"


class OAuth2ClientSync(EntrySync[OAuth2Spec, OAuth2Status]):
    resource = KanidmOAuth2Client
    manager = "kanidmoauth2clients.kaniop.rs"
    collection = "oauth2"
    selector = "oauth2_client_namespace_selector"

    def objection(self, entry: KanidmEntry) -> str | None:
        is_public = "oauth2_resource_server_public" in entry["class"]
        if is_public == self.spec.public:
            return super().objection(entry)
        return f"Kanidm has a client {self.name} that is {'' if is_public else 'not '}public"

    async def create(self) -> None:
        spec = self.spec
        attributes = {"displayname": [spec.displayname], _LANDING: [spec.origin], _STRICT: ["true"]}
        await self.client.create("oauth2", self.name, attributes, public=spec.public)

    async def compare(self, entry: KanidmEntry) -> Differences:
        spec = self.spec
        redirects = map(normal_url, spec.redirect_url)
        found = {
            "Updated": self.to_text(entry, "displayname", spec.displayname)
            + self.to_text(entry, _LANDING, normal_url(spec.origin)),
            "RedirectUrlUpdated": self.to_exactly(_REDIRECTS, entry[_REDIRECTS], redirects),
        }
        if spec.scope_map is not None:
            found["ScopeMapUpdated"] = self._to_scopes("_scopemap", entry[_SCOPES], spec.scope_map)
        if spec.sup_scope_map is not None:
            found["SupScopeMapUpdated"] = self._to_scopes(
                "_sup_scopemap", entry[_SUP_SCOPES], spec.sup_scope_map
            )
        if spec.claim_map is not None:
            found["ClaimMapUpdated"] = self._to_claims(entry[_CLAIMS], spec.claim_map)
        return found | self._flag_differences(entry)

    async def finish(self, entry: KanidmEntry) -> None:
        status = self.status
        status.origin, status.claims_map = entry[_REDIRECTS] or None, entry[_CLAIMS] or None
        status.scope_map, status.sup_scope_map = entry[_SCOPES] or None, entry[_SUP_SCOPES] or None
        if not self.spec.public:
            await keep_client_secret(self)
        with self.reporting("ImageUpdated"):
            await self._keep_image(entry.one("image"))

    def _flag_differences(self, entry: KanidmEntry) -> Differences:
        spec, found = self.spec, Differences()
        asks = None if spec.disable_consent_prompt is None else not spec.disable_consent_prompt
        for type, attribute, wanted in (
            ("StrictRedirectUrl", _STRICT, spec.strict_redirect_url),
            ("PreferShortName", "oauth2_prefer_short_username", spec.prefer_short_username),
            (
                "AllowLocalhostRedirect",
                "oauth2_allow_localhost_redirect",
                spec.allow_localhost_redirect,
            ),
            ("DisablePkce", _NO_PKCE, spec.allow_insecure_client_disable_pkce),
            ("LegacyCrypto", "oauth2_jwt_legacy_crypto_enable", spec.jwt_legacy_crypto_enable),
            ("DisableConsentPrompt", _CONSENT, asks),
        ):
            if wanted is not None:
                held = entry.one(attribute) == "true" if entry[attribute] else attribute == _CONSENT
                values = [] if attribute == _NO_PKCE and not wanted else [str(wanted).lower()]
                found[f"{type}Updated"] = [] if held == wanted else [self.set(attribute, *values)]
        return found

    def _to_scopes(self, which: ScopeMapName, held: list[str], maps: list[ScopeMap]) -> list[Write]:
        wanted = _by_group((each.group, each.scopes) for each in maps)
        write = partial(self.client.set_scopes, self.name, which)
        return [partial(write, *change) for change in _changes(scopes_in(held), wanted)]

    def _to_claims(self, lines: list[str], maps: list[ClaimMap]) -> list[Write]:
        held, wanted = claims_in(lines), dict[str, Claim]()
        for each in maps:
            claim = wanted.setdefault(each.name, Claim(each.join_strategy, {}))
            claim.values.update(_by_group((of.group, of.values) for of in each.values_map))
        writes: list[Write] = []
        for name in held | wanted:
            before, after = (claims.get(name, Claim("array", {})) for claims in (held, wanted))
            write = partial(self.client.set_claim, self.name, name)
            writes += [partial(write, *change) for change in _changes(before.values, after.values)]
            # A claim forgets its join when it loses its last group, even for a moment.
            if after.values and before != after:
                writes.append(partial(self.client.set_claim_join, self.name, name, after.join))
        return writes

    async def _keep_image(self, held: str | None) -> None:
        """`held` is Kanidm's hash of the logo. One that was set by hand is never removed."""
        status = self.status
        uploaded = status.image if held and status.image_id in (None, held) else None
        if self.spec.image:
            upload = partial(self.client.set_client_image, self.name)
            image = await sync_image(self.spec.image, uploaded, upload)
            held = held if image is uploaded else (await self.read()).one("image")
            status.image, status.image_id = image, held
            return
        if uploaded:
            await self.client.set_client_image(self.name, None)
        status.image = status.image_id = None


def _by_group(pairs: Iterable[tuple[str, list[str]]]) -> dict[str, set[str]]:
    return {short_name(group): set(values) for group, values in pairs if values}


def _changes(
    held: Mapping[str, set[str]], wanted: Mapping[str, set[str]]
) -> Iterator[tuple[str, list[str]]]:
    """Each group that differs, once, with the values that it is to have."""
    for group in {**held, **wanted}:
        if held.get(group) != wanted.get(group):
            yield group, sorted(wanted.get(group, ()))
