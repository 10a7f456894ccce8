import pytest

from kubewright.model.objects import Ref
from kubewright.model.reader import Selection, read_one
from kubewright.runtime.cache.caches import Caches
from kubewright.runtime.controller.lineage import Maker
from kubewright.runtime.controller.loop import ControlLoop
from tests.runtime.helpers import CONFIG_MAP, ConfigMaps
from tests.support import eventually


class Idle(ControlLoop):
    """Its queue is never started, so the test makes each run itself."""

    changed = watch_lost = sync = lineage_of_run = undoing = None


async def test_the_retry_of_a_failed_run_knows_every_change_since_the_last_good_one(
    client, namespace
):
    maps = ConfigMaps(client, namespace)
    watched, first, second = [await maps.create(name) for name in ("watched", "first", "second")]
    async with Caches(client) as caches:
        loop = Idle(caches, Selection(CONFIG_MAP), Maker("test"), concurrency=1, queue_name="test")

        async def read_and_delete(reader, obj):
            assert await read_one(reader, Ref.to(CONFIG_MAP, obj))
            assert not loop.is_out_of_date(watched)
            await maps.delete(obj)
            await eventually(lambda: loop.is_out_of_date(watched))

        with loop.tracking(watched) as (reader, _):
            await read_and_delete(reader, first)
        with pytest.raises(ZeroDivisionError), loop.tracking(watched) as (reader, _):
            await read_and_delete(reader, second)
            raise ZeroDivisionError
        with loop.tracking(watched) as (_, causes):
            assert causes.deleted == {"first", "second"}
        with loop.tracking(watched) as (_, causes):
            assert not causes.deleted
