"""Scenarios for issuing credentials. Faults strike the writes to Kanidm too."""

import asyncio
import json
import re
from abc import abstractmethod
from base64 import b64decode
from contextlib import asynccontextmanager

from kubewright.operators.kanidm.rest.client import token_id_of
from tests.faults.proxy import Write
from tests.faults.trials import Scenario
from tests.operators.dynamic.lab import ready_condition
from tests.operators.kanidm.identities.world import (
    KINDS,
    LEAST,
    LONG_AGO,
    add_kanidm,
    identity_operator,
    texts_of,
)
from tests.operators.kanidm.wire import certificates_in, wire_to

ROTATION = {"enabled": True}


class CredentialScenario(Scenario):
    """One resource, named `it`, whose entry is named as the trial's namespace is."""

    collection = None
    admin = folder = None
    """Set by the test."""

    @asynccontextmanager
    async def operator(self, context):
        trial, link = self.trial, self.trial.link

        async def on_write(said, send):
            method, path = said.split()
            path = re.sub(rf"/({self.namespace}|\d+|[-0-9a-f]{{36}})(?=/|$)", "/*", path)

            async def carry_out():
                answer = await send()
                if answer.status == 200:
                    body = {"answer": json.loads(answer.body)}
                    name = said.rpartition("/")[2]
                    trial.on_landed(Write(method, path, self.namespace, name, body), 200)
                return answer

            if link.is_cut:
                return None
            write = Write(method, path, self.namespace, "", {})
            return await trial.on_write(link, write, lambda: asyncio.shield(carry_out()))

        async with wire_to(self.admin.server, self.folder) as wire:
            wire.on_write = on_write
            # The usual interval, so that no story is rescued by the next round.
            async with identity_operator(context, wire.server, self.namespace, seconds=60):
                yield

    @abstractmethod
    async def story(self): ...

    async def play(self):
        await add_kanidm(self.lab, self.admin.server._replace(tls=certificates_in(self.folder)[1]))
        await self.story()
        await self.lab.delete(self.kind, "it")
        await self.trial.reaches(self.end_state, {"resources": [], "has an entry": False})

    async def end_state(self):
        entry = await self.admin.get(self.collection, self.namespace)
        return {"resources": list(await self.objects(self.kind)), "has an entry": bool(entry)}

    @property
    def kind(self):
        return KINDS[self.collection]

    async def create(self, **spec):
        spec |= {"kanidmRef": {"name": "idm"}, "kanidmName": self.namespace}
        await self.lab.create(self.kind, "it", spec=LEAST[self.collection] | spec)

    async def text(self, secret, key):
        return texts_of(await self.lab.get("secret", secret) or {}).get(key)

    async def settles(self, look, expected):
        """Waits for the resource to be Ready as well."""

        async def both():
            it = await self.lab.get(self.kind, "it")
            ready = ready_condition({"status": {}} | it)
            is_current = ready.get("observedGeneration") == it["metadata"]["generation"]
            return is_current and ready["reason"] == "Reconciled" and await look()

        await self.trial.reaches(both, expected)


class ApiTokens(CredentialScenario):
    collection = "service_account"

    def __init__(self, trial):
        super().__init__(trial)
        self.wanted, self.noted = ["a", "b"], []
        self.valid, self.held, self.last = {}, {}, {}

    def check(self, write, code):
        if write.resource.endswith("/status"):
            self.noted = write.body["status"].get("issuedLabels", self.noted) or []
        elif write.resource == "secrets" and "data" in write.body:
            self.held[write.name] = token_id_of(b64decode(write.body["data"]["token"]).decode())
            assert self.held[write.name] in self.valid, "it stores a token that it has revoked"
        elif write.resource.endswith("/_api_token"):
            facts = write.body["answer"].split(".")[1]
            label = json.loads(b64decode(f"{facts}==", b"-_"))["label"]
            assert label in self.noted, "it issues a token that it could not find again"
            strays = {each for each, of in self.valid.items() if of == label} - {
                *self.held.values()
            }
            assert not strays, "a valid token has been left without its Secret"
            self.valid[token_id_of(write.body["answer"])] = label
        elif write.resource.endswith("/_api_token/*"):
            label = self.valid.pop(write.name)
            in_use = label in self.wanted and write.name == self.held.get(label)
            assert not in_use, "it revokes a token that is in use"

    async def story(self):
        await self.create(apiTokens=self.tokens("readonly"), apiTokenRotation=ROTATION)
        await self.has_new("a", "b")
        await self.lab.patch("secret", "a", annotations=LONG_AGO)
        await self.has_new("a")
        del self.held["b"]
        await self.lab.delete("secret", "b")
        await self.has_new("b")
        self.wanted = ["a"]
        await self.lab.patch(self.kind, "it", spec={"apiTokens": self.tokens("readwrite")})
        await self.has_new("a")
        self.wanted = []
        await self.lab.patch(self.kind, "it", spec={"apiTokens": None})
        await self.has_new()

    def tokens(self, purpose):
        return [{"label": each, "secretName": each, "purpose": purpose} for each in self.wanted]

    async def has_new(self, *labels):
        """Waits until Kanidm has just the tokens that are in Secrets, and only these are new."""
        before, now = self.last, {}

        async def look():
            now.update({each: await self.text(each, "token") for each in ("a", "b")})
            held = {label: token for label, token in now.items() if token}
            listed = {each.id for each in await self.admin.tokens(self.namespace)}
            return {
                "secrets": list(held),
                "new": [label for label in held if held[label] != before.get(label)],
                "without a Secret": listed - set(map(token_id_of, held.values())),
                "not valid": set(map(token_id_of, held.values())) - listed,
            }

        strays = {"without a Secret": set(), "not valid": set()}
        await self.settles(look, {"secrets": self.wanted, "new": list(labels)} | strays)
        self.last = now


class Password(CredentialScenario):
    collection = "service_account"
    secret = "it-kanidm-service-account-credentials"

    def __init__(self, trial):
        super().__init__(trial)
        self.valid = None

    def check(self, write, code):
        if write.resource.endswith("/_generate"):
            self.valid = write.body["answer"]
        elif write.resource == "secrets" and "data" in write.body:
            stored = b64decode(write.body["data"]["password"]).decode()
            assert stored == self.valid, "it stores a password that it has replaced"

    async def story(self):
        await self.create(generateCredentials=True, credentialsRotation=ROTATION)
        first = await self.has_other_than(None)
        await self.lab.patch("secret", self.secret, annotations=LONG_AGO)
        await self.has_other_than(first)
        await self.lab.patch(self.kind, "it", spec={"generateCredentials": False})

        async def left():
            ids = await self.admin.credential_ids(self.collection, self.namespace)
            return [ids, await self.text(self.secret, "password")]

        await self.settles(left, [[], None])

    async def has_other_than(self, old):
        async def is_stored():
            return old != await self.text(self.secret, "password") == self.valid

        await self.settles(is_stored, True)
        assert await self.admin.takes_password(self.namespace, self.valid)
        return self.valid


class ClientSecret(CredentialScenario):
    collection = "oauth2"
    secret = "it-kanidm-oauth2-credentials"

    def __init__(self, trial):
        super().__init__(trial)
        self.asked = self.rotations = 0

    def check(self, write, code):
        self.rotations += write[:2] == ("PATCH", "/v1/oauth2/*")
        assert self.rotations <= self.asked, "it rotates more often than it was asked to"

    async def story(self):
        await self.create(secretRotation=ROTATION)
        await self.is_current()
        self.asked += 1
        await self.lab.patch(self.kind, "it", annotations={"kaniop.rs/force-secret-rotation": "y"})
        await self.is_current()
        self.asked += 1
        await self.lab.patch("secret", self.secret, annotations=LONG_AGO)
        await self.is_current()

    async def is_current(self):
        async def look():
            rotations, value = self.rotations, await self.text(self.secret, "CLIENT_SECRET")
            return [rotations, await self.admin.takes_client_secret(self.namespace, value or "")]

        await self.settles(look, [self.asked, True])


class ResetLink(CredentialScenario):
    collection = "person"

    def __init__(self, trial):
        super().__init__(trial)
        self.is_stored = False

    def check(self, write, code):
        assert "token=" not in str(write.body) or write.resource == "secrets"
        if "_update_intent" in write.resource:
            assert not self.is_stored, "it issues a link though the Secret has one"
        self.is_stored |= write.resource == "secrets"

    async def story(self):
        async def has_link():
            return bool(await self.text("it-kanidm-credential-reset", "url"))

        await self.create()
        await self.settles(has_link, True)
