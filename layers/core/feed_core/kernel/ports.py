"""What the feed needs from the outside, beside the table.

One contract suite per port holds every adapter to it.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, Final, Literal, NamedTuple, Protocol

from feed_core.kernel.ids import Window
from feed_core.kernel.jobs import Job, QueueName
from feed_core.kernel.table import Item, Table

# Once the workers are idle, a timeline holds every post above its floor by each of its sources
# that is not in its pulled set. A reader's home timeline has the reader and all they follow as its
# sources; a source's list has that one source. Any method may raise `Unavailable`.
#
# If only part of the store is down, the rest still does its work. `read`, `arrivals` and `begin`
# then answer as if the other timelines were missing and could not be made, and the others raise.


def home_timeline(reader_id: str) -> str:
    return "h:" + reader_id


def source_list(source_id: str) -> str:
    return "a:" + source_id


def is_source_list(name: str) -> bool:
    return name[0] == "a"


def owner_of(name: str) -> str:
    """The reader or source that a timeline is named for."""
    return name[2:]


def timelines_of(owner_ids: Iterable[str]) -> list[str]:
    """The home timeline and the source list of each."""
    return [name(id_) for id_ in owner_ids for name in (home_timeline, source_list)]


class Timeline(NamedTuple):
    """Times are seconds since 1970."""

    build_id: int
    """Drawn anew by each build, so a write meant for an earlier one can be refused."""
    ready: bool
    version: int
    """The reader's graph version that it reflects."""
    floor: int
    own: int
    """It holds all of the reader's own posts up to this id, whatever the workers have done."""
    dropped_at: int
    """The latest arrival among the entries that it has trimmed or refused."""
    checked_at: float
    """When its build began or, later, when it was last due a refresh."""
    touched_at: float
    pulled: Sequence[str]
    ids: Sequence[int]
    """The entries that were asked for."""


class Patch(NamedTuple):
    """What was read from the table, to merge into the build with this id. Nothing is lowered."""

    name: str
    build_id: int
    ids: Sequence[int] = ()
    arrival: int = 0
    """For the ids that are new to it. Zero is no arrival: catch-up does not return those."""
    floor: int = 0
    pulled: Collection[str] = ()
    own: int = 0
    version: int = 0
    from_version: int | None = None
    """If given, the patch applies only at this version."""
    checked_at: float = 0
    ready: bool = False


class Timelines(Protocol):
    deliveries_at_once: int
    """How many names to give `deliver`, for it to land soon after its stamp under load."""

    def read(self, names: Sequence[str], window: Window) -> list[Timeline | None]:
        """Each with its ids in the window and above its floor, in the window's order.

        Ids that cannot be among the first `limit` of them all together may be left out.
        """

    def arrivals(self, names: Sequence[str], since: int) -> list[Timeline | None]:
        """Each with the ids that arrived at `since` or later."""

    def begin(self, replacing: Mapping[str, int | None], build_id: int) -> list[str]:
        """Create empty, unready timelines that accept deliveries, and return their names.

        One is created only where there is none, or one with the build_id given for its name.
        """

    def merge(self, patches: Sequence[Patch]) -> list[bool]:
        """Whether each applied."""

    def deliver(self, names: Sequence[str], post_id: int, arrival: int) -> int:
        """Insert into those that exist, and count them. A repeat only raises the arrival."""

    def add_pulled(self, names: Sequence[str], source_id: str) -> None:
        """Add to the pulled sets of those that exist."""

    def touch(self, names: Sequence[str]) -> None:
        """Start their lifetimes again. Nothing else extends them."""

    def discard(self, names: Sequence[str]) -> None: ...

    def reachable(self) -> bool:
        """Whether all of the store takes reads and writes. It costs one small request."""


class Clock:
    def now(self) -> float:
        """Seconds since 1970."""
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


Metric = Literal[
    "DeliveryLag",
    "Deliveries",
    "CacheHits",
    "CacheMisses",
    "CacheErrors",
    "Builds",
    "Resets",
    "Drift",
    "DeadLetters",
    "ApiErrors",
    "WebhookFailures",
]


class Metrics(Protocol):
    def record(self, metric: Metric, value: float = 1) -> None:
        """`DeliveryLag` is in milliseconds; the others are counts."""


class NoMetrics:
    def record(self, metric: Metric, value: float = 1) -> None:
        """Nothing collects them."""


# The cache holds records from the table, of these kinds.

POST_RECORDS: Final = "post"
PROFILE_RECORDS: Final = "profile"
COUNT_RECORDS: Final = "count"
GRAPH_RECORDS: Final = "graph"
CHANGING_KINDS: Final = POST_RECORDS, PROFILE_RECORDS
"""A copy of these must never outlast a change."""

CACHE_SECONDS: Final = 60
"""How long a cached count, or a record's absence, can outlive a change."""
RECORD_SECONDS: Final = 6 * 3_600
"""Posts, profiles and follows are never stale, so this only trades memory against table reads."""
TRUST_SECONDS: Final = 1
"""How long a process goes by what the table said of the cache. A failover takes longer."""

Records = Mapping[str, Any]
"""JSON values by name."""


class Wanted(NamedTuple):
    kind: str
    names: Sequence[str]
    load: Callable[[list[str]], Records]
    """For those that are not cached, or all if the cache is down."""
    seconds: int = CACHE_SECONDS


class Cache(Protocol):
    def fetch(self, *wanted: Wanted) -> list[Records]:
        """The records of each, in one round trip if all are cached.

        A value loaded before an `invalidate` is never kept after it. None is kept only briefly.
        """

    def invalidate(self, kind: str, names: Sequence[str]) -> None:
        """Drop the records, or raise `Unavailable`.

        After `CacheUnavailable` they may linger, but a post or a profile is served for at most
        `TRUST_SECONDS` more.
        """


class NoCache:
    def fetch(self, *wanted: Wanted) -> list[Records]:
        return [each.load(list(each.names)) for each in wanted]

    def invalidate(self, kind: str, names: Sequence[str]) -> None:
        """Nothing is cached."""


# Queues deliver a job at least once, in any order.


CHANGES: Final = "changes"
"""The name of the queue of changes. Each body is the item that was written, as typed JSON."""

LEASE_SECONDS: Final = 6
"""How long a message stays with a worker that has died. A living worker extends its lease."""


class Message(NamedTuple):
    receipt: str
    body: str
    attempts: int
    """Counting this one."""


class Queued(NamedTuple):
    queue_name: str
    body: str


class Queue(Protocol):
    def send(self, jobs: Iterable[Job]) -> None:
        """Put each job on its queue, or raise `Unavailable` having queued only some."""

    def postpone(self, queue_name: QueueName, receipt: str, seconds: int) -> None:
        """Have a job that was received come back after `seconds`."""


class LeasedQueue(Queue, Protocol):
    """Queues that our own workers poll. A message is leased to one worker until acknowledged."""

    tenants_take_turns: bool
    """If so they do in every queue, so that one tenant's backlog holds up no other."""

    def postpone(self, queue_name: str, receipt: str, seconds: int) -> None: ...

    def receive(self, queue_name: str, limit: int) -> list[Message]:
        """Lease up to `limit` messages: oldest first, with two exceptions.

        The bulk queue's users take turns, and the changes that come in floods wait for the rest.
        """

    def extend(self, receipts: Iterable[str]) -> None:
        """Renew the leases of those messages that have not been postponed."""

    def acknowledge(self, receipts: Iterable[str]) -> None: ...

    def due_queues(self, queue_names: Iterable[str]) -> list[str]:
        """Those of the queues that have a message to receive now. Cheap enough to poll."""

    def pending(self) -> int:
        """Messages not yet acknowledged, in every queue, leased and postponed ones included.

        A webhook that has failed once is left out: its receiver may be down for a day.
        """

    def backlog(self, queue_name: str) -> tuple[int, int, int]:
        """How many messages the queue has, and their lowest and highest ids. Ids only rise."""

    def snapshot(self) -> Iterator[Item | Queued]:
        """Stream the table's items and every unacknowledged message, as of one moment."""


# A broadcast tells whoever holds subscriptions where to look. A topic is the name of a timeline,
# or of a user's notifications, and may arrive twice or not at all.


MAX_TOPICS = 500
"""At the longest ids, this many fit in one item or one SQS message."""


def notifications_topic(user_id: str) -> str:
    return "n:" + user_id


class Mailbox(Protocol):
    """Gets every topic that is published, for as long as it is collected from."""

    def collect(self) -> set[str] | None:
        """What was published since the last call, or None if some of it may have been missed."""

    def close(self) -> None: ...


class Broadcast:
    """This one reaches nobody."""

    def publish(self, topics: Sequence[str]) -> None:
        """Up to `MAX_TOPICS`. It may raise `Unavailable`."""

    def open_mailbox(self) -> Mailbox | None:
        """None if what the workers publish does not reach this process."""
        return None


class Sockets(Protocol):
    """WebSockets that a gateway holds open for us. Either method may raise `Unavailable`."""

    def send(self, connection_id: str, text: str) -> bool:
        """False if the connection has gone."""

    def close(self, connection_id: str) -> None: ...


class Backend(ABC):
    """Where the source of truth and the queued work are kept."""

    name: str
    """What messages call the store. It holds no password."""
    table: Table
    timeline_table: Table
    """Holds the timelines when there is no Redis."""
    queue: Queue
    leased_queue: LeasedQueue | None = None
    """Where our own workers get changes and jobs. None if the platform runs the workers."""
    broadcast: Broadcast = Broadcast()
    clock: Clock = Clock()
    """The time that all who share the store agree on."""
    concurrent_transactions: int = 1
    """How many transactions an import should keep in flight."""
    is_metered: bool = False
    """Each read and delete is billed, expiry is free, and the store never goes back in time."""
    files: tuple[Path, ...] = ()
    """The store's own files, resolved, which nothing else may overwrite."""

    def pending(self) -> int:
        """Changes and jobs that are not done yet, or 0 if only the platform can count them."""
        return self.leased_queue.pending() if self.leased_queue else 0

    def tidy(self, now: float) -> bool:
        """Delete a batch of expired items, and say whether there may be more."""
        return False

    def migrate_queue(self) -> None:  # noqa: B027
        """Rewrite the messages that earlier releases queued, if their shape has changed."""

    def joining(self) -> AbstractContextManager[bool]:
        """Count this process as a server of the store, from the end of the block until `close`.

        One process at a time runs the block, and is told whether no other server is running.
        """
        return nullcontext(False)

    @abstractmethod
    def close(self) -> None: ...
