"""WebSockets, and the subscriptions of one process, each asleep until its topic is published."""

import asyncio
import logging
import threading
import time
from asyncio import AbstractEventLoop, Event
from collections import Counter, defaultdict
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager, suppress
from contextvars import Context
from itertools import groupby
from weakref import WeakKeyDictionary

from starlette.websockets import WebSocket, WebSocketDisconnect, WebSocketState

from feed_api import graphql_ws
from feed_api.graphql_ws import PROTOCOL, Close, Complete, Init, Ping, Subscribe, Subscription
from feed_api.http import Api, new_correlation_id
from feed_core.features.live import FeedWatch, Watch
from feed_core.features.live.crowds import Looked, can_join, crowd_key, look_together
from feed_core.kernel.accounts import Caller
from feed_core.kernel.app import App, Deadline
from feed_core.kernel.errors import STORE_FAILURES, BadInput, Unavailable
from feed_core.kernel.helpers import chunks
from feed_core.kernel.jobs import correlation_id
from feed_core.kernel.telemetry import log_failure, log_request
from feed_server.pool import Client, Pool, by_token, by_user

# One read for the whole process, however many subscribers it has.
COLLECT_SECONDS = 0.05
# Whatever arrives meanwhile shares the next hint.
PAUSE_AFTER_HINT_SECONDS = 0.1
RETRY_SECONDS = 1
# Only where the workers cannot reach this process, as Lambda's cannot.
POLL_SECONDS = 0.5
LOOKS_AT_ONCE = 100
# After this, the next batch starts beside it.
SLOW_BATCH_SECONDS = 0.2

Wake = tuple[AbstractEventLoop, Event]
_Answer = asyncio.Future[Looked | None]

_log = logging.getLogger(__name__)


class _Crowd:
    """The woken subscriptions of one event loop, which look in batches, one after another.

    Threads that each made small reads would spend most of their time passing the GIL around.
    """

    def __init__(self, app: App, pool: Pool) -> None:
        self._app, self._pool = app, pool
        self._waiting: list[tuple[FeedWatch, _Answer]] = []
        self._task: asyncio.Task[None] | None = None
        self._batches: set[asyncio.Task[None]] = set()

    async def look(self, watch: Watch) -> Looked | None:
        """None if it must look alone. Everything is read after this call."""
        if not can_join(watch):
            return None
        answer = _Answer()
        self._waiting.append((watch, answer))
        self._task = self._task or asyncio.create_task(self._work(), context=Context())
        return await answer

    async def _work(self) -> None:
        while self._waiting:
            waiting, self._waiting = sorted(self._waiting, key=lambda each: crowd_key(each[0])), []
            for _, of_tenant in groupby(waiting, key=lambda each: each[0].tenant):
                for batch in chunks(of_tenant, LOOKS_AT_ONCE):
                    watches, answers = zip(*batch, strict=True)
                    self._batches.add(task := asyncio.create_task(self._answer(watches, answers)))
                    task.add_done_callback(self._batches.discard)
                    await asyncio.wait([task], timeout=SLOW_BATCH_SECONDS)
        self._task = None

    async def _answer(self, watches: Sequence[FeedWatch], answers: Sequence[_Answer]) -> None:
        looked: list[Looked | None] = [None] * len(watches)
        try:
            looked = await self._pool.run(Client(object()), look_together, self._app, watches)
        except STORE_FAILURES:
            pass
        except Exception as error:
            log_failure(error)
        for answer, each in zip(answers, looked, strict=True):
            if not answer.cancelled():
                answer.set_result(each)


class Hub:
    def __init__(self, app: App, pool: Pool) -> None:
        self._app, self._pool = app, pool
        self._crowds: WeakKeyDictionary[AbstractEventLoop, _Crowd] = WeakKeyDictionary()
        self._lock = threading.Lock()
        self._topics: dict[Wake, frozenset[str]] = {}
        self._listeners: defaultdict[str, set[Wake]] = defaultdict(set)
        self._per_user: Counter[str] = Counter()
        self._is_collecting = False

    async def news(self, user_id: str, begin: Callable[[], Watch]) -> AsyncGenerator[None, None]:
        """Nothing is read until the last hint has been taken, so a slow client builds no queue."""
        woken, client = Event(), Client(user_id)
        watch: Watch | None = None
        loop = asyncio.get_running_loop()
        if loop not in self._crowds:
            self._crowds[loop] = _Crowd(self._app, self._pool)
        wake, crowd = (loop, woken), self._crowds[loop]
        with self._subscribed(user_id, wake):
            while True:
                woken.clear()
                try:
                    last = watch = watch or await self._pool.run(client, begin)
                    self._listen(wake, last.topics)
                    if looked := await crowd.look(last):
                        watch, has_news = looked
                    else:
                        watch, has_news = await self._pool.run(client, last.look, self._app)
                except Unavailable:
                    # An outage delays hints; it does not end the subscription.
                    await asyncio.sleep(RETRY_SECONDS)
                    continue
                if has_news:
                    yield
                    await asyncio.sleep(PAUSE_AFTER_HINT_SECONDS)
                if watch and watch.topics == last.topics:
                    await woken.wait()

    @contextmanager
    def _subscribed(self, user_id: str, wake: Wake) -> Iterator[None]:
        with self._lock:
            graphql_ws.check_room(self._per_user[user_id])
            self._per_user[user_id] += 1
            self._topics[wake] = frozenset()
            if not self._is_collecting:
                self._is_collecting = True
                threading.Thread(target=self._collect, name="hints", daemon=True).start()
        try:
            yield
        finally:
            self._listen(wake, frozenset())
            with self._lock:
                del self._topics[wake]
                self._per_user[user_id] -= 1
                if not self._per_user[user_id]:
                    del self._per_user[user_id]

    def _listen(self, wake: Wake, topics: frozenset[str]) -> None:
        with self._lock:
            before, self._topics[wake] = self._topics[wake], topics
            for topic in topics - before:
                self._listeners[topic].add(wake)
            for topic in before - topics:
                self._listeners[topic].remove(wake)
                if not self._listeners[topic]:
                    del self._listeners[topic]

    def _collect(self) -> None:
        """Runs only while there are subscribers, so that otherwise workers publish to nobody."""
        mailbox = self._app.backend.broadcast.open_mailbox()
        while self._has_subscribers():
            try:
                self._wake(mailbox.collect() if mailbox else None)
            except STORE_FAILURES as error:
                _log.warning("Hints are waiting for the store: %s", error)
                time.sleep(RETRY_SECONDS)
            except Exception as error:
                log_failure(error)
                time.sleep(RETRY_SECONDS)
            time.sleep(COLLECT_SECONDS if mailbox else POLL_SECONDS)
        if mailbox:
            with suppress(*STORE_FAILURES):
                mailbox.close()

    def _has_subscribers(self) -> bool:
        with self._lock:
            self._is_collecting = bool(self._topics)
            return self._is_collecting

    def _wake(self, topics: set[str] | None) -> None:
        """None stands for every topic."""
        by_loop: defaultdict[AbstractEventLoop, list[Event]] = defaultdict(list)
        with self._lock:
            heard = self._listeners.keys() if topics is None else self._listeners.keys() & topics
            for loop, woken in {wake for topic in heard for wake in self._listeners[topic]}:
                by_loop[loop].append(woken)
            # In one call, so that they all join the same crowd.
            for loop, events in by_loop.items():
                loop.call_soon_threadsafe(_set_all, events)


def _set_all(events: list[Event]) -> None:
    for event in events:
        event.set()


MAX_OPERATIONS = 20
# A socket lasts as long as its token, so without this one user could hold every connection.
MAX_SOCKETS_PER_USER = 200


class Connection:
    def __init__(
        self, socket: WebSocket, api: Api, pool: Pool, hub: Hub, sockets_by_user: Counter[str]
    ) -> None:
        self._socket, self._api, self._pool, self._hub = socket, api, pool, hub
        self._sockets_by_user = sockets_by_user
        self._caller: Caller | None = None
        self._operations: dict[str, asyncio.Task[None]] = {}
        # First the time left to sign in, then the life of the token.
        self._deadline = asyncio.timeout(graphql_ws.INIT_SECONDS)

    async def serve(self) -> None:
        offered = PROTOCOL in self._socket.scope["subprotocols"]
        await self._socket.accept(PROTOCOL if offered else None)
        with suppress(WebSocketDisconnect):
            try:
                if not offered:
                    raise Close(4406, "Subprotocol not acceptable")
                await self._listen()
            except Close as close:
                if self._socket.application_state is WebSocketState.CONNECTED:
                    await self._socket.close(close.code, close.reason)

    async def _listen(self) -> None:
        try:
            async with self._deadline:
                while (frame := await self._socket.receive())["type"] != "websocket.disconnect":
                    await self._handle(frame.get("text") or "")
        except TimeoutError:
            raise graphql_ws.too_late(self._caller) from None
        finally:
            for task in self._operations.values():
                task.cancel()
            if self._caller:
                self._sign_out(self._caller.unique_id)

    async def _handle(self, text: str) -> None:
        match message := graphql_ws.read(text, self._caller):
            case Init():
                await self._sign_in(message)
            case Subscribe():
                await self._start(message)
            case Complete():
                if task := self._operations.pop(message.id, None):
                    task.cancel()
            case Ping():
                await self._send(graphql_ws.PONG)

    async def _sign_in(self, message: Init) -> None:
        client = by_token(message.headers.get("authorization"))
        try:
            self._caller = await self._pool.run(client, graphql_ws.sign_in, self._api, message)
        except Exception as failure:
            raise graphql_ws.refusal(self._api.app, failure) from None
        self._sockets_by_user[self._caller.unique_id] += 1
        if self._sockets_by_user[self._caller.unique_id] > MAX_SOCKETS_PER_USER:
            raise Close(1013, f"The limit is {MAX_SOCKETS_PER_USER} sockets for one user.")
        seconds_left = self._caller.expires_at - time.time()
        self._deadline.reschedule(asyncio.get_running_loop().time() + seconds_left)
        await self._send(graphql_ws.ACKNOWLEDGED)

    def _sign_out(self, user_id: str) -> None:
        self._sockets_by_user[user_id] -= 1
        if not self._sockets_by_user[user_id]:
            del self._sockets_by_user[user_id]

    async def _start(self, message: Subscribe) -> None:
        if message.id in self._operations:
            raise graphql_ws.id_in_use()
        if len(self._operations) >= MAX_OPERATIONS:
            limit = BadInput(f"The limit is {MAX_OPERATIONS} operations at once on one socket.")
            await self._send(graphql_ws.error(self._api.app, message.id, limit))
        else:
            self._operations[message.id] = asyncio.create_task(self._run(message))

    async def _run(self, message: Subscribe) -> None:
        correlation_id.set(new_correlation_id())
        try:
            await self._send_results(message)
        except Exception as failure:
            await self._send(graphql_ws.error(self._api.app, message.id, failure))
        # The operation keeps its place until its last message is sent, or a client that does
        # not read could start any number of them.
        self._operations.pop(message.id, None)

    async def _send_results(self, message: Subscribe) -> None:
        app, client = self._api.app, by_user(message.caller)
        asked_at = app.clock.now()
        try:
            with Deadline(app.clock):
                started = await self._pool.run(client, graphql_ws.start, app, message, asked_at)
        finally:
            duration = round((app.clock.now() - asked_at) * 1000, 1)
            log_request(route="WebSocket /graphql", duration_ms=duration)
        if isinstance(started, Subscription):
            async with aclosing(
                self._hub.news(message.caller.unique_id, started.first_watch)
            ) as news:
                async for _ in news:
                    await self._send(started.hint())
        else:
            for text in started:
                await self._send(text)

    async def _send(self, text: str) -> None:
        """Waits while the client is not reading. If it has gone, `_listen` finds that out."""
        if self._socket.application_state is WebSocketState.CONNECTED:
            with suppress(WebSocketDisconnect):
                await self._socket.send_text(text)
