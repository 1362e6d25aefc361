"""Counts of followers, reactions, reposts, replies and comments.

A count changes in the transaction that changes what it counts, so no event can repeat it. It
starts on one item, the head, which makes the many slow counts cheap to read. Once it changes fast,
the head is marked as spread, for good, and changes go to one of many shards, a partition each.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeVar
from urllib.parse import quote, unquote

from feed_core.kernel.app import App
from feed_core.kernel.ids import to_text
from feed_core.kernel.ports import COUNT_RECORDS, Wanted
from feed_core.kernel.table import EXPIRES, Item, Key, Rows, Table, Update, Write, tail

K = TypeVar("K")

COUNTERS = Rows("count#")


Count = str
"""followers, likes, reposts, replies, comments, or what `of_reaction` gives."""
_BOOKKEEPING = {"pk", "sk", EXPIRES, "changes", "changes_before_run", "run_until", "fences"}
_OF_DAY = "d"

Shards = dict[int, Item]
"""The items of one subject's counts, by shard number."""

HEAD = 0
# Transactions on one item conflict at about 100 a second; this many take a few thousand.
SHARDS = range(1, 33)
# Changes within one run of this many seconds.
SPREAD_AT = 100
RUN_SECONDS = 60


def of_user(user_id: str) -> str:
    return "u" + user_id


def of_post(post_id: int) -> str:
    return "p" + to_text(post_id)


def of_days_follows(day: int, user_id: str) -> str:
    """Only its user reads it, so it is never cached."""
    return _OF_DAY + to_text(day) + user_id


def of_reaction(kind: str) -> Count:
    """It holds no `#`, so a user's id can follow it in a key."""
    return "likes" if kind == "like" else "r:" + quote(kind, safe="")


def reaction_in(count: Count) -> str | None:
    return "like" if count == "likes" else unquote(count[2:]) if count[:2] == "r:" else None


def add(subject: str, shard: int, count: Count, amount: int) -> Update:
    """`changes` only rises, so an audit can tell that a count stood still while it looked."""
    return Update(shard_key(subject, shard), add={count: amount, "changes": 1})


def add_anywhere(
    table: Table, subject: str, count: Count, amount: int, now: float, *, fenced: bool = False
) -> Update:
    """A `fenced` update fails if `fence_writes` are committed after this call."""
    head = table.get(shard_key(subject, HEAD)) or {}
    update = add(subject, random.choice(SHARDS) if head.get("spread") else HEAD, count, amount)
    if fenced:
        item = (table.get(update.key) or {}) if head.get("spread") else head
        update = update._replace(expect={"fences": item.get("fences")})
    if head.get("spread"):
        return update
    changes = head.get("changes", 0)
    if now > head.get("run_until", 0):
        head = {"run_until": int(now) + RUN_SECONDS, "changes_before_run": changes}
        update = update._replace(set=head)
    # Marked by a change to the head, so the head's cached copy is dropped with no rule of its own.
    if changes + 1 - head["changes_before_run"] >= SPREAD_AT:
        update = update._replace(set={"spread": True})
    return update


def add_each(
    table: Table, counts: Iterable[tuple[str, Count]], amount: int, now: float
) -> list[Write]:
    """One update for each subject, since a transaction may write an item only once."""
    updates: dict[str, Update] = {}
    for subject, count in counts:
        update = updates.get(subject) or add_anywhere(table, subject, count, amount, now)
        updates[subject] = update._replace(add={**update.add, count: amount})
    return list(updates.values())


def fence_writes(table: Table, subject: str) -> list[Write]:
    """Fail the fenced updates that are under way.

    Every follow writes to its target's count anyway, so this stops a follow without making each
    one check the target's profile, which would be a hot item.
    """
    head = table.get(shard_key(subject, HEAD)) or {}
    raised = {"fences": 1, "changes": 1}
    shards = SHARDS if head.get("spread") else ()
    return [
        Update(shard_key(subject, HEAD), add=raised, expect={"spread": head.get("spread")}),
        *(Update(shard_key(subject, shard), add=raised) for shard in shards),
    ]


def with_counts_summed(writes: Iterable[K]) -> list[K | Update]:
    """The writes with one update for each counter, since a transaction may write an item once.

    A summed update never marks its counter as spread, as live traffic would.
    """
    others: list[K | Update] = []
    sums: defaultdict[Key, Counter[str]] = defaultdict(Counter)
    for write in writes:
        if isinstance(write, Update) and "changes" in write.add:
            sums[write.key].update(write.add)
        else:
            others.append(write)
    return others + [Update(key, add=amounts) for key, amounts in sums.items()]


def place_of(key: Key) -> tuple[str, int]:
    """The subject and shard of a counter's key."""
    shard, _, subject = tail(key[0]).partition("#")
    return subject, int(shard)


def cache_name(subject: str, shard: int) -> str:
    """Each shard is cached by itself. The head's is named by its subject alone."""
    return subject if shard == HEAD else f"{shard}#{subject}"


def all_keys(subject: str) -> list[Key]:
    return [shard_key(subject, shard) for shard in (HEAD, *SHARDS)]


def all_cache_names(subject: str) -> list[str]:
    return [cache_name(subject, shard) for shard in (HEAD, *SHARDS)]


def cache_names_outdated_by(writes: Iterable[Write]) -> list[str]:
    names = []
    for write in writes:
        if not isinstance(write, Update):
            continue
        if write.set.keys() & {"following_count", "pulled"}:
            # These are kept on an account's own item, and cached under its key.
            names.append(write.key[0])
        elif "changes" in write.add and not place_of(write.key)[0].startswith(_OF_DAY):
            names.append(cache_name(*place_of(write.key)))
    return names


def read_shards(table: Table, subjects: Iterable[str]) -> dict[str, Shards]:
    """Two batched reads at most, however many subjects there are."""
    found: dict[str, Shards] = {subject: {} for subject in subjects}

    def read(places: list[tuple[str, int]]) -> None:
        by_key = {shard_key(*place): place for place in places}
        for key, item in table.get_many(by_key).items():
            subject, shard = by_key[key]
            found[subject][shard] = item

    read([(subject, HEAD) for subject in found])
    if spread := [subject for subject, items in found.items() if is_spread(items)]:
        read([(subject, shard) for subject in spread for shard in SHARDS])
    return found


def shards_of(table: Table, subject: str) -> Shards:
    return read_shards(table, [subject])[subject]


def is_spread(shards: Shards) -> bool:
    return HEAD in shards and bool(shards[HEAD].get("spread"))


def in_use(shards: Shards) -> list[int]:
    return [HEAD, *SHARDS] if is_spread(shards) else [HEAD]


def correction(subject: str, shards: Shards, errors: dict[Count, int]) -> Update:
    """Conditional on the head as it was read, so that two audits cannot both correct it."""
    return Update(
        shard_key(subject, HEAD),
        add={"changes": 1} | {str(count): amount for count, amount in errors.items()},
        expect={"changes": shards.get(HEAD, {}).get("changes")},
    )


def totals(shards: Shards) -> dict[Count, int]:
    """Counts of zero are left out."""
    sums: Counter[Count] = Counter()
    for item in shards.values():
        sums.update(_record_of(item))
    return {count: total for count, total in sums.items() if total and count != "spread"}


def read_counts(table: Table, subjects: Iterable[str]) -> dict[str, dict[Count, int]]:
    return {subject: totals(shards) for subject, shards in read_shards(table, subjects).items()}


def shard_partition(subject: str, shard: int) -> str:
    return COUNTERS.of(f"{shard:02}#{subject}")


def shard_key(subject: str, shard: int) -> Key:
    return shard_partition(subject, shard), "total"


Counts = Mapping[Count, int]
"""Those that are zero are left out."""


def cached_counts(app: App, subjects: Mapping[K, str]) -> dict[K, Counts]:
    """Shards are cached one by one, so a change drops only its own.

    A cached sum would be dropped faster than it could be filled while a post is popular, and every
    reader would read every shard.
    """
    found: dict[str, Shards] = {subject: {} for subject in subjects.values()}

    def fetch(places: Iterable[tuple[str, int]]) -> None:
        by_name = {cache_name(*place): place for place in places}

        def load(names: list[str]) -> dict[str, Item]:
            keys = {name: shard_key(*by_name[name]) for name in names}
            items = app.table.get_many(keys.values())
            return {name: _record_of(items.get(key, {})) for name, key in keys.items()}

        (records,) = app.cache.fetch(Wanted(COUNT_RECORDS, list(by_name), load))
        for name, record in records.items():
            subject, shard = by_name[name]
            found[subject][shard] = record

    fetch((subject, HEAD) for subject in found)
    if spread := [subject for subject, shards in found.items() if is_spread(shards)]:
        fetch((subject, shard) for subject in spread for shard in SHARDS)
    return {key: totals(found[subject]) for key, subject in subjects.items()}


def _record_of(shard: Item) -> Item:
    return {name: shard[name] for name in shard.keys() - _BOOKKEEPING if shard[name]}
