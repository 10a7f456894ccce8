import asyncio
import random
from fractions import Fraction

import pytest

from kubewright.model.errors import AmbiguousKind, UnknownKind
from kubewright.model.fields import EVERYTHING, Fields, tree_of
from kubewright.model.kinds import Catalog, Kind, plural_of
from kubewright.model.limits.pacing import run_paced, wait
from kubewright.model.objects import LAST_APPLIED
from kubewright.model.schema.sensitivity import is_sensitive, redacted
from kubewright.model.values.patches import merge_patch, patch_between, same
from kubewright.model.values.quantities import Quantity
from kubewright.model.values.selectors import Selector


def random_value(rng, depth=3):
    if depth and rng.random() < 0.7:
        return {key: random_value(rng, depth - 1) for key in "abc" if rng.random() < 0.6}
    return rng.choice([0, 1, True, False, "", [], [1], [True]])


def test_the_patch_between_two_values_turns_one_into_the_other():
    rng = random.Random(0)
    for _ in range(500):
        before, after = ({"a": random_value(rng)} for _ in range(2))
        patch = patch_between(before, after)
        assert repr(sorted_keys(merge_patch(before, patch))) == repr(sorted_keys(after))
        assert bool(patch) != same(before, after)


def sorted_keys(value):
    return {k: sorted_keys(value[k]) for k in sorted(value)} if type(value) is dict else value


def test_fields_cover_those_that_would_add_nothing():
    chance = random.Random(0)

    def some():
        paths = [chance.choices("ab", k=chance.randint(0, 3)) for _ in range(chance.randint(0, 3))]
        return Fields(tree_of(paths, whole=chance.random() < 0.7))

    pairs = [(some(), some()) for _ in range(2000)]
    assert [a.covers(b) for a, b in pairs] == [a.with_all([b]) == a for a, b in pairs]


def test_a_path_that_is_wanted_whole_covers_those_below_it():
    for paths in (["ab", "a", "cd"], ["a", "ab", "cd"]):
        assert tree_of(paths) == {"a": None, "c": {"d": None}}
        assert tree_of(paths, whole=False) == {"a": {"b": {}}, "c": {"d": {}}}
    assert Fields.of(()) == EVERYTHING
    assert Fields.of("spec").covers(Fields.of("spec.a"))
    assert not Fields.of("spec.a").covers(Fields.of("spec"))


def test_projection_keeps_identity_and_every_element():
    whole = {"metadata": {"name": "a", "labels": {}}, "items": [{"a": 1, "b": 2}, {"b": 3}, 4]}
    assert Fields.of("items.a").project(whole) == {
        "metadata": {"name": "a"},
        "items": [{"a": 1}, {}, 4],
    }


@pytest.mark.parametrize(
    ("text", "amount", "printed", "written"),
    [
        ("250m", Fraction(1, 4), "250m", "250m"),
        ("1e3", 1000, "1000", "1000"),
        ("1500u", Fraction(3, 2000), "2m", "1500000n"),
        ("-1.25", Fraction(-5, 4), "-1.25", "-1.25"),
        ("1000k", 10**6, "1M", "1M"),
        ("1025Mi", 1025 * 2**20, "1Gi", "1025Mi"),
        ("1500M", 15 * 10**8, "1.4Gi", "1500M"),
    ],
)
def test_a_quantity_is_exact_unless_it_is_rounded_for_a_table(text, amount, printed, written):
    quantity = Quantity.parse(text)
    assert (quantity.amount, quantity.rounded(), quantity.stored()) == (amount, printed, written)
    assert str(quantity) == written


@pytest.mark.parametrize("text", ["", "1K", "1 Gi", "Gi", "1e3m", "٣"])
def test_other_text_is_no_quantity(text):
    assert Quantity.parse(text) is None


def test_text_that_is_no_label_never_reaches_the_server_as_syntax():
    selector = Selector.equal_to({"app": "web", "tier": "a,b!=c"})
    assert selector.query() == "app=web"
    assert not selector.matches({"app": "web"})


def test_the_core_group_wins_a_name_and_other_ties_are_errors():
    groups = [("", "Event"), ("events.k8s.io", "Event"), ("a.io", "Backup"), ("b.io", "Backup")]
    catalog = Catalog((Kind(g, "v1", name, f"{name.lower()}s") for g, name in groups), ["m.io"])
    found = [catalog.resolve(name).group for name in ("EVENT", "core.events", "backup.b.io")]
    assert found == ["", "", "b.io"]
    with pytest.raises(AmbiguousKind, match=r"backups\.a\.io, backups\.b\.io"):
        catalog.resolve("Backup")
    with pytest.raises(UnknownKind, match=r"did not answer: m\.io"):
        catalog.resolve("Metric")


async def test_paced_code_gets_the_answers_and_errors_of_what_it_waits_for():
    async def fail():
        raise KeyError

    def plain():
        with pytest.raises(KeyError):
            wait(fail())
        return wait(asyncio.sleep(0, "answer"))

    assert await run_paced(plain) == "answer"


@pytest.mark.parametrize(
    ("kind", "plural"),
    [("Pod", "pods"), ("Ingress", "ingresses"), ("Policy", "policies"), ("Gateway", "gateways")],
)
def test_a_plural_follows_the_convention(kind, plural):
    assert plural_of(kind) == plural


def test_only_sensitive_values_are_redacted():
    secret, other = Kind("", "v1", "Secret", "secrets"), Kind("a.test", "v1", "Secret", "secrets")
    obj = {"metadata": {"annotations": {LAST_APPLIED: "{}", "a": "b"}}, "data": {"key": "eA=="}}
    assert redacted(secret, obj, "?") == {
        "metadata": {"annotations": {LAST_APPLIED: "?", "a": "b"}},
        "data": {"key": "?"},
    }
    assert is_sensitive(secret) and not is_sensitive(other)
    assert redacted(other, obj, "?") == obj
