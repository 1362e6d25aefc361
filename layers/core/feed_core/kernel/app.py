"""Everything that a use case is given, and the time that a request has."""

import logging
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from feed_core.kernel.errors import STORE_FAILURES, LastFailure, Unavailable
from feed_core.kernel.helpers import chunks
from feed_core.kernel.ids import topic_within
from feed_core.kernel.ports import (
    MAX_TOPICS,
    Backend,
    Cache,
    Clock,
    Metrics,
    Queue,
    Timelines,
    home_timeline,
    notifications_topic,
)
from feed_core.kernel.settings import Settings
from feed_core.kernel.table import Table

if TYPE_CHECKING:
    from feed_core.kernel.declarations import Catalog

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class App:
    """`bootstrap` puts it together."""

    settings: Settings
    backend: Backend
    table: Table
    queue: Queue
    timelines: Timelines
    cache: Cache
    clock: Clock
    metrics: Metrics
    features: "Catalog"
    last_failed_commit: LastFailure = field(default_factory=LastFailure)
    tenant: str = ""
    parent: "App | None" = None

    @property
    def whole_store(self) -> "App":
        return self.parent or self

    def wake(self, topics: Sequence[str]) -> None:
        """After a write, have the subscriptions to these topics check what their users may see.

        A lost hint loses nothing, so an outage here fails nothing.
        """
        if self.tenant:
            topics = [topic_within(self.tenant, each) for each in topics]
        try:
            for batch in chunks(topics, MAX_TOPICS):
                self.backend.broadcast.publish(batch)
        except STORE_FAILURES as error:
            _log.warning("Hints were not published: %s", error)


def topics_of(user_id: str) -> list[str]:
    return [home_timeline(user_id), notifications_topic(user_id)]


# Well inside the 30 s after which API Gateway answers for us, without an error code.
REQUEST_SECONDS = 15

_enclosing: ContextVar["Deadline | None"] = ContextVar("deadline", default=None)


class Abandoned(BaseException):
    """Nobody waits for the answer. As an Exception, it would fail one field and not the rest."""


class Deadline:
    """A server opens one with `with` when a request arrives, so that time in its queue counts.

    A deadline made inside the block ends no later than that one. Work that is still running when
    the block is left has been abandoned, and stops at its next check.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._outer = _enclosing.get()
        self._at: float = self._outer._at if self._outer else clock.now() + REQUEST_SECONDS
        self._left = False

    def __enter__(self) -> Self:
        _enclosing.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _enclosing.set(self._outer)
        self._left = True

    def check(self, message: str = "The page could not be filled in time. Try again.") -> None:
        if self._outer and self._outer._left:
            raise Abandoned
        if self._clock.now() > self._at:
            raise Unavailable(message)
