"""The kubeconfig's `oidc` auth provider: an ID token, renewed with a refresh token."""

import os
import time
from base64 import b64encode, urlsafe_b64decode
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus

import aiohttp
import msgspec
import yaml

from kubewright.kube.auth.kubeconfig import User, read_document, read_kubeconfigs
from kubewright.kube.network.failures import describe_aiohttp
from kubewright.kube.network.proxies import proxy_for
from kubewright.kube.network.tls import read_pem, tls_context
from kubewright.kube.storage import replace_file
from kubewright.model.errors import KubewrightError

_EARLY_SECONDS = 10
_OAUTH_ERRORS = ("invalid_grant", "invalid_client", "invalid_request", "unauthorized_client")


async def id_token(user: User, refused: str) -> tuple[str, float]:
    """A token other than the one `refused`, and when to replace it. New tokens are saved."""
    provider = user.auth_provider
    if provider is None or provider.name != "oidc":
        raise KubewrightError(
            "only the oidc auth provider is supported; use your cloud's exec plugin instead"
        )
    settings = provider.config
    path, name = Path(user.origin[0]).resolve(), user.origin[1]
    # kubectl may have used up the refresh token since we read it, and saved the next.
    saved = read_kubeconfigs([path]).users.get(name) if path.is_file() else None
    if saved and saved.auth_provider:
        newest = saved.auth_provider.config
        if _expiry(newest.get("id-token", "")) > _expiry(settings.get("id-token", "")):
            settings.update({key: newest[key] for key in newest if key.endswith("-token")})
    token = settings.get("id-token", "")
    if token == refused or _expiry(token) <= time.time():
        # Without a place for the next refresh token, using this one would log the user out.
        if not (saved and os.access(path.parent, os.W_OK)):
            raise KubewrightError(f"the OIDC token needs renewing, but {path} cannot be written")
        tokens = await _refresh(settings)
        settings.update(tokens)
        _save(path, name, tokens)
        token = tokens["id-token"]
    return token, _expiry(token)


def _expiry(token: str) -> float:
    try:
        claims = msgspec.json.decode(urlsafe_b64decode(token.split(".")[1] + "=="))
        return float(claims["exp"]) - _EARLY_SECONDS
    except (ValueError, LookupError, TypeError):
        return 0


async def _refresh(settings: dict[str, str]) -> dict[str, str]:
    for key in ("refresh-token", "idp-issuer-url", "client-id"):
        if not settings.get(key):
            raise KubewrightError(
                f"the OIDC token is expired or was refused, and the kubeconfig has no {key}; "
                "log in again"
            )
    issuer = settings["idp-issuer-url"].rstrip("/")
    key = "idp-certificate-authority"
    tls = tls_context(read_pem(key, settings.get(key, ""), settings.get(f"{key}-data", "")))
    form = {"grant_type": "refresh_token", "refresh_token": settings["refresh-token"]}
    client = {"client_id": settings["client-id"]}
    try:
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=tls), timeout=aiohttp.ClientTimeout(total=30)
        ) as session:
            about = await _ask(session, "GET", f"{issuer}/.well-known/openid-configuration")
            headers = {}
            if secret := settings.get("client-secret"):
                if "client_secret_post" in about.get("token_endpoint_auth_methods_supported", ()):
                    client["client_secret"] = secret
                else:
                    headers["Authorization"] = _basic(client["client_id"], secret)
            endpoint = str(about.get("token_endpoint"))
            answer = await _ask(session, "POST", endpoint, data=form | client, headers=headers)
    except (aiohttp.ClientError, OSError) as error:
        why = describe_aiohttp(error)
        raise KubewrightError(f"cannot reach the OIDC issuer {issuer}: {why}") from None
    except ValueError:
        raise KubewrightError(f"{issuer} did not answer as an OIDC issuer does") from None
    if not isinstance(answer.get("id_token"), str):
        why = answer["error"] if answer.get("error") in _OAUTH_ERRORS else "no id_token"
        raise KubewrightError(f"{issuer} did not renew the OIDC token ({why}); log in again")
    return {
        "id-token": answer["id_token"],
        "refresh-token": answer.get("refresh_token") or settings["refresh-token"],
    }


def _basic(client: str, secret: str) -> str:
    return "Basic " + b64encode(f"{quote_plus(client)}:{quote_plus(secret)}".encode()).decode()


async def _ask(
    session: aiohttp.ClientSession, method: str, url: str, **options: Any
) -> dict[str, Any]:
    async with session.request(
        method, url, proxy=proxy_for(url), allow_redirects=method == "GET", **options
    ) as response:
        return msgspec.json.decode(await response.read(), type=dict[str, Any])


def _save(path: Path, name: str, tokens: dict[str, str]) -> None:
    document = read_document(path)
    for entry in document.get("users") or ():
        if entry.get("name") == name and (provider := entry["user"].get("auth-provider")):
            provider["config"] |= tokens
    try:
        replace_file(path, yaml.safe_dump(document, sort_keys=False).encode())
    except OSError as error:
        raise KubewrightError(f"cannot save the OIDC tokens in {path}: {error.strerror}") from None
