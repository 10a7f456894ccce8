"""How the Jobs that `reconcile` states have ended, so that none runs twice.

Such a Job carries the rule's finalizer, which is released only once the result is stored.
"""

from kubewright.model.objects import Obj, Ref, key_of
from kubewright.model.readiness import job_result
from kubewright.operators.dynamic.state.records import Records

JOBS = ("jobs",)
"""A ledger group: a Job's namespace and name -> a digest of what it was made from, its result."""


def result_of(records: Records, ref: Ref, stated: str) -> str:
    made_from, result = records.get(JOBS, ref[1:]) or ("", "")
    return str(result) if made_from == stated else ""


def note_job(records: Records, ref: Ref, stated: str, job: Obj | None) -> None:
    """`job` is the answer to a write, or None just before one is made."""
    records.put(JOBS, ref[1:], [stated, job_result(job) if job else ""])


def note_cached(records: Records, ref: Ref, stated: str, job: Obj) -> None:
    """A cache that lags must not take back a result which another watch has seen."""
    if job_result(job):
        note_job(records, ref, stated, job)


async def store_result(records: Records, job: Obj) -> None:
    """Before the finalizer is released. It passes over a Job that the rule does not state."""
    if (recorded := records.get(JOBS, key_of(job))) and (result := job_result(job)):
        records.put(JOBS, key_of(job), [recorded[0], result])
        await records.flush()
