"""Follows paths through schemas, and finds the dotted keys in them."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from kubewright.engine.compile.context import UNRESOLVED, CompileContext
from kubewright.engine.compile.typecheck import types as t
from kubewright.language import messages
from kubewright.language.syntax.source import QueryError, Span
from kubewright.language.values.basic import BadValue, member
from kubewright.language.values.times import StatementTime, Time
from kubewright.model.errors import ApiError, Unavailable, did_you_mean
from kubewright.model.kinds import Kind
from kubewright.model.limits.pacing import wait
from kubewright.model.schema.types import ANY, Schema


class SchemaMismatch(QueryError):
    """The statement names a field or a value that the kind's schema rules out."""


class SchemaUnpublished(Unavailable):
    """The server has no schema for a kind. For a new CRD, that passes in a moment."""


class PathStep(NamedTuple):
    """One step of a query's path or of a template's."""

    form: Literal["field", "key", "element", "member"]
    """`.a`, which is checked; `["a"]`, which is not; an index or `[*]`; any key or element."""
    name: str | None
    """None where it is computed."""
    span: Span


class Followed(NamedTuple):
    """What following a path through the schemas found."""

    types: list[t.Type]
    """Of the value after each step."""
    keys: list[range]
    """The runs of steps that together spell one key of a flat map, such as a label's."""


class Paths:
    """Reports the fields that schemas rule out. It reads them as needed, under `run_paced`."""

    def __init__(self, context: CompileContext) -> None:
        self.unchecked: dict[Kind, str] = {}
        """Why, for each kind whose fields a statement that only reads may name unchecked."""
        self._reader = context.reader
        self._catalog = context.catalog
        self._errors = context.errors
        self._writes = context.statement.writes
        self._schemas: dict[t.NodeType, Schema | t.Unreadable] = {
            t.NodeType(UNRESOLVED, UNRESOLVED.version): ANY
        }

    def follow(
        self, start: t.Type, steps: Sequence[PathStep], whole: Span, base: str = ""
    ) -> Followed:
        """`base` names its start, where `whole` does not. After an error, the rest is open."""

        def before(step: PathStep) -> str:
            return whole._replace(end=min(step.span.start, whole.end)).text.rstrip(". \t\n") or base

        followed, current = Followed([], []), start
        while (at := len(followed.types)) < len(steps):
            step = steps[at]
            holder = before(step)
            end = at + 1
            if step.form == "field" and _is_flat_map(current, step.name):
                end = next(
                    (n for n in range(end, len(steps)) if steps[n].form != "field"), len(steps)
                )
            if end > at + 1:
                followed.keys.append(range(at, end))
                current = self._any_member(current)
            elif step.form == "element":
                current = self._elements(current, holder, step.span)
            elif step.form == "member" or step.name is None:
                current = self._any_member(current, of_lists=step.form == "member")
            elif step.form == "key":
                current = t.field(current, step.name, self._schema_of) or t.UNKNOWN
            else:
                current = self.field(
                    current, step.name, step.span, holder, (before(steps[0]), start)
                )
            followed.types.extend([current] * (end - at))
        return followed

    def field(
        self, type_: t.Type, key: str, span: Span, holder: str, root: tuple[str, t.Type] | None
    ) -> t.Type:
        """`root` is where the path began, to suggest another way down from there."""
        if message := _time_lacks(type_, key):
            self._errors.add(QueryError(message, span))
        found = t.field(type_, key, self._schema_of)
        if key == "metadata" and (namespaces := self._catalog.get("namespaces")):
            # It is the same in every kind, so one without a schema can borrow it.
            nodes = [each for each in type_ if isinstance(each, t.NodeType)]
            if any(isinstance(self._schema_of(each), t.Unreadable) for each in nodes):
                found = t.field(t.nodes_of([namespaces]), key, self._schema_of)
        possibilities = list(t.innermost(found))
        if possibilities and all(isinstance(each, t.Unreadable) for each in possibilities):
            self._cannot_check(next(p for p in possibilities if isinstance(p, t.Unreadable)))
        if found:
            return found
        if not (schemas := self._declared(type_)):
            # A key that the query's own map lacks is null, but a write must not rest on a typo.
            maps = [each for each in t.innermost(type_) if isinstance(each, t.MapType)]
            keys = (name for each in maps for name in each.entries)
            if self._writes and (hint := did_you_mean(key, keys)):
                self._errors.add(QueryError(messages.UNKNOWN_KEY.format(holder, key, hint), span))
            return t.UNKNOWN
        starts = [(holder, type_), root] if root else [("", type_)]
        ways = ((name, messages.path_to(key, self._declared(each))) for name, each in starts)
        elsewhere = next(((name + way).lstrip(".") for name, way in ways if way), "")
        kinds = {each.kind for each in t.innermost(type_) if isinstance(each, t.NodeType)}
        subject = kinds.pop().name if len(kinds) == 1 else holder
        self._errors.add(
            SchemaMismatch(messages.unknown_field(subject, schemas, key, elsewhere), span)
        )
        return t.UNKNOWN

    def _elements(self, type_: t.Type, holder: str, span: Span) -> t.Type:
        if any(t.is_open(each) or t.items_of(each) is not None for each in type_):
            return t.elements(type_)
        if schemas := self._declared(type_):
            self._errors.add(SchemaMismatch(messages.not_a_list(holder, schemas), span))
        return t.UNKNOWN

    def _any_member(self, type_: t.Type, *, of_lists: bool = False) -> t.Type:
        """Known only where every key of a map, or every element of a list, has one schema."""

        def below(each: t.Possibility) -> t.Type:
            if (items := t.items_of(each)) is not None:
                return items if of_lists else t.UNKNOWN
            uniform = isinstance(each, Schema) and not each.fields and each.rest
            return frozenset([uniform]) if uniform else t.UNKNOWN

        return t.union(map(below, type_))

    def _declared(self, type_: t.Type) -> list[Schema]:
        """The schemas among the possibilities, with lists looked through."""
        found = (
            self._schema_of(each) if isinstance(each, t.NodeType) else each
            for each in t.innermost(type_)
        )
        schemas = (each.schema if isinstance(each, t.GraphType) else each for each in found)
        return [each for each in schemas if isinstance(each, Schema)]

    def part(
        self, type_: t.Type, paths: Callable[[Kind], list[tuple[str, ...]]], call: Span
    ) -> t.Type:
        """What a function finds at these paths in an object. One of its kinds must have one."""
        nodes = sorted((each for each in type_ if isinstance(each, t.NodeType)), key=str)
        found = [t.UNKNOWN] if len(nodes) < len(type_) or not nodes else []
        for node in nodes:
            for path in paths(node.kind):
                below: t.Type = frozenset([node])
                for key in path:
                    below = t.field(below, key, self._schema_of)
                found.append(frozenset(t.innermost(below)))
        if not any(found):
            kind = nodes[0].kind
            message = messages.LACKS_PART.format(kind, ".".join(paths(kind)[0][:3]))
            self._errors.add(SchemaMismatch(message, call))
        return t.union(found) or t.UNKNOWN

    def _schema_of(self, node: t.NodeType) -> Schema | t.Unreadable:
        if node not in self._schemas:
            kind = node.kind.at(node.version)
            # A field that a CRD has just lost is null everywhere, and a write must not rest on
            # that. Only a group with a dot can have CRDs.
            refresh = self._writes and "." in kind.group
            try:
                schema = wait(self._reader.schema(kind, refresh=refresh))
                self._schemas[node] = schema or t.Unreadable(kind, None)
            except ApiError as error:
                self._schemas[node] = t.Unreadable(kind, error)
        return self._schemas[node]

    def _cannot_check(self, part: t.Unreadable) -> None:
        kind, error = part
        why = str(error or f"the server publishes no schema for {kind.api_version} {kind}")
        if not self._writes:
            self.unchecked[kind] = why
            return
        message = f"nothing is written, since the fields of {kind} cannot be checked: {why}"
        if error is None:
            raise SchemaUnpublished(f'{message}; a field written as x["field"] needs none')
        raise Unavailable(message, code=error.code, reason=error.reason)


def _time_lacks(type_: t.Type, key: str) -> str | None:
    values = [each.value for each in type_ if isinstance(each, t.Constant)]
    if values and len(values) == len(type_) and all(type(each) is Time for each in values):
        try:
            member(values[0], key, StatementTime(0))
        except BadValue as error:
            return error.describe()
    return None


def _is_flat_map(type_: t.Type, key: str | None) -> bool:
    """Whether nothing can lie below this key, so that further dots are part of it."""
    schemas = [each for each in t.innermost(type_) if isinstance(each, Schema)]
    return any(each.is_flat_map for each in schemas) and not any(
        key in each.fields and not each.fields[key].is_scalar for each in schemas if key
    )
