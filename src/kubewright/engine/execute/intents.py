"""Collects what a statement's write clauses ask for, as one intent for each object.

An intent is a change that has not been sent. To state an object is to CREATE or MERGE it.
"""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, TypeAlias

from msgspec import Struct

from kubewright.engine.compile.program import Program
from kubewright.engine.compile.steps import AssignStep, CreateStep, DeleteStep
from kubewright.engine.execute.edges import MakeNode
from kubewright.engine.execute.places import Place, Places
from kubewright.language import messages as m
from kubewright.language.environment import Env, Row, located
from kubewright.language.evaluator import Expression
from kubewright.language.syntax.source import QueryError, Span
from kubewright.language.values.basic import (
    BadValue,
    GraphNode,
    Wildcard,
    stored,
    to_text,
)
from kubewright.model.changes import Create, Delete, Patch
from kubewright.model.copies import (
    HAVE_ALLOCATIONS,
    Allocation,
    allocations,
    copied_metadata,
    without_allocations,
)
from kubewright.model.fields import IDENTITY, Fields
from kubewright.model.kinds import Kind
from kubewright.model.limits.pacing import pace, paced
from kubewright.model.objects import Obj, Ref, name_of, namespace_of, uid_of
from kubewright.model.values.patches import blend, patch_between, same, value_at


class Merge(Struct, frozen=True, kw_only=True):
    """MERGE: this object should exist with these fields."""

    ref: Ref
    body: Obj
    sensitive: bool
    read: Fields = IDENTITY
    """What the statement reads of its kind. Asking for the same gives the version that it saw."""
    reads_itself: bool = False
    """The statement also matched this object, which may be the only source of the values."""


class Keep(Struct, frozen=True, kw_only=True):
    """KEEP: this existing object should have these fields."""

    ref: Ref
    fields: Obj
    before: Obj
    sensitive: bool


class Override(Keep, frozen=True, kw_only=True):
    """OVERRIDE: the same, whoever holds those fields."""


Intent: TypeAlias = Create | Merge | Patch | Keep | Delete

_REMOVED: Any = object()
_TEXT_DATA = ("configmaps", "secrets")


class Intents:
    """Folds the writes of all rows together, so that each object is written once."""

    def __init__(self, program: Program, env: Env, namespace: str, places: Places) -> None:
        self._program = program
        self._places = places
        self._deleted: set[Ref] = set()
        """With DELETE, as against EVICT."""
        self._env = env
        self._namespace = namespace or "default"
        self._order: dict[tuple[Ref, type], None] = {}
        self._stated: dict[Ref, tuple[Obj, bool]] = {}
        self._before: dict[Ref, Obj] = {}
        self._after: dict[Ref, Obj] = {}
        self._kept: dict[tuple[Ref, type], Obj] = {}
        self._allocated: dict[Allocation, Ref] = {}
        """What the objects that were read have taken, and so their copies cannot have."""
        self._matched_too: set[Ref] = set()
        self._set_whole: set[tuple[Ref, tuple[str | None, ...]]] = set()
        """The paths that have been assigned, with None for each index."""

    @property
    def stated(self) -> Collection[Ref]:
        return self._stated.keys()

    def noting_originals(self, make_node: MakeNode) -> MakeNode:
        """For the objects that the statement reads, any of which it may copy."""
        kinds = {kind for kind in self._program.stated_kinds if kind.resource in HAVE_ALLOCATIONS}

        def noting(kind: Kind, obj: Obj) -> GraphNode:
            if kind in kinds:
                self._allocated |= dict.fromkeys(allocations(obj), Ref.to(kind, obj))
            return make_node(kind, obj)

        return noting if kinds else make_node

    def all(self) -> list[Intent]:
        """In the order in which the statement asked for them, but new Namespaces first."""
        intents: list[Intent] = []
        sensitive = self._env.conceal
        for ref, verb in sorted(self._order, key=_is_not_a_new_namespace):
            pace()
            if verb is Delete:
                before, evict = self._before[ref], ref not in self._deleted
                intents.append(Delete(ref=ref, before=before, sensitive=sensitive, evict=evict))
            elif (ref, Delete) in self._order:
                continue
            elif verb is Create:
                body, merge = self._stated[ref]
                body = _textual(ref.kind, _without_removed(self._after.get(ref, body), body))
                read, own = self._program.fields_of(ref.kind), ref in self._matched_too
                make = partial(Merge, read=read, reads_itself=own) if merge else Create
                intents.append(make(ref=ref, body=body, sensitive=sensitive))
            elif verb in (Keep, Override):
                fields, before = _textual(ref.kind, self._kept[ref, verb]), self._before[ref]
                intents.append(verb(ref=ref, fields=fields, before=before, sensitive=sensitive))
            elif ref not in self._stated:
                before = self._before[ref]
                after = _textual(ref.kind, _without_removed(self._after[ref], before))
                patch = patch_between(_textual(ref.kind, before), after)
                intents.append(Patch(ref=ref, patch=patch, before=before, sensitive=sensitive))
        return intents

    def _target(self, variable: Expression, row: Row) -> GraphNode | None:
        node = variable.evaluate(row, self._env)
        if node is not None and type(node) is not GraphNode:
            raise located(
                BadValue("only an object can be written, not", node), variable.span, self._env
            )
        return node

    def _place(self, variable: Expression, row: Row) -> Place | None:
        value = variable.evaluate(row, self._env)
        place = self._places.of(value)
        if value is not None and place is None:
            message = "only an object, or a map taken from a matched one, can be written, not"
            raise located(BadValue(message, value), variable.span, self._env)
        return place

    def as_assigned(self, value: Obj) -> Any:
        """A map that was taken from an object, with what the statement has set in it."""
        place = self._places.of(value)
        if not place or place.node.ref not in self._after:
            return value
        found: Any = self._after[place.node.ref]
        try:
            for step in place.steps:
                found = found[step]
        except (LookupError, TypeError):
            return None
        return None if found is _REMOVED else _without_removed(found, value)

    def delete(self, step: DeleteStep, row: Row) -> Ref | None:
        """Returns the object's ref, as `assign` does. None if the row has no object there."""
        if node := self._target(step.target, row):
            if node.ref in self._stated:
                raise QueryError(f"{node.ref} is both stated and deleted", step.target.span)
            if not step.evict:
                self._deleted.add(node.ref)
            elif node.kind.resource != "pods":
                raise QueryError(f"{node.ref}: {m.ONLY_PODS_EVICT}", step.target.span)
            self._before.setdefault(node.ref, node.obj)
            self._order[node.ref, Delete] = None
        return node.ref if node else None

    def assign(self, step: AssignStep, row: Row) -> Ref | None:
        env = self._env
        place = self._place(step.target, row)
        value = step.value.evaluate(row, env) if step.value else _REMOVED
        steps = [each(row, env) if callable(each) else each for each in step.path]
        if place is None or value is None or None in steps:
            return None
        if self._has_lost_its_list(place):
            problem = "this statement has replaced the list that holds this item"
            raise QueryError(f"{place.node.ref}: {problem}", step.span)
        if not step.adds:
            self._assign(step, place.node, [*place.steps, *steps], value)
        elif type(value) is dict:
            for key in (key for key in paced(value) if value[key] is not None):
                self._assign(step, place.node, [*place.steps, *steps, key], value[key])
        else:
            raise located(BadValue("+= adds the keys of a map, not", value), step.span, env)
        return place.node.ref

    def _has_lost_its_list(self, place: Place) -> bool:
        """Its index would then mean some other item."""
        shape = _without_indexes(place.steps)
        last = max((n for n, key in enumerate(shape) if key is None), default=0)
        return any((place.node.ref, shape[: n + 1]) in self._set_whole for n in range(last))

    def _assign(self, step: AssignStep, node: GraphNode, steps: list[Any], value: Any) -> None:
        if fault := m.unwritable(steps):  # the compiler could not see all of the path
            raise QueryError(fault, step.span)
        ref, env = node.ref, self._env
        if self._program.written_parts and value is not _REMOVED:
            self._set_whole.add((ref, _without_indexes(steps)))
        before = self._before.setdefault(ref, node.obj)
        value = value if value is _REMOVED else self._writable(value)
        try:
            if step.verb != "SET" and ref not in self._stated:
                _assigned(before, steps, value)  # refuses a path through a list or a scalar
                if not all(type(key) is str for key in steps):
                    raise BadValue(m.KEEP_IN_LIST.format(step.verb))
                asked = ref, Keep if step.verb == "KEEP" else Override
                kept = self._kept.get(asked, {})
                self._kept[asked] = _with_conditions_of(kept, _assigned(kept, steps, value))
                self._order[asked] = None
            else:
                current = self._stated[ref][0] if ref in self._stated else before
                self._after[ref] = _assigned(self._after.get(ref, current), steps, value)
                self._order[ref, Patch] = None
        except BadValue as error:
            raise QueryError(f"{ref}: {error.describe(conceal=env.conceal)}", step.span) from None

    def create(self, step: CreateStep, row: Row) -> GraphNode | None:
        kind = step.kind
        given = step.properties.evaluate(row, self._env) if step.properties else {}
        given = _normalized(given, kind, step.span)
        metadata = {"namespace": self._namespace}
        initial: Obj = {}
        if step.default_name:
            metadata["name"] = step.default_name
        if step.beside:
            beside = self._target(step.beside, row)
            if beside is None:
                return None
            link = step.links[beside.kind]
            assert link.relationship.initial_fields
            initial = self._writable(link.relationship.initial_fields(beside.obj, link.from_a))
            metadata["name"] = name_of(beside.obj)
            metadata["namespace"] = namespace_of(beside.obj) or self._namespace
        base = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}
        body = blend(blend(base, initial) if initial else base, self._writable(given))
        if not kind.namespaced:
            del body["metadata"]["namespace"]
        uid = uid_of(body)
        matched = [each for each in row.values() if type(each) is GraphNode]
        original = next((each.obj for each in matched if uid and uid_of(each.obj) == uid), None)
        body["metadata"] = copied_metadata(body["metadata"], original)
        if not name_of(body):
            raise QueryError("a new object needs a name", step.span)
        ref = Ref.to(kind, body)
        body = without_allocations(
            kind.resource, body, lambda each: self._allocated.get(each, ref) != ref
        )
        node = GraphNode(kind, body)
        if node.ref in self._before and node.ref not in self._stated:
            raise QueryError(f"{node.ref} is both changed and stated whole", step.span)
        if not same(self._stated.setdefault(node.ref, (body, step.merge))[0], body):
            raise QueryError(f"two rows state {node.ref} differently", step.span)
        if any(each.kind == kind and each.ref == node.ref for each in matched):
            self._matched_too.add(node.ref)
        self._order[node.ref, Create] = None
        return node

    def _writable(self, value: Any) -> Any:
        """As JSON, without the nulls, which write nothing."""
        pace()
        if type(value) is dict:
            return {key: self._writable(item) for key, item in value.items() if item is not None}
        if type(value) is list:
            return [self._writable(item) for item in value if item is not None]
        return stored(value)


def _with_conditions_of(earlier: Obj, kept: Obj) -> Obj:
    """Each row or clause may keep a condition of its own. Of one type, the last counts."""
    lists = [value_at(each, ("status", "conditions")) for each in (earlier, kept)]
    if lists[0] is lists[1] or not all(type(each) is list for each in lists):
        return kept
    by_type = {str(value_at(each, ("type",))): each for each in lists[0] + lists[1]}
    return kept | {"status": kept["status"] | {"conditions": list(by_type.values())}}


def _without_indexes(steps: Sequence[Any]) -> tuple[str | None, ...]:
    return tuple(step if type(step) is str else None for step in steps)


def _is_not_a_new_namespace(asked: tuple[Ref, type]) -> bool:
    ref, verb = asked
    return verb is not Create or ref.kind.resource != "namespaces"


def _normalized(given: Obj, kind: Kind, span: Span) -> Obj:
    """With its name and namespace under `metadata`, and nothing that contradicts its kind."""
    given = dict(given)
    metadata = given.pop("metadata", {})
    if type(metadata) is not dict:
        raise QueryError("metadata must be a map", span)
    metadata = metadata | {key: given.pop(key) for key in ("name", "namespace") if key in given}
    for key in ("name", "namespace") if kind.namespaced else ("name",):
        if key in metadata:
            # Falling back to the default would write somewhere that the author did not mean.
            if type(metadata[key]) not in (str, int, float, bool) or metadata[key] == "":
                raise QueryError(f"the new object's {key} is missing or is not text", span)
            metadata[key] = to_text(metadata[key])
    group = str(given.get("apiVersion") or kind.api_version).rpartition("/")[0]
    if (
        str(given.pop("kind", None) or kind.name).lower() != kind.name.lower()
        or group != kind.group
    ):
        raise QueryError(f"the map's apiVersion or kind is not that of {kind}", span)
    return given | {"metadata": metadata}


def _assigned(value: Any, steps: Sequence[Any], new: Any) -> Any:
    """A copy of `value` with `new` at the end of `steps`; missing maps on the way are made.

    What is removed stays as a mark, so that an index means the same element in every row.
    """
    if not steps:
        return new
    step, rest = steps[0], steps[1:]
    if (value is None or value is _REMOVED) and (new is _REMOVED or Wildcard.EACH in steps):
        return value
    value = None if value is _REMOVED else value
    if type(step) is str:
        if value is not None and type(value) is not dict:
            hint = "; pick elements with [0] or [*]" if type(value) is list else ""
            raise BadValue(f"this path leads through something that is not a map{hint}")
        value = value or {}
        below = _assigned(value.get(step), rest, new)
        return value if below is None else value | {step: below}
    if step is not Wildcard.EACH and type(step) is not int:
        raise BadValue("a subscript is a string or an integer, not", step)
    if type(value) is not list:
        raise BadValue("this path indexes something that is not a list")
    chosen = range(len(value))
    if type(step) is int:
        if not -len(value) <= step < len(value):
            if new is _REMOVED:
                return value
            raise BadValue(f"the list has no element {step}")
        chosen = range(step % len(value), step % len(value) + 1)
    return [
        _assigned(item, rest, new) if n in chosen and item is not _REMOVED else item
        for n, item in enumerate(value)
    ]


def _without_removed(value: Any, original: Any = None) -> Any:
    """Without what was removed. Parts that are still the original's hold no marks."""
    if value is original:
        return value
    if type(value) is dict:
        old = original if type(original) is dict else {}
        return {
            k: _without_removed(item, old.get(k))
            for k, item in value.items()
            if item is not _REMOVED
        }
    if type(value) is list:
        return [_without_removed(item) for item in value if item is not _REMOVED]
    return value


def _textual(kind: Kind, obj: Obj) -> Obj:
    """Labels, annotations and data hold only text, so a number there is written as its digits."""
    if kind.resource in _TEXT_DATA:
        obj = _as_text(obj, ("data", "stringData"))
    return _text_in_metadata(obj)


def _text_in_metadata(obj: Obj) -> Obj:
    changed = dict(obj)
    for key, value in obj.items():
        if type(value) is dict and key == "metadata":
            changed[key] = _as_text(value, ("labels", "annotations"))
        elif type(value) is dict and key in ("spec", "template", "jobTemplate"):
            changed[key] = _text_in_metadata(value)
    return changed


def _as_text(holder: Obj, keys: tuple[str, ...]) -> Obj:
    return holder | {
        key: {name: to_text(value) for name, value in holder[key].items()}
        for key in keys
        if type(holder.get(key)) is dict
    }
