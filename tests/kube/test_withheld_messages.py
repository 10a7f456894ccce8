"""A refusal about a Secret quotes no value, and still says what is wrong."""

import pytest

from kubewright.kube.api.writer import ApiWriter
from kubewright.model.changes import Apply, Create
from kubewright.model.errors import ApiError
from kubewright.model.kinds import Kind
from kubewright.model.objects import Ref

SECRET = Kind("", "v1", "Secret", "secrets")


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ({"type": "hunter2"}, r"type: invalid \(field is immutable\)"),
        ({"data": {"ok": "dg==", "pw": "hunter2!"}}, r": data\[pw\]: invalid \(illegal base64"),
        ({"stringData": {"a b": "hunter2"}}, r"data\[a b\]: invalid \(a valid config key"),
        ({"stringData": {"a": "hunter2" * 200_000}}, r"data: too long \(.* 1048576 bytes\)"),
        ({"stringData": {"a": ["hunter2"]}}, r"\.stringData\.a: expected string"),
        ({"metadata": {"labels": {"a": "hunter2 !"}}}, r"metadata.labels: invalid \(consist of"),
        ({"metadata": {"managedFields": [{"manager": "hunter2"}]}}, "managedFields must be nil"),
    ],
    ids=["immutable", "base64", "key", "size", "type", "label", "managedFields"],
)
async def test_it_names_the_field_and_the_cause(client, namespace, body, says):
    writer, ref = ApiWriter(client), Ref(SECRET, namespace, "s")
    before = (await writer.write(Create(ref=ref, body={}))).after
    with pytest.raises(ApiError, match=says) as refusal:
        await writer.write(Apply(ref=ref, body=body, before=before, manager="test"))
    assert "hunter2" not in str(refusal.value)
