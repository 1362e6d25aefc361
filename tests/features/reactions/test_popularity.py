"""What everyone does at once must not all land on one item of the table."""

from collections import Counter

import pytest

from feed_cli.importing import import_follows
from tests.support import keys
from tests.support.core import counters
from tests.support.likes import write_likes
from tests.support.world import PAGE_INFO, World

NUMBERS = "likeCount replyCount repostCount author { followerCount }"


@pytest.fixture
def world(tmp_path, valkey, monkeypatch):
    monkeypatch.setattr(counters, "SPREAD_AT", 2)
    world = World(tmp_path, redis_url=valkey.url)
    yield world
    world.close()


def watch_reads(world, monkeypatch):
    """Counts the items read from now on, by partition."""
    table, reads = world.app.table, Counter()
    get, get_many = table.get, table.get_many

    def noting(wanted):
        wanted = list(wanted)
        reads.update(partition for partition, _ in wanted)
        return wanted

    monkeypatch.setattr(table, "get", lambda key: get(*noting([key])))
    monkeypatch.setattr(table, "get_many", lambda wanted: get_many(noting(wanted)))
    return reads


def test_a_like_of_a_popular_post_reads_two_items_of_its_count_and_not_the_post(world, monkeypatch):
    star, *fans = world.users("star", *(f"fan {number}" for number in range(8)))
    post_id = star.post("hello")
    for fan in fans[:3]:
        fan.on_post("like", post_id, "post { likeCount }")
    world.drain()
    reads = watch_reads(world, monkeypatch)

    for count, fan in enumerate(fans[3:], 4):
        assert fan.on_post("like", post_id, "post { likeCount }") == {"post": {"likeCount": count}}
        assert star.look_at_post(post_id, "likeCount") == {"likeCount": count}
    world.drain()

    assert sum(reads[name] for name in reads if name.startswith("count#")) == 2 * 5
    assert reads[keys.post(int(post_id[1:], 16))[0]] == 0


def test_a_count_stays_on_one_item_until_it_changes_fast(world):
    star, *fans = world.users("star", *(f"fan {number}" for number in range(7)))

    def items_after_follows(followers, seconds_apart):
        for fan in followers:
            world.clock.sleep(seconds_apart)
            fan.follow(star)
        return len(list(world.app.table.scan("count#")))

    assert items_after_follows(fans[:5], counters.RUN_SECONDS + 1) == 1
    assert items_after_follows(fans[5:], 1) == 2
    assert star.data("{ me { followerCount } }") == {"followerCount": 7}


def test_every_cached_count_is_right_at_once_as_it_spreads_and_shrinks(world):
    star, *fans = world.users("star", *(f"fan {number}" for number in range(5)))
    post_id = star.post("hello")

    def check(count):
        assert star.look_at_post(post_id, NUMBERS) == {
            **dict.fromkeys(("likeCount", "replyCount", "repostCount"), count),
            "author": {"followerCount": count},
        }

    check(0)
    replies = []
    for count, fan in enumerate(fans, 1):
        fan.follow(star)
        fan.on_post("like", post_id)
        fan.repost(post_id)
        replies.append(fan.post("reply", replyToId=post_id))
        check(count)
    for done, (fan, reply) in enumerate(zip(fans, replies, strict=True), 1):
        if done % 2:
            fan.unfollow(star)
            fan.on_post("unlike", post_id)
            fan.on_post("unrepost", post_id)
            fan.delete(reply)
        else:
            fan.delete_account()
            world.drain()
        check(len(fans) - done)


def test_a_warm_profile_reads_only_the_viewers_own_partitions(world, monkeypatch):
    star, fan = world.users("star", "fan")
    star.follow(fan)
    star.post("hello")
    fields = """followsViewer viewerRequested viewerBlocks followingCount isCelebrity
      posts { edges { node { viewerLiked } } }"""
    fan.look_at_user(star, fields)
    reads = watch_reads(world, monkeypatch)

    assert fan.look_at_user(star, fields)["followsViewer"]

    assert {keys.tail(partition) for partition in reads} == {"fan"}


def test_a_cached_following_count_is_right_at_once(world):
    star, fan, other = world.users("star", "fan", "other")
    steps = [
        (lambda: star.follow(fan), 1),
        (lambda: import_follows(world.app, [("star", "other")]), 2),
        (lambda: fan.on_user("removeFollower", star), 1),
        (lambda: (other.delete_account(), world.drain()), 0),
    ]

    for step, count in steps:
        step()
        assert fan.look_at_user(star, "followingCount") == {"followingCount": count}


def test_the_likes_of_a_deleted_post_are_passed_over_without_a_read_for_each(world, monkeypatch):
    star, *fans = world.users("star", *(f"fan {number}" for number in range(5)))
    post_id = star.post("hello")
    for fan in fans:
        fan.on_post("like", post_id)
    world.drain()
    star.delete(post_id)
    reads = watch_reads(world, monkeypatch)

    assert star.data("{ notifications { edges { cursor } } }") == {"edges": []}

    assert set(reads) - {"meta#shards", "meta#epochs"} == {"account#star", "post#" + post_id[1:]}


@pytest.mark.parametrize("used", [1, 3, 32])
def test_likers_are_paged_exactly_however_they_fall_on_the_shards(world, monkeypatch, used):
    star, fans = world.user("star"), [f"fan {number:02}" for number in range(60)]
    post_id = star.post("hello")
    with monkeypatch.context() as patch:
        patch.setattr(counters, "SHARDS", counters.SHARDS[:used])
        write_likes(world.app, post_id, fans[::-1])
    query = f"""query($id: ID!, $first: Int, $after: String) {{ post(id: $id) {{
      likers(first: $first, after: $after) {{ edges {{ node {{ userId }} }} {PAGE_INFO} }} }} }}"""

    for size in 2, 20, 100:
        pages, info = [], {"hasNextPage": True, "endCursor": None}
        while info["hasNextPage"]:
            page = star.data(query, id=post_id, first=size, after=info["endCursor"])["likers"]
            pages.append([edge["node"]["userId"] for edge in page["edges"]])
            info = page["pageInfo"]

        assert pages == [fans[start : start + size] for start in range(0, len(fans), size)]
