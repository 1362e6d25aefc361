"""What the cache port promises: a copy never undoes a change that the cache was told of."""

import pytest

from feed_core.backends.redis.cache import RedisCache
from feed_core.kernel.errors import CacheUnavailable, Unavailable
from feed_core.kernel.ports import CACHE_SECONDS, NoCache, NoMetrics, Wanted
from tests.support.ageing import age_keys
from tests.support.valkey import Valkey, records_from, redis_client
from tests.support.world import SteppedClock


class Truth(dict):
    """Stands for the table, and notes what was asked of it."""

    def __init__(self, **values):
        super().__init__(values)
        self.asked = []

    def load(self, names):
        self.asked += names
        return {name: self[name] for name in names if name in self}

    def slowly(self, meanwhile):
        """A load that has read its values, and returns them only after `meanwhile`."""

        def load(names):
            values = self.load(names)
            meanwhile()
            return values

        return load


def cache_on(server, clock=None):
    client = redis_client(server.url)
    return RedisCache(client, clock or SteppedClock(), NoMetrics())


@pytest.fixture(params=["valkey", "valkey_cluster"])
def server(request):
    server = request.getfixturevalue(request.param)
    server.flush()
    return server


@pytest.fixture
def cache(server):
    return cache_on(server)


@pytest.fixture
def wait(server):
    with server.client() as client:
        yield lambda seconds: age_keys(client, seconds)


def test_values_come_back_as_loaded_and_are_loaded_once(cache):
    truth = Truth(empty={}, text={"text": "?\0\n😀"}, lists=[[], ["?"]], big={"n": 2**63 + 1})
    truth |= {f"{{user}} {number}": {"n": number} for number in range(1_100)}

    assert records_from(cache, "post", list(truth), truth.load) == truth
    assert records_from(cache, "post", [*truth, "text"], truth.load) == truth
    assert sorted(truth.asked) == sorted(truth)
    assert records_from(cache, "post", [], truth.load) == {}


def test_without_a_cache_every_fetch_loads():
    cache, truth = NoCache(), Truth(a=1)
    records_from(cache, "post", ["a"], truth.load)
    truth["a"] = 2

    assert records_from(cache, "post", ["a", "b"], truth.load) == {"a": 2}


def test_kinds_share_nothing(cache):
    records_from(cache, "post", ["a"], Truth(a="post").load)
    cache.invalidate("profile", ["a"])

    assert records_from(cache, "profile", ["a"], Truth(a="profile").load) == {"a": "profile"}
    assert records_from(cache, "post", ["a"], Truth().load) == {"a": "post"}


def test_what_was_missing_is_found_as_soon_as_it_exists(cache):
    truth = Truth()
    assert records_from(cache, "profile", ["a"], truth.load) == {}
    truth["a"] = 1

    assert records_from(cache, "profile", ["a"], truth.load) == {"a": 1}


def test_invalidate_drops_the_records_named_and_no_others(cache):
    records_from(cache, "post", ["a", "b"], Truth(a="old", b="old").load)

    cache.invalidate("post", ["a", "never cached"])

    assert records_from(cache, "post", ["a", "b"], Truth(a="new", b="new").load) == {
        "a": "new",
        "b": "old",
    }


@pytest.mark.parametrize("then", ["nothing", "a flush", "a newer fill", "a minute"])
def test_a_slow_fill_cannot_undo_an_invalidation(server, cache, wait, then):
    truth = Truth(a="old")

    def change():
        truth["a"] = "new"
        cache.invalidate("post", ["a"])
        if then == "a flush":
            server.flush()
        elif then == "a newer fill":
            records_from(cache, "post", ["a"], truth.load)
        elif then == "a minute":
            wait(CACHE_SECONDS)

    records_from(cache, "post", ["a"], truth.slowly(change))

    assert records_from(cache, "post", ["a"], truth.load) == {"a": "new"}


def test_a_fetch_that_starts_after_an_invalidation_does_not_wait_for_an_older_fill(cache):
    truth, seen = Truth(a="old"), {}

    def change_and_read():
        truth["a"] = "new"
        cache.invalidate("post", ["a"])
        seen.update(records_from(cache, "post", ["a"], truth.load))

    records_from(cache, "post", ["a"], truth.slowly(change_and_read))

    assert seen == {"a": "new"}


@pytest.mark.parametrize("fill_seconds", [0, 1, 30])
def test_a_count_that_the_cache_missed_shows_within_a_minute(cache, wait, fill_seconds):
    truth = Truth(a="old")

    def change_unannounced():
        truth["a"] = "new"
        wait(fill_seconds)

    records_from(cache, "count", ["a"], truth.slowly(change_unannounced))
    wait(CACHE_SECONDS - fill_seconds)

    assert records_from(cache, "count", ["a"], truth.load) == {"a": "new"}


def test_a_copy_can_be_given_a_longer_life(cache, wait):
    records_from(cache, "graph", ["a"], Truth(a="old").load, 900)
    wait(800)
    assert records_from(cache, "graph", ["a"], Truth(a="new").load, 900) == {"a": "old"}
    wait(100)
    assert records_from(cache, "graph", ["a"], Truth(a="new").load, 900) == {"a": "new"}


def test_a_fill_that_never_ends_holds_nobody_up_for_long(server, wait):
    def fail(_):
        raise Unavailable

    clock, truth = SteppedClock(0), Truth(a=1)
    cache = cache_on(server, clock)
    with pytest.raises(Unavailable):
        records_from(cache, "post", ["a"], fail)

    assert records_from(cache, "post", ["a"], truth.load) == {"a": 1}
    assert clock.now() < 0.5
    wait(5)
    records_from(cache, "post", ["a"], truth.load)
    assert records_from(cache, "post", ["a"], fail) == {"a": 1}


def test_a_cache_that_dies_mid_fetch_is_read_around_but_cannot_invalidate():
    with Valkey() as server:
        cache, truth = cache_on(server), Truth(a=1, b=2)
        records_from(cache, "post", ["a"], truth.load)

        assert records_from(cache, "post", ["a", "b"], truth.slowly(server.kill)) == truth
        assert records_from(cache, "post", ["a", "b"], truth.load) == truth
        with pytest.raises(CacheUnavailable):
            cache.invalidate("post", ["a"])


def test_kinds_that_are_fetched_together_each_load_only_what_they_lack(cache):
    posts, graphs = Truth(a="post a", b="post b"), Truth(a="graph a", c="graph c")
    records_from(cache, "post", ["b"], posts.load)
    records_from(cache, "graph", ["a"], graphs.load)
    wanted = (
        Wanted("post", ["a", "gone", "a", "b"], posts.load),
        Wanted("profile", [], Truth().load),
        Wanted("graph", ["a", "c"], graphs.load),
    )

    assert cache.fetch(*wanted) == cache.fetch(*wanted) == [posts, {}, graphs]
    assert (posts.asked, graphs.asked) == (["b", "a", "gone", "gone"], ["a", "c"])
