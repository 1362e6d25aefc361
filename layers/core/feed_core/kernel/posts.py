"""The record of a post, and the lists of sources that timelines are made from."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from typing import Any

from feed_core.kernel.app import App
from feed_core.kernel.ids import Window, from_text, to_text
from feed_core.kernel.jobs import CORRELATION
from feed_core.kernel.ports import POST_RECORDS, RECORD_SECONDS, Clock, Records, Wanted
from feed_core.kernel.table import (
    EVENT,
    Item,
    Rows,
    Table,
    ids_in,
    item_at,
    tail,
)

POSTS = Rows("post#")
POST_LISTS = Rows("posts#")
"""A row for each post of a source."""
EXTERNAL_IDS = Rows("external#")
"""What an application has called its users' posts and notifications, which makes retries safe."""


_BOOKKEEPING = {"pk", "sk", EVENT, CORRELATION}


class Audience(StrEnum):
    """From the widest to the narrowest."""

    DEFAULT = "default"
    FOLLOWERS = "followers"
    ONLY_ME = "only_me"


@dataclass(slots=True)
class Post:
    id: int
    author_id: str
    text: str = ""
    data: str | None = None
    external_id: str | None = None
    reply_to: int | None = None
    reply_to_author: str | None = None
    repost_of: int | None = None
    deleted: bool = False
    to_followers: bool = True
    channels: tuple[str, ...] = ()
    """Source ids."""
    comment_on: int | None = None
    """For a comment, the nearest post above it that is not one."""
    mentions: tuple[str, ...] = ()
    edited_at: int = 0
    """In milliseconds since 1970."""
    original_digest: str | None = None
    """Of what an edited post first said, to recognise a retry of its creation."""
    written_at: int = 0
    """For a backdated post, the time of the write in seconds since 1970."""
    audience: str = Audience.DEFAULT
    tags: tuple[str, ...] = ()
    app_data: str | None = None
    pinned_by: tuple[str, ...] = ()
    """The sources whose profiles list it among their pins."""
    expires_at: int = 0
    """In milliseconds since 1970. From then on it counts as deleted."""
    claims: tuple[str, ...] = ()
    """Its rows among its author's external ids, unless `external_id` leads to them."""
    revision: int = 0
    """Raised by each change, which is conditional on it."""

    @property
    def original_id(self) -> int:
        """The post that likes, replies and reposts of this one go to."""
        return self.repost_of or self.id

    def has_expired(self, now: float) -> bool:
        return 0 < self.expires_at <= now * 1000


def to_item(post: Post) -> Item:
    return item_at(
        POSTS.key(post.id),
        author=post.author_id,
        text=post.text or None,
        data=post.data,
        external_id=post.external_id,
        reply_to=to_text(post.reply_to) if post.reply_to else None,
        reply_to_author=post.reply_to_author,
        repost_of=to_text(post.repost_of) if post.repost_of else None,
        deleted=post.deleted or None,
        skips_followers=not post.to_followers or None,
        channels=joined(post.channels),
        comment_on=to_text(post.comment_on) if post.comment_on else None,
        mentions=joined(post.mentions),
        edited_at=post.edited_at or None,
        digest=post.original_digest,
        written_at=post.written_at or None,
        audience=None if post.audience == Audience.DEFAULT else str(post.audience),
        tags=joined(post.tags),
        app_data=post.app_data,
        pinned_by=joined(post.pinned_by),
        expires_at=post.expires_at or None,
        claims=joined(post.claims),
        revision=post.revision or None,
    )


def to_post(post_id: int, record: Mapping[str, Any]) -> Post:
    get = record.get
    return Post(
        post_id,
        record["author"],
        get("text", ""),
        get("data"),
        get("external_id"),
        from_text(record["reply_to"]) if "reply_to" in record else None,
        get("reply_to_author"),
        from_text(record["repost_of"]) if "repost_of" in record else None,
        get("deleted", False),
        "skips_followers" not in record,
        lines(record, "channels"),
        from_text(record["comment_on"]) if "comment_on" in record else None,
        lines(record, "mentions"),
        get("edited_at", 0),
        get("digest"),
        get("written_at", 0),
        get("audience", Audience.DEFAULT),
        lines(record, "tags"),
        get("app_data"),
        lines(record, "pinned_by"),
        get("expires_at", 0),
        lines(record, "claims"),
        get("revision", 0),
    )


def joined(names: Sequence[str]) -> str | None:
    """A list as one attribute. No id holds a newline."""
    return "\n".join(names) or None


def lines(item: Mapping[str, Any], name: str) -> tuple[str, ...]:
    return tuple(item[name].split("\n")) if name in item else ()


def post_records(table: Table, names: Iterable[str]) -> dict[str, Item | None]:
    """Posts in the form that is cached, by their ids as text."""
    by_key = {POSTS.key(name): name for name in names}
    items = table.get_many(by_key)
    return dict.fromkeys(by_key.values()) | {
        by_key[key]: {name: item[name] for name in item.keys() - _BOOKKEEPING}
        for key, item in items.items()
    }


def get_posts(table: Table, post_ids: Iterable[int]) -> dict[int, Post]:
    """Deleted posts are returned too, as tombstones."""
    by_key = {POSTS.key(post_id): post_id for post_id in post_ids}
    return {by_key[key]: to_post(by_key[key], item) for key, item in table.get_many(by_key).items()}


def get_post(table: Table, post_id: int) -> Post | None:
    """A deleted post is returned too, as a tombstone."""
    item = table.get(POSTS.key(post_id))
    return to_post(post_id, item) if item else None


def current_post(app: App, post_id: int) -> Post | None:
    """For an action, to which a post that has expired is a deleted one."""
    return as_of(app.clock, get_post(app.table, post_id))


def as_of(clock: Clock, post: Post | None) -> Post | None:
    if post and post.expires_at and post.has_expired(clock.now()):
        return replace(post, deleted=True)
    return post


def wanted_posts(table: Table, post_ids: Iterable[int]) -> Wanted:
    """One may be missing from the cache for a minute, if it was asked for before it was made."""
    names = list(map(to_text, post_ids))
    return Wanted(POST_RECORDS, names, partial(post_records, table), RECORD_SECONDS)


def to_posts(clock: Clock, records: Records) -> dict[int, Post | None]:
    return {
        (post_id := from_text(name)): as_of(clock, to_post(post_id, record)) if record else None
        for name, record in records.items()
    }


def cached_post(app: App, post_id: int) -> Post | None:
    """For a worker, which reads on nobody's behalf."""
    (records,) = app.cache.fetch(wanted_posts(app.table, [post_id]))
    return to_posts(app.clock, records)[post_id]


def post_ids(table: Table, source_id: str, window: Window) -> list[int]:
    return ids_in(table, POST_LISTS.of(source_id), window)


def all_posts(table: Table) -> Iterator[Post]:
    """Tombstones included. It scans the table."""
    for item in table.scan(POSTS.prefix):
        yield to_post(from_text(tail(item["pk"])), item)
