import json
import os
import random
import re

import pytest

from kubewright.kube.manifests import read_documents, read_manifests
from kubewright.model.documents.limits import MAX_BYTES
from kubewright.model.errors import KubewrightError
from kubewright.model.values.patches import same

CLEAN = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: a
data:
  text: |
    café
    two
---
apiVersion: v1
kind: ConfigMap
metadata: {name: b}
"""
A = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "a"},
    "data": {"text": "café\ntwo\n"},
}
B = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}
AS_LIST = json.dumps({"apiVersion": "v1", "kind": "List", "items": [A, B]}, indent=2)
HEAD = "apiVersion: example.dev/v1\nkind: Sample\nmetadata: {name: a}\n"


@pytest.fixture
def save(tmp_path):
    def save(content, name="in.yaml"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return save


@pytest.fixture
def as_kubectl_reads(kubectl):
    def read(path, check=True):
        done = kubectl("label", "--local", "-f", path, "unused-", "-o", "json", check=check)
        objects, text = [], done.stdout
        while text := text.lstrip():
            obj, end = json.JSONDecoder().raw_decode(text)
            obj["metadata"].pop("labels", None)
            objects.append(obj)
            text = text[end:]
        return objects if done.returncode == 0 else None

    return read


def repr_of(value):
    """Tells 1 from 1.0 and from true."""
    return json.dumps(value, sort_keys=True)


def objects_in(*paths):
    return [manifest.obj for manifest in read_manifests(paths)]


SAVED = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "PowerShell": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "empty documents": f"---\n# Source: a.yaml\n---\n{CLEAN}--- # end\n\n---\n",
    "joined files with BOMs": CLEAN.replace("---\n", "---\n\ufeff"),
    "no last newline": CLEAN.rstrip(),
    "JSON list": AS_LIST,
    "JSON from PowerShell": AS_LIST.replace("\n", "\r\n").encode("utf-16"),
    "JSON stream": f"\n{json.dumps(A)}\n{json.dumps(B, indent=1)}\n",
    "JSON between dashes": f"{json.dumps(A)}\n---\n{json.dumps(B)}\n",
    "YAML list": f"apiVersion: v1\nkind: List\nitems:\n- {json.dumps(A)}\n- {json.dumps(B)}\n",
    "typed list": json.dumps(
        {
            "apiVersion": "v1",
            "kind": "ConfigMapList",
            "items": [{"metadata": {"name": "a"}, "data": A["data"]}, {"metadata": {"name": "b"}}],
        }
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(form, save, as_kubectl_reads):
    path = save(SAVED[form])
    assert objects_in(path) == [A, B]
    if form != "JSON between dashes":  # which kubectl 1.31 refuses
        assert as_kubectl_reads(path) == [A, B]


SCALARS = {
    "2024-01-02": "2024-01-02",
    "2024-01-02T03:04:05Z": "2024-01-02T03:04:05Z",
    "=": "=",
    "<<": "<<",
    "1:30": "1:30",
    "1e3": 1000,
    "1.10": 1.1,
    "2.0": 2,
    "0755": 493,
    "0o17": 15,
    "089": 89,
    "0x1F": 31,
    "1_000": 1000,
    "1e999": "1e999",
    "y": True,
    "Off": False,
    "NO": False,
    "yEs": "yEs",
    "~": None,
    "'on'": "on",
    "!!str 12": "12",
    "!!int '12'": 12,
    "!!binary aGk=": "hi",
    "!vault 12": "12",
    "{on: a, 80: b, 1.50: c, 1e7: d}": {"true": "a", "80": "b", "1.5": "c", "1e+07": "d"},
    "{a: 1, a: 2}": {"a": 2},
    "[&m {a: 1, b: 1}, {<<: *m, b: 2}, {b: 2, <<: *m}, {<<: [{a: 0}, *m]}, {'<<': 1}]": [
        {"a": 1, "b": 1},
        {"a": 1, "b": 2},
        {"a": 1, "b": 1},
        {"a": 0, "b": 1},
        {"<<": 1},
    ],
}


def test_values_mean_what_they_mean_to_kubectl(save, as_kubectl_reads):
    path = save(HEAD + "spec:\n" + "".join(f"- {text}\n" for text in SCALARS))
    (ours,), (theirs,) = objects_in(path), as_kubectl_reads(path)
    assert repr_of(ours["spec"]) == repr_of(list(SCALARS.values()))
    assert ours == theirs


def test_text_that_looks_like_a_number_reads_as_in_kubectl(save, as_kubectl_reads):
    rng = random.Random(1)
    texts = {"".join(rng.choices("00119._+-exob", k=rng.randint(1, 6))) for _ in range(6000)}
    texts = sorted(texts - {"-"})
    path = save(HEAD + "spec:\n" + "".join(f"- v: {text}\n" for text in texts))
    (ours,), (theirs,) = objects_in(path), as_kubectl_reads(path)
    pairs = zip(texts, ours["spec"], theirs["spec"], strict=True)
    assert [(text, a, b) for text, a, b in pairs if not same(a, b)] == []


BAD = {
    "tab": (f"{HEAD}spec:\n\ta: hunter2\n", "5: not valid YAML.*not tabs"),
    "no-break space": (f"{HEAD}a:\xa0hunter2\nb: 1\n", "5: .*no-break space"),
    "Markdown": (f"```yaml\n{HEAD}```\n", "1: .*Markdown fence"),
    "comment in JSON": (f"// mine\n{AS_LIST}", "3: .*a comment starts with #"),
    "open quote": (f"{HEAD}a: 'hunter2\nb: 1\n", "6: not valid YAML.*from line 4"),
    "control character": (f"{HEAD}a: é\nb: hunter2\x01\n", "5: not valid YAML"),
    "unknown alias": (f"{HEAD}a: *hunter2\n", "4: this alias names no earlier anchor"),
    "alias of itself": (f"{HEAD}a: &a [*a]\n", "4: this alias names no earlier anchor"),
    "alias across documents": (f"{HEAD}a: &a 1\n---\n{HEAD}b: *a\n", "9: this alias"),
    "infinity": (f"{HEAD}a: .inf\n", "4: infinity and NaN"),
    "null key": (f"{HEAD}~: hunter2\n", "4: a key must be text"),
    "template": (f"{HEAD}a: {{{{ .Values.a }}}}\n", "4: .*render it first"),
    "merge of text": (f"{HEAD}<<: hunter2\n", "4: << needs a map"),
    "wrong tag": (f"{HEAD}a: !!int hunter2\n", "4: this value is not a !!int"),
    "no kind": (f"{HEAD}---\n\napiVersion: v1\n", "6: not a Kubernetes object.*`kind`"),
    "only text": ("hunter2\n", "1: not a Kubernetes object"),
    "number as a label": (
        "apiVersion: v1\nkind: Pod\nmetadata: {name: a, labels: {v: 1.0}}",
        r"1: .*metadata\.labels",
    ),
    "bad item": ("apiVersion: v1\nkind: List\nitems:\n- {a: 1}\n", r"4: items\[0\]: not a"),
    "cut JSON": ('{\n"kind": "Pod",\n"a": ["hunter2"', "3: not valid JSON"),
    "bad JSON in a stream": (f'{json.dumps(A)}\n\n{{"a" 1}}', "3: not valid JSON"),
}


@pytest.mark.parametrize("fault", BAD)
def test_what_kubectl_refuses_is_refused_by_file_and_line(fault, save, as_kubectl_reads):
    content, expected = BAD[fault]
    path = save(content)
    with pytest.raises(KubewrightError, match=f"^{re.escape(path)}:{expected}") as raised:
        read_manifests([path])
    assert "hunter2" not in str(raised.value)
    assert as_kubectl_reads(path, check=False) is None


def test_a_legacy_encoding_is_named_rather_than_guessed(save):
    with pytest.raises(KubewrightError, match=r"in\.yaml:7: not utf-8 text"):
        read_manifests([save(CLEAN.encode("cp1252"))])


def test_each_object_knows_its_line(save):
    listed = f"kind: List\nitems:\n- {json.dumps(A)}\n\n- {json.dumps(B)}\n"
    stream = f"\n{json.dumps(A)}\n\n{json.dumps(B)}"
    for content, lines in ((f"# top\n{CLEAN}", [2, 11]), (listed, [3, 5]), (stream, [2, 4])):
        path = save(content)
        assert [(m.origin, m.line) for m in read_manifests([path])] == [(path, n) for n in lines]


def test_a_folder_gives_its_manifests_at_any_depth_in_order(save, tmp_path):
    save(json.dumps(B), "z.json")
    save(json.dumps(A), "a/deep/a.YML")
    save("# nothing here\n", "empty.yaml")
    for other in ("README.md", ".github/ci.yaml", ".lint.yaml"):
        save("not: a manifest", other)
    assert objects_in(str(tmp_path)) == [A, B]


def test_empty_input_is_an_error_and_an_empty_list_is_not(save):
    assert objects_in(save('{"apiVersion": "v1", "kind": "List", "items": []}')) == []
    with pytest.raises(KubewrightError, match="there is no manifest in"):
        read_manifests([save("---\n# Source: a.yaml\n")])


@pytest.mark.parametrize("kind", ["Sample.", "'Sample '", "\uff33ample"])
def test_a_kind_must_be_a_name(save, kind):
    with pytest.raises(KubewrightError, match=r":1: not a Kubernetes object.*kind"):
        read_manifests([save(HEAD.replace("Sample", kind))])


def test_a_path_that_gives_nothing_is_an_error(tmp_path):
    for path, expected in ((tmp_path, "holds no"), (tmp_path / "x", "No such file"), ("", "empty")):
        with pytest.raises(KubewrightError, match=expected):
            read_manifests([str(path)])


NESTED = {
    "JSON": lambda n: '{"a":"]]\\"[",\n"b":' + "[" * (n - 1) + "]" * (n - 1) + "}",
    "YAML": lambda n: "\n" + "- " * n + "a",
    "YAML in brackets": lambda n: "\n" + "[" * n + "]" * n,
    "aliases": lambda n: (
        "\n[&a0 1, " + ", ".join(f"&a{i} [*a{i - 1}]" for i in range(1, min(n, 500))) + "]"
    ),
}


@pytest.mark.parametrize("form", NESTED)
def test_a_file_may_nest_100_deep_and_no_more(form, save):
    assert len(read_documents(save(NESTED[form](100)))) == 1
    for depth in (101, 200_000):
        with pytest.raises(KubewrightError, match=":2: a file may nest at most 100 deep"):
            read_documents(save(NESTED[form](depth)))


@pytest.mark.parametrize("shape", ["[{}]", "{{<<: [{}]}}"])
def test_aliases_may_not_expand_past_the_size_limit(shape, save):
    lines = [f"a{n}: &a{n} " + shape.format(f"*a{n - 1}, " * 9) for n in range(1, 20)]
    with pytest.raises(KubewrightError, match="aliases may add at most 1,000,000 values"):
        read_documents(save("\n".join(["a0: &a0 {a: b}", *lines])))


def aliased(levels, leaf="x"):
    lines = [f"a{n}: &a{n} [{f'*a{n - 1}, ' * 10}]\n" for n in range(1, levels + 1)]
    return f"{HEAD}a0: &a0 {leaf}\n{''.join(lines)}"


@pytest.mark.parametrize(("levels", "leaf"), [(8, "x"), (6, "''"), (6, "[]"), (3, "x" * 40_000)])
def test_the_limit_is_on_what_aliases_expand_to(save, levels, leaf):
    with pytest.raises(KubewrightError, match=r"in\.yaml:\d+: aliases may add at most"):
        read_manifests([save(aliased(levels, leaf))])


def test_documents_and_files_share_the_limit_on_aliases(save, tmp_path):
    files = [save(aliased(5), f"many/{n}.yaml") for n in range(10)]
    assert objects_in(*files[:2])[1]["a5"][9][9][9][9] == ["x"] * 10
    for paths in (files, [str(tmp_path / "many")], [save("---\n".join([aliased(5)] * 10))]):
        with pytest.raises(KubewrightError, match="aliases may add at most"):
            read_manifests(paths)


def test_a_file_past_the_size_limit_is_refused(save):
    path = save("")
    os.truncate(path, MAX_BYTES + 1)
    with pytest.raises(KubewrightError, match="at most 256 MiB"):
        read_manifests([path])


def test_any_damage_gives_objects_or_a_located_error(save):
    rng, outcomes = random.Random(2), set()
    for _ in range(1500):
        text = list(rng.choice([CLEAN, AS_LIST]))
        for _ in range(rng.randint(1, 3)):
            text[rng.randrange(len(text))] = rng.choice([*"{}[]:,-&*!|>'\"\\%\n\t\0 ", "", "<<"])
        try:
            outcomes.add(all(obj["kind"] for obj in objects_in(save("".join(text)))))
        except KubewrightError as error:
            assert re.search(r"in\.yaml:\d+: ", str(error))
            outcomes.add("refused")
    assert outcomes == {True, "refused"}
