"""s3store: testing a bucket, and asking it on behalf of the other reconcilers."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import TypeVar

import kubewright as kw
from kubewright.kinds import Secret
from kubewright.operators.eevee.api import S3SecretKeyRef, S3Store, S3StoreReference, S3StoreStatus
from kubewright.operators.eevee.backup.layout import Archives
from kubewright.operators.eevee.references import secret_name, value_of
from kubewright.operators.s3.bucket import Bucket, BucketError

R = TypeVar("R")

TIMEOUT = 180
"""Seconds for a reconciler that asks a store, whose client has its own retries."""
RETRY = timedelta(seconds=30)
_RETEST = timedelta(minutes=5)
# Not the event loop's own threads, which it needs to look up the API server's name.
_THREADS = ThreadPoolExecutor(8, "s3")


@kw.reconciler(S3Store, timeout=TIMEOUT)
async def stores(it: S3Store, cluster: kw.Cluster) -> kw.Outcome[S3StoreStatus]:
    await ask(it, cluster, lambda archives: archives.bucket.check(), failure="ConnectionFailed")
    now, tested = kw.now().replace(microsecond=0), it.status.last_connection_test
    if not (it.ready and tested and now < tested + _RETEST):  # so a restart writes nothing
        tested = now
    status = S3StoreStatus(last_connection_test=tested)
    return kw.Ready(status, reason="ConnectionSuccessful", recheck=min(tested, now) + _RETEST)


async def ready_store(reference: S3StoreReference, cluster: kw.Cluster) -> S3Store:
    store = await cluster.need(S3Store, reference.name)
    if not store.ready:
        said = store.status.condition("Ready")
        reason = "S3StoreInvalid" if store.status.condition("Stalled") else "S3StoreNotReady"
        why = said.message if said and said.status == "False" else "it has not been tested yet"
        raise kw.Waiting(reason, f"S3Store {store.name} is not ready: {why}")
    return store


async def ask(
    store: S3Store,
    cluster: kw.Cluster,
    question: Callable[[Archives], R],
    failure: str = "S3StoreNotReady",
) -> R:
    """The bucket's answer. Raises Waiting, for the reason `failure`, if it gives none."""
    spec = store.spec
    access_id = await _credential(spec.access_id, cluster)
    secret_key = await _credential(spec.access_key, cluster)

    def connect_and_ask() -> R:
        options = spec.model_dump(by_alias=False, exclude={"access_id", "access_key"})
        options["prefix"] = spec.prefix or ""
        return question(Archives(Bucket(access_id=access_id, secret_key=secret_key, **options)))

    try:
        return await asyncio.get_running_loop().run_in_executor(_THREADS, connect_and_ask)
    except BucketError as error:
        raise kw.Waiting(failure, str(error), recheck=RETRY) from None


async def _credential(credential: S3SecretKeyRef, cluster: kw.Cluster) -> str:
    reference = credential.secret_key_ref
    secret = await cluster.need(Secret, secret_name(reference.secret, cluster.namespace))
    return value_of(secret, reference.key)
