"""Reactions, likes among them, and the rows of reposts: at most one of each per user and post.

Each is an item under its user, and a member row beside the counter shard that counted it. So a
post's reactions can be listed without sharing one partition. The post's own item is not written,
or it would be a hot one. Below the actions, each sort is known by the name of its count.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import cast

from feed_core.features import webhooks
from feed_core.features.accounts import sign_in
from feed_core.features.notifications.groups import NotificationKind
from feed_core.features.notifications.sending import Notify, reaction_undone_writes
from feed_core.kernel import accounts, counters, ids, limits, posts
from feed_core.kernel.accounts import Account, Caller, Profile
from feed_core.kernel.app import App
from feed_core.kernel.counters import Count
from feed_core.kernel.declarations import Declared, Feature, Owner, Stage, Sweep
from feed_core.kernel.errors import BadInput
from feed_core.kernel.ids import Page
from feed_core.kernel.jobs import Event, Job
from feed_core.kernel.ports import COUNT_RECORDS
from feed_core.kernel.posts import Post
from feed_core.kernel.settings import WebhookType
from feed_core.kernel.table import (
    ABSENT,
    Delete,
    Item,
    Key,
    Put,
    Range,
    Rows,
    Table,
    Write,
    all_names,
    item_at,
    key_of,
    names_among,
)
from feed_core.kernel.transaction import Step, commit, invalidate, transaction
from feed_core.reading import rules
from feed_core.reading.listing import profile_page
from feed_core.reading.viewer import Viewer

LIKES = Rows("likes#")
REPOSTS = Rows("reposts#")
OTHER_REACTIONS = Rows("reactions#")
# The head of a post's counts, which says whether there are other shards.
_COUNTS = Rows(counters.shard_partition("p", counters.HEAD))


@transaction
def react(app: App, caller: Caller, post_id: int, *, kind: str = "like") -> Post:
    """Return the original."""
    check_kind(app, kind)
    viewer = Viewer(app, account := sign_in(app, caller))
    post, table, reaction = viewer.original(post_id), app.table, counters.of_reaction(kind)
    if not table.get(reaction_key(reaction, viewer.id, post.id)):
        writes = add_reaction_writes(table, reaction, viewer.id, post.id, app.clock.now())
        alive = accounts.alive_check(account)
        own = accounts.counted(app, caller, account, limits.REACTION_RATE, alive)
        commit(app, [*writes, own, *_webhook(app, "created", kind, viewer.id, post.id)])
    return post


def check_kind(app: App, kind: str) -> str:
    if kind not in app.settings.reactions:
        raise BadInput(
            f"The kinds of reaction are {', '.join(app.settings.reactions)}. They are compared "
            "exactly, so an emoji needs its variation selector."
        )
    return kind


@transaction
def unreact(app: App, caller: Caller, post_id: int, *, kind: str = "like") -> Post | None:
    """Return the original, or None if it is hidden or deleted. The reaction goes either way."""
    reaction = counters.of_reaction(limits.check_name("kind", kind, limits.MAX_REACTION))
    viewer = Viewer(app, sign_in(app, caller))
    given = posts.get_post(app.table, post_id)
    original_id = given.original_id if given else post_id
    writes = remove_reaction_writes(app.table, reaction, viewer.id, original_id)
    if not writes:
        return viewer.original(post_id)
    notified, other_kind = _notified_as(kind)
    writes += reaction_undone_writes(app, notified, viewer.id, original_id, other_kind)
    commit(app, [*writes, *_webhook(app, "deleted", kind, viewer.id, original_id)])
    return viewer.post(original_id)


def _webhook(app: App, change: str, kind: str, user_id: str, post_id: int) -> list[Step]:
    subject, more = ("like", {}) if kind == "like" else ("reaction", {"kind": kind})
    event_type = cast(WebhookType, f"{subject}.{change}")
    return webhooks.event(
        app, event_type, userId=user_id, postId=ids.public_post_id(post_id), **more
    )


def _notified_as(kind: str) -> tuple[NotificationKind, str | None]:
    return (NotificationKind.LIKE, None) if kind == "like" else (NotificationKind.REACTION, kind)


def _after_reaction(row: Item) -> list[Job]:
    reaction, user_id, post_id = parse_key(key_of(row))
    kind, other_kind = _notified_as(counters.reaction_in(reaction) or "")
    return [Notify(user_id=user_id, kind=kind, post_id=ids.to_text(post_id), reaction=other_kind)]


REACTED = Event("liked", _after_reaction, floods=True)


# Rows


def reaction_key(reaction: Count, user_id: str, post_id: int) -> Key:
    if reaction in ("likes", "reposts"):
        return (LIKES if reaction == "likes" else REPOSTS).key(user_id, post_id)
    return OTHER_REACTIONS.key(user_id, f"{ids.to_text(post_id)}#{reaction}")


def parse_key(key: Key) -> tuple[Count, str, int]:
    """The inverse of `reaction_key`."""
    (sort, _, user_id), (post, _, reaction) = key[0].partition("#"), key[1].partition("#")
    return reaction or sort, user_id, ids.from_text(post)


def add_reaction_writes(
    table: Table,
    reaction: Count,
    user_id: str,
    post_id: int,
    now: float,
    *,
    announce: bool = True,
    **attributes: str,
) -> list[Write]:
    subject = counters.of_post(post_id)
    increment = counters.add_anywhere(table, subject, reaction, 1, now)
    _, shard = counters.place_of(increment.key)
    item = item_at(reaction_key(reaction, user_id, post_id), shard=shard, **attributes)
    return [
        # A repost's event is on its post.
        Put(REACTED.on(item) if announce and reaction != "reposts" else item, ABSENT),
        Put(item_at(member_key(reaction, user_id, subject, shard))),
        increment,
    ]


def remove_reaction_writes(
    table: Table, reaction: Count, user_id: str, post_id: int
) -> list[Write]:
    """Empty if there is no such reaction."""
    key = reaction_key(reaction, user_id, post_id)
    if (item := table.get(key)) is None:
        return []
    subject, shard = counters.of_post(post_id), item["shard"]
    return [
        Delete(key, {"shard": shard}),
        Delete(member_key(reaction, user_id, subject, shard)),
        counters.add(subject, shard, reaction, -1),
    ]


def parse_member(sort_key: str) -> tuple[Count, str] | None:
    """The reaction and user of a row in a shard's partition; None for the shard's own total."""
    reaction, found, user_id = sort_key.partition("#")
    return (reaction, user_id) if found else None


def member_key(reaction: Count, user_id: str, subject: str, shard: int) -> Key:
    return counters.shard_partition(subject, shard), f"{reaction}#{user_id}"


# Reading


def reacted(
    table: Table, user_id: str, wanted: Iterable[tuple[Count, int]]
) -> set[tuple[Count, int]]:
    """Those of the reactions to posts that the user has made: one query for each sort of row."""
    names: defaultdict[str, dict[str, tuple[Count, int]]] = defaultdict(dict)
    for reaction, post_id in wanted:
        partition, name = reaction_key(reaction, user_id, post_id)
        names[partition][name] = reaction, post_id
    return {
        by_name[name]
        for partition, by_name in names.items()
        for name in names_among(table, partition, by_name)
    }


def repost_id(table: Table, user_id: str, original_id: int) -> int | None:
    item = table.get(REPOSTS.key(user_id, original_id))
    return ids.from_text(item["repost"]) if item else None


def existing(table: Table, wanted: Iterable[tuple[Count, str, int]]) -> set[tuple[Count, str, int]]:
    return set(map(parse_key, table.get_many(reaction_key(*each) for each in wanted)))


def reactors(viewer: Viewer, post: Post, kind: str, size: int, after: str | None) -> Page[Profile]:
    """A private account's reaction shows only to its followers and to the post's author."""
    reaction = counters.of_reaction(limits.check_name("kind", kind, limits.MAX_REACTION))
    original = None if post.deleted else viewer.post(post.original_id, rules.conversation)
    if original is None:
        return Page([], has_more=False)
    rule = rules.in_touch if original.author_id == viewer.id else rules.readable
    list_after = partial(reactor_ids, viewer.app.table, original.id, reaction)
    judge = partial(viewer.judge_sources, rule=rule)
    return profile_page(viewer, f"{reaction} {original.id}", list_after, judge, size, after)


def reactor_ids(
    table: Table, post_id: int, reaction: Count, after: str | None, limit: int
) -> list[str]:
    """A page in the order of user ids, merged from the shards that have any."""
    subject = counters.of_post(post_id)
    shards = [at for at, item in counters.shards_of(table, subject).items() if item.get(reaction)]
    # Shards are chosen at random, so a few times its share of the page is nearly always enough.
    share = 4 * limit // len(counters.SHARDS) + 3

    def read(most: int, shard: int) -> list[str]:
        within = Range(f"{reaction}#{after or ''}", f"{reaction}$", most)
        return table.query_keys(counters.shard_partition(subject, shard), within)

    pages = table.each(lambda at: read(limit if at == counters.HEAD else share, at), shards)
    names = sorted(set().union(*pages))[:limit]
    cut_short = [
        shard
        for shard, page in zip(shards, pages, strict=True)
        if shard != counters.HEAD and len(page) == share and page[-1] in names
    ]
    names = sorted(set(names).union(*table.each(partial(read, limit), cut_short)))[:limit]
    return [name.partition("#")[2] for name in names]


def members_of(table: Table, post_id: int, shards: counters.Shards) -> Iterator[tuple[Count, str]]:
    """Every reaction to the post and every repost of it, with its user."""
    for shard in counters.in_use(shards):
        names = all_names(table, counters.shard_partition(counters.of_post(post_id), shard))
        yield from filter(None, map(parse_member, names))


# Erasing


def _undo(sweep: Sweep, rows: list[Item]) -> None:
    sweep.commit_each(
        rows, lambda row: remove_reaction_writes(sweep.table, *parse_key(key_of(row)))
    )


def _erase_shard(sweep: Sweep, rows: list[Item]) -> None:
    """A total goes last: only it says that its shard has members, or that there are others."""
    subject, shard = counters.place_of(key_of(rows[0]))
    members = {key_of(row): member for row in rows if (member := parse_member(row["sk"]))}
    post_id = ids.from_text(subject[1:])
    sweep.table.write_many(delete=[reaction_key(*member, post_id) for member in members.values()])
    totals = [row for row in rows if key_of(row) not in members]
    if any(total.get("spread") for total in totals):
        for other in counters.SHARDS:
            sweep.empty(counters.shard_partition(subject, other), _erase_shard)
    sweep.delete(totals, first=members)
    invalidate(sweep.app, COUNT_RECORDS, [counters.cache_name(subject, shard)])


def _export(app: App, account: Account) -> dict[str, object]:
    others = OTHER_REACTIONS.of(account.id)
    found = (parse_key((others, name)) for name in all_names(app.table, others))
    return {
        "likedPosts": ids.public_post_ids(all_names(app.table, LIKES.of(account.id))),
        "reactions": (
            {"post": ids.public_post_id(post_id), "kind": counters.reaction_in(reaction)}
            for reaction, _, post_id in found
        ),
    }


FEATURE = Feature(
    rows=[
        Declared(LIKES, Owner.USER, _undo, Stage.ACTIONS, _export),
        Declared(OTHER_REACTIONS, Owner.USER, _undo, Stage.ACTIONS),
        Declared(REPOSTS),
        Declared(_COUNTS, Owner.POST, _erase_shard, Stage.NOTIFICATIONS),
    ],
    events=[REACTED],
    actions={
        NotificationKind.LIKE: LIKES,
        NotificationKind.REACTION: OTHER_REACTIONS,
        NotificationKind.REPOST: REPOSTS,
    },
)
