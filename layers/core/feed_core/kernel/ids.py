"""The ids of posts, notifications and sources, and windows onto lists of them.

A post's or a notification's id sorts by time: 42 bits of milliseconds since 1970, then 22 random
bits. An author's source id is their user id. Every other list's id starts with a control
character, which no user id can hold, so none collides with a user's and all sort before users'.
"""

import random
import secrets
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Generic, NamedTuple, TypeVar

import orjson

T = TypeVar("T")


RANDOM_BITS = 22
END = 2**64 - 1
"""Above every id. Zero is below every id."""

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)


def first_id_at(seconds: float) -> int:
    return int(seconds * 1000) << RANDOM_BITS


def random_id_at(milliseconds: int) -> int:
    return milliseconds << RANDOM_BITS | random.randrange(1, 2**RANDOM_BITS)


def milliseconds_of(time: datetime) -> int:
    return (time - EPOCH) // MILLISECOND


def next_id(now: float, after: int) -> int:
    """An id above `after`, even when this clock is behind the one that made `after`."""
    drawn = first_id_at(now) | random.getrandbits(RANDOM_BITS)
    return drawn if drawn > after else after + 1 + random.randrange(256)


def seconds_of(id_: int) -> float:
    return (id_ >> RANDOM_BITS) / 1000


def time_of(id_: int) -> datetime:
    return time_at(id_ >> RANDOM_BITS)


def time_at(milliseconds: int) -> datetime:
    return EPOCH + milliseconds * MILLISECOND


def to_text(id_: int) -> str:
    """Fixed width, so that the texts sort as the ids do."""
    return f"{id_:016x}"


def from_text(text: str) -> int:
    return int(text, 16)


def public_post_id(id_: int) -> str:
    """As users see it."""
    return f"p{id_:016x}"


def public_post_ids(names: Iterable[str]) -> Iterator[str]:
    return (public_post_id(from_text(name)) for name in names)


def public_notification_id(id_: int) -> str:
    return f"n{id_:016x}"


def rfc_3339(utc: datetime) -> str:
    # A page has one for each post, and `isoformat` takes three times as long.
    return f"{orjson.dumps(utc)[1:20].decode()}.{utc.microsecond // 1000:03}Z"


class Window(NamedTuple):
    """The first `limit` ids strictly between two others, newest first unless `ascending`."""

    limit: int
    above: int = 0
    below: int = END
    ascending: bool = False

    def past(self, last_id: int) -> "Window":
        return self._replace(above=last_id) if self.ascending else self._replace(below=last_id)


class Page(NamedTuple, Generic[T]):
    items: list[T]
    has_more: bool


# Sources


_CHANNEL, _GENERATION = "\x01", "\x02"

BEFORE_USERS = "\x1f"
"""Sorts after every channel and before every user."""


def new_channel_source(channel_id: str) -> str:
    """Random, so that a channel that is made again inherits no post and no follower."""
    return f"{_CHANNEL}{channel_id}{_GENERATION}{secrets.token_hex(6)}"


def is_channel(source_id: str) -> bool:
    return source_id.startswith(_CHANNEL)


def channel_id_of(source_id: str) -> str:
    return source_id[1:].rpartition(_GENERATION)[0]


def channel_posts_by(user_id: str) -> str:
    """The user's posts that did not go to their followers. Only their own feed reads this list."""
    return "\x03" + user_id


def comments_by(user_id: str) -> str:
    return "\x04" + user_id


def lists_by(user_id: str) -> tuple[str, ...]:
    """Each of the user's posts is in exactly one of these."""
    return user_id, channel_posts_by(user_id), comments_by(user_id)


def within(tenant: str, name: str) -> str:
    """A name that is unique among all tenants. Without tenants, it is the name itself."""
    return f"{tenant}\x06{name}" if tenant else name


def topic_within(tenant: str, topic: str) -> str:
    """The same for a topic or a timeline, which keeps its two-letter kind in front."""
    return topic[:2] + within(tenant, topic[2:])
