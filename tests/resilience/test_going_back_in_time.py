"""A cache that returns with old data is noticed, with no operator and no repair."""

import pytest

from tests.resilience.scenes import THRESHOLD, Town, status, wait_for_cache
from tests.support.core import (
    BEAT_SECONDS,
    CHECK_SECONDS,
    CacheRecords,
    Patch,
    Unavailable,
    Window,
    home_timeline,
    open_store,
    run_audit,
)
from tests.support.valkey import HOST, RELOADABLE, Valkey, records_from, wait_until

HOME = home_timeline("nobody")


@pytest.fixture
def open_town(open_world):
    return lambda server: Town(open_world(redis_url=server.url, celebrity_threshold=THRESHOLD))


@pytest.fixture
def town(open_town, own_valkey):
    return open_town(own_valkey)


@pytest.fixture
def hidden():
    """It refuses INFO, as a proxy may. Reloading its data breaks no connection."""
    user = "--user", "default", "on", "nopass", "~*", "&*", "+@all", "-info"
    with Valkey(*RELOADABLE, *user) as server:
        yield server


def generation(world):
    table = world.app.table
    return CacheRecords(table, open_store(table).namespace).read().by_shard()[0].generation


def change_everything(town):
    """Returns a sync token from before."""
    token = town.mira.feed().token
    town.delete_last_by(town.tom)
    town.star.update_profile(displayName="Star")
    town.write()
    town.world.drain()
    return token


def check_everything(town, token):
    town.check()
    assert town.mira.look_at_user(town.star, "displayName") == {"displayName": "Star"}
    assert town.mira.catch_up(token)["reset"]
    assert status(town.world) == {"status": "ok", "pending": 0}


@pytest.mark.parametrize("process", ["running", "started later"])
def test_a_restart_from_a_snapshot_is_noticed_by_the_first_read(town, own_valkey, process):
    snapshot = own_valkey.snapshot()
    token = change_everything(town)

    own_valkey.restore(snapshot)
    if process == "started later":
        town.world.restart()

    check_everything(town, token)


def test_a_lagging_replica_that_is_promoted_is_noticed_by_the_first_read(town, own_valkey):
    replica = own_valkey.lagging_replica()
    token = change_everything(town)

    own_valkey.fail_over_to(replica)

    assert own_valkey.command("DBSIZE") > 0
    check_everything(town, token)


def replicate(replica, primary):
    replica.command("REPLICAOF", HOST, primary.port)
    wait_until(lambda: replica.command("INFO")["master_link_status"] == "up", "the replica")


def test_a_lagging_replica_is_noticed_even_if_the_old_primary_takes_over_again(open_town):
    quick = "--repl-diskless-sync-delay", 0
    with Valkey(*quick) as primary, Valkey(*quick) as replica:
        town = open_town(primary)
        replicate(replica, primary)
        replica.command("REPLICAOF", "NO", "ONE")
        token = change_everything(town)

        # The same run of the same server, at the same address, with the replica's old data.
        replicate(primary, replica)
        primary.command("REPLICAOF", "NO", "ONE")
        town.world.restart()

        check_everything(town, token)


def test_a_server_that_lost_nothing_keeps_its_timelines(town, own_valkey):
    token = town.mira.feed().token

    for seconds in 1, BEAT_SECONDS, 3_600, -60, 61:
        own_valkey.command("CLIENT", "KILL", "TYPE", "NORMAL")
        town.world.clock.sleep(seconds)
        town.world.restart()
        town.check()

    assert not town.mira.catch_up(token)["reset"]


def test_a_hidden_server_is_noticed_by_its_heartbeat(open_town, hidden):
    town = open_town(hidden)
    hidden.command("SAVE")
    token = change_everything(town)
    town.world.clock.sleep(60)
    run_audit(town.world.app)

    hidden.command("DEBUG", "RELOAD", "NOSAVE")
    town.world.clock.sleep(CHECK_SECONDS)

    check_everything(town, token)


def test_a_process_that_has_yet_to_hear_of_a_loss_delivers_to_the_new_timelines(open_town, hidden):
    town = open_town(hidden)
    world, unaware = town.world, town.world.workers
    hidden.flush()
    world.restart()
    town.check()
    token, risen = town.mira.feed().token, generation(world)

    town.write()
    unaware.drain()

    town.check()
    assert set(town.texts_for(town.mira)[:3]) <= set(town.mira.catch_up(token).texts)
    assert generation(world) == risen


def test_a_loss_is_still_found_if_the_first_to_see_it_cannot_record_it(
    open_town, hidden, monkeypatch
):
    def refuse(writes):
        raise Unavailable("The table is throttled.")

    town = open_town(hidden)
    hidden.command("SAVE")
    town.world.clock.sleep(CHECK_SECONDS)
    token = change_everything(town)
    hidden.command("DEBUG", "RELOAD", "NOSAVE")
    town.world.clock.sleep(CHECK_SECONDS)

    with monkeypatch.context() as patch:
        patch.setattr(town.world.app.table, "transact", refuse)
        town.check()

    check_everything(town, token)


@pytest.mark.usefixtures("short_rest")
def test_a_build_that_straddles_a_restore_is_not_trusted(open_world, own_valkey):
    timelines = open_world(redis_url=own_valkey.url).app.timelines
    timelines.begin({HOME: None}, build_id=1)
    snapshot = own_valkey.snapshot()
    assert timelines.deliver([HOME], post_id=5, arrival=1) == 1

    own_valkey.restore(snapshot)
    timelines.merge([Patch(HOME, build_id=1, ids=[4], ready=True)])

    assert timelines.read([HOME], Window(9)) == [None]


@pytest.mark.usefixtures("short_rest")
def test_a_fill_that_straddles_a_restore_is_not_kept(open_world, own_valkey):
    world = open_world(redis_url=own_valkey.url)
    cache = world.app.cache

    def load_as_it_is_deleted(names):
        snapshot = own_valkey.snapshot()
        cache.invalidate("post", names)
        own_valkey.restore(snapshot)
        wait_for_cache(world)
        return {"a": "live"}

    records_from(cache, "post", ["a"], load_as_it_is_deleted)

    assert records_from(cache, "post", ["a"], lambda _: {"a": "deleted"}) == {"a": "deleted"}
