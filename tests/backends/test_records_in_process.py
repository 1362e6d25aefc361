"""On DynamoDB without Redis, each process keeps records, and none serves one that was changed."""

from contextlib import closing

import pytest

from feed_core.backends import records
from tests.support.valkey import records_from
from tests.support.world import World, with_parts

PAGE = "{ feed { edges { node { text author { displayName } } } } }"


@pytest.fixture
def worlds(tmp_path):
    """Two processes on one store."""

    def metered(backend):
        return with_parts(backend, is_metered=True)

    with (
        closing(World(tmp_path, wrap=metered)) as one,
        closing(World(tmp_path, wrap=metered, clock=one.clock)) as other,
    ):
        yield one, other


def shown(reader):
    return [(e["node"]["text"], *e["node"]["author"].values()) for e in reader.data(PAGE)["edges"]]


@pytest.mark.parametrize("most_buckets", [100, 0])
def test_a_change_in_one_process_shows_in_the_next_read_of_another(
    worlds, monkeypatch, most_buckets
):
    monkeypatch.setattr(records, "MOST_BUCKETS_AT_ONCE", most_buckets)
    one, other = worlds
    (tom, ana), reader = one.users("tom", "ana"), other.user("reader")
    reader.follow(tom, ana)
    edited, deleted, _ = tom.post("a"), tom.post("b"), ana.post("c")
    one.drain()
    assert shown(reader) == [("c", None), ("b", None), ("a", None)]

    tom.edit(edited, text="A")
    tom.delete(deleted)
    ana.update_profile(displayName="Ana")

    assert shown(reader) == [("c", "Ana"), ("A", None)]


def test_what_is_kept_is_bounded_in_bytes(worlds, monkeypatch):
    monkeypatch.setattr(records, "MOST_BYTES", 2_500)
    world, loads = worlds[0], []
    world.restart()

    def fetch(*names):
        def load(wanted):
            loads.extend(wanted)
            return dict.fromkeys(wanted, "x" * 600)

        assert records_from(world.app.cache, "post", names, load).keys() == set(names)

    for names in "ab", "ab", "cd", "ab":
        fetch(*names)

    assert "".join(loads) == "abcdab"
