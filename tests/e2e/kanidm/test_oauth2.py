"""An OAuth2 client, through the Service of a server that the operator runs."""

from base64 import b64encode

import pytest

pytestmark = pytest.mark.timeout(900)


def test_a_clients_secret_authenticates(site, single):
    single.add(
        "KanidmOAuth2Client",
        "wiki",
        displayname="Wiki",
        origin="https://wiki.example.com",
        redirectUrl=["https://wiki.example.com/callback"],
    )
    secret = site.secret("wiki-kanidm-oauth2-credentials")

    def ask_for_token(api, password):
        basic = b64encode(f"{secret['CLIENT_ID']}:{password}".encode()).decode()
        headers = {
            "Authorization": f"Basic {basic}",
            "Content-Type": "application/x-www-form-urlencoded",
        }
        return api.send("POST", "/oauth2/token", b"grant_type=client_credentials", **headers).status

    with single.api(user=None) as api:
        assert ask_for_token(api, secret["CLIENT_SECRET"]) == 200
        assert ask_for_token(api, "wrong") == 401
