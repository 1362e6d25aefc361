"""Redis misses a write or forgets it, or the store goes back in time, and no read shows it."""

import sqlite3
from contextlib import closing, contextmanager
from copy import copy

import pytest

from tests.resilience.scenes import THRESHOLD, Town, pass_time, status, wait_for_cache
from tests.support import keys
from tests.support.core import (
    CHECK_SECONDS,
    TRUST_SECONDS,
    CacheRecords,
    Unavailable,
    Update,
    open_store,
)
from tests.support.valkey import HOST, RELOADABLE, SLOTS, Link, Valkey, free_port, wait_until
from tests.support.world import AwsWorld

pytestmark = pytest.mark.usefixtures("short_rest")


@pytest.fixture
def hidden():
    """It refuses INFO, as a proxy may. Reloading its data breaks no connection."""
    user = "--user", "default", "on", "nopass", "~*", "&*", "+@all", "-info"
    with Valkey(*RELOADABLE, *user) as server:
        yield server


@contextmanager
def rolled_back(server):
    server.command("SAVE")
    yield
    server.command("DEBUG", "RELOAD", "NOSAVE")


@pytest.mark.parametrize("loss", ["a cut link", "a rollback"])
def test_no_process_serves_what_a_mutation_has_changed(open_world, hidden, loss):
    with Link(hidden) as link:
        writing = open_world(redis_url=link.url)
        reading = open_world(redis_url=link.url, clock=writing.clock)
        tom, ann, stranger = *writing.users("tom", "ann"), reading.user("stranger")
        posts = tom.post("deleted"), tom.post("draft"), ann.post("private")
        writing.drain()
        assert all(map(stranger.look_at_post, posts))

        with link.cut() if loss == "a cut link" else rolled_back(hidden):
            tom.delete(posts[0])
            tom.edit(posts[1], text="edited")
            ann.update_profile(isPrivate=True)
        if loss == "a rollback":
            writing.clock.sleep(TRUST_SECONDS)
        wait_for_cache(reading)

        assert list(map(stranger.look_at_post, posts)) == [None, {"text": "edited"}, None]


def test_a_mutation_that_cannot_outdate_the_cache_fails(open_world, own_valkey, monkeypatch):
    world = open_world(redis_url=own_valkey.url)
    tom, stranger = world.users("tom", "stranger")
    post_id, transact = tom.post("regretted"), world.app.table.transact
    assert stranger.look_at_post(post_id)

    def fail_after_the_commit(writes):
        if getattr(writes[0], "key", "?")[0] == "meta#epochs":
            raise Unavailable("The table is throttled.")
        transact(writes)

    with monkeypatch.context() as patch:
        patch.setattr(world.app.table, "transact", fail_after_the_commit)
        assert tom.try_on_post("deletePost", post_id).code == "UNAVAILABLE"
    world.drain()

    assert stranger.look_at_post(post_id) is None


def test_the_workers_invalidate_for_a_server_that_died_after_its_commit(
    open_world, own_valkey, monkeypatch
):
    world = open_world(redis_url=own_valkey.url)
    tom, ann, stranger = world.users("tom", "ann", "stranger")
    posts = tom.post("draft"), ann.post("private")
    world.drain()
    assert all(map(stranger.look_at_post, posts))

    with monkeypatch.context() as patch:
        patch.setattr(world.app.cache, "invalidate", lambda *_: None)
        tom.edit(posts[0], text="edited")
        ann.update_profile(isPrivate=True)
    world.drain()

    assert list(map(stranger.look_at_post, posts)) == [{"text": "edited"}, None]


def test_an_account_that_was_erased_while_redis_was_cut_off_is_not_served(open_world, own_valkey):
    with Link(own_valkey) as link:
        writing = open_world(redis_url=link.url)
        reading = open_world(redis_url=link.url, clock=writing.clock)
        tom, stranger = writing.user("tom"), reading.user("stranger")
        post_id = tom.post("erased")
        assert stranger.look_at_post(post_id)
        with link.cut():
            tom.delete_account()
        wait_for_cache(reading)

        assert stranger.look_at_post(post_id) is None


@pytest.mark.parametrize("worker", ["running", "started in the outage"])
def test_a_post_that_showed_during_an_outage_stays_after_it(open_world, own_valkey, worker):
    with Link(own_valkey) as link:
        town = Town(open_world(redis_url=link.url, celebrity_threshold=THRESHOLD))
        with link.cut():
            if worker != "running":
                town.world.restart()
            town.write()
            pass_time(town.world, 140)
            town.check()
        wait_for_cache(town.world)

        assert status(town.world)["pending"]
        town.check()


def test_a_delivery_that_failed_for_a_moment_resets_nobody(open_world, own_valkey):
    with Link(own_valkey) as link:
        town = Town(open_world(redis_url=link.url, celebrity_threshold=THRESHOLD))
        token = town.mira.feed().token
        with link.cut():
            town.write()
            town.world.drain()
        wait_for_cache(town.world)
        pass_time(town.world, 70)

        town.check()
        assert not town.mira.catch_up(token)["reset"]


def test_a_like_does_not_wait_while_redis_is_down(open_world, own_valkey, monkeypatch):
    world, pauses = open_world(redis_url=own_valkey.url), []
    tom, mira = world.users("tom", "mira")
    post_id = tom.post("liked")
    own_valkey.kill()
    monkeypatch.setattr(world.clock, "sleep", pauses.append)

    assert mira.on_post("like", post_id, "post { likeCount }") == {"post": {"likeCount": 1}}
    assert not pauses


def test_posts_are_cached_for_hours_and_missing_ones_are_not(open_world, own_valkey):
    tom = open_world(redis_url=own_valkey.url).user("tom")
    post_id = tom.post("kept")
    missing_id = f"p{int(post_id[1:], 16) + 1:016x}"
    assert tom.look_at_post(post_id)
    assert not tom.look_at_post(missing_id)

    with own_valkey.client() as client:
        kept, missing = (
            client.ttl(*client.keys(f"*post:{each[1:]}")) for each in (post_id, missing_id)
        )
    assert missing <= 60 < 3_600 < kept


def test_one_delivery_that_a_hidden_failover_lost_is_found(open_world, hidden):
    town = Town(open_world(redis_url=hidden.url, celebrity_threshold=THRESHOLD))
    token = town.mira.feed().token
    with rolled_back(hidden):
        town.write()
        town.delete_last_by(town.star)
        town.world.drain()
    town.world.clock.sleep(CHECK_SECONDS)

    town.check()
    assert town.mira.catch_up(token)["reset"]


@contextmanager
def undone(world, process):
    """The store is backed up before the block, and restored after it."""
    file = world.settings.data / "fanfeed.db"
    with closing(sqlite3.connect(file)) as live, closing(sqlite3.connect(":memory:")) as backup:
        live.backup(backup)
        yield
        backup.backup(live)
    if process == "restarted":
        world.restart()
    else:
        world.clock.sleep(TRUST_SECONDS)


@pytest.fixture(params=["running", "restarted"])
def process(request):
    return request.param


@pytest.fixture(params=["valkey", "valkey_cluster"])
def on_redis(request, open_world):
    world = open_world(redis_url=request.getfixturevalue(request.param).url)
    if world.settings.database_url:
        pytest.skip("It restores a SQLite file.")
    return world


def test_a_graph_version_that_repeats_after_a_restore_shows_its_own_feed(on_redis, process):
    mira, tom, ann = on_redis.users("mira", "tom", "ann")
    tom.post("by tom"), ann.post("by ann")
    on_redis.drain()
    assert mira.feed().texts == []
    with undone(on_redis, process):
        mira.follow(tom)
        before = mira.feed()
        assert before.texts == ["by tom"]

    mira.follow(ann)

    assert mira.feed().texts == ["by ann"]
    assert mira.catch_up(before.token)["reset"]


@pytest.mark.parametrize("change", ["a post", "a delete", "a profile"])
def test_one_change_that_a_restore_undid_is_not_served(on_redis, process, change):
    mira, tom = on_redis.users("mira", "tom")
    mira.follow(tom)
    tom.update_profile(displayName="Tom")
    post_id = tom.post("old")
    on_redis.drain()

    def seen():
        return mira.feed().texts, mira.look_at_user(tom, "displayName")

    backed_up = seen()
    with undone(on_redis, process):
        if change == "a post":
            tom.post("new")
            on_redis.drain()
        elif change == "a delete":
            tom.delete(post_id)
        else:
            tom.update_profile(displayName="Thomas")
        assert seen() != backed_up

    assert seen() == backed_up


def test_a_sharded_redis_that_refuses_the_cluster_command_is_used(open_world):
    user = "--user", "feed", "on", ">secret", "~*", "+@all", "-cluster"
    cluster = "--cluster-enabled", "yes", "--cluster-port", free_port()
    with Valkey(*user, *cluster, "--cluster-announce-ip", HOST) as server:
        server.command("CLUSTER", "ADDSLOTSRANGE", 0, SLOTS - 1)
        wait_until(lambda: "cluster_state:ok" in server.command("CLUSTER", "INFO"), "its slots")
        url = server.url.replace("//", "//feed:secret@")
        town = Town(open_world(redis_url=url, celebrity_threshold=THRESHOLD))

        assert status(town.world) == {"status": "ok", "pending": 0}
        assert "errorstat_CROSSSLOT" not in server.command("INFO", "errorstats")
        assert not town.mira.catch_up(town.mira.feed().token)["reset"]


def test_what_the_previous_release_did_during_an_upgrade_is_not_lost(open_world, own_valkey):
    world = open_world(redis_url=own_valkey.url)
    # Like that release, it neither writes to today's keys nor raises an epoch.
    previous = open_world(clock=world.clock)
    world.restart()
    mira, tom = world.user("mira"), previous.user("tom")
    its_heartbeat = keys.cache_shards(open_store(world.app.table).namespace)
    world.app.table.transact([Update(its_heartbeat, add={"revision": 1})])
    world.clock.sleep(CHECK_SECONDS)
    mira.follow(tom)
    deleted = tom.post("deleted")
    world.drain()
    before = mira.feed()
    assert before.texts == ["deleted"]

    tom.delete(deleted)
    tom.post("delivered elsewhere")
    previous.drain()

    assert mira.look_at_post(deleted) is None
    world.clock.sleep(301)
    assert mira.feed().texts == ["delivered elsewhere"]
    assert mira.catch_up(before.token)["reset"]


def test_follows_stay_cached_while_an_upgrade_keeps_posts_out_of_the_cache(
    open_world, own_valkey, monkeypatch
):
    world = open_world(redis_url=own_valkey.url)
    mira, tom = world.users("mira", "tom")
    its_heartbeat = keys.cache_shards(open_store(world.app.table).namespace)
    world.app.table.transact([Update(its_heartbeat, add={"revision": 1})])
    world.clock.sleep(CHECK_SECONDS)
    mira.follow(tom)
    tom.post("hello")
    world.drain()
    mira.feed()
    monkeypatch.delattr("feed_core.kernel.relationships.targets")

    assert mira.feed().texts == ["hello"]


def test_on_aws_a_release_that_leaves_no_trace_is_waited_out_too(aws, own_valkey, tmp_path):
    with closing(AwsWorld(tmp_path)) as previous:
        mira, tom = previous.users("mira", "tom")
        mira.follow(tom)
        previous.drain()
        world = copy(previous)
        world.restart(redis_url=own_valkey.url)
        mira = world.user("mira")
        assert mira.feed().texts == []

        tom.post("delivered elsewhere")
        previous.drain()
        world.clock.sleep(301)

        assert mira.feed().texts == ["delivered elsewhere"]


def test_on_aws_filling_the_cache_writes_nothing_to_the_table(aws, own_valkey, tmp_path):
    with closing(AwsWorld(tmp_path, redis_url=own_valkey.url)) as world:
        tom = world.user("tom")
        tom.post("cold")
        assert world.app.timelines.reachable()
        records = CacheRecords(world.app.table, open_store(world.app.table).namespace)
        before = records.read()

        assert tom.feed().texts == ["cold"]
        assert records.read() == before
