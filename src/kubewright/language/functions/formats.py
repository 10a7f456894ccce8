"""Functions that read what objects hold as text. Their libraries load at the first call."""

import re
from typing import Any

import msgspec

from kubewright.language.functions.declaration import declare
from kubewright.language.values.basic import (
    SMALL_OBJECT,
    TEXT_COPIES,
    BadValue,
    bounded,
    plain,
    to_text,
    weight,
)
from kubewright.language.values.networks import AddressRange
from kubewright.language.values.times import Time
from kubewright.language.values.versions import SemanticVersion
from kubewright.model.errors import KubewrightError
from kubewright.model.limits.pacing import reserve
from kubewright.model.objects import Obj
from kubewright.model.schema.types import Schema

_TEXT, _INTEGER, _TIME = Schema("string"), Schema("integer"), Schema("string", format="date-time")
_TEXTS = Schema("array", rest=_TEXT)
_DOCKER_HUB = "docker.io"
_LONGEST_IMAGE = 1024
_COMPONENT = r"[a-z0-9]++(?:(?:[._]|__|-++)[a-z0-9]++)*+"
_IMAGE = (
    rf"(?P<repository>{_COMPONENT}(?:/{_COMPONENT})*+)(?::(?P<tag>\w[\w.-]{{0,127}}))?"
    r"(?:@(?P<digest>[A-Za-z][\w+.-]*+:[0-9a-fA-F]{32,}))?"
)
_REGISTRY = r"(?:[A-Za-z0-9][A-Za-z0-9.-]*+|\[[0-9a-fA-F:]++\])(?::\d++)?"


@declare(
    "semver",
    {"s": str},
    SemanticVersion,
    "A version that orders, with `.major`, `.minor`, `.patch`, `.prerelease` and `.build`",
    schema=Schema(
        "string",
        dict.fromkeys(("major", "minor", "patch"), _INTEGER)
        | dict.fromkeys(("prerelease", "build"), _TEXT),
    ),
)
def _semver(text: str) -> SemanticVersion:
    if not (version := SemanticVersion.parse(text)):
        raise BadValue('a version looks like "1.25", "v1.25.3" or "1.0.0-rc.1", not', text)
    return version


@declare(
    "cidr",
    {"s": str},
    AddressRange,
    "A range of addresses for `IN`, with `.address` and `.prefixLength`",
    schema=Schema("string", {"address": _TEXT, "prefixLength": _INTEGER}),
)
def _cidr(text: str) -> AddressRange:
    if not (found := AddressRange.parse(text)):
        raise BadValue('a CIDR looks like "10.0.0.0/8" or "fd00::/64", not', text)
    return found


@declare(
    "image",
    {"s": str},
    dict,
    "`.registry`, `.repository`, `.tag`, `.digest` and the whole `.reference`, as a runtime "
    "completes them",
    schema=Schema(
        "object", dict.fromkeys(("registry", "repository", "tag", "digest", "reference"), _TEXT)
    ),
)
def _image(text: str) -> Obj:
    registry, slash, rest = text.partition("/")
    names_a_host = registry == "localhost" or registry != registry.lower() or {*".:"} & {*registry}
    if not (slash and names_a_host):
        registry, rest = _DOCKER_HUB, text
    found = re.fullmatch(_IMAGE, rest, re.ASCII) if len(text) <= _LONGEST_IMAGE else None
    if not found or not re.fullmatch(_REGISTRY, registry, re.ASCII):
        raise BadValue('an image looks like "nginx:1.27" or "example.com/team/app:v2", not', text)
    repository, tag, digest = found.groups()
    registry = _DOCKER_HUB if registry == f"index.{_DOCKER_HUB}" else registry
    if registry == _DOCKER_HUB and "/" not in repository:
        repository = f"library/{repository}"
    tag = tag or (None if digest else "latest")
    ending = (f":{tag}" if tag else "") + (f"@{digest}" if digest else "")
    parts = {"registry": registry, "repository": repository, "tag": tag, "digest": digest}
    return parts | {"reference": f"{registry}/{repository}{ending}"}


@declare(
    "certificate",
    {"pem": str},
    dict,
    "`.notBefore`, `.notAfter`, `.subject`, `.issuer`, `.dnsNames` and `.ipAddresses` of the first "
    "certificate in PEM text, or in its base64",
    schema=Schema(
        "object",
        {"notBefore": _TIME, "notAfter": _TIME, "subject": _TEXT, "issuer": _TEXT}
        | {"dnsNames": _TEXTS, "ipAddresses": _TEXTS},
    ),
)
def _certificate(text: str) -> Obj:
    from base64 import b64decode

    from cryptography import x509

    reserve(TEXT_COPIES * len(text))
    try:
        parsed = x509.load_pem_x509_certificate(text.encode() if "-" in text else b64decode(text))
        extensions = (each.value for each in parsed.extensions)
        names = [
            n for each in extensions if isinstance(each, x509.SubjectAlternativeName) for n in each
        ]
        return {
            "notBefore": Time(int(parsed.not_valid_before_utc.timestamp())),
            "notAfter": Time(int(parsed.not_valid_after_utc.timestamp())),
            "subject": parsed.subject.rfc4514_string(),
            "issuer": parsed.issuer.rfc4514_string(),
            "dnsNames": [each.value for each in names if isinstance(each, x509.DNSName)],
            "ipAddresses": [str(each.value) for each in names if isinstance(each, x509.IPAddress)],
        }
    except (
        ValueError,
        x509.InvalidVersion,
        x509.DuplicateExtension,
        x509.UnsupportedGeneralNameType,
    ):
        # What stands in its place may well be a private key.
        raise BadValue("certificate() found no valid PEM certificate in this text") from None


@declare("fromJson", {"s": str}, object, "The value that JSON text spells")
def _from_json(text: str) -> Any:
    reserve(SMALL_OBJECT * len(text) // 2)
    try:
        return bounded([msgspec.json.decode(text.removeprefix("\ufeff"))])[0]
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise BadValue("fromJson() needs valid JSON, not", text) from None


@declare("fromYaml", {"s": str}, object, "The value of one YAML document, read as kubectl does")
def _from_yaml(text: str) -> Any:
    from kubewright.model.documents.limits import AliasBudget
    from kubewright.model.documents.yaml_stream import yaml_documents

    reserve(SMALL_OBJECT * len(text) // 2)
    try:
        values = [each.value for each in yaml_documents(text, "", AliasBudget())]
    except (KubewrightError, UnicodeError):
        raise BadValue("fromYaml() needs valid YAML, not", text) from None
    if len(values) > 1:
        raise BadValue("fromYaml() needs one document, and there are several in", text)
    return bounded(values)[0] if values else None


@declare("toJson", {"x": object}, str, "As JSON on one line, with sorted keys")
def _to_json(value: Any) -> str:
    return to_text([value])[1:-1]  # alone, a string would go without its quotes


@declare("toYaml", {"x": object}, str, "As YAML, with sorted keys")
def _to_yaml(value: Any) -> str:
    from kubewright.model.documents.yaml_text import to_yaml

    value = plain(value)
    reserve(4 * TEXT_COPIES * weight([value]))  # the library builds a node for each value
    return to_yaml(value)
