"""Who is calling, and the records of users and channels.

An account and a profile are two items, so that a post does not rewrite a large profile. A channel
has both too, under its source id.
"""

import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from typing import Any, NamedTuple

from feed_core.kernel import ids
from feed_core.kernel.app import App
from feed_core.kernel.errors import RateLimited
from feed_core.kernel.helpers import digest
from feed_core.kernel.ids import from_text, to_text
from feed_core.kernel.limits import Rate
from feed_core.kernel.ports import COUNT_RECORDS, Wanted
from feed_core.kernel.table import (
    ABSENT,
    Check,
    Expect,
    Item,
    Key,
    Put,
    Rows,
    Table,
    Update,
    Value,
    Write,
    item_at,
    present,
    tail,
)

ACCOUNTS = Rows("account#")
PROFILES = Rows("profile#")
ERASED = Rows("erased#")

_USAGE = "rate_"
_CLOCK_SKEW_SECONDS = 5


class Caller(NamedTuple):
    """Whom a verified token speaks for."""

    user_id: str
    is_service: bool = False
    expires_at: float = float("inf")
    is_read_only: bool = False
    admin_id: str | None = None
    """The `sub` of an admin token, whether or not it is acting for another user."""
    is_admin: bool = False
    """False while an admin acts for a user, who gets no view that is not their own."""
    issued_at: float = 0
    """The token's `iat`, if it has one."""
    is_untrusted: bool = False
    """The token claims a service's or an admin's scope, and its subject is not a trusted one."""
    tenant: str = ""

    @property
    def unique_id(self) -> str:
        """Among the users of all tenants."""
        return ids.within(self.tenant, self.user_id)


ANONYMOUS = Caller("", is_read_only=True)
"""A request without a token, where public reads are allowed."""


@dataclass(slots=True)
class Source:
    """Whatever has a list of posts and followers. Timelines are made from sources."""

    id: str
    last_post_id: int
    """No post in its list, deleted or not, is newer."""
    pulled: bool
    promoted_at: int
    erasing: bool


@dataclass(slots=True)
class Account(Source):
    """The small part of a user that every request reads afresh. It is never cached."""

    version: int
    """Raised by each change to whom they follow, mute or block, or are blocked by."""
    following_count: int
    """Of users and channels together."""
    channel_count: int
    muted_count: int
    early_count: int
    moderated_count: int
    muted_kinds: Sequence[str]
    """Of notification."""
    unclaimed: bool
    """Someone's follow or an import created it, and its owner has yet to make a request."""
    suspended: bool
    has_channel_posts: bool
    """Whether they ever made a post that did not go to their followers."""
    has_had_blocks: bool
    """Made by them or of them. Never cleared, so while it is false none need be looked for."""
    remade: bool
    """Its id was erased once, and no import may bring back what it had then."""
    erased_at: float
    """When its id was last erased, in seconds since 1970, or zero."""
    usage: dict[str, int]
    """The counters of their rate limits."""

    @property
    def exists(self) -> bool:
        """False for a placeholder: what is kept of an erased account, or a reader who has none."""
        return self.version > 0

    @property
    def is_active(self) -> bool:
        return self.exists and not self.erasing and not self.suspended

    @property
    def own_sources(self) -> list[Source]:
        """The lists that hold the user's own posts, all of which are in their feed."""
        if not self.has_channel_posts:
            return [self]
        return [self, replace(self, id=ids.channel_posts_by(self.id))]


class ChannelPosters(StrEnum):
    READERS = "readers"
    FOLLOWERS = "followers"
    SERVICE = "service"


@dataclass(slots=True)
class Profile:
    """The part of a user or a channel that others see. Its id is the source id."""

    id: str
    display_name: str | None = None
    avatar_url: str | None = None
    data: str | None = None
    private: bool = False
    erasing: bool = False
    suspended: bool = False
    who_can_post: str = ChannelPosters.FOLLOWERS
    app_data: str | None = None
    pins: str | None = None
    """Post ids as text, the newest pin first, parted by spaces."""

    @property
    def pinned_ids(self) -> list[int]:
        return list(map(from_text, (self.pins or "").split()))


_PROFILE_FIELDS = frozenset(field.name for field in fields(Profile)) - {"id"}


# Reading


def erased_key(user_id: str) -> Key:
    """By a hash, so that what is kept of an erased account does not name it."""
    return ERASED.key(digest(user_id))


def get_account(table: Table, user_id: str) -> Account | None:
    item = table.get(ACCOUNTS.key(user_id))
    return to_account(item) if item else None


def get_accounts(table: Table, user_ids: Iterable[str]) -> dict[str, Account]:
    items = table.get_many(map(ACCOUNTS.key, user_ids))
    return {account.id: account for account in map(to_account, items.values())}


def get_account_or_erased(table: Table, user_id: str) -> Account | None:
    """For an erased account, a placeholder that still says whether it is suspended."""
    if account := get_account(table, user_id):
        return account
    if (kept := table.get(erased_key(user_id))) is None:
        return None
    # Until the migration has dated an old erasure, no token can show that it is newer.
    unknown = {"erased_at": math.inf}
    return to_account(unknown | kept | item_at(ACCOUNTS.key(user_id), version=0))


def placeholder(user_id: str) -> Account:
    return to_account(item_at(ACCOUNTS.key(user_id), version=0))


def erased_ids(table: Table, user_ids: Iterable[str]) -> set[str]:
    """Those whose account was erased, and whose owner has not come back."""
    by_key = {erased_key(user_id): user_id for user_id in user_ids}
    return {by_key[key] for key in table.get_many(by_key)}


def all_ids(table: Table) -> Iterator[str]:
    return (tail(item["pk"]) for item in table.scan(ACCOUNTS.prefix))


def sample_ids(table: Table, count: int) -> list[str]:
    return [tail(item["pk"]) for item in table.sample(ACCOUNTS.prefix, count)]


def to_account(item: Item) -> Account:
    return Account(
        id=tail(item["pk"]),
        version=item["version"],
        last_post_id=from_text(item.get("last_post_id", "0")),
        pulled=item.get("pulled", False),
        promoted_at=item.get("promoted_at", 0),
        following_count=item.get("following_count", 0),
        channel_count=item.get("channel_count", 0),
        suspended=item.get("suspended", False),
        has_channel_posts=item.get("has_channel_posts", False),
        muted_count=item.get("muted_count", 0),
        early_count=item.get("early_count", 0),
        moderated_count=item.get("moderated_count", 0),
        muted_kinds=item.get("muted_kinds", "").split(),
        unclaimed=item.get("unclaimed", False),
        remade=item.get("remade", False),
        erased_at=item.get("erased_at", 0) / 1000,
        has_had_blocks=item.get("has_had_blocks", False),
        erasing=item.get("erasing", False),
        usage={name: value for name, value in item.items() if name.startswith(_USAGE)},
    )


def graph_name(account: Account) -> str:
    """With the version in its name, a record of whom a user follows and mutes is never stale."""
    return f"{account.version:x}/{account.id}"


def profile_records(table: Table, user_ids: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Profiles in the form that is cached."""
    return {
        tail(partition): {name: item[name] for name in item.keys() & _PROFILE_FIELDS}
        for (partition, _), item in table.get_many(map(PROFILES.key, user_ids)).items()
    }


def to_profile(user_id: str, record: Mapping[str, Any]) -> Profile:
    return Profile(user_id, **{name: record[name] for name in record.keys() & _PROFILE_FIELDS})


def get_profile(table: Table, user_id: str) -> Profile | None:
    record = profile_records(table, [user_id]).get(user_id)
    return None if record is None else to_profile(user_id, record)


# Writing. A function named `…_write` or `…_writes` only builds writes, and its caller commits them.


def create_account_writes(user_id: str, *, pulled: bool, unclaimed: bool = False) -> list[Put]:
    # A random start, so nothing keyed by the version of an erased account fits its successor.
    version = random.getrandbits(48) + 1
    account = item_at(
        ACCOUNTS.key(user_id), version=version, pulled=pulled, unclaimed=unclaimed or None
    )
    return [Put(account, ABSENT), Put(item_at(PROFILES.key(user_id)))]


def sign_up_writes(user_id: str, *, pulled: bool, unclaimed: bool = False) -> list[Write]:
    """For an id that never had an account."""
    writes = create_account_writes(user_id, pulled=pulled, unclaimed=unclaimed)
    return [*writes, Check(erased_key(user_id), ABSENT)]


def lasting_values(account: Account) -> dict[str, Value | None]:
    """What outlasts an erasure, so that erasing and returning evades nothing."""
    return {
        "has_had_blocks": account.has_had_blocks or None,
        "suspended": account.suspended or None,
        **account.usage,
    }


def change(account: Source, values: Mapping[str, Value | None], expect: Expect) -> Update:
    """It fails once the account is being erased, so nothing that it goes with outlives that."""
    key = ACCOUNTS.key(account.id)
    return Update(key, values, expect={**present(key), "erasing": None, **expect})


def alive_check(account: Source) -> Update:
    return change(account, {}, {})


def claim_write(account: Source) -> Update:
    return change(account, {"unclaimed": None}, {})


def raise_last_post_id(account: Source, post_id: int) -> Update:
    before = to_text(account.last_post_id) if account.last_post_id else None
    return change(account, {"last_post_id": to_text(post_id)}, {"last_post_id": before})


def counted(app: App, caller: Caller, account: Account, rate: Rate, update: Update) -> Update:
    """Count a change against a rate limit in the same write, so that all instances agree."""
    if caller.is_service or not app.settings.rate_limits:
        return update
    used_name, until_name = f"{_USAGE}{rate.name}_used", f"{_USAGE}{rate.name}_until"
    before = {name: account.usage.get(name) for name in (used_name, until_name)}
    used, until, now = before[used_name] or 0, before[until_name] or 0, app.clock.now()
    # A window that ends later than a new one would was opened by a clock that was wrong.
    if not now < until <= now + rate.seconds + _CLOCK_SKEW_SECONDS:
        used, until = 0, int(now) + rate.seconds
    if used >= rate.allowed:
        raise RateLimited(f"The limit is {rate.description}.", math.ceil(until - now))
    usage = {used_name: used + 1, until_name: until}
    return update._replace(set={**update.set, **usage}, expect={**update.expect, **before})


class AccountCounts(NamedTuple):
    following_count: int
    pulled: bool


def account_counts(app: App, user_ids: Iterable[str], own: Account) -> dict[str, AccountCounts]:
    """Cached, or every page that shows a celebrity would read the one item of their account."""

    def counts_of(account: Account) -> tuple[int, bool]:
        return account.following_count - account.channel_count, account.pulled

    def load(names: list[str]) -> dict[str, tuple[int, bool]]:
        found = get_accounts(app.table, map(tail, names)).values()
        return {ACCOUNTS.of(each.id): counts_of(each) for each in found}

    others = [ACCOUNTS.of(user_id) for user_id in user_ids if user_id != own.id]
    (cached,) = app.cache.fetch(Wanted(COUNT_RECORDS, others, load))
    records = {**cached, ACCOUNTS.of(own.id): counts_of(own)}
    return {tail(name): AccountCounts(*record) for name, record in records.items()}
