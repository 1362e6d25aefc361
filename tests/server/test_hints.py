"""Subscriptions on the server's WebSockets."""

import asyncio
import json
import threading
import time
from contextlib import ExitStack, aclosing, closing
from datetime import datetime

import pytest

from feed_api import graphql_ws
from feed_api.auth.secret import mint_token
from feed_core.backends.sql.queue import LIFE_SECONDS
from feed_core.features.live import BaseWatch, FeedWatch
from feed_core.kernel import accounts, relationships
from feed_core.kernel.errors import Unavailable
from feed_core.kernel.ports import Broadcast
from feed_core.reading.feed import Feed
from feed_server import websocket
from feed_server.asgi import create_server
from feed_server.pool import Pool
from feed_server.websocket import Hub
from tests.support import keys
from tests.support.running import Running, Serving, environment, post_graphql
from tests.support.serving import PATIENCE, open_socket, serving
from tests.support.valkey import wait_until
from tests.support.wire import CREATE_POST, SECRET, bearer
from tests.support.world import CATCH_UP, FEED, Connection, World

HINTS = "subscription { feedChanged { at } }"
NOTIFICATIONS = "subscription { notificationsChanged { at } }"


class Server:
    """Its subscriptions are woken only by `settle`, so that no test has to wait and see."""

    def __init__(self, world, url, stack, monkeypatch):
        self.world, self.url, self._stack = world, url, stack
        self.looks = 0
        self.before_look = lambda: None
        self._hub = None
        self._asleep = set()
        self._mailbox = world.backend.broadcast.open_mailbox()
        server = self

        class Alarm(asyncio.Event):
            async def wait(self):
                server._asleep.add(self)
                try:
                    await super().wait()
                finally:
                    server._asleep.discard(self)

        def counted(look):
            def counted_look(*arguments):
                self.looks += 1
                self.before_look()
                return look(*arguments)

            return counted_look

        monkeypatch.setattr(BaseWatch, "look", counted(BaseWatch.look))
        monkeypatch.setattr(websocket, "look_together", counted(websocket.look_together))
        monkeypatch.setattr(Hub, "_collect", lambda hub: setattr(self, "_hub", hub))
        monkeypatch.setattr(websocket, "Event", Alarm)
        monkeypatch.setattr(websocket, "PAUSE_AFTER_HINT_SECONDS", 0)
        monkeypatch.setattr(websocket, "RETRY_SECONDS", 0)

    def subscribe(self, authorization, query=HINTS, headers=None):
        self.world.drain()
        self._mailbox.collect()
        before = len(self._asleep)
        socket = self._stack.enter_context(open_socket(self.url))
        socket.send(
            type="connection_init", payload={"Authorization": authorization, **(headers or {})}
        )
        assert socket.receive() == {"type": "connection_ack"}
        socket.start("1", query)
        wait_until(lambda: len(self._asleep) > before, "the subscription")
        return socket

    def wake(self):
        self._hub._wake(self._mailbox.collect())

    def settle(self, socket):
        """Deliver, wake those whom that concerns, and return what the socket has been sent."""
        self.world.drain()
        self.wake()
        # A round trip, so that the event loop has passed the wake-ups on.
        early = socket.received()
        wait_until(self._all_asleep, "the subscriptions")
        return early + socket.received()

    def _all_asleep(self):
        asleep = [alarm for alarm in list(self._asleep) if not alarm.is_set()]
        return len(asleep) == len(self._hub._topics)


@pytest.fixture
def world(tmp_path, request):
    settings = getattr(request, "param", {})
    with closing(World(tmp_path, celebrity_threshold=2, **settings)) as world:
        yield world


@pytest.fixture
def server(world, monkeypatch):
    with ExitStack() as stack:
        url = stack.enter_context(serving(create_server(world.api)))
        yield Server(world, url, stack, monkeypatch)


@pytest.mark.parametrize("pulled", [False, True])
def test_a_followed_authors_post_gives_one_hint(world, server, pulled):
    mira, tom, fan = world.users("mira", "tom", "fan")
    for follower in [mira, fan] if pulled else [mira]:
        follower.follow(tom)
    tom.post("old")
    socket = server.subscribe(mira.authorization)
    assert server.settle(socket) == []

    tom.post("news")

    (hint,) = server.settle(socket)
    at = datetime.fromisoformat(hint["payload"]["data"]["feedChanged"]["at"])
    assert at.timestamp() == pytest.approx(world.clock.now(), abs=5)
    assert mira.look_at_user(tom, "isCelebrity") == {"isCelebrity": pulled}


@pytest.mark.parametrize("with_redis", [False, True])
def test_hints_come_when_the_workers_are_another_process(tmp_path, request, with_redis):
    settings = {"celebrity_threshold": 2}
    if with_redis:
        settings["redis_url"] = request.getfixturevalue("valkey").url
    with closing(World(tmp_path, **settings)) as world:
        mira, fan, tom, star = world.users("mira", "fan", "tom", "star")
        mira.follow(tom, star)
        fan.follow(star)
        world.drain()
        assert mira.look_at_user(star, "isCelebrity") == {"isCelebrity": True}
    if database_url := world.settings.database_url:
        settings["database_url"] = database_url
    env, log = environment(tmp_path, **settings), tmp_path / "log"

    def ask(user, query, **variables):
        with closing(server.connect()) as connection:
            answers = post_graphql(connection, user.authorization, query, variables)["data"]
        return Connection(*answers.values())

    with (
        Serving(env, log, "--no-workers") as server,
        Running(env, log, "work"),
        open_socket(f"http://127.0.0.1:{server.port}", mira.authorization) as socket,
    ):
        token = ask(mira, FEED).token
        socket.start("1", HINTS)
        assert socket.received() == []
        # The first post may be there before the server's first look. The others cannot be.
        for author, text in [(tom, "first"), (tom, "pushed"), (star, "pulled")]:
            ask(author, CREATE_POST, input={"text": text})
            assert "feedChanged" in socket.receive()["payload"]["data"]
            assert ask(mira, CATCH_UP, since=token).texts[0] == text
    assert {json.loads(line)["level"] for line in log.read_text().splitlines()} == {"INFO"}


def test_a_post_made_while_the_subscription_starts_gives_one_hint(world, server):
    mira, tom = world.users("mira", "tom")
    mira.follow(tom)
    server.before_look = lambda: server.looks == 1 and (tom.post("news"), world.drain())

    assert len(server.settle(server.subscribe(mira.authorization))) == 1


def test_a_burst_of_posts_is_one_hint(world, server):
    mira, tom = world.users("mira", "tom")
    mira.follow(tom)
    socket = server.subscribe(mira.authorization)

    for n in range(10):
        tom.post(f"post {n}")

    assert len(server.settle(socket)) == 1


@pytest.mark.parametrize("world", [{"mode": "push"}, {"mode": "pull"}], indirect=True)
def test_a_crowd_looks_together_and_each_is_judged_alone(world, server):
    tom, mira, fan, deaf, banned = world.users("tom", "mira", "fan", "deaf", "banned")
    for follower in mira, fan, deaf, banned:
        follower.follow(tom)
    deaf.on_user("mute", tom)
    sockets = []
    for follower in mira, fan, deaf, banned:
        sockets.append(server.subscribe(follower.authorization))
        world.clock.sleep(10)
    world.user("admin", admin=True).suspend(banned)
    looks = server.looks

    tom.post("news")

    answers = [[message["type"] for message in server.settle(socket)] for socket in sockets]
    assert answers == [["next"], ["next"], [], ["error"]]
    # One for the crowd, and one that finds the suspension.
    assert server.looks == looks + 2


@pytest.mark.parametrize("world", [{"mode": "pull", "tenant_claim": "org"}], indirect=True)
def test_tenants_that_wake_together_share_nothing(world, server):
    sockets, authors = [], []
    for tenant in "acme", "beta":
        mira, tom = world.users("mira", "tom", tenant=tenant)
        mira.follow(tom)
        sockets.append(server.subscribe(mira.authorization))
        authors.append(tom)
    looks = server.looks

    for tom in authors:
        tom.post("news")
    world.user("admin", admin=True, tenant="acme").suspend(authors[0])

    assert [len(server.settle(socket)) for socket in sockets] == [0, 1]
    assert server.looks == looks + 2


@pytest.mark.parametrize(("hidden", "looks"), [(0, 1), (70, 2)])
def test_a_repost_is_judged_in_the_crowd_unless_its_read_is_long(world, server, hidden, looks):
    mira, tom, ada, stranger = world.users("mira", "tom", "ada", "stranger")
    mira.follow(tom, ada)
    for n in range(hidden):
        tom.post(f"secret {n}", audience="ONLY_ME")
    original = stranger.post("worth repeating")
    world.drain()
    world.clock.sleep(10)
    socket = server.subscribe(mira.authorization)
    before = server.looks

    tom.on_post("repost", original)
    assert (len(server.settle(socket)), server.looks - before) == (1, looks)
    ada.on_post("repost", original)
    assert server.settle(socket) == []


def test_a_post_that_arrives_during_a_slow_crowds_look_gets_its_own_hint(
    world, server, monkeypatch
):
    mira, tom = world.users("mira", "tom")
    mira.follow(tom)
    socket = server.subscribe(mira.authorization)
    catch_up = FeedWatch.catch_up

    def overtaken(*arguments):
        monkeypatch.setattr(FeedWatch, "catch_up", catch_up)
        tom.post("second")
        world.drain()
        world.clock.sleep(10)
        return catch_up(*arguments)

    monkeypatch.setattr(FeedWatch, "catch_up", overtaken)
    tom.post("first")

    assert [len(server.settle(socket)) for _ in range(3)] == [1, 1, 0]


def test_a_muted_author_gives_no_hint_and_a_stranger_not_even_a_look(world, server):
    mira, tom, loud, stranger = world.users("mira", "tom", "loud", "stranger")
    mira.follow(tom, loud)
    mira.on_user("mute", loud)
    socket = server.subscribe(mira.authorization)

    looks = server.looks
    stranger.post("unseen")
    assert (server.settle(socket), server.looks) == ([], looks)
    loud.post("unheard")
    assert server.settle(socket) == []

    tom.post("news")
    assert len(server.settle(socket)) == 1


def test_a_subscription_follows_the_graph_promotions_and_evictions(world, server):
    mira, tom, star, fan = world.users("mira", "tom", "star", "fan")
    tom.follow(star)
    fan.follow(star)
    socket = server.subscribe(mira.authorization)
    steps = [
        ("a follow of a pulled author", lambda: mira.follow(star), 1),
        ("their post", lambda: star.post("pulled"), 1),
        ("a follow of a pushed author", lambda: mira.follow(tom), 1),
        ("their promotion", lambda: fan.follow(tom), 1),
        ("their post", lambda: tom.post("pulled too"), 1),
        ("an eviction", lambda: world.app.timelines.discard(["h:mira", "a:tom"]), 0),
        ("a post after it", lambda: tom.post("evicted"), 1),
        ("a mute", lambda: mira.on_user("mute", tom), 1),
        ("the mute undone", lambda: mira.on_user("unmute", tom), 1),
        ("their post", lambda: tom.post("heard again"), 1),
        ("being removed as a follower", lambda: star.on_user("removeFollower", mira), 1),
        ("a post after that", lambda: star.post("not for mira"), 0),
    ]

    for what, step, expected in steps:
        step()
        assert len(server.settle(socket)) == expected, what


def test_a_channel_is_a_source_like_any_other(world, server):
    mira, tom, fan = world.users("mira", "tom", "fan")
    world.user("back-end", service=True).save_channel("garden", whoCanPost="READERS")
    mira.on_channel("followChannel", "garden")
    socket = server.subscribe(mira.authorization)

    tom.post("pushed", channelIds=["garden"])
    assert len(server.settle(socket)) == 1
    fan.on_channel("followChannel", "garden")
    server.settle(socket)
    tom.post("pulled", channelIds=["garden"])
    assert len(server.settle(socket)) == 1


def test_notifications_give_hints_only_when_their_user_sees_a_change(world, server):
    mira, tom, loud = world.users("mira", "tom", "loud")
    back_end, post = world.user("back-end", service=True), mira.post("likeable")
    mira.on_user("mute", loud)
    socket = server.subscribe(mira.authorization, NOTIFICATIONS)
    custom = (
        'mutation { notify(input: {userId: "mira", externalId: "1", data: {}}) { __typename } }'
    )

    def mark_read():
        (newest,) = mira.data("{ notifications(first: 1) { edges { cursor } } }")["edges"]
        mira.data(
            "mutation($c: String!) { markNotificationsRead(upTo: $c) { __typename } }",
            c=newest["cursor"],
        )

    steps = [
        ("a like", lambda: tom.on_post("like", post), 1),
        ("a muted user's follow", lambda: loud.follow(mira), 0),
        ("a post in the feed", lambda: mira.post("news"), 0),
        ("a service's notification", lambda: back_end.data(custom), 1),
        ("its repeat", lambda: back_end.data(custom), 0),
        ("marking them read", mark_read, 1),
        ("a block that hides one", lambda: tom.on_user("block", mira), 1),
    ]

    for what, step, expected in steps:
        step()
        fields = [[*message["payload"]["data"]] for message in server.settle(socket)]
        assert fields == [["notificationsChanged"]] * expected, what


def test_an_outage_only_delays_a_hint(world, server):
    mira, tom = world.users("mira", "tom")
    mira.follow(tom)
    socket = server.subscribe(mira.authorization)
    over_at = server.looks + 3

    def fail_twice():
        if server.looks < over_at:
            raise Unavailable("The table is overloaded.")

    server.before_look = fail_twice
    tom.post("news")

    assert [message["type"] for message in server.settle(socket)] == ["next"]
    assert server.looks == over_at


def test_an_outage_in_the_middle_of_a_reset_only_delays_its_hint(world, server, monkeypatch):
    mira, tom = world.users("mira", "tom")
    socket = server.subscribe(mira.authorization)
    mira.follow(tom)
    catch_up = Feed.catch_up

    def fail_once_after_the_reset(*arguments):
        if not (answer := catch_up(*arguments)).reset:
            monkeypatch.setattr(Feed, "catch_up", catch_up)
            raise Unavailable("The table is overloaded.")
        return answer

    monkeypatch.setattr(Feed, "catch_up", fail_once_after_the_reset)

    assert len(server.settle(socket)) == 1
    assert Feed.catch_up is catch_up


@pytest.mark.parametrize(("query", "suspend"), [(HINTS, False), (NOTIFICATIONS, True)])
def test_deleting_or_suspending_the_account_ends_the_subscription(world, server, query, suspend):
    mira = world.user("mira")
    socket = server.subscribe(mira.authorization, query)

    if suspend:
        world.user("admin", admin=True).suspend(mira)
    else:
        mira.data("mutation { deleteAccount { deletedId } }")

    (ending,) = server.settle(socket)
    assert (ending["type"], ending["payload"][0]["extensions"]["code"]) == ("error", "FORBIDDEN")


def test_a_read_token_subscribes_without_making_an_account(world, server):
    socket = server.subscribe("Bearer " + mint_token(SECRET, "mira", seconds=60, read=True))
    assert accounts.get_account(world.app.table, "mira") is None

    world.user("mira").post("news")

    assert len(server.settle(socket)) == 1


def test_only_an_admin_may_subscribe_for_a_user(world, server):
    mira, admin = world.user("mira"), world.user("admin", admin=True)
    with open_socket(server.url) as refused, open_socket(server.url) as allowed:
        for socket, user in (refused, mira), (allowed, admin):
            payload = {"Authorization": user.authorization, "Fanfeed-User": "mira"}
            socket.send(type="connection_init", payload=payload)
        assert (refused.close_code(), allowed.receive()["type"]) == (4403, "connection_ack")
        allowed.start("1", "{ me { userId } }")

        assert allowed.receive()["payload"]["data"] == {"me": {"userId": "mira"}}


@pytest.mark.parametrize("then_erased", [False, True])
def test_suspending_an_admin_stops_the_hints_that_they_get_for_a_user(world, server, then_erased):
    mira, admin = world.user("mira"), world.user("admin", admin=True)
    socket = server.subscribe(admin.authorization, headers={"Fanfeed-User": "mira"})

    chief = world.user("chief", admin=True)
    chief.suspend(admin)
    if then_erased:
        chief.acting_for(admin).delete_account()
        world.drain()
    mira.post("news")

    (ending,) = server.settle(socket)
    assert (ending["type"], ending["payload"][0]["extensions"]["code"]) == ("error", "FORBIDDEN")


def test_one_users_subscriptions_are_limited_over_all_their_sockets(server, monkeypatch):
    monkeypatch.setattr(graphql_ws, "MAX_SUBSCRIPTIONS_PER_USER", 1)
    first = server.subscribe(bearer("mira"))
    server.subscribe(bearer("tom"))

    with open_socket(server.url, bearer("mira")) as second:
        second.start("1", HINTS)
        assert "1 subscriptions for one user" in second.receive()["payload"][0]["message"]
    first.send(type="complete", id="1")
    server.settle(first)
    server.subscribe(bearer("mira"))


def test_the_socket_is_closed_when_its_token_expires(monkeypatch, server):
    # The loop's clock is moved on, since a short-lived token could expire before it subscribes.
    skipped = 0
    monkeypatch.setattr(asyncio.BaseEventLoop, "time", lambda _: time.monotonic() + skipped)
    socket = server.subscribe(bearer(seconds=600))

    skipped = 600 - 2 * PATIENCE
    assert server.settle(socket) == []
    skipped = 601

    assert socket.close_code() == 4403


@pytest.mark.parametrize("has_broadcast", [True, False])
def test_nothing_is_read_for_a_client_that_has_not_taken_its_last_hint(
    world, monkeypatch, has_broadcast
):
    """Without a broadcast, as on DynamoDB, the first hint shows that the server polls."""
    mira, looked, look = world.user("mira"), threading.Semaphore(0), Feed.catch_up
    monkeypatch.setattr(websocket, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(Feed, "catch_up", lambda *given: (look(*given), looked.release())[0])
    if not has_broadcast:
        world.backend.broadcast = Broadcast()

    async def take_one_and_stall(pool):
        begin = FeedWatch(user_id="mira", since=world.clock.now())
        async with aclosing(Hub(world.app, pool).news("mira", lambda: begin)) as news:
            first = asyncio.ensure_future(anext(news))
            assert await asyncio.to_thread(looked.acquire, timeout=PATIENCE)
            mira.post("news")
            world.drain()
            await asyncio.wait_for(first, PATIENCE)
            while looked.acquire(blocking=False):
                pass
            mira.post("more")
            world.drain()
            return await asyncio.to_thread(looked.acquire, timeout=0.1)

    with closing(Pool("watch", threads=1, backlog=1)) as pool:
        assert not asyncio.run(take_one_and_stall(pool))
    table = world.backend.timeline_table
    wait_until(lambda: not table.query(keys.MAILBOXES), "the mailbox to close")


def test_a_mailbox_gets_mail_while_it_is_collected_and_says_when_it_may_have_missed_some(world):
    broadcast, table = world.backend.broadcast, world.backend.timeline_table
    broadcast.publish(["for nobody"])
    assert list(table.scan()) == []
    one, other = broadcast.open_mailbox(), broadcast.open_mailbox()
    assert (one.collect(), other.collect()) == (None, None)

    broadcast.publish(["a", "b"])
    assert (one.collect(), one.collect(), other.collect()) == ({"a", "b"}, set(), {"a", "b"})

    world.clock.sleep(LIFE_SECONDS)
    broadcast.publish(["for the dead"])
    world.workers.tidy()
    assert list(table.scan()) == []
    assert one.collect() is None


@pytest.mark.parametrize("world", [{"tenant_claim": "org"}], indirect=True)
def test_a_subscriber_whose_read_hangs_holds_up_no_other_tenant(world, server, monkeypatch):
    sockets, targets, released = {}, relationships.targets, threading.Event()
    for tenant, name in ("acme", "stuck"), ("globex", "mira"):
        world.user(name, tenant=tenant).follow(world.user("tom", tenant=tenant))
        sockets[name] = server.subscribe(world.user(name, tenant=tenant).authorization)

    def hanging(table, relation, user_id):
        assert user_id != "stuck" or released.wait(2 * PATIENCE)
        return targets(table, relation, user_id)

    for tenant in "acme", "globex":
        world.user("tom", tenant=tenant).post("hello")
    world.drain()
    monkeypatch.setattr(relationships, "targets", hanging)
    server.wake()
    try:
        assert sockets["mira"].receive()["type"] == "next"
        assert sockets["stuck"].received() == []
    finally:
        released.set()
    assert sockets["stuck"].receive()["type"] == "next"
