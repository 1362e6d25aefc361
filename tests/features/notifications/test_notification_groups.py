import random
import re
from collections import Counter

import pytest

from tests.features.notifications.test_notifications import edges, mark_read, unread
from tests.support import keys
from tests.support.core import (
    Caller,
    Notify,
    Window,
    counters,
    ids_in,
    key_of,
    reading,
    unreact,
)
from tests.support.core import groups as notifications_groups
from tests.support.counting import counted
from tests.support.likes import write_likes
from tests.support.world import PAGE_INFO

GROUPS = f"""query($first: Int, $after: String) {{
  notificationGroups(first: $first, after: $after) {{ {PAGE_INFO} edges {{ cursor node {{
    id kind isRead latestAt actorCount data actors {{ userId }} post {{ text }} }} }} }} }}"""
NOTIFY = "mutation($input: NotifyInput!) { notify(input: $input) { externalId } }"
DAY = 86_400


def groups(user, **arguments):
    return user.data(GROUPS, **arguments)["edges"]


def summary(user):
    nodes = [edge["node"] for edge in groups(user)]
    return [(n["kind"], [a["userId"] for a in n["actors"]], n["actorCount"]) for n in nodes]


def one_by_one(world, users, act):
    for user in users:
        act(user)
        world.drain()


def naming(table, user_id):
    """The items of notifications that hold the id."""
    kinds = ("groups#", "members#", "inbox#", "notified#", "count#")
    items = (item for item in table.scan() if item["pk"].startswith(kinds))
    return [item for item in items if user_id in str(item)]


@pytest.fixture
def morning(world):
    """So that a test's follows fall in one UTC day."""
    world.clock.sleep(DAY - world.clock.now() % DAY + 1)
    return world


def test_likes_reposts_and_a_days_follows_are_grouped_and_the_rest_stand_alone(morning):
    world = morning
    mira, *fans = world.users("mira", *"abcde")
    post_id = mira.post("hello")
    mira.on_post("like", post_id)
    one_by_one(world, fans[:4], lambda fan: fan.follow(mira))
    one_by_one(world, fans, lambda fan: fan.on_post("like", post_id))
    one_by_one(world, fans[:2], lambda fan: fan.repost(post_id))
    one_by_one(world, fans[:2], lambda fan: fan.post("hi", replyToId=post_id))
    world.clock.sleep(DAY)
    one_by_one(world, fans[4:], lambda fan: fan.follow(mira))

    assert summary(mira) == [
        ("FOLLOW", ["e"], 1),
        ("REPLY", ["b"], 1),
        ("REPLY", ["a"], 1),
        ("REPOST", ["b", "a"], 2),
        ("LIKE", ["e", "d", "c"], 5),
        ("FOLLOW", ["d", "c", "b"], 4),
    ]
    assert len({edge["node"]["id"] for edge in groups(mira)}) == 6
    assert unread(mira) == (14, 6)
    assert fans[0].look_at_user(mira, "unreadNotificationGroupCount") == {
        "unreadNotificationGroupCount": None
    }
    world.clock.sleep(90 * DAY)
    assert summary(mira) == []


def test_a_group_that_grows_moves_up_and_is_unread_again_under_the_one_marker(world):
    mira, ana, tom = world.users("mira", "ana", "tom")
    posts = [mira.post(text) for text in "123"]
    one_by_one(world, posts, lambda post_id: ana.on_post("like", post_id))
    first_page = groups(mira, first=2)
    oldest = groups(mira)[2]["node"]
    assert mark_read(mira, first_page[0]) == 0

    one_by_one(world, posts[:2], lambda post_id: tom.on_post("like", post_id))

    assert groups(mira, after=first_page[1]["cursor"]) == []
    nodes = [edge["node"] for edge in groups(mira)]
    assert [(n["post"]["text"], n["isRead"]) for n in nodes] == [
        ("2", False),
        ("1", False),
        ("3", True),
    ]
    assert nodes[1]["id"] == oldest["id"]
    assert nodes[1]["latestAt"] > oldest["latestAt"]
    mark_read(mira, edges(mira)[1])
    assert unread(mira) == (1, 1)

    # An undo moves nothing down, to where a reader who is paging would meet it again.
    tom.on_post("unlike", posts[1])
    assert [edge["node"]["id"] for edge in groups(mira)] == [node["id"] for node in nodes]
    assert unread(mira) == (0, 0)


@pytest.mark.parametrize(
    ("kind", "do", "undo"),
    [
        ("LIKE", "like", "unlike"),
        ("REPOST", "repost", "unrepost"),
        ("FOLLOW", "follow", "unfollow"),
    ],
)
def test_undoing_shows_in_the_count_at_once_and_redoing_puts_it_back(morning, kind, do, undo):
    world = morning
    mira, *fans = world.users("mira", *"abcde")
    post_id = mira.post("hello")

    def acting(mutation):
        if kind == "FOLLOW":
            return lambda fan: fan.on_user(mutation, mira)
        return lambda fan: fan.on_post(mutation, post_id)

    one_by_one(world, fans, acting(do))
    acting(undo)(fans[0])
    acting(undo)(fans[4])
    assert summary(mira) == [(kind, ["d", "c", "b"], 3)]
    for fan in fans[1:4]:
        acting(undo)(fan)
    assert summary(mira) == []

    one_by_one(world, fans[::-1], acting(do))

    assert summary(mira) == [(kind, ["e", "d", "c"], 5)]


def test_every_way_of_ending_a_follow_leaves_the_days_count(morning, monkeypatch):
    world = morning
    monkeypatch.setattr(counters, "SPREAD_AT", 2)
    mira, *fans = world.users("mira", *"abcdefgh")
    one_by_one(world, fans, lambda fan: fan.follow(mira))

    mira.on_user("removeFollower", fans[0])
    mira.on_user("block", fans[1])
    fans[2].on_user("block", mira)
    fans[7].delete_account()
    world.drain()

    assert summary(mira) == [("FOLLOW", ["g", "f", "e"], 4)]
    assert not [item for item in world.app.table.scan() if item.get("actor") == "h"]
    mira.delete_account()
    world.drain()
    assert naming(world.app.table, "mira") == []


@pytest.mark.many_writes
@pytest.mark.parametrize("cause", ["suspend", "mute", "block"])
def test_hidden_actors_do_not_bury_a_friends_like(world, cause):
    mira, admin = world.user("mira"), world.user("admin", admin=True)
    post_id = mira.post("hello")
    pests = [f"pest {number}" for number in range(22)]
    write_likes(world.app, post_id, ["friend", *pests])
    for pest in pests:
        admin.suspend(pest) if cause == "suspend" else mira.on_user(cause, pest)

    assert (summary(mira), unread(mira)) == ([("LIKE", ["friend"], 23)], (1, 1))
    mark_read(mira, edges(mira)[0])
    assert unread(mira) == (0, 0)


@pytest.mark.sqlite_only
def test_a_hidden_run_inside_a_group_is_loaded_once(world, monkeypatch):
    mira = world.user("mira")
    pests = [f"pest {number}" for number in range(90)]
    write_likes(world.app, mira.post("hello"), ["friend", *pests])
    for pest in pests:
        mira.on_user("mute", pest)
    summary(mira)
    judged, judge = [], reading.judge_notifications
    monkeypatch.setattr(
        reading, "judge_notifications", lambda *given: judged.extend(given[1]) or judge(*given)
    )

    assert summary(mira) == [("LIKE", ["friend"], 91)]
    assert len(judged) < 30
    mira.on_user("unmute", pests[40])
    assert summary(mira) == [("LIKE", [pests[40], "friend"], 91)]


def test_a_groups_time_is_that_of_its_newest_remaining_actor(world):
    mira, ana, tom = world.users("mira", "ana", "tom")
    post_id = mira.post("old")
    one_by_one(world, [ana], lambda fan: fan.on_post("like", post_id))
    then = groups(mira)[0]["node"]["latestAt"]
    world.clock.sleep(DAY)

    one_by_one(world, ["like", "unlike"], lambda verb: tom.on_post(verb, post_id))

    assert groups(mira)[0]["node"]["latestAt"] == then


@pytest.mark.parametrize("accepted", [3, 6])
def test_accepting_requests_leaves_an_older_follow_unread(morning, accepted):
    mira, early, *askers = morning.users("mira", "early", *"abcdef"[:accepted])
    one_by_one(morning, [early], lambda fan: fan.follow(mira))
    mira.update_profile(isPrivate=True)
    one_by_one(morning, askers, lambda fan: fan.follow(mira))

    one_by_one(morning, askers, lambda fan: mira.on_user("acceptFollower", fan))

    assert (groups(mira)[0]["node"]["isRead"], unread(mira)) == (False, (1, 1))
    mark_read(mira, edges(mira)[-1])
    assert (groups(mira)[0]["node"]["isRead"], unread(mira)) == (True, (0, 0))


def test_a_group_that_was_emptied_returns_to_its_place(world):
    mira, ana, tom = world.users("mira", "ana", "tom")
    first, second = mira.post("1"), mira.post("2")
    liked = [(ana, first), (ana, second), (tom, first)]
    one_by_one(world, liked, lambda like: like[0].on_post("like", like[1]))
    cursors = [edge["cursor"] for edge in groups(mira)]
    one_by_one(world, [tom, ana], lambda fan: fan.on_post("unlike", first))
    assert len(groups(mira)) == 1

    one_by_one(world, [ana], lambda fan: fan.on_post("like", first))

    assert [edge["cursor"] for edge in groups(mira)] == cursors


def listed(world):
    """How many rows the two lists hold for a read to meet."""
    partitions = keys.notifications_to("mira"), keys.groups_of("mira")
    return [len(ids_in(world.app.table, each, Window(100))) for each in partitions]


@pytest.mark.parametrize("verb", ["like", "repost", "follow"])
@pytest.mark.parametrize("is_from_an_earlier_release", [False, True])
def test_what_is_undone_leaves_both_lists(morning, verb, is_from_an_earlier_release):
    world = morning
    mira, *fans = world.users("mira", *"abc")
    post_id = mira.post("hello")

    def act(fan, verb):
        fan.on_user(verb, mira) if "follow" in verb else fan.on_post(verb, post_id)

    one_by_one(world, fans, lambda fan: act(fan, verb))
    before, table = edges(mira), world.app.table
    rows = table.query(keys.notifications_to("mira")) + table.query(keys.groups_of("mira"))
    one_by_one(world, fans, lambda fan: act(fan, "un" + verb))
    if is_from_an_earlier_release:
        table.write_many(rows, [key_of(item) for item in table.scan() if "shelved" in item["sk"]])
        assert unread(mira) == (0, 0)
    assert listed(world) == [0, 0]

    one_by_one(world, fans, lambda fan: act(fan, verb))

    assert (edges(mira), summary(mira)) == (before, [(verb.upper(), ["c", "b", "a"], 3)])


@pytest.mark.sqlite_only
def test_the_badge_costs_the_same_after_100_and_1000_undone_likes(make_world, monkeypatch):
    world = make_world(wrap=counted)
    table, costs = world.app.table, []

    def query(*given, real=table._table.query):
        rows = real(*given)
        table.calls["rows"] += len(rows)
        return rows

    monkeypatch.setattr(table._table, "query", query)
    for undone in (100, 1_000):
        author, fans = world.user(f"author {undone}"), [f"fan {n}" for n in range(undone // 10)]
        write_likes(world.app, author.post("still liked"), ["friend"])
        with table.bulk():
            for post_id in [author.post("text") for _ in range(10)]:
                write_likes(world.app, post_id, fans)
                for fan in fans:
                    unreact(world.app, Caller(fan), int(post_id[1:], 16))
        table.calls.clear()

        assert unread(author) == (1, 1)
        costs.append(table.calls.copy())

    assert costs[0] == costs[1]
    assert 0 < costs[0]["rows"] < 10


@pytest.mark.parametrize("erased", [["mira"], ["tom"], ["tom", "mira"]], ids=" then ".join)
def test_an_erasure_finds_what_was_undone(world, erased):
    mira, tom = world.users("mira", "tom")
    post_id = mira.post("hello")
    for undo in ("", "un"):
        tom.on_post(undo + "like", post_id)
        tom.on_user(undo + "follow", mira)
        world.drain()

    one_by_one(world, erased, lambda user_id: world.user(user_id).delete_account())

    assert naming(world.app.table, erased[-1]) == []


@pytest.mark.sqlite_only
def test_a_viral_post_writes_no_item_twice_and_costs_no_more_to_read(make_world):
    world = make_world(wrap=counted)
    table, costs = world.app.table, []
    for likes in (20, 90):
        author = world.user(f"author of {likes}")
        post_id = author.post("hello")
        table.touched.clear()
        write_likes(world.app, post_id, [f"fan {number}" for number in range(likes)])
        repeated = {key[0].split("#")[0] for key, times in table.touched.items() if times > 2}
        # Both are sharded, and the marker's copies are only checked.
        assert repeated <= {"count", "mark"}
        assert len(table.query(keys.groups_of(author.id))) == 1
        table.calls.clear()
        assert summary(author)[0][2] == likes
        costs.append(table.reads)
    assert costs[0] == costs[1]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("seed", range(3))
def test_jobs_may_repeat_come_in_any_order_and_die_after_their_commit(morning, monkeypatch, seed):
    world, chance = morning, random.Random(seed)
    mira, *fans = world.users("mira", *"abcd")
    posts = [mira.post(text) for text in "12"]
    jobs, standing = [], set()
    for _ in range(40):
        fan, target = chance.choice(fans), chance.choice([None, *posts])
        undo = "un" if (target, fan.id) in standing else ""
        standing ^= {(target, fan.id)}
        if target:
            fan.on_post(undo + "like", target)
            jobs.append(Notify(user_id=fan.id, kind="like", post_id=target[1:]))
        else:
            fan.on_user(undo + "follow", mira)
            jobs.append(Notify(user_id=fan.id, kind="follow", other_id="mira"))
        with monkeypatch.context() as patch:
            patch.setattr(notifications_groups, "settle_writes", lambda *_: [])
            world.clock.sleep(chance.uniform(-0.5, 0.5))
            chance.choice(jobs).run(world.app)
    for job in chance.sample(jobs, len(jobs)):
        with monkeypatch.context() as patch:
            if seed:
                patch.setattr(notifications_groups, "settle_writes", lambda *_: [])
            job.run(world.app)

    walked, after = [], None
    while page := groups(mira, first=1, after=after):
        walked.append(page[0]["node"])
        after = page[0]["cursor"]
    assert walked == [edge["node"] for edge in groups(mira)]
    texts = {None: "", posts[0]: "1", posts[1]: "2"}
    expected = Counter(texts[target] for target, _ in standing)
    found = [(node["post"]["text"] if node["post"] else "", node["actorCount"]) for node in walked]
    assert sorted(found) == sorted(expected.items())


def test_a_custom_notification_is_sent_once(make_world, receiver):
    world = make_world(**receiver.settings)
    mira, tom = world.users("mira", "tom")
    service = world.user("back end", service=True)
    sent = {"userId": "mira", "externalId": "order 1", "data": {"total": 0.1, "note": "\n#"}}

    for again in (sent, sent | {"actorId": "tom"}, sent | {"userId": "tom"}):
        assert service.data(NOTIFY, input=again) == {"externalId": "order 1"}

    (edge,) = mira.data("{ notifications { edges { node { id kind data actor { id } } } } }")[
        "edges"
    ]
    notification_id = edge["node"].pop("id")
    assert edge["node"] == {"kind": "CUSTOM", "data": sent["data"], "actor": None}
    assert summary(mira) == summary(tom) == [("CUSTOM", [], 0)]
    assert groups(mira)[0]["node"]["data"] == sent["data"]
    world.drain()
    assert len(receiver.data("notification.created")) == 2
    assert {
        "notificationId": notification_id,
        "recipientId": "mira",
        "kind": "CUSTOM",
        "actorId": None,
        "postId": None,
    } in receiver.data("notification.created")


def test_a_custom_notification_with_an_actor_obeys_mutes_and_goes_with_either_account(world):
    mira, tom = world.users("mira", "tom")
    service = world.user("back end", service=True)

    def send(external_id, **fields):
        fields |= {"userId": "mira", "externalId": external_id, "data": "secret"}
        service.data(NOTIFY, input=fields)

    send("1", actorId="tom")
    send("2")
    mira.on_user("mute", tom)
    send("3", actorId="tom")
    assert summary(mira) == [("CUSTOM", [], 0)]
    mira.on_user("unmute", tom)
    assert summary(mira) == [("CUSTOM", [], 0), ("CUSTOM", ["tom"], 1)]

    for user, left in ((tom, 1), (mira, 0)):
        user.delete_account()
        world.drain()
        items = [item for item in world.app.table.scan() if keys.is_truth(item["pk"])]
        assert sum("secret" in str(item) for item in items) == left
        assert [key_of(item) for item in items if re.search(rf"\b{user.id}\b", str(item))] == []


@pytest.mark.parametrize(
    ("is_service", "change", "code"),
    [
        (False, {}, "FORBIDDEN"),
        (True, {"userId": "nobody"}, "NOT_FOUND"),
        (True, {"actorId": "nobody"}, "NOT_FOUND"),
        (True, {"actorId": ""}, "BAD_USER_INPUT"),
        (True, {"externalId": ""}, "BAD_USER_INPUT"),
        (True, {"data": "x" * 9_000}, "BAD_USER_INPUT"),
    ],
)
@pytest.mark.sqlite_only
def test_a_refused_custom_notification_changes_nothing(world, is_service, change, code):
    world.user("mira")
    sender = world.user("sender", service=is_service)
    before = list(world.app.table.scan())

    reply = sender.send(NOTIFY, input={"userId": "mira", "externalId": "1", "data": 1} | change)

    assert reply.code == code
    assert list(world.app.table.scan()) == before
