"""What kept one run from doing all that its query says, worded for the rule and for the author.

A rule often has more rights than the author of the object that it watches. So names and values are
told to that author only where the statement read nothing but the watched object.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from kubewright.engine.compile.program import Program
from kubewright.engine.execute.waits import Stop
from kubewright.kube.api.errors import Immutable, known_causes
from kubewright.language.syntax.source import QueryError
from kubewright.model.errors import ApiError, KubewrightError, Stale
from kubewright.model.objects import Obj, Ref
from kubewright.model.readiness import Readiness
from kubewright.model.values.patches import leaves
from kubewright.operators.dynamic.problems import Problem, is_denial, problem_from
from kubewright.operators.dynamic.state.ownership import Ownership
from kubewright.runtime.controller.outcomes import awaiting
from kubewright.runtime.ownership.inventory import is_job
from kubewright.runtime.ownership.marks import NameTaken

_NAMED = 5
_LONGEST_CONDITION = 300


class Troubles:
    """For one run of the query in one field of the spec."""

    def __init__(self, field: str, *, reconciles: bool) -> None:
        self.awaited: dict[Ref, None] = {}
        """The objects that a MATCH names, and that do not exist."""
        self.stop: Stop | None = None
        self.unsettled: set[Ref] = set()
        """Stated objects that were refused, held up or someone else's."""
        self._field = field
        self._reconciles = reconciles
        self._refused: dict[ApiError, Problem] = {}
        self._is_public = False
        self._public: set[Ref] = set()

    def begin(self, program: Program) -> None:
        """At each statement. After a wait, a stated variable may show an object that was there."""
        may_show_others = program.statement.waits and (
            not self._reconciles or any(each.verb == "CREATE" for each in program.writes)
        )
        self._is_public = not (program.reads_other_objects or may_show_others)

    def writing(self, ref: Ref) -> None:
        if self._is_public:
            self._public.add(ref)

    def refused(self, ref: Ref, error: ApiError) -> None:
        self._refused.setdefault(error, self._refusal(ref, error))

    def forget_refusals(self) -> None:
        """The statement is decided again, and will meet them again."""
        self._refused.clear()

    def raise_refusals(self) -> None:
        if self._refused:
            first, *others = self._refused.values()
            more = f" (and {len(others)} more refusals)" if others else ""
            first.message += more
            first.public += more
            raise first

    def raise_failures(self, ownership: Ownership) -> None:
        """Those that let the rest of a `reconcile` be carried out."""
        for ref, taken in ownership.objects.namespaces.taken.items():
            public = f"{self._named(ref)} is someone else's, and nothing is put into it"
            message = f"reconcile: {taken}, and nothing is put into it"
            raise Problem("NameTaken", message, public=public)
        for ref, error in ownership.objects.failures.items():
            if isinstance(error, Immutable):
                until = " until it ends or is deleted" if is_job(ref.kind) else ""
                public = f"{self._named(ref)} cannot be changed, and is not replaced{until}"
                raise Problem("Immutable", f"reconcile: {error}", public=public)
            public = self._refusal(ref, error).public
            raise Problem("Invalid", f"reconcile: {ref} cannot be changed: {error}", public=public)

    def waits(self, watched: Obj) -> list[Problem]:
        if not (self.stop or (self.awaited and self._reconciles)):
            return []
        awaited = list(self.awaited)[:_NAMED]
        own = {value for _, value in leaves(watched) if isinstance(value, str)}
        told = [str(ref) for ref in awaited]
        public = [f"{r.kind} {r.name}" if r.name in own else f"one {r.kind}" for r in awaited]
        until = [f"until {_excerpt(self.stop)}"] if self.stop else []
        message, for_author = (
            f"waiting {' and '.join([f'for {each}'] * bool(each) + until)}"
            for each in map(", ".join, (told, public))
        )
        return [Problem("Waiting", message, lasting=True, public=for_author)]

    def left_open(self, ownership: Ownership) -> list[Problem]:
        """What a `reconcile` had to leave alone, and its children that are not ready."""
        found = []
        for ref, note in ownership.owner.notes.items():
            left = "is someone else's, or has a field that is, and so is left alone"
            state = (
                left if note.reason == "Conflict" else "is being deleted, and will be made again"
            )
            found.append(Problem(note.reason, note.message, public=f"{self._named(ref)} {state}"))
        if not ownership.owner.context.reads_status:
            return found
        # Such as an object for a Namespace that is being deleted.
        skipped = sorted(self.unsettled.difference(ownership.owner.notes), key=str)
        children = list(ownership.objects.readiness.items())
        children += [(ref, Readiness("could not be made")) for ref in skipped]
        said = awaiting(children)
        public = said and awaiting((self._named(ref), each) for ref, each in children)
        if said and public:
            found.append(Problem(said.reason, said.message, public=public.message))
        return found

    @contextmanager
    def as_problem(self) -> Iterator[None]:
        try:
            yield
        except (Stale, Problem):
            raise
        except NameTaken as error:
            public = "a Namespace that it needs is someone else's"
            raise Problem("NameTaken", f"{self._field}: {error}", public=public) from error
        except KubewrightError as error:
            problem = problem_from(error, self._field)
            if isinstance(error, QueryError) and self._is_public:
                problem.public = error.summary
            raise problem from error

    def _refusal(self, ref: Ref, error: ApiError) -> Problem:
        return refusal(error, self._field, ref, is_public=ref in self._public)

    def _named(self, ref: Ref) -> str:
        return named(ref, is_public=ref in self._public)


def refusal(error: ApiError, where: str, ref: Ref, *, is_public: bool) -> Problem:
    """For a write that the server refused. `is_public`: its author could know all that was sent."""
    problem = problem_from(error, where)
    problem.__cause__ = error
    causes = [each for each in error.causes if each.field]
    problem.is_objects = not is_denial(error)
    if not problem.is_objects:
        why = "the rule lacks the right"
    elif not is_public:
        why = ", ".join(dict.fromkeys(each.field.partition("[")[0] for each in causes))
    elif not error.code:
        why = error.message  # it is our own
    else:  # a webhook's or a quota's own words may tell of other objects
        told = (f"{each.field}: {each.message or 'invalid'}" for each in causes)
        why = "; ".join(told) or known_causes(error.message)
    problem.public = f"{named(ref, is_public=is_public)} was refused" + (f": {why}" if why else "")
    return problem


def named(ref: Ref, *, is_public: bool) -> str:
    """An object's name may come from another that the watched object's author cannot read."""
    return str(ref) if is_public else f"one {ref.kind}"


def _excerpt(stop: Stop) -> str:
    return " ".join(stop.condition.text.split())[:_LONGEST_CONDITION]
