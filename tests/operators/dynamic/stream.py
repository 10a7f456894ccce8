"""A stream of 1,000 events, and rules that leave a receipt for each."""

import asyncio
import math
import time
from itertools import count

from kubewright.model.fields import IDENTITY
from kubewright.model.objects import name_of
from kubewright.model.reader import Selection
from kubewright.runtime.cache.caches import Caches
from tests.support import eventually

EVENTS = [
    ("deleted" if n % 10 == 0 else "updated" if n % 10 < 3 else "created", f"n{n}")
    for n in range(1000)
]


def receipt(event):
    return f'MERGE (r:ServiceAccount {{metadata: {{name: "{event}-" + self.name}}}})'


class Stream:
    """ConfigMaps change, and a ServiceAccount named after each event is its receipt."""

    def __init__(self, lab, **labels):
        self._lab = lab
        self._labels = labels

    async def prepare(self):
        """Needs a leader. Returns once the objects to be updated or deleted are known to it."""
        lab, existing = self._lab, [each for each in EVENTS if each[0] != "created"]
        await self._each(existing, self._create)
        for event in ("created", "updated", "deleted"):
            spec = {
                "resourceKind": "configmaps",
                "namespace": lab.namespace,
                "selector": {"matchLabels": {"to-be": event}},
                f"on{event[:-1].title()}": receipt(event),
            }
            await lab.create("dynamicoperator", event, labels=self._labels, spec=spec)
        for event in ("created", "updated", "deleted"):
            await lab.judged(event, "Watching")
        for event, name in existing:
            if event == "deleted":
                await lab.until("configmap", name, lambda obj: obj["metadata"]["finalizers"])

    async def send(self, start, stop, per_second=math.inf):
        began, turns = time.monotonic(), count()

        async def happen(event, name):
            await asyncio.sleep(began + next(turns) / per_second - time.monotonic())
            if event == "created":
                await self._create(event, name)
            elif event == "updated":
                await self._lab.patch("configmap", name, data={"at": str(time.time())})
            else:
                await self._lab.delete("configmap", name)

        await self._each(EVENTS[start:stop], happen)

    async def handled(self):
        """Returns once every event has its receipt."""
        lab = self._lab
        kind = (await lab.ref("serviceaccount")).kind
        expected = {f"{event}-{name}" for event, name in EVENTS} | {"default"}
        async with Caches(lab.client) as caches:
            receipts = await caches.open(Selection(kind, lab.namespace, fields=IDENTITY))

            def every_event_has_its_receipt():
                assert not (wrong := expected ^ set(map(name_of, receipts.all()))), sorted(wrong)
                return True

            await eventually(every_event_has_its_receipt, timeout=90)

    async def _create(self, event, name):
        await self._lab.create("configmap", name, labels={"to-be": event})

    async def _each(self, events, act):
        left = iter(events)

        async def work():
            for event, name in left:
                await act(event, name)

        await asyncio.gather(*(work() for _ in range(8)))
