"""Hot values are read from copies all over a cluster, and a copy is never behind a write."""

import random

import pytest
from redis.crc import key_slot

from feed_core.backends.redis import TOP_IDS, RedisTimelines, TimelinesWithCopiedLists, generations
from feed_core.backends.redis import cache as redis_cache
from feed_core.backends.redis.cache import RedisCache
from feed_core.backends.redis.topology import COPIES, Keys
from feed_core.kernel import ids
from feed_core.kernel.ids import Window
from feed_core.kernel.ports import Clock, NoMetrics, Patch, source_list
from feed_core.kernel.settings import Settings
from feed_core.timelines.pull import merge
from tests.support.valkey import records_from, redis_client

STAR = source_list("star")


@pytest.fixture
def client(valkey_cluster, monkeypatch):
    monkeypatch.setattr(generations, "CHECK_SECONDS", 3_600)
    valkey_cluster.flush()
    return redis_client(valkey_cluster.url)


@pytest.fixture
def timelines(client):
    return TimelinesWithCopiedLists(client, Settings(timeline_size=100), Clock())


def in_every_process(client, read):
    """Processes differ only in the copy that they read."""
    answers = []
    for copy in range(COPIES):
        client.keys.own_copy = copy
        answers.append(read())
    return answers


def build(timelines, name, post_ids, build_id=1):
    timelines.begin({name: None}, build_id)
    timelines.merge([Patch(name, build_id, post_ids, ready=True)])


def reads_and_scripts_run(cluster, action):
    for node in cluster.nodes:
        node.command("CONFIG", "RESETSTAT")
    action()
    stats = [node.command("INFO", "commandstats") for node in cluster.nodes]
    return [
        (name, each[name]["calls"])
        for each in stats
        for name in each
        if "mget" in name or "eval" in name
    ]


def test_every_tag_has_a_slot_of_its_own():
    prefixes = Keys("test", lambda: True).prefixes

    assert len(set(map(key_slot, prefixes))) == len(prefixes) == 592


def test_two_hundred_lists_are_read_with_one_command(valkey_cluster, timelines):
    names = [source_list(str(number)) for number in range(200)]
    timelines.begin(dict.fromkeys(names), build_id=1)
    posts = [range(1 + at, 6_001, 200) for at in range(200)]
    timelines.merge(
        [Patch(name, 1, own, ready=True) for name, own in zip(names, posts, strict=True)]
    )
    timelines.deliver(names[:1], 7_000, arrival=9)
    timelines.read(names, Window(21))

    def read_a_page_and_catch_up():
        page = merge(Window(21), (each.ids for each in timelines.read(names, Window(21))))
        assert page == [7_000, *range(6_000, 5_980, -1)]
        assert [id_ for each in timelines.arrivals(names, 9) for id_ in each.ids] == [7_000]

    assert reads_and_scripts_run(valkey_cluster, read_a_page_and_catch_up) == [("cmdstat_mget", 2)]


def test_every_copy_of_a_list_shows_each_write_at_once(valkey_cluster, client, timelines):
    def everywhere():
        return in_every_process(client, lambda: timelines.read([STAR], Window(9))[0])

    build(timelines, STAR, [1])
    everywhere()
    assert all(node.command("KEYS", "*copy:*") for node in valkey_cluster.nodes)

    for write in (
        lambda: timelines.deliver([STAR], 3, arrival=1),
        lambda: timelines.merge([Patch(STAR, 1, [2])]),
        lambda: timelines.touch([STAR]),
        lambda: timelines.begin({STAR: 1}, build_id=2),
        lambda: timelines.merge([Patch(STAR, 2, [4], ready=True)]),
        lambda: timelines.discard([STAR]),
    ):
        write()
        (itself,) = RedisTimelines.read(timelines, [STAR], Window(9))
        copies = [each and each._replace(ids=tuple(each.ids)) for each in everywhere()]
        assert copies == [itself] * COPIES


def test_any_window_and_any_arrivals_are_the_same_as_from_the_lists(timelines):
    draw = random.Random(1)
    names = [source_list(str(number)) for number in range(6)]
    for name, size in zip(names, (0, 1, TOP_IDS, TOP_IDS + 1, 70, 100), strict=True):
        build(timelines, name, draw.sample(range(1, 500), size))

    for now in range(1, 150):
        if now % 3 == 0:
            timelines.deliver([draw.choice(names)], draw.randrange(450, 520), now)
        chosen = draw.sample(names, draw.randint(1, 6))
        above, below = draw.choice([0, draw.randrange(500)]), draw.choice([ids.END, 490, 300])
        window = Window(draw.choice([0, 1, 21, 60]), above, below, draw.random() < 0.3)
        since = now - draw.randrange(min(now, 12))
        pages = [
            merge(window, (each.ids for each in kind.read(timelines, chosen, window)))
            for kind in (TimelinesWithCopiedLists, RedisTimelines)
        ]
        assert pages[0] == pages[1]
        assert timelines.arrivals(chosen, since) == RedisTimelines.arrivals(
            timelines, chosen, since
        )


def test_the_copy_of_an_evicted_list_crowds_nothing_out_of_a_page(timelines, monkeypatch):
    monkeypatch.setattr("feed_core.timelines.pull.WAVE", 1)
    others = {source_list("newer"): [6], source_list("older"): [5]}
    for name, post_ids in others.items():
        build(timelines, name, post_ids)
    build(timelines, STAR, range(10, 10 + 2 * TOP_IDS))
    timelines.read([STAR], Window(1))
    RedisTimelines.discard(timelines, [STAR])

    star, *found = timelines.read([STAR, *others], Window(TOP_IDS + 1))

    assert (star, [list(each.ids) for each in found]) == (None, [[6], [5]])


def test_a_record_on_most_pages_is_copied_and_invalidated_everywhere(
    valkey_cluster, client, monkeypatch
):
    monkeypatch.setattr(redis_cache, "FETCHES_PER_COUNT", 20)
    cache = RedisCache(client, Clock(), NoMetrics(), copied=["post"])

    def fetch(names, value):
        return records_from(cache, "post", names, lambda asked: dict.fromkeys(asked, value))

    for number in range(20):
        fetch(["hot", f"cold {number}"], "old")
    in_every_process(client, lambda: fetch(["hot", "cold 0"], "old"))
    copies = [key for node in valkey_cluster.nodes for key in node.command("KEYS", "*copy:*")]
    assert [key.partition("copy:")[2] for key in copies] == ["post:hot"] * COPIES

    # By a process that has never read it.
    RedisCache(client, Clock(), NoMetrics(), copied=["post"]).invalidate("post", ["hot"])

    assert in_every_process(client, lambda: fetch(["hot"], "new")) == [{"hot": "new"}] * COPIES
