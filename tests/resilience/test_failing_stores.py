"""A failing timeline store costs only speed, and /health tells of it and of failing writes."""

import pytest

from tests.resilience.scenes import THRESHOLD, Tally, Town, pass_time, recover, status
from tests.support.core import (
    RECENT_SECONDS,
    SECONDS_BETWEEN_PROBES,
    CacheUnavailable,
    DeadLetter,
    SetupError,
    Unavailable,
    Window,
    deliver,
    fan_out,
    home_timeline,
    put_dead_letter,
    recount_dead_letters,
    remove_dead_letter,
    source_list,
)
from tests.support.counting import READS, CountingTable
from tests.support.valkey import records_from
from tests.support.world import with_parts

HEALTHY = {"status": "ok", "pending": 0}
WRITES = "transact", "write_many"


class FailingTable(CountingTable):
    failing, error = (), Unavailable

    def transact(self, writes):
        self.__getattr__("transact")(writes)

    def __getattr__(self, name):
        if name not in self.failing:
            return super().__getattr__(name)
        self.calls[name] += 1

        def fail(*_):
            raise self.error("It failed.")

        return fail


@pytest.fixture
def metrics():
    return Tally()


@pytest.fixture
def world(open_world, metrics):
    def wrap(backend):
        tables = FailingTable(backend.table), FailingTable(backend.timeline_table)
        return with_parts(backend, table=tables[0], timeline_table=tables[1])

    return open_world(wrap=wrap, metrics=metrics, celebrity_threshold=THRESHOLD)


@pytest.mark.parametrize(
    ("failing", "error"),
    [
        (READS + WRITES, Unavailable),
        (READS, Unavailable),
        (WRITES, Unavailable),
        (READS + WRITES, SetupError),
    ],
    ids=["throttled", "reads throttled", "full", "deleted"],
)
def test_a_failing_table_of_timelines_costs_only_speed(world, metrics, failing, error):
    town, timelines = Town(world), world.app.backend.timeline_table
    # Ann has no timeline, and Mira's lacks her own newest post.
    world.app.timelines.discard([home_timeline("ann")])
    town.write()
    timelines.failing, timelines.error = failing, error

    for reader in town.mira, town.readers[1]:
        assert reader.walk().texts == town.texts_for(reader)
    assert status(world)["status"] == "degraded"
    assert metrics["CacheErrors"] > 0

    timelines.failing = ()
    recover(world)
    town.check()


def test_a_failing_table_of_timelines_is_not_asked_again_at_once(world):
    town, timelines = Town(world), world.app.backend.timeline_table
    timelines.failing = READS
    timelines.calls.clear()

    town.check()

    assert timelines.reads == 1


def test_one_failing_shard_affects_only_its_own_keys(open_world, valkey_cluster, short_rest):
    world = open_world(redis_url=valkey_cluster.url, celebrity_threshold=THRESHOLD)
    town, timelines, cache = Town(world), world.app.timelines, world.app.cache
    names = [home_timeline(str(number)) for number in range(60)]
    timelines.begin(dict.fromkeys(names), build_id=1)
    records_from(cache, "post", names, lambda asked: dict.fromkeys(asked, "cached"))
    failing = valkey_cluster.primaries[1]

    def held(kind):
        return {key.partition("}" + kind)[2] for key in failing.command("KEYS", f"*}}{kind}h:*")}

    lost_timelines, lost_records = held("") & set(names), held("post:") & set(names)
    assert lost_timelines and lost_records
    failing.command("CONFIG", "SET", "maxmemory", 1)
    try:
        assert status(world)["status"] == "degraded"
        with pytest.raises(Unavailable):
            timelines.deliver(names, post_id=5, arrival=1)
        found = [each and list(each.ids) for each in timelines.read(names, Window(9))]
        assert found == [None if name in lost_timelines else [5] for name in names]
        assert records_from(cache, "post", names, lambda asked: dict.fromkeys(asked, "loaded")) == {
            name: "loaded" if name in lost_records else "cached" for name in names
        }
        town.write()
        pass_time(world, 0)
        town.check()
    finally:
        failing.command("CONFIG", "SET", "maxmemory", 0)
    recover(world)
    town.check()


def test_a_slow_store_is_not_given_every_delivery_twice(world, monkeypatch):
    batches = []

    def slowly(names, post_id, arrival):
        world.clock.sleep(4)
        batches.append((names, world.clock.now() - arrival))
        return len(names)

    monkeypatch.setattr(world.app.timelines, "deliver", slowly)
    names = [home_timeline(str(number)) for number in range(500)]

    deliver(world.app, names, post_id=5)

    assert sum(len(batch) for batch, _ in batches) == 600
    assert [name for batch, lateness in batches if lateness < 2.5 for name in batch] == names


def test_health_is_degraded_while_the_table_takes_no_writes(world):
    assert status(world) == HEALTHY
    world.app.table.failing = WRITES
    world.clock.sleep(SECONDS_BETWEEN_PROBES)
    assert status(world)["status"] == "degraded"

    world.app.table.failing = ()
    assert status(world) == HEALTHY


def test_health_is_degraded_if_the_probe_fits_on_the_disk_and_a_post_does_not(world):
    mira = world.user("mira")
    world.app.table.failing = ["transact"]

    assert mira.try_post("too much").code == "UNAVAILABLE"

    assert status(world)["status"] == "degraded"
    world.clock.sleep(RECENT_SECONDS)
    assert status(world) == HEALTHY


def test_health_costs_one_read_and_a_write_a_second(world):
    table = world.app.table
    table.calls.clear()

    for _ in range(10):
        assert status(world) == HEALTHY

    assert table.calls == {"get_many": 10, "write_many": 1}


def test_pending_is_never_zero_while_a_dead_letter_waits(world, monkeypatch):
    table = world.backend.table
    letter = DeadLetter("dead", "job", "{}", "KeyError", failed_at=1)
    put_dead_letter(table, letter)
    assert status(world)["pending"] == 1
    remove_dead_letter(table, letter)
    transact = table.transact

    def fail_again_first(writes):
        put_dead_letter(table, letter)
        transact(writes)

    with monkeypatch.context() as patch:
        patch.setattr(table, "transact", fail_again_first)
        recount_dead_letters(table)
    assert status(world)["pending"] == 1

    remove_dead_letter(table, letter)
    world.drain()
    assert status(world) == HEALTHY


def test_a_big_fan_out_does_not_wait_for_its_authors_own_keys(world, monkeypatch):
    monkeypatch.setattr(fan_out, "SMALL_AUDIENCE", 0)
    town, working, delivered = Town(world), world.app.timelines.deliver, []

    def without_toms_shard(names, post_id, arrival):
        if source_list("tom") in names:
            raise CacheUnavailable("Redis is out of reach.")
        delivered.extend(names)
        return working(names, post_id, arrival)

    town.tom.feed()
    with monkeypatch.context() as patch:
        patch.setattr(world.app.timelines, "deliver", without_toms_shard)
        town.tom.post("new")
        pass_time(world, 300)

    assert delivered == [home_timeline("mira")]
    assert status(world)["pending"] == 1
    recover(world)
    (own,) = world.app.timelines.read([home_timeline("tom")], Window(9))
    assert len(own.ids) == 5
