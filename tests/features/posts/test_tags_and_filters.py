"""Tags, `taggedPosts`, and the one filter of feeds, catch-up, profiles and channels."""

import pytest

from tests.support.bulk import write_posts
from tests.support.core import Viewer
from tests.support.world import FEED, Connection


def test_a_tag_lists_what_the_viewer_may_see_and_opens_nothing(world):
    mira, tom, ana, loud = world.users("mira", "tom", "ana", "loud")
    ana.update_profile(isPrivate=True)
    mira.on_user("mute", loud)
    for author in ana, loud:
        author.post("hidden", tags=["run"])
    first, second = tom.post("first", tags=["run", "5k"]), tom.post("second", tags=["Run"])
    world.drain()
    assert mira.texts_in("taggedPosts", tag="run") == ["first"]

    tom.edit(first, tags=["5k"])
    assert mira.texts_in("taggedPosts", tag="run") == []
    tom.edit(second, tags=["run"])
    tom.delete(first)
    world.drain()

    assert mira.texts_in("taggedPosts", tag="run") == ["second"]
    assert [row["sk"] for row in world.app.table.scan("tagged#")].count(first[1:]) == 0


@pytest.mark.parametrize("tags", [[""], ["x" * 65], list("abcdefghijk"), ["a\nb"]])
def test_bad_tags_are_refused_by_name(world, tags):
    tom = world.user("tom")

    for reply in tom.try_post("run", tags=tags), tom.send(FEED, filter={"tags": tags}):
        assert reply.code == "BAD_USER_INPUT"
        assert "tag" in reply.error["message"]


@pytest.mark.many_writes
def test_a_filtered_list_is_the_whole_list_without_what_does_not_match(world):
    mira, tom, ana, far = world.users("mira", "tom", "ana", "far")
    mira.follow(tom, ana)
    run = tom.post("run", tags=["run"])
    swim = ana.post("swim", tags=["swim"])
    tom.post("reply", replyToId=swim, tags=["run"])
    ana.repost(run)
    ana.repost(far.post("far"))
    world.drain()
    since = mira.look_at_post(swim, "createdAt")["createdAt"]

    for asked, texts in [
        ({}, ["", "reply", "swim", "run"]),
        ({"tags": ["run", "ride"]}, ["reply", "run"]),
        ({"tags": []}, []),
        # Her other repost stays a repeat, although the filter leaves its original out.
        ({"authorIds": ["ana"]}, ["", "swim"]),
        ({"excludeReplies": True, "excludeReposts": True}, ["swim", "run"]),
        ({"since": since, "tags": ["run", "swim"]}, ["reply", "swim"]),
        ({"since": "9999-01-01T00:00:00Z"}, []),
    ]:
        assert mira.walk(size=1, filter=asked).texts == texts
        assert mira.feed(last=9, filter=asked).texts == texts
    page = mira.look_at_user(
        tom, "posts(filter: {excludeReplies: true}) { edges { node { text } } }"
    )
    assert Connection(page["posts"]).texts == ["run"]


def test_catch_up_with_a_filter_returns_a_post_that_gains_the_tag(world):
    mira, tom = world.users("mira", "tom")
    mira.follow(tom)
    old = tom.post("old")
    world.drain()
    mira.feed()
    world.clock.sleep(60)
    runs = {"tags": ["run"]}
    token = mira.feed(filter=runs).token

    tom.edit(old, tags=["run"])
    tom.post("other")
    world.drain()

    assert mira.catch_up(token, filter=runs).texts == ["old"]


@pytest.mark.sqlite_only
def test_a_rare_filter_is_paid_for_once_and_notices_a_new_tag(world, monkeypatch):
    mira, tom = world.users("mira", "tom")
    mira.follow(tom)
    posted = write_posts(world.app, ["tom"] * 600)
    rare, loaded, load = {"tags": ["rare"]}, [], Viewer._load_posts
    assert mira.feed(filter=rare).ids == []

    def noting(viewer, post_ids, **options):
        loaded.extend(post_ids)
        load(viewer, post_ids, **options)

    monkeypatch.setattr(Viewer, "_load_posts", noting)

    assert mira.feed(filter=rare).ids == []
    assert len(loaded) == 21
    tom.edit(posted[400], tags=["rare"])
    assert mira.feed(filter=rare).ids == [posted[400]]


@pytest.mark.sqlite_only
def test_what_is_saved_for_invented_filters_is_bounded(world, monkeypatch):
    monkeypatch.setattr("feed_core.reading.listing.FILTER_SLOTS", 3)
    mira = world.user("mira")
    write_posts(world.app, ["mira"] * 60)

    for number in range(30):
        assert mira.feed(filter={"tags": [str(number)]}).ids == []

    assert len(list(world.app.table.scan("timeline#spans#mira"))) == 3
