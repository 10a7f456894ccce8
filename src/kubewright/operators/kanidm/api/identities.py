"""The four identity kinds of `kaniop.rs/v1beta1`. CRDs and examples are generated from them."""

from datetime import UTC, datetime
from typing import Annotated, Any, Generic, Literal, TypeAlias, TypeVar

from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field

import kubewright as kw
from kubewright.operators.kanidm.images import Image, ImageStatus

_API = "kaniop.rs/v1beta1"
_KANIDM = kw.Column("Kanidm", ".status.kanidmRef")
_GID = kw.Column("GID", ".status.gid", "integer")
_VALID = kw.Column("Valid", '.status.conditions[?(@.type=="Valid")].status')
_READY = kw.Column("Ready", '.status.conditions[?(@.type=="Ready")].status')
_AGE = kw.Column("Age", ".metadata.creationTimestamp", "date")


def _storable(time: datetime) -> datetime:
    """A time past the year 9999 in UTC makes Kanidm fail every later write."""
    first, last = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)
    return min(max(time, first), last)


Time: TypeAlias = Annotated[AwareDatetime, AfterValidator(_storable)]
Name: TypeAlias = Annotated[str, Field(min_length=1, max_length=320)]
Names: TypeAlias = Annotated[list[Name], Field(max_length=256)]
Url: TypeAlias = Annotated[str, Field(min_length=1, max_length=2048)]
Count: TypeAlias = Annotated[int, Field(ge=0, le=2**32 - 1)]
Purpose: TypeAlias = Literal["readonly", "readwrite"]
JoinStrategy: TypeAlias = Literal["csv", "ssv", "array"]


def _optional(example: object) -> Any:
    return Field(default=None, examples=[example])


class KanidmRef(kw.Model):
    """The Kanidm that holds the entry. It cannot be changed."""

    rules = (kw.Rule("self == oldSelf", "kanidmRef cannot be changed"),)

    name: str = Field(min_length=1, max_length=253, examples=["my-idm"])
    """Its name."""
    namespace: str | None = Field(default=None, max_length=63, examples=["default"])
    """Its namespace, if not this resource's own. Its namespace selector must admit this one."""


class IdentitySpec(kw.Model):
    rules = (
        kw.Rule(
            "has(self.kanidmName) ? has(oldSelf.kanidmName) && self.kanidmName =="
            " oldSelf.kanidmName : !has(oldSelf.kanidmName)",
            "kanidmName cannot be changed, added or removed",
        ),
    )

    kanidm_ref: KanidmRef
    """The Kanidm that holds the entry. It cannot be changed."""
    kanidm_name: Name | None = _optional("name_in_kanidm")
    """The entry's name, if not this resource's own. It cannot be changed."""


class IdentityStatus(kw.Status):
    ready: bool = False
    """Whether the entry is as the spec asks."""
    kanidm_ref: str | None = None
    """The Kanidm, as namespace/name, once this resource has taken charge of the entry."""


class PosixStatus(IdentityStatus):
    gid: int | None = None
    """The entry's POSIX number."""


SpecT = TypeVar("SpecT", bound=IdentitySpec)
StatusT = TypeVar("StatusT", bound=IdentityStatus)


class Identity(kw.Resource[SpecT, StatusT], Generic[SpecT, StatusT]):
    @property
    def server_name(self) -> str:
        """The entry's name in Kanidm, which knows no letter case."""
        return (self.spec.kanidm_name or self.name).lower()

    @property
    def kanidm_key(self) -> tuple[str, str]:
        """The namespace and name of its Kanidm."""
        return self.spec.kanidm_ref.namespace or self.namespace, self.spec.kanidm_ref.name


class Rotation(kw.Model):
    """Replaces a credential at intervals."""

    enabled: bool = False
    """Whether to rotate. Turning it on rotates at once."""
    period_days: int = Field(default=90, ge=1, le=36500)
    """Days from one rotation to the next."""


class GroupPosixAttributes(kw.Model):
    """Makes the entry known to POSIX systems. That cannot be undone."""

    gidnumber: Count | None = _optional(70001)
    """Its number. Kanidm picks one if this is left out."""


class PosixAttributes(GroupPosixAttributes):
    """Makes the account known to POSIX systems. That cannot be undone."""

    loginshell: str | None = _optional("/bin/bash")
    """Its shell."""


class AccountAttributes(kw.Model):
    displayname: str = Field(examples=["On-call engineer"])
    """The name that people see."""
    mail: Names | None = _optional(["on-call@example.com"])
    """Mail addresses. The first is the primary one."""
    account_valid_from: Time | None = _optional("2025-01-01T00:00:00Z")
    """The account cannot log in before this time."""
    account_expire: Time | None = _optional("2040-01-01T00:00:00Z")
    """The account cannot log in after this time."""


class PersonAttributes(AccountAttributes):
    """What Kanidm knows of the person. An attribute that is left out is left alone."""

    legalname: str | None = _optional("On-call Engineer")
    """The name for official use."""


class PersonSpec(IdentitySpec):
    person_attributes: PersonAttributes
    """What Kanidm knows of the person. An attribute that is left out is left alone."""
    posix_attributes: PosixAttributes | None = None
    """Makes the account known to POSIX systems. That cannot be undone."""
    credentials_token_ttl: Count = 3600
    """Seconds for which a link to set credentials lasts. Kanidm allows 300 to 86400."""


class KanidmPersonAccount(
    Identity[PersonSpec, PosixStatus],
    api=_API,
    short_names=["person"],
    categories=["kaniop"],
    columns=[_KANIDM, _GID, _VALID, _READY, _AGE],
):
    """A person's account in Kanidm."""


class AccountPolicy(kw.Model):
    """Rules for the group's members. One that is left out is reset to Kanidm's own."""

    auth_session_expiry: Count | None = _optional(86400)
    """Seconds for which a session lasts."""
    credential_type_minimum: Literal["any", "mfa", "passkey", "attested_passkey"] | None = (
        _optional("mfa")
    )
    """The weakest kind of credential that members may have."""
    password_minimum_length: Count | None = _optional(16)
    """The fewest characters in a password."""
    privilege_expiry: int | None = Field(default=None, ge=0, le=3600, examples=[900])
    """Seconds for which a session may write after authenticating."""
    webauthn_attestation_ca_list: str | None = _optional('{"cas": {}}')
    """The authenticators that members may use, as the JSON that fido-mds-tool prints."""
    allow_primary_cred_fallback: bool | None = _optional(False)
    """Whether the primary password may stand in for a POSIX password."""
    limit_search_max_results: Count | None = _optional(1024)
    """The most entries that one search may return."""
    limit_search_max_filter_test: Count | None = _optional(2048)
    """The most entries that a partly indexed search may test."""


class GroupSpec(IdentitySpec):
    entry_managed_by: Name | None = _optional("idm_admins")
    """The group or account that may change this group."""
    mail: Names | None = _optional(["editors@example.com"])
    """Mail addresses. The first is the primary one."""
    members: list[Name] | None = Field(default=None, max_length=10000, examples=[["on-call"]])
    """All its members, by name. If this is left out, members are left alone."""
    posix_attributes: GroupPosixAttributes | None = None
    """Makes the group known to POSIX systems. That cannot be undone."""
    account_policy: AccountPolicy | None = None
    """Rules for the group's members. Within it, a rule that is left out is reset."""


class GroupStatus(PosixStatus):
    attestation_ca_list_hash: str | None = None
    """A digest of the webauthnAttestationCaList that was last set, which Kanidm does not show."""


class KanidmGroup(
    Identity[GroupSpec, GroupStatus],
    api=_API,
    short_names=["kg"],
    categories=["kaniop"],
    columns=[_KANIDM, kw.Column("ManagedBy", ".spec.entryManagedBy"), _GID, _READY, _AGE],
):
    """A group in Kanidm."""


class ScopeMap(kw.Model):
    """The scopes that one group gets."""

    group: Name = Field(examples=["editors"])
    """The group's name."""
    scopes: Names = Field(examples=[["openid", "profile", "email"]])
    """The scopes."""


class ClaimValues(kw.Model):
    """The values that one group gets."""

    group: Name = Field(examples=["editors"])
    """The group's name."""
    values: Names = Field(examples=[["editor"]])
    """The values."""


class ClaimMap(kw.Model):
    """A claim whose values depend on the person's groups."""

    name: Name = Field(examples=["role"])
    """The claim's name."""
    values_map: list[ClaimValues] = Field(max_length=256)
    """Its values for each group."""
    join_strategy: JoinStrategy = "array"
    """How several values are joined: with commas, with spaces or as a JSON array."""


class SecretTemplate(kw.Model):
    """Metadata for the Secret. The operator's own keys win."""

    labels: dict[str, str] | None = _optional({"team": "web"})
    """More labels."""
    annotations: dict[str, str] | None = _optional({"example.com/reload": "true"})
    """More annotations."""


class SecretKeyAliases(kw.Model):
    """More keys in the Secret, for programs that expect other names."""

    client_id: Names | None = _optional(["client-id"])
    """Keys that repeat CLIENT_ID."""
    client_secret: Names | None = _optional(["client-secret"])
    """Keys that repeat CLIENT_SECRET."""


class OAuth2Spec(IdentitySpec):
    displayname: str = Field(examples=["Wiki"])
    """The name that people see."""
    origin: Url = Field(examples=["https://wiki.example.com"])
    """The page to which Kanidm's list of applications leads."""
    redirect_url: list[Url] = Field(
        max_length=256, examples=[["https://wiki.example.com/oauth2/callback"]]
    )
    """All the URLs to which a login may return."""
    public: Annotated[bool, kw.Rule("self == oldSelf", "public cannot be changed")] = False
    """Whether the client has no secret, as in a browser or native app. It cannot be changed."""
    scope_map: list[ScopeMap] | None = Field(default=None, max_length=256)
    """The groups that may log in, and the scopes that they may ask for."""
    sup_scope_map: list[ScopeMap] | None = Field(default=None, max_length=256)
    """Scopes that groups get without asking."""
    claim_map: list[ClaimMap] | None = Field(default=None, max_length=256)
    """Claims whose values depend on the person's groups."""
    strict_redirect_url: bool | None = _optional(True)
    """Whether a redirect URL must match in full. A new client starts with true."""
    prefer_short_username: bool | None = _optional(True)
    """Whether preferred_username is the name alone, without @domain."""
    allow_localhost_redirect: bool | None = _optional(False)
    """Whether a login may return to localhost. For public clients only."""
    allow_insecure_client_disable_pkce: bool | None = _optional(False)
    """Whether the client may do without PKCE. Not for public clients."""
    jwt_legacy_crypto_enable: bool | None = _optional(False)
    """Whether tokens are signed with RS256 in place of ES256."""
    disable_consent_prompt: bool | None = _optional(False)
    """Whether people log in without being asked for consent."""
    secret_rotation: Rotation | None = None
    """Replaces the client secret at intervals. Not for public clients."""
    secret_template: SecretTemplate | None = None
    """Metadata for the Secret. The operator's own keys win."""
    secret_key_aliases: SecretKeyAliases | None = None
    """More keys in the Secret, for programs that expect other names. Not for public clients."""
    image: Image | None = None
    """The client's logo."""


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


class OAuth2Status(IdentityStatus):
    origin: Annotated[list[str] | None, BeforeValidator(_listed)] = None
    """The redirect URLs that Kanidm holds."""
    scope_map: list[str] | None = None
    """The scope map, as Kanidm prints it."""
    sup_scope_map: list[str] | None = None
    """The supplementary scope map, as Kanidm prints it."""
    claims_map: list[str] | None = None
    """The claim map, as Kanidm prints it."""
    secret_name: str | None = None
    """The Secret that holds CLIENT_ID and CLIENT_SECRET."""
    image: ImageStatus | None = None
    """The logo that was last uploaded."""
    image_id: str | None = None
    """Kanidm's own hash of that logo."""


class KanidmOAuth2Client(
    Identity[OAuth2Spec, OAuth2Status],
    api=_API,
    short_names=["oauth2"],
    categories=["kaniop"],
    columns=[
        _KANIDM,
        kw.Column("Public", ".spec.public", "boolean"),
        kw.Column("Secret", ".status.secretName"),
        _READY,
        _AGE,
    ],
):
    """An application that logs people in through Kanidm."""


class ServiceAccountAttributes(AccountAttributes):
    """What Kanidm knows of the account. An attribute that is left out is left alone."""

    displayname: str = Field(examples=["Nightly reports"])
    """The name that people see."""
    entry_managed_by: Name = Field(examples=["idm_admin"])
    """The group or account that may change this account."""


class ApiToken(kw.Model):
    """An API token, and the Secret that holds it under the key `token`."""

    label: Name = Field(examples=["reports"])
    """Tells it from the account's other tokens."""
    purpose: Purpose = "readonly"
    """Whether it may write."""
    expiry: Time | None = _optional("2040-01-01T00:00:00Z")
    """When it stops working. Never, if this is left out."""
    secret_name: str | None = Field(default=None, max_length=253, examples=["reports-token"])
    """The Secret's name, if not NAME-LABEL-api-token."""


class ServiceAccountSpec(IdentitySpec):
    service_account_attributes: ServiceAccountAttributes
    """What Kanidm knows of the account. An attribute that is left out is left alone."""
    posix_attributes: PosixAttributes | None = None
    """Makes the account known to POSIX systems. That cannot be undone."""
    api_tokens: list[ApiToken] | None = Field(default=None, max_length=256)
    """All its API tokens: any other is revoked. If left out, tokens made by hand stay."""
    api_token_rotation: Rotation | None = None
    """Replaces each API token at intervals."""
    generate_credentials: bool = False
    """Whether it has a password, in the Secret NAME-kanidm-service-account-credentials."""
    credentials_rotation: Rotation | None = None
    """Replaces the password at intervals."""


class ApiTokenStatus(kw.Model):
    """A token that Kanidm holds."""

    label: str = ""
    """Its label."""
    purpose: str | None = None
    """Whether it may write."""
    expiry: datetime | None = None
    """When it stops working."""
    secret_name: str | None = None
    """The Secret that holds it."""
    token_id: str | None = None
    """Kanidm's ID for it."""


class ServiceAccountStatus(PosixStatus):
    credentials_secret: str | None = None
    """The Secret that holds the password."""
    api_tokens: list[ApiTokenStatus] | None = None
    """The tokens that are in Secrets."""
    issued_labels: list[str] | None = None
    """The labels under which the operator may have issued a token, noted before it does."""
    last_known: dict[str, str] | None = None
    """The attributes that Kanidm shows only to the account's manager, as last seen or written."""


class KanidmServiceAccount(
    Identity[ServiceAccountSpec, ServiceAccountStatus],
    api=_API,
    short_names=["kanidmsa"],
    categories=["kaniop"],
    columns=[_KANIDM, _GID, _VALID, _READY, _AGE],
):
    """A program's account in Kanidm."""


IDENTITIES = (KanidmPersonAccount, KanidmGroup, KanidmOAuth2Client, KanidmServiceAccount)
