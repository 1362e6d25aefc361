"""Long reads are paid for once, and what is remembered of them never makes a page wrong."""

from dataclasses import replace
from itertools import count
from pkgutil import resolve_name
from random import Random
from unittest.mock import Mock

import pytest

from feed_cli.importing import PostRow, import_follows, import_posts
from tests.support import keys
from tests.support.bulk import write_posts
from tests.support.core import (
    REQUEST_SECONDS,
    Caller,
    FeedListing,
    Post,
    Unavailable,
    Viewer,
    deliver,
    home_timeline,
    ids,
    invalidate,
    ports,
    posts,
    set_suspended,
)
from tests.support.world import FEED, Person

pytestmark = pytest.mark.sqlite_only

RUN = 60
PAST_THE_OVERLAP = 7
ADMIN = Caller("admin", is_admin=True)


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr("feed_core.reading.listing.MANY", 3)
    monkeypatch.setattr("feed_core.reading.feed_listing.LEAST_READ_AHEAD", 1)
    monkeypatch.setattr("feed_core.reading.listing.LARGEST_BATCH", 10)
    monkeypatch.setattr("feed_core.reading.spans.LONGEST_LISTED", 25)


@pytest.fixture
def loaded(monkeypatch):
    """The ids of the entries that were loaded to see whether they show."""
    seen, live = set(), Viewer._load_posts

    def noting(viewer, post_ids, **options):
        seen.update(post_ids)
        return live(viewer, post_ids, **options)

    monkeypatch.setattr(Viewer, "_load_posts", noting)
    return seen


class Chatter:
    """Mira follows Tom, whose two posts lie below a run of his replies to a stranger."""

    def __init__(self, world, **run):
        self.world = world
        self.mira, self.tom, self.stranger = world.users("mira", "tom", "stranger")
        self.mira.follow(self.tom)
        self.question = self.stranger.post("question")
        self.tom.post("first")
        self.tom.post("second")
        world.drain()
        world.clock.sleep(60)
        self.parent = ids.from_text(self.question[1:])
        run = run or {"reply_to": self.parent, "reply_to_author": "stranger"}
        self.run = write_posts(world.app, ["tom"] * RUN, **run)
        # Always hidden, so that a read turns to its spans even when the run shows.
        world.clock.sleep(1)
        write_posts(world.app, ["tom"] * 6, reply_to=1, reply_to_author="nobody")
        self.inside = ids.from_text(self.run[RUN // 2][1:]) + 1

    @classmethod
    def reposting(cls, world):
        """The run is of reposts of one post by "far", so that only the oldest can show."""
        original = ids.from_text(world.user("far").post("original")[1:])
        chatter = cls(world, reply_to=None)
        reposts = [Post(ids.from_text(id_[1:]), "tom", repost_of=original) for id_ in chatter.run]
        world.app.table.write_many(map(posts.to_item, reposts))
        return chatter

    def top(self):
        return self.mira.feed(first=2).texts

    def remember(self):
        assert self.top() == ["second", "first"]
        assert self.world.app.table.query(keys.spans_of("mira"))
        return self

    def post_inside(self, author, monkeypatch):
        """A post whose id falls in the run, as a slow commit or a backdated post has."""
        with monkeypatch.context() as patch:
            patch.setattr(ids, "next_id", lambda now, after: self.inside)
            author.post("inside")


@pytest.mark.parametrize("mode", ["push", "pull"])
def test_a_hidden_run_is_paid_for_once_by_all_processes_and_new_posts_keep_it_so(
    make_world, mode, loaded
):
    world = make_world(timeline_size=20, mode=mode)
    chatter = Chatter(world).remember()
    assert len(loaded) > RUN
    world.restart()
    chatter.tom.post("new")
    world.drain()
    world.clock.sleep(3_600)
    loaded.clear()

    page = chatter.mira.feed(first=2)

    assert page.texts == ["new", "second"]
    assert chatter.mira.feed(after=page.info["endCursor"], first=2).texts == ["first"]
    assert len(loaded) < RUN / 4


def test_a_run_that_has_only_just_overflowed_the_timeline_is_paid_for_once(make_world, loaded):
    world = make_world(timeline_size=20)
    chatter = Chatter(world)
    chatter.mira.feed(last=1)
    for post_id in chatter.run:
        deliver(world.app, [home_timeline("mira")], ids.from_text(post_id[1:]))
    chatter.remember()
    loaded.clear()

    assert chatter.top() == ["second", "first"]
    assert len(loaded) < RUN / 4


def test_a_plain_page_neither_reads_nor_writes_spans(world, monkeypatch):
    chatter = Chatter(world)
    for text in "abc":
        chatter.tom.post(text)
    monkeypatch.delattr("feed_core.reading.listing.read_spans")

    assert chatter.top() == ["c", "b"]


@pytest.mark.parametrize("cap", [5, 100], ids=["below the floor", "above the floor"])
@pytest.mark.parametrize("mode", ["push", "pull"])
def test_a_post_that_is_delivered_into_a_remembered_run_shows(make_world, mode, cap, monkeypatch):
    world = make_world(timeline_size=cap, mode=mode)
    chatter, late = Chatter(world), world.user("late")
    chatter.mira.follow(late)
    chatter.remember().post_inside(late, monkeypatch)
    world.drain()
    world.clock.sleep(PAST_THE_OVERLAP)

    assert chatter.top() == chatter.top() == ["inside", "second"]


@pytest.mark.parametrize("cap", [5, 100], ids=["below the floor", "above the floor"])
def test_a_post_that_is_backdated_into_a_remembered_run_shows_once_delivered(make_world, cap):
    world = make_world(timeline_size=cap)
    chatter = Chatter(world).remember()
    created_at = ids.rfc_3339(ids.time_of(chatter.inside))
    world.user("tom", service=True).post("backdated", createdAt=created_at)
    world.drain()

    assert chatter.top() == ["backdated", "second"]


def test_an_own_post_in_a_remembered_run_shows_with_the_workers_stopped(make_world, monkeypatch):
    chatter = Chatter(make_world(timeline_size=5)).remember()
    chatter.post_inside(chatter.mira, monkeypatch)

    assert chatter.top() == ["inside", "second"]


def test_history_that_is_imported_into_a_remembered_run_shows(world):
    chatter = Chatter(world).remember()
    import_posts(world.app, [PostRow("tom", "imported", ids.time_of(chatter.inside))])

    assert chatter.top() == ["imported", "second"]


def test_spans_from_a_clock_that_was_ahead_are_not_trusted(make_world, monkeypatch):
    world = make_world(timeline_size=100)
    chatter, late = Chatter(world), world.user("late")
    chatter.mira.follow(late)
    world.clock.sleep(3_600)
    chatter.remember()
    world.clock.sleep(-3_600)
    chatter.post_inside(late, monkeypatch)
    world.drain()

    assert chatter.top() == ["inside", "second"]


def test_a_remembered_run_returns_when_the_reader_follows_the_stranger(world):
    chatter = Chatter(world).remember()
    chatter.mira.follow(chatter.stranger)

    assert chatter.mira.feed(first=2).ids == chatter.run[:2]


def test_remembered_reposts_return_with_an_unblock(world):
    chatter = Chatter.reposting(world)
    chatter.mira.on_user("block", "far")
    chatter.remember().mira.on_user("unblock", "far")

    assert chatter.mira.feed(first=1).ids == chatter.run[-1:]


def test_what_a_block_hides_from_a_user_is_not_hidden_from_their_admin_token(world):
    chatter = Chatter.reposting(world)
    chatter.mira.on_user("block", "far")
    chatter.remember()

    assert world.user("mira", admin=True).feed(first=1).ids == chatter.run[-1:]


def test_reposts_of_a_private_account_are_paid_for_once_and_return_when_it_goes_public(
    world, loaded
):
    chatter, far = Chatter.reposting(world), world.user("far")
    far.update_profile(isPrivate=True)
    chatter.remember()
    loaded.clear()
    assert chatter.top() == ["second", "first"]
    assert len(loaded) < RUN / 4
    far.update_profile(isPrivate=False)

    assert chatter.mira.feed(first=1).ids == chatter.run[-1:]


def test_a_suspended_authors_run_is_paid_for_once_and_returns_with_them(world, loaded):
    chatter = Chatter(world, reply_to=None)
    world.user("admin", admin=True).suspend("tom")
    assert chatter.top() == []
    loaded.clear()
    assert chatter.top() == []
    assert len(loaded) < RUN / 4
    world.user("admin", admin=True).suspend("tom", False)

    assert chatter.mira.feed(first=2).ids == chatter.run[:2]


def test_a_post_that_the_cache_took_for_missing_is_not_remembered_as_gone(world, monkeypatch):
    chatter, late = Chatter(world), world.user("late")
    chatter.mira.follow(late)
    post_id = ids.public_post_id(chatter.inside)
    assert chatter.mira.look_at_post(post_id) is None
    chatter.post_inside(late, monkeypatch)
    world.drain()
    world.clock.sleep(PAST_THE_OVERLAP)
    chatter.top()
    invalidate(world.app, ports.POST_RECORDS, [post_id[1:]])

    assert chatter.top() == ["inside", "second"]


def test_a_post_that_comes_with_a_rebuild_during_the_read_is_not_left_out(make_world, monkeypatch):
    world = make_world(timeline_size=2)
    chatter, late = Chatter(world), world.user("late")
    chatter.mira.follow(late)
    monkeypatch.setattr("feed_core.reading.listing.MANY", 4)
    load = FeedListing._load

    def after_a_rebuild(saved):
        monkeypatch.setattr(FeedListing, "_load", load)
        world.app.timelines.discard([home_timeline("mira")])
        chatter.post_inside(late, monkeypatch)
        world.drain()
        return load(saved)

    monkeypatch.setattr(FeedListing, "_load", after_a_rebuild)
    chatter.top()

    assert chatter.top() == ["inside", "second"]


def test_a_page_is_served_when_its_spans_cannot_be_saved(world, monkeypatch):
    def full(*arguments):
        raise Unavailable("The disk is full.")

    monkeypatch.setattr("feed_core.reading.listing.commit", full)

    assert Chatter(world).top() == ["second", "first"]


def test_erasure_takes_what_was_remembered(world):
    chatter = Chatter(world).remember()
    chatter.mira.delete_account()
    world.drain()

    assert world.app.table.query(keys.spans_of("mira")) == []


def follow_a_crowd(world, size, posts_each):
    authors = [f"author-{number}" for number in range(size)]
    import_follows(world.app, [("mira", author) for author in authors])
    return world.user("mira"), write_posts(world.app, authors * posts_each)


def test_deep_pages_share_their_visits_to_the_sources(make_world, monkeypatch):
    monkeypatch.setattr("feed_core.reading.spans.JOINED_IDS", 5)
    world = make_world(timeline_size=5)
    mira, posted = follow_a_crowd(world, 30, 4)
    mira.feed(first=1)
    visits, post_ids = count(), posts.post_ids
    monkeypatch.setattr(posts, "post_ids", lambda *given: (next(visits), post_ids(*given))[1])

    assert mira.walk(size=5).ids == posted
    assert mira.walk_newer(size=7).ids == posted
    # Each of the 42 pages would visit most of the 30 by itself.
    assert next(visits) <= 3 * 30


@pytest.fixture
def long_graphs(monkeypatch):
    monkeypatch.setattr("feed_core.reading.viewer.LONG_GRAPH", 0)
    monkeypatch.setattr("feed_core.reading.viewer.IDS_PER_LOOK_UP", 0)
    monkeypatch.setattr("feed_core.reading.viewer.LONG_CACHED_GRAPH", 0)


@pytest.mark.usefixtures("long_graphs")
def test_pages_that_were_read_ahead_do_not_load_a_long_list_of_follows(make_world, monkeypatch):
    mira, posted = follow_a_crowd(make_world(timeline_size=5), 30, 2)
    assert mira.walk(size=7).ids == posted
    monkeypatch.delattr("feed_core.kernel.relationships.targets")

    assert mira.walk(size=7).ids == mira.walk_newer(size=7).ids == posted


@pytest.mark.usefixtures("long_graphs")
@pytest.mark.parametrize("mode", ["push", "pull"])
def test_a_page_looks_up_all_whom_its_posts_name_in_a_long_list_of_follows(
    make_world, mode, monkeypatch
):
    world = make_world(mode=mode)
    mira, tom, friend, muted, left, far = world.users(
        "mira", "tom", "friend", "muted", "left", "far"
    )
    world.user("app", service=True).save_channel("club")
    mira.follow(tom, friend, muted, left)
    for member in mira, far:
        member.data('mutation { followChannel(channelId: "club") { __typename } }')
    to_friend, to_far = friend.post("question"), far.post("unfollowed")
    world.drain()
    mira.feed()
    tom.post("to a stranger", replyToId=to_far)
    tom.repost(muted.post("muted"))
    left.post("left")
    far.post("in the club", channelIds=["club"])
    tom.post("to a friend", replyToId=to_friend)
    world.drain()
    mira.on_user("mute", muted)
    mira.on_user("unfollow", left)
    mira.feed()
    monkeypatch.delattr("feed_core.kernel.relationships.targets")

    assert mira.feed(first=1).texts == ["to a friend"]
    assert mira.feed().texts == ["to a friend", "in the club", "question"]


def test_a_reader_of_mostly_pulled_sources_loads_the_list_and_looks_none_up(
    make_world, monkeypatch
):
    monkeypatch.setattr("feed_core.reading.viewer.LONG_GRAPH", 0)
    mira, posted = follow_a_crowd(make_world(mode="pull"), 60, 1)
    mira.feed()
    monkeypatch.delattr("feed_core.kernel.relationships.existing")

    assert mira.feed(first=60).ids == posted


def attempts_until_served(send, most):
    for _ in range(most):
        if "errors" not in (reply := send()).json:
            return reply.data
        assert reply.code == "UNAVAILABLE"
    pytest.fail("The retries made no progress.")


def slow_down(monkeypatch, world, owner, name, seconds):
    quick = getattr(owner, name)

    def slow(*given, **named):
        world.clock.sleep(seconds)
        return quick(*given, **named)

    monkeypatch.setattr(owner, name, slow)


def test_a_read_of_more_sources_than_there_is_time_for_goes_on_at_its_retry(
    make_world, monkeypatch
):
    world = make_world(timeline_size=5)
    mira, posted = follow_a_crowd(world, 30, 2)
    mira.feed(first=1)
    slow_down(monkeypatch, world, posts, "post_ids", REQUEST_SECONDS / 8)
    assert mira.send(FEED, last=40).code == "UNAVAILABLE"

    page = attempts_until_served(lambda: mira.send(FEED, last=40), most=4)["feed"]

    assert [edge["node"]["id"] for edge in page["edges"]] == posted[-40:]


def test_a_longer_run_than_there_is_time_for_goes_on_at_its_retry(make_world, monkeypatch):
    world = make_world(timeline_size=5)
    mira = Chatter(world).mira
    slow_down(monkeypatch, world, Viewer, "judge", REQUEST_SECONDS / 3.5)
    assert mira.send(FEED, first=2).code == "UNAVAILABLE"

    page = attempts_until_served(lambda: mira.send(FEED, first=2), most=4)["feed"]

    assert [edge["node"]["text"] for edge in page["edges"]] == ["second", "first"]


class Thread(Chatter):
    """The replies of a troll, then Tom's, then one more. Mira has blocked the first two."""

    def __init__(self, world):
        super().__init__(world)
        self.mira.on_user("block", self.tom)
        self.mira.on_user("block", world.user("troll"))
        reply = {"reply_to": self.parent, "reply_to_author": "stranger"}
        self.shown = write_posts(world.app, ["stranger"], **reply)
        world.clock.sleep(-30)
        write_posts(world.app, ["troll"] * 6, **reply)
        world.clock.sleep(60)

    def send(self):
        query = "query($id: ID!) { post(id: $id) { replies(first: 3) { edges { node { id } } } } }"
        return self.mira.send(query, id=self.question)

    def replies(self):
        return [edge["node"]["id"] for edge in self.send().data["post"]["replies"]["edges"]]


def test_hidden_replies_are_loaded_once_and_return_with_an_unblock(world, loaded):
    thread = Thread(world)
    assert thread.replies() == thread.shown
    loaded.clear()

    assert thread.replies() == thread.shown
    assert len(loaded) < RUN / 3
    thread.mira.on_user("unblock", thread.tom)
    assert thread.replies() == thread.run[::-1][:3]


def test_a_suspended_authors_replies_return_with_them(world):
    thread = Thread(world)
    thread.mira.on_user("unblock", thread.tom)
    world.user("admin", admin=True).suspend("tom")
    assert thread.replies() == thread.shown
    world.user("admin", admin=True).suspend("tom", False)

    assert thread.replies() == thread.run[::-1][:3]


def test_a_reply_that_lands_among_remembered_hidden_ones_shows(world, monkeypatch):
    thread = Thread(world)
    shown = thread.replies()
    monkeypatch.setattr(ids, "next_id", lambda now, after: thread.inside)
    late = world.user("late").post("inside", replyToId=thread.question)

    assert set(thread.replies()) == {*shown, late}


def test_more_hidden_replies_than_there_is_time_for_go_on_at_the_retry(world, monkeypatch):
    thread = Thread(world)
    slow_down(monkeypatch, world, Viewer, "judge", REQUEST_SECONDS / 5.5)
    assert thread.send().code == "UNAVAILABLE"

    data = attempts_until_served(thread.send, most=4)

    assert data["post"]["replies"]["edges"] == [{"node": {"id": thread.shown[0]}}]


def test_replies_return_with_the_unblock_of_an_erased_id_that_only_reads(world):
    """It has no graph version for the unblock to raise."""
    thread = Thread(world)
    thread.tom.on_user("block", thread.mira)
    world.user("troll").on_user("block", thread.mira)
    thread.mira.delete_account()
    world.drain()
    thread.mira = Person(world, "mira", read=True)
    assert thread.replies() == thread.shown
    thread.tom.on_user("unblock", thread.mira)

    assert thread.replies() == thread.run[::-1][:3]
    assert world.app.table.query(keys.spans_of("mira")) == []


def test_a_private_accounts_replies_are_loaded_once_and_return_when_it_goes_public(world, loaded):
    thread = Thread(world)
    thread.mira.on_user("unblock", thread.tom)
    thread.tom.update_profile(isPrivate=True)
    assert thread.replies() == thread.shown
    loaded.clear()

    assert thread.replies() == thread.shown
    assert len(loaded) < RUN / 3
    thread.tom.update_profile(isPrivate=False)
    assert thread.replies() == thread.run[::-1][:3]


def test_a_private_accounts_comments_return_with_an_unsuspension(world):
    """It is closed to the reader before and after, but only a suspension hides its comments."""
    thread = Thread(world)
    thread.mira.on_user("unblock", thread.tom)
    thread.tom.update_profile(isPrivate=True)
    on_the_question = {"reply_to": thread.parent, "comment_on": thread.parent}
    world.clock.sleep(-100)
    comments = write_posts(world.app, ["tom"] * RUN, to_followers=False, **on_the_question)
    world.clock.sleep(100)
    world.user("admin", admin=True).suspend("tom")
    assert thread.replies() == thread.shown
    world.user("admin", admin=True).suspend("tom", False)

    assert thread.replies() == comments[::-1][:3]


def test_notifications_of_posts_that_are_now_private_are_loaded_once_and_return(world, loaded):
    mira, tom = world.users("mira", "tom")
    question = mira.post("question")
    for _ in range(RUN // 2):
        tom.post("answer", replyToId=question)
    world.drain()
    tom.update_profile(isPrivate=True)
    newest = "{ notifications(first: 1) { edges { node { kind } } } }"
    assert mira.data(newest) == {"edges": []}
    loaded.clear()

    assert mira.data(newest) == {"edges": []}
    assert len(loaded) < RUN / 6
    tom.update_profile(isPrivate=False)
    assert mira.data(newest) == {"edges": [{"node": {"kind": "REPLY"}}]}


def crowd_of_suspended(world, size):
    names = [f"gone-{number:02}" for number in range(size)]
    admin = world.user("admin", admin=True)
    return names, lambda *, suspended=True: [admin.suspend(name, suspended) for name in names]


def test_a_feed_of_many_suspended_authors_gets_further_on_every_retry(make_world, monkeypatch):
    world = make_world(timeline_size=5)
    names, suspend = crowd_of_suspended(world, 40)
    import_follows(world.app, [("mira", name) for name in [*names, "tom"]])
    mira = world.user("mira")
    world.user("tom").post("the only one")
    world.drain()
    world.clock.sleep(60)
    hidden = write_posts(world.app, names * 2)
    suspend()
    slow_down(monkeypatch, world, Viewer, "judge", REQUEST_SECONDS / 3.5)
    assert mira.send(FEED, first=2).code == "UNAVAILABLE"

    page = attempts_until_served(lambda: mira.send(FEED, first=2), most=6)["feed"]

    assert [edge["node"]["text"] for edge in page["edges"]] == ["the only one"]
    world.user("admin", admin=True).suspend(names[7], False)
    page = attempts_until_served(lambda: mira.send(FEED, first=2), most=6)["feed"]
    assert [edge["node"]["id"] for edge in page["edges"]] == [hidden[32], hidden[72]]


@pytest.mark.parametrize("field", ["followers", "likers"])
def test_a_list_of_people_gets_further_on_every_retry(world, monkeypatch, field):
    names, suspend = crowd_of_suspended(world, 60)
    tom, mira = world.users("tom", "mira")
    post_id = tom.post("hello")
    for fan in world.users(*names, "zoë"):
        fan.follow(tom)
        fan.on_post("like", post_id)
    suspend()
    people = f"{field}(first: 2) {{ edges {{ node {{ userId }} }} }}"
    query = f"""{{ post(id: "{post_id}") {{ {people if field == "likers" else ""}
      author {{ id {people if field == "followers" else ""} }} }} }}"""
    slow_down(monkeypatch, world, Viewer, "judge_sources", REQUEST_SECONDS / 5.5)

    def listed():
        post = attempts_until_served(lambda: mira.send(query), most=6)["post"]
        return [edge["node"]["userId"] for edge in (post | post["author"])[field]["edges"]]

    assert mira.send(query).code == "UNAVAILABLE"
    assert listed() == ["zoë"]
    world.user("admin", admin=True).suspend(names[30], False)
    assert listed() == [names[30], "zoë"]


def test_a_list_of_people_with_the_longest_ids_saves_only_what_fits_in_an_item(world, monkeypatch):
    for limit in (
        "feed_core.kernel.table_limits.MAX_ITEM_BYTES",
        "feed_core.reading.spans.MOST_BYTES",
    ):
        monkeypatch.setattr(limit, resolve_name(limit) // 10)
    chance = Random(1)
    letters = [chr(0x20000 + number) for number in range(40_000)]
    names = sorted("".join(chance.choices(letters, k=128)) for _ in range(400))
    import_follows(world.app, [(name, "tom") for name in names])
    for name in set(names) - set(names[::4]):
        set_suspended(world.app, ADMIN, name, suspended=True)
    query = """query($after: String) { user(userId: "tom") { followers(first: 20, after: $after) {
      edges { node { userId } } pageInfo { hasNextPage endCursor } } } }"""

    listed, pages = [], {"hasNextPage": True, "endCursor": None}
    while pages["hasNextPage"]:
        page = world.user("mira").data(query, after=pages["endCursor"])["followers"]
        listed += [edge["node"]["userId"] for edge in page["edges"]]
        pages = page["pageInfo"]

    assert listed == names[::4]


def test_a_reopening_that_the_cache_has_not_heard_of_is_not_remembered_as_hidden(world):
    chatter = Chatter(world, reply_to=None)
    world.user("admin", admin=True).suspend("tom")
    assert chatter.top() == []
    cached = world.app.cache
    deaf = Mock(wraps=cached, invalidate=lambda *_: None)
    set_suspended(replace(world.app, cache=deaf), ADMIN, "tom", suspended=False)
    chatter.top()
    world.drain()

    assert chatter.mira.feed(first=2).ids == chatter.run[:2]


def test_more_reopenings_than_the_log_keeps_void_what_was_remembered(world, monkeypatch):
    monkeypatch.setattr("feed_core.kernel.reopenings.KEPT", 1)
    chatter, admin = Chatter(world, reply_to=None), world.user("admin", admin=True)
    admin.suspend("tom")
    admin.suspend("stranger")
    assert chatter.top() == []
    admin.suspend("tom", False)
    admin.suspend("stranger", False)

    assert chatter.mira.feed(first=2).ids == chatter.run[:2]
