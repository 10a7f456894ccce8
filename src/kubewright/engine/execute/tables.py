"""Reads the objects that a pattern's nodes need, narrowed as far as the server can do that.

A table is the answer to one list or get, with indexes over it.
"""

import asyncio
import weakref
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from kubewright.engine.compile.program import Program
from kubewright.engine.compile.steps import NodeStep
from kubewright.language.environment import Env, Row, located
from kubewright.language.evaluator import Expression
from kubewright.language.syntax.source import QueryError
from kubewright.language.values.basic import BadValue, as_number, to_text
from kubewright.model.errors import KubewrightError
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.limits.pacing import wait
from kubewright.model.objects import Obj
from kubewright.model.reader import BY_KEY, BY_NAME, ListTable, Reader, Selection, Table
from kubewright.model.values.selectors import Selector

_NOTHING = ListTable(())
_SERVER_FIELDS = {
    "pods": ("spec.nodeName", "spec.serviceAccountName", "spec.restartPolicy", "status.phase"),
    "secrets": ("type",),
    "namespaces": ("status.phase",),
    "events": ("type", "reason", "involvedObject.kind", "involvedObject.name"),
}
"""Field selectors that every supported server has, and that compare as WHERE does."""


def text_of(expr: Expression, row: Row, env: Env) -> str | None:
    """A property's value as the text that it must equal; None matches nothing."""
    value = expr.evaluate(row, env)
    if type(value) not in (str, int, float, bool, type(None)):
        raise located(BadValue("a name, namespace or label is text, not", value), expr.span, env)
    return None if value is None else to_text(value)


def namespace_in(step: NodeStep, row: Row, env: Env) -> str | None:
    """Only a written "" means every namespace; a computed one matches nothing, like null."""
    assert step.namespace
    return "" if step.namespace.literal == "" else text_of(step.namespace, row, env) or None


class Tables:
    """The tables of one attempt at a statement. Each is read once, when it is first needed."""

    def __init__(
        self, program: Program, reader: Reader, namespace: str, constants: Row, env: Env
    ) -> None:
        self.program = program
        self.namespace = namespace
        self.missed = False
        """Whether something looked up by name was not there."""
        self._reader = reader
        self._constants = constants
        self._env = env
        self._open: dict[Selection, Table | KubewrightError] = {}
        self._sources: dict[Hashable, StepCandidates] = {}

    @cached_property
    def catalog(self) -> Catalog:
        return wait(self._reader.catalog())

    def source(self, step: NodeStep, kind: Kind, scope: str, only: str) -> "StepCandidates":
        """`scope` is the namespace to look in by default, and `only` one never to look beyond."""
        key = (step, kind, scope, only)
        source = self._sources.get(key)
        if source is None:
            selection = self._selection(step, kind)
            source = self._sources[key] = StepCandidates(
                weakref.proxy(self), selection, scope, only
            )
        return source

    def table(self, selection: Selection) -> Table:
        table = self._open.get(selection)
        if table is None:
            table = self._open[selection] = wait(self._reader.open(selection))
        if isinstance(table, KubewrightError):
            raise table
        return table

    def is_open(self, selection: Selection) -> bool:
        return selection in self._open

    def prefetch(self) -> None:
        """Reads the kinds side by side. A failure counts only once its table is needed."""
        if sum(len(step.kinds) for step in self.program.nodes if not step.bound) < 2:
            return
        selections = list(dict.fromkeys(selection for _, selection in self.known_reads()))

        async def fetch(selection: Selection) -> None:
            try:
                self._open[selection] = await self._reader.open(selection)
            except KubewrightError as error:
                self._open[selection] = error

        if len(selections) > 1:
            wait(asyncio.gather(*map(fetch, selections)))

    def known_reads(self) -> Iterator[tuple[NodeStep, Selection]]:
        """The reads that do not depend on what other reads find."""
        for step in self.program.nodes:
            if step.bound or (step.name in step.varying and not step.hops):
                continue
            for kind in step.kinds:
                try:
                    namespace = self._likely_namespace(step) if kind.namespaced else ""
                    if namespace is not None and _needs_list(step, kind):
                        selection = self._selection(step, kind)
                        yield step, replace(selection, namespace=selection.namespace or namespace)
                except QueryError:
                    break  # matching reports it, if a row ever gets that far

    def _likely_namespace(self, step: NodeStep) -> str | None:
        home = step.namespace_from
        if home and home.namespace:
            varies = home.namespace in home.varying
            return None if varies else namespace_in(home, self._constants, self._env)
        if (
            home
            and not home.near
            and home.kinds[0].resource == "namespaces"
            and (home.name or self.namespace)
        ):
            return None
        near = step.near
        if near and not all(kind.namespaced for kind in near.kinds):
            if any(kind.resource == "namespaces" for kind in near.kinds):
                return None if near.name or self.namespace else ""
            return "" if step.in_condition else self.namespace
        return self.namespace

    def _selection(self, step: NodeStep, kind: Kind) -> Selection:
        """What the reader can narrow by. Matching checks all of it again."""
        row, env = self._constants, self._env
        selection = Selection(kind, fields=self.program.fields_of(kind))
        if step.hops:  # a path also passes through objects that it does not end at
            return selection
        if step.name:
            # By name alone, so that finding nothing means that the object does not exist.
            name = None if step.name in step.varying else text_of(step.name, row, env) or ""
            return replace(selection, name=name)
        labels = {
            text_of(key, row, env) or "": text_of(value, row, env) or ""
            for key, value in step.labels
            if value not in step.varying
        }
        where = []
        for keys, expr in step.hints.items():
            text = expr.evaluate(row, env)
            if type(text) is not str or not text:
                continue
            if keys == ("metadata", "name"):
                selection = replace(selection, name=text)
            elif keys == ("metadata", "namespace") and kind.namespaced:
                selection = replace(selection, namespace=text)
            elif keys[:2] == ("metadata", "labels") and len(keys) == 3:
                # A manifest in a file may hold the number 3 where a server would hold "3".
                if as_number(text) is None and text not in ("true", "false"):
                    labels.setdefault(keys[2], text)
            elif ".".join(keys) in _SERVER_FIELDS.get(kind.resource, ()):
                where.append((".".join(keys), text))
        return replace(selection, labels=Selector.equal_to(labels), where=tuple(where))


def _needs_list(step: NodeStep, kind: Kind) -> bool:
    """Whether to list the kind ahead. Gets are cheaper where few objects refer to it by name."""
    if step.hops and step.hops.edge.goes_to_owned:
        return kind in step.hops.kinds
    if step.hops:
        return len(step.kinds) == 1 and not (step.root.name or step.root.bound)
    links = [link for by_kind in step.links.values() for link in by_kind.get(kind, ())]
    if not step.near or not all(link.goes_by_name for link in links):
        return True
    return len(step.kinds) == 1 and not (step.root.name or step.root.bound)


class FunctionReads:
    """What a function such as `can()` reads by itself."""

    def __init__(self, tables: Tables) -> None:
        self.memo: dict[Hashable, Any] = {}
        self._tables = tables
        self._sources: dict[str, StepCandidates] = {}

    @property
    def catalog(self) -> Catalog:
        return self._tables.catalog

    def table(self, resource: str, namespace: str) -> Table:
        if resource not in self._sources:
            kind = self.catalog.resolve(resource)
            selection = Selection(kind, fields=self._tables.program.fields_of(kind))
            self._sources[resource] = StepCandidates(self._tables, selection, "", "")
            if not self._tables.namespace:  # one list, and not one for each namespace
                self._sources[resource].table("")
        return self._sources[resource].table(namespace)


class StepCandidates:
    """The objects of one kind that a node may match, for a relationship to search.

    It gets a named object by itself, unless a list that would hold it has been read already.
    """

    def __init__(self, tables: Tables, selection: Selection, scope: str, only: str) -> None:
        self.kind = selection.kind
        self.scope = scope
        self.memo: dict[Hashable, Any] = {}
        self._tables = tables
        self._selection = selection
        self._only = only
        self._by_namespace: dict[str, Table] = {}
        self._all_fetched = tables.is_open(selection)

    def _within(self, namespace: str) -> Selection | None:
        if not self.kind.namespaced:
            return self._selection
        wanted = {namespace, self._only, self._selection.namespace} - {""}
        if len(wanted) > 1:
            return None
        if self._all_fetched or not wanted:
            return self._selection
        return replace(self._selection, namespace=wanted.pop())

    def table(self, namespace: str) -> Table:
        table = self._by_namespace.get(namespace)
        if table is None:
            selection = self._within(namespace)
            table = _NOTHING if selection is None else self._tables.table(selection)
            self._by_namespace[namespace] = table
            self._all_fetched |= selection == self._selection
        return table

    def named(self, namespace: str, name: str) -> Sequence[Obj]:
        namespace = namespace if self.kind.namespaced else ""
        if self._selection.name not in (None, name):
            return ()
        if self.kind.namespaced and not namespace:
            found = self.table("").find(BY_NAME, name)
        elif namespace in self._by_namespace:
            found = self._by_namespace[namespace].find(BY_KEY, (namespace, name))
        elif (selection := self._within(namespace)) is None:
            return ()
        elif self._tables.is_open(selection):
            found = self.table(namespace).find(BY_KEY, (namespace, name))
        else:
            found = self._tables.table(replace(selection, namespace=namespace, name=name)).all()
        if not found:
            self._tables.missed = True
        return found

    def of_kind(self, kind: Kind) -> "StepCandidates":
        source: StepCandidates | None = self.memo.get(kind)
        if source is None:
            selection = Selection(kind, fields=self._tables.program.fields_of(kind))
            source = self.memo[kind] = StepCandidates(
                self._tables, selection, self.scope, self._only
            )
        return source
