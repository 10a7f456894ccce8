from contextlib import suppress

import pytest
from msgspec.structs import replace

from kubewright.kube.api.writer import ApiWriter
from kubewright.model.changes import Apply, Create, Delete, Patch
from kubewright.model.errors import (
    AlreadyExists,
    FieldConflict,
    Forbidden,
    Invalid,
    NotFound,
    Stale,
)
from kubewright.model.fields import IDENTITY
from kubewright.model.kinds import Kind
from kubewright.model.objects import Ref, is_terminating, name_of, version_of
from kubewright.model.reader import Selection
from kubewright.model.values.patches import digest
from tests.harness.server import create, edit, remove
from tests.kube.helpers import (
    CONFIG_MAP,
    NAMESPACE,
    ODD_NAMES,
    POD,
    POD_SPEC,
    SECRET,
    WIDGET,
    user_who_may,
)
from tests.support import eventually

pytestmark = pytest.mark.usefixtures("widgets")
HELD = {"finalizers": ["client.test/hold"]}
LABEL = {"metadata": {"labels": {"a": "b"}}}
STATUS = {"status": {"phase": "Running"}}


def applying(ref, body, before, manager="one", **options):
    return Apply(ref=ref, body=body, before=before, manager=manager, **options)


UPDATES = {
    "patch": lambda ref, before: Patch(ref=ref, patch=LABEL, before=before),
    "patch status": lambda ref, before: Patch(ref=ref, patch=STATUS, before=before),
    "patch both": lambda ref, before: Patch(ref=ref, patch=LABEL | STATUS, before=before),
    "apply": lambda ref, before: applying(ref, LABEL, before),
    "apply both": lambda ref, before: applying(ref, LABEL | STATUS, before),
}
GUARDED = UPDATES | {"delete": lambda ref, before: Delete(ref=ref, before=before)}
each_guarded_change = pytest.mark.parametrize("make", GUARDED.values(), ids=GUARDED)
built_in_and_custom = pytest.mark.parametrize("kind", [POD, WIDGET], ids=str)


@pytest.fixture
def observed():
    return []


@pytest.fixture
def write(client, observed):
    return ApiWriter(client, observe=observed.append).write


@pytest.fixture
def preview(client, observed):
    return ApiWriter(client, dry_run=True, observe=observed.append).write


@pytest.fixture(scope="module")
def shared_namespace(sandbox):
    return sandbox.new_namespace()


@pytest.fixture
def new(client, shared_namespace, request):
    """Creates an object named after this test."""

    async def new(kind=WIDGET, **options):
        spec = POD_SPEC if kind == POD else {"size": 1}
        name = digest(request.node.name)
        return await create(client, kind, shared_namespace, name, **{"spec": spec} | options)

    return new


@built_in_and_custom
@each_guarded_change
@pytest.mark.parametrize("event", ["changed", "replaced"])
async def test_nothing_is_written_from_an_outdated_view(
    client, write, preview, observed, new, kind, make, event
):
    ref, before = await new(kind)
    if event == "changed":
        current = await edit(client, ref, {"metadata": {"annotations": {"x": "y"}}})
    else:
        await remove(client, ref)
        _, current = await new(kind)
    for attempt in (write, preview):
        with pytest.raises(Stale):
            await attempt(make(ref, before))
    assert await client.get(ref) == current
    assert observed == []


@built_in_and_custom
@pytest.mark.parametrize("make", UPDATES.values(), ids=UPDATES)
async def test_an_update_never_brings_back_a_deleted_object(client, write, new, kind, make):
    ref, before = await new(kind)
    await remove(client, ref)
    with pytest.raises(Stale):
        await write(make(ref, before))
    assert await client.get(ref) is None


@built_in_and_custom
@each_guarded_change
async def test_a_dry_run_foretells_the_write_and_stores_nothing(
    client, write, preview, observed, new, kind, make
):
    ref, before = await new(kind)
    change = make(ref, IDENTITY.project(before))
    foretold = await preview(change)
    assert await client.get(ref) == before
    assert observed == []

    def outcome(written):
        after = written.after or {"metadata": {}}
        return written.action, after["metadata"].get("labels"), after.get("status")

    written = await write(change)
    assert written.action in ("patched", "deleted")
    assert outcome(foretold) == outcome(written)
    assert written.after == await client.get(ref)
    assert observed == [written]


@each_guarded_change
@pytest.mark.parametrize("missing", ["uid", "resourceVersion"])
async def test_a_view_that_cannot_guard_a_write_is_stale(client, write, new, make, missing):
    ref, before = await new()
    with pytest.raises(Stale):
        await write(make(ref, before | {"metadata": before["metadata"] | {missing: ""}}))
    assert await client.get(ref) == before


@built_in_and_custom
@pytest.mark.parametrize("patch", [LABEL, STATUS], ids=["labels", "status"])
async def test_any_version_survives_a_change_but_not_a_replacement(client, write, new, kind, patch):
    ref, before = await new(kind)
    change = Patch(ref=ref, patch=patch, before=before, any_version=True)
    await edit(client, ref, {"metadata": {"annotations": {"x": "y"}}})
    written = await write(change)
    assert (written.action, written.after) == ("patched", await client.get(ref))

    await remove(client, ref)
    _, successor = await new(kind)
    with pytest.raises(Stale):
        await write(change)
    assert await client.get(ref) == successor


async def test_status_at_any_version_needs_only_the_right_to_patch_status(client, namespace):
    limited = await user_who_may(client, namespace, ["patch"], ["widgets/status"], [WIDGET.group])
    ref, before = await create(client, WIDGET, namespace, "w")
    await edit(client, ref, LABEL)
    change = Patch(ref=ref, patch=STATUS, before=before, any_version=True)
    assert (await ApiWriter(limited).write(change)).after["status"] == STATUS["status"]


async def test_only_the_parts_of_a_patch_that_change_something_are_sent(write, new, sent):
    ref, before = await new()
    same = {"spec": {"size": 1, "colour": None}}
    sent.clear()
    written = await write(Patch(ref=ref, patch=same, before=before))
    assert (written.action, written.after, sent) == ("unchanged", before, [])
    await write(Patch(ref=ref, patch=same | STATUS, before=before))
    assert sent == [("PATCH", "widgets.client.test/status", 200)]


async def test_removing_what_is_not_there_sends_nothing(write, new, sent):
    ref, before = await new()
    sent.clear()
    patch = {"metadata": {"labels": {"a": None}}, "status": {"note": None}}
    assert (await write(Patch(ref=ref, patch=patch, before=before))).action == "unchanged"
    assert sent == []


async def test_the_half_of_a_patch_that_was_written_is_observed(client, write, observed, new):
    ref, before = await new()
    with pytest.raises(Invalid):
        await write(Patch(ref=ref, patch=LABEL | {"status": {"phase": 7}}, before=before))
    assert [(each.action, each.after) for each in observed] == [("patched", await client.get(ref))]


@built_in_and_custom
async def test_a_finalizer_holds_a_deleted_object_until_it_is_removed(
    client, write, new, kind, sent
):
    ref, before = await new(kind, metadata=HELD)
    held = await write(Delete(ref=ref, before=before))
    assert held.action == "deleted"
    assert is_terminating(held.after)
    sent.clear()
    assert (await write(Delete(ref=ref, before=held.after))).action == "unchanged"
    assert sent == []

    release = {"metadata": {"finalizers": None}} | STATUS
    released = await write(Patch(ref=ref, patch=release, before=await client.get(ref)))
    assert (released.action, released.after, await client.get(ref)) == ("patched", None, None)
    again = await write(Delete(ref=ref, before=before))
    assert (again.action, again.after) == ("unchanged", None)


async def test_a_grace_period_or_a_namespace_finalizer_holds_an_object(
    client, write, preview, new, namespace
):
    ref, pod = await new(POD, spec=POD_SPEC | {"nodeName": "far"})
    assert is_terminating((await preview(Delete(ref=ref, before=pod))).after)
    assert is_terminating((await write(Delete(ref=ref, before=pod))).after)
    ref = Ref(NAMESPACE, "", namespace)
    assert is_terminating((await write(Delete(ref=ref, before=await client.get(ref)))).after)
    with pytest.raises(Forbidden) as refusal:
        await eventually(lambda: create_another(write, namespace))
    assert [cause.reason for cause in refusal.value.causes] == ["NamespaceTerminating"]


async def create_another(write, namespace):
    body = {"metadata": {"generateName": "a-"}}
    await write(Create(ref=Ref(CONFIG_MAP, namespace, ""), body=body))


async def test_a_deleted_job_takes_its_pods(client, write, namespace):
    template = {"spec": POD_SPEC | {"restartPolicy": "Never"}}
    job = Kind("batch", "v1", "Job", "jobs")
    ref, _ = await create(client, job, namespace, "j", spec={"template": template})

    async def pods():
        return (await client.list(Selection(POD, namespace))).items

    async def deleted():
        with suppress(Stale):
            return await write(Delete(ref=ref, before=await client.get(ref)))

    async def no_pods():
        return not await pods()

    await eventually(pods)
    assert (await eventually(deleted)).after is None
    await eventually(no_pods)


@pytest.mark.parametrize("how", ["create", "apply"])
async def test_a_new_object_gets_its_status_and_never_replaces_another(
    client, write, preview, namespace, how
):
    ref, body = Ref(WIDGET, namespace, "w"), {"spec": {"size": 1}} | STATUS
    change = Create(ref=ref, body=body) if how == "create" else applying(ref, body, None)
    foretold = await preview(change)
    assert (foretold.action, foretold.after["status"]) == ("created", STATUS["status"])
    assert version_of(foretold.after) == ""
    assert await client.get(ref) is None

    written = await write(change)
    assert (written.action, written.after["status"]) == ("created", STATUS["status"])
    for again in (change, replace(change, body={"spec": {"size": 2}})):
        with pytest.raises(AlreadyExists if how == "create" else Stale):
            await write(again)
    assert await client.get(ref) == written.after
    with pytest.raises(NotFound, match="nowhere"):
        await write(replace(change, ref=ref._replace(namespace="nowhere")))


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (CONFIG_MAP, {"data": {"a": "b"}}),
        (POD, {"spec": POD_SPEC}),
        (Kind("", "v1", "Service", "services"), {"spec": {"ports": [{"port": 80}]}}),
        (Kind("coordination.k8s.io", "v1", "Lease", "leases"), {}),
    ],
    ids=["ConfigMap", "Pod", "Service", "Lease"],
)
async def test_applying_a_new_built_in_object_only_ever_creates(
    client, write, namespace, kind, body
):
    ref = Ref(kind, namespace, "a")
    written = await write(applying(ref, body, None))
    assert version_of(written.after) == version_of(await client.get(ref))
    with pytest.raises(Stale):
        await write(applying(ref, body | LABEL, None))


async def test_a_generated_name_is_reported(write, namespace):
    body = {"metadata": {"generateName": "w-"}} | STATUS
    written = await write(Create(ref=Ref(WIDGET, namespace, ""), body=body))
    assert name_of(written.after).startswith("w-")
    assert written.after["status"] == STATUS["status"]


async def test_an_apply_withdraws_what_it_no_longer_states(write, preview, namespace):
    ref = Ref(WIDGET, namespace, "w")
    whole = {"spec": {"size": 1, "colour": "red"}, "status": {"phase": "a", "note": "b"}}
    obj = (await write(applying(ref, whole, None))).after
    for status in ({"phase": "a"}, {}):
        body = {"spec": {"size": 1}, "status": status}
        assert (await preview(applying(ref, body, obj))).action == "patched"
        obj = (await write(applying(ref, body, obj))).after
        assert (obj["spec"], obj.get("status", {})) == (body["spec"], status)
        for attempt in (preview, write):
            again = await attempt(applying(ref, body, IDENTITY.project(obj)))
            assert (again.action, version_of(again.after)) == ("unchanged", version_of(obj))


@pytest.mark.parametrize(
    "body",
    [{"metadata": {"labels": {}, "annotations": {}}, "spec": {"size": 1}}, {"status": {}}],
    ids=["empty labels", "empty status"],
)
async def test_repeating_an_apply_with_empty_maps_changes_nothing(write, namespace, body):
    ref = Ref(WIDGET, namespace, "w")
    obj = (await write(applying(ref, body, None))).after
    again = await write(applying(ref, body, obj))
    assert (again.action, again.after) == ("unchanged", obj)


async def test_a_conflict_is_told_from_an_outdated_view(client, write, new):
    ref, before = await new()
    polite = applying(ref, {"spec": {"size": 2}}, before, force=False)
    with pytest.raises(FieldConflict) as conflict:
        await write(polite)
    assert [cause.field for cause in conflict.value.causes] == [".spec.size"]

    current = await edit(client, ref, LABEL)
    for outdated in (polite, replace(polite, before=None)):
        with pytest.raises(Stale):
            await write(outdated)
    assert await client.get(ref) == current
    assert (await write(replace(polite, before=current, force=True))).after["spec"] == {"size": 2}


async def test_the_bodys_version_chooses_the_url(write, namespace):
    ref = Ref(WIDGET, namespace, "w")
    written = await write(applying(ref, {"apiVersion": "client.test/v1beta1"}, None))
    assert written.after["apiVersion"] == "client.test/v1beta1"
    for wrong in ("apps/v1", "client.test/..", "v1"):
        with pytest.raises(Invalid, match="apiVersion"):
            await write(Create(ref=ref, body={"apiVersion": wrong}))


def each_way_to_write(ref, body, before):
    absent = ref._replace(name="absent")
    return [
        Create(ref=absent, body=body),
        applying(absent, body, None),
        applying(ref, body, before),
        Patch(ref=ref, patch=body, before=before),
    ]


@built_in_and_custom
async def test_a_misspelt_field_is_refused_by_name(write, new, kind):
    ref, before = await new(kind)
    for change in each_way_to_write(ref, {"spec": before["spec"] | {"sise": 2}}, before):
        with pytest.raises(Invalid) as refusal:
            await write(change)
        assert str(refusal.value) == "unknown field spec.sise"
        assert [cause.field for cause in refusal.value.causes] == ["spec.sise"]


async def test_any_text_is_stored_exactly(write, namespace):
    for number, text in enumerate(["a \x85 b", "\x7f\x9f\0", "a \u2028 \ufeff\uffff😀", '": #\\']):
        ref, body = Ref(CONFIG_MAP, namespace, f"c{number}"), {"data": {"a": text}}
        assert (await write(applying(ref, body, None))).after["data"] == body["data"]


async def test_a_number_that_json_lacks_does_not_remove_the_field(client, write, new):
    ref, before = await new()
    with pytest.raises(Invalid, match="JSON"):
        await write(Patch(ref=ref, patch={"spec": {"size": float("nan")}}, before=before))
    assert await client.get(ref) == before


async def test_a_value_of_the_wrong_type_is_invalid(write, new):
    ref, before = await new()
    for change in each_way_to_write(ref, {"spec": {"size": "big"}}, before):
        with pytest.raises(Invalid, match="size"):
            await write(change)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"imag": "x"}, r"^unknown field spec\.containers\[.*\]\.imag$"),
        ({"resources": {"limits": {"cpu": "lots"}}}, "quantities must match"),
        ({"image": 7}, "image"),
    ],
)
async def test_a_mistake_in_a_built_in_object_is_named_without_quoting_the_rest(
    write, new, mistake, message
):
    ref, before = await new(POD)
    body = {"spec": {"containers": [POD_SPEC["containers"][0] | mistake]}}
    for change in each_way_to_write(ref, body, before):
        with pytest.raises(Invalid, match=message) as refusal:
            await write(change)
        assert "dnsPolicy" not in f"{refusal.value} {refusal.value.causes}"


@pytest.mark.parametrize("megabytes", [2, 4])
async def test_an_object_past_the_servers_limits_is_invalid(write, namespace, megabytes):
    body = {"spec": {"colour": "x" * megabytes * 1_000_000}}
    with pytest.raises(Invalid):
        await write(Create(ref=Ref(WIDGET, namespace, "w"), body=body))


async def test_an_odd_name_writes_to_no_other_object(client, write, namespace):
    ref, before = await create(client, CONFIG_MAP, namespace, "a")
    odd = [ref._replace(name=name) for name in ODD_NAMES]
    for target in odd:
        for change in (Create(ref=target, body={}), applying(target, {}, None)):
            with pytest.raises(Invalid):
                await write(change)
    for target in odd + [ref._replace(namespace=name) for name in ODD_NAMES]:
        with suppress(Invalid):
            assert (await write(Delete(ref=target, before=before))).action == "unchanged"
        with pytest.raises((Invalid, Stale)):
            await write(Patch(ref=target, patch=LABEL, before=before))
    for elsewhere in ({"name": "b"}, {"namespace": "default"}):
        with pytest.raises(Invalid, match="another"):
            await write(Create(ref=ref, body={"metadata": elsewhere}))
    assert await client.get(ref) == before


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"metadata": {"labels": {"a": "hunter2 !"}}}, "metadata.labels"),
        ({"stringData": {"a": "hunter2"}, "typo": "hunter2"}, "typo"),
        ({"stringData": {"a": ["hunter2"]}}, None),
    ],
)
async def test_an_error_about_a_secret_quotes_no_value(client, write, namespace, body, field):
    ref, before = await create(client, SECRET, namespace, "s", stringData={"old": "hunter2"})
    for change in each_way_to_write(ref, body, before):
        with pytest.raises(Invalid) as refusal:
            await write(change)
        error = refusal.value
        everything = repr((error, error.causes, error.__cause__, error.__context__))
        assert "hunter2" not in everything
        assert "aHVudGVyMg" not in everything
        assert error.code >= 400
        if field:
            assert field in str(error)
            assert [cause.field for cause in error.causes] == [field]


async def test_a_concealed_denial_still_says_which_right_is_missing(client, namespace):
    change = Create(ref=Ref(CONFIG_MAP, namespace, "a"), body={}, sensitive=True)
    with pytest.raises(Forbidden, match='User "nobody" cannot create resource "configmaps"'):
        await ApiWriter(client.impersonating("nobody")).write(change)
