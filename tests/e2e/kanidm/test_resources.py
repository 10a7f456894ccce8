"""People, groups and service accounts, through the Service of a server that the operator runs."""

import pytest

pytestmark = pytest.mark.timeout(900)


def test_a_person_and_a_group_come_and_go(site, single):
    single.add("KanidmPersonAccount", "on-call", personAttributes={"displayname": "On call"})
    single.add("KanidmGroup", "editors", members=["on-call"])
    with single.api() as api:
        members = api.call("GET", "/v1/group/editors")["attrs"]["member"]
        assert members == [f"on-call@{site.host('single')}"]
        site.kubectl("delete", "person/on-call", "kg/editors", "--timeout=1m")
        assert not api.has_person("on-call") and api.call("GET", "/v1/group/editors") is None


def test_a_service_accounts_token_authenticates(site, single):
    attributes = {"displayname": "Reports", "entryManagedBy": "idm_admin"}
    tokens = [{"label": "nightly"}]
    single.add(
        "KanidmServiceAccount", "reports", serviceAccountAttributes=attributes, apiTokens=tokens
    )
    with single.api(user=None) as api:
        api.token = site.secret("reports-nightly-api-token")["token"]
        assert api.call("GET", "/v1/self")["youare"]["attrs"]["name"] == ["reports"]
