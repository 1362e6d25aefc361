"""Notifications, in the order they were delivered, and the marker of how far they were read.

Each has a row under its recipient, and a receipt under its actor. The receipt stops a repeated job
or a redone action from delivering it again, and leads the actor's erasure to the row. An undo
*shelves* the row: no list meets it, but it still leads the recipient's erasure to the receipt.
"""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from feed_core.features.notifications import groups
from feed_core.features.notifications.groups import (
    KEEP_SECONDS,
    NOTICES,
    SHELVED,
    Group,
    Notification,
    NotificationKind,
)
from feed_core.kernel import counters, ids
from feed_core.kernel.app import App
from feed_core.kernel.helpers import digest
from feed_core.kernel.ids import Window
from feed_core.kernel.posts import EXTERNAL_IDS
from feed_core.kernel.table import (
    ABSENT,
    EXPIRES,
    Check,
    Delete,
    Item,
    Key,
    Put,
    Rows,
    Table,
    Update,
    Write,
    item_at,
    item_pages,
    key_of,
    present,
    tail,
)

INBOX = Rows("inbox#")
RECEIPTS = Rows("notified#")
# Each delivery checks one copy of the marker, so a post liked all at once has no hot item.
MARKERS = [Rows(f"mark#{copy}#") for copy in range(8)]
RECEIPTS_AT_ONCE = 1_000


def to_notification(item: Item) -> Notification | None:
    """None if it is shelved."""
    if item["sk"].startswith(SHELVED):
        return None
    return Notification(
        id=ids.from_text(item["sk"]),
        recipient_id=tail(item["pk"]),
        kind=NotificationKind(item["kind"]),
        actor_id=item.get("actor"),
        post_id=ids.from_text(item["post_id"]) if "post_id" in item else None,
        data=item.get("data"),
        seen="seen" in item,
        reaction=item.get("reaction"),
    )


def list_notifications(
    table: Table, user_id: str, window: Window, now: float
) -> dict[int, Notification | None]:
    """By id, in order."""
    rows = groups.unexpired(table, INBOX.of(user_id), window, now)
    return {ids.from_text(row["sk"]): to_notification(row) for row in rows}


def get_notifications(
    table: Table, user_id: str, wanted_ids: Iterable[int], now: float
) -> list[Notification]:
    oldest = ids.first_id_at(now - KEEP_SECONDS)
    wanted = [_row_key(user_id, id_) for id_ in wanted_ids if id_ > oldest]
    rows = table.get_many(wanted).values() if wanted else ()
    return list(filter(None, map(to_notification, rows)))


def read_marker(table: Table, user_id: str, copy: int = 0) -> int:
    item = table.get(MARKERS[copy].key(user_id, "mark"))
    return ids.from_text(item["up_to"]) if item else 0


def raise_marker_writes(user_id: str, before: int, up_to: int) -> list[Write]:
    return [
        Update(marker.key(user_id, "mark"), {"up_to": ids.to_text(up_to)}, expect=_at(before))
        for marker in MARKERS
    ]


# Delivering


class Receipt:
    """What is on record about one action. The writes that it gives hold only if that still does."""

    def __init__(self, app: App, draft: Notification, external_id: str = "") -> None:
        table, now = app.table, app.clock.now()
        self._table, self._draft, self._now = table, draft, now
        self._key = _receipt_key(draft, external_id)
        self._item = item = (table.get(self._key) if self._key else None) or {}
        self._unchanged = {"row": item.get("row")}
        delivered = item.get(EXPIRES, 0) > now
        self.notification_id = ids.from_text(item["row"]) if delivered else None
        self.group = groups.group_named_in(item, draft.recipient_id) if delivered else None

    def deliver_writes(self) -> tuple[Notification, list[Write]]:
        """The notification with its id, which is above the read marker, and its writes.

        They must be one transaction, though that doubles their price. A row written afterwards
        could land below the marker, or after an erasure has deleted the receipt that leads to it.
        """
        recipient_id, copy = self._draft.recipient_id, random.randrange(len(MARKERS))
        marker = read_marker(self._table, recipient_id, copy)
        old_id = self.notification_id or 0
        new = replace(self._draft, id=old_id if old_id > marker else ids.next_id(self._now, marker))
        self.notification_id, self.group = new.id, groups.group_of(new)
        row = _to_item(new, self.group, self._key)
        writes = [
            Put(row, ABSENT),
            Check(MARKERS[copy].key(recipient_id, "mark"), _at(marker)),
            *groups.join_writes(self._table, self.group, new, self._now),
        ]
        writes += [] if self.group else _notice_writes(row)
        if self._key:
            receipt = item_at(
                self._key,
                recipient=recipient_id,
                row=row["sk"],
                group=row.get("group"),
                post_id=row.get("post_id"),
                expires=row[EXPIRES],
            )
            writes.append(Put(receipt, self._unchanged))
        return new, writes

    def redo_writes(self) -> list[Write]:
        """Put the notification back, and mark it as seen if the draft is."""
        if self.notification_id is None:
            return []
        redone = replace(self._draft, id=self.notification_id)
        key = _row_key(redone.recipient_id, redone.id)
        member = [groups.member_key(self.group, redone.id)] if self.group else []
        found = self._table.get_many([key, _shelved(key), *member])
        if redone.kind is NotificationKind.FOLLOW_REQUEST and key not in found:
            # It waits for an answer, so it must come back above the read marker.
            return [*self.deliver_writes()[1], Delete(_shelved(key))]
        has_left = any("actor" not in found.get(each, {}) for each in member)
        if key in found and not has_left and not redone.seen:
            return []
        redone.seen |= any("seen" in item for item in found.values())
        writes: list[Write] = [Put(_to_item(redone, self.group, self._key)), Delete(_shelved(key))]
        if self.group and has_left:
            writes += groups.rejoin_writes(self._table, self.group, redone, self._now)
        return writes + self._check()

    def undo_writes(self) -> list[Write]:
        """Take the notification out of both lists."""
        writes, table = self._check(), self._table
        if self.notification_id is None:
            return writes
        place = self._draft.recipient_id, self.notification_id
        if row := table.get(key := _row_key(*place)):
            writes += [Delete(key, present(key)), Put(row | item_at(_shelved(key)))]
            writes += _notice_writes(row)
        if self.group:
            return writes + groups.leave_writes(table, self.group, self.notification_id, self._now)
        return [*writes, Delete(groups.position_key(*place))]

    def forget_writes(self) -> list[Write]:
        """Delete a notification that is a group by itself, so that the next one is new."""
        if not (self.notification_id and self._key):
            return self._check()
        return [Delete(self._key, self._unchanged), *map(Delete, delivered_by(self._item))]

    def _check(self) -> list[Write]:
        return [Check(self._key, self._unchanged)] if self._key else []


def with_receipts(table: Table, drafts: Iterable[Notification]) -> list[Notification]:
    """Those that were delivered once, found in one batch."""
    by_key = {key: draft for draft in drafts if (key := _receipt_key(draft))}
    return [by_key[key] for key in table.get_many(by_key)]


def find_receipt(table: Table, draft: Notification) -> Item | None:
    """Once a post is erased nothing else says whose it was, so the draft may have no recipient."""
    if draft.recipient_id and (key := _receipt_key(draft)):
        return table.get(key)
    for page in item_pages(table, RECEIPTS.of(draft.actor_id or ""), RECEIPTS_AT_ONCE):
        for item in page:
            if key_of(item) == _receipt_key(replace(draft, recipient_id=item["recipient"])):
                return item
    return None


def claim_external_id_writes(
    table: Table, user_id: str, external_id: str, now: float
) -> list[Write]:
    """Empty if a custom notification was sent under it before."""
    key = EXTERNAL_IDS.key(user_id, "notify#" + digest(external_id))
    expires = (table.get(key) or {}).get(EXPIRES)
    if expires and expires > now:
        return []
    # A day more than the notification, whose id may be ahead of this clock.
    claim = item_at(key, expires=int(now) + KEEP_SECONDS + groups.DAY_SECONDS)
    return [Put(claim, {EXPIRES: expires})]


def not_undone(app: App, candidates: Sequence[Notification]) -> list[Notification]:
    """Those whose follow, request, like or repost is still there."""
    found = app.table.get_many(key for each in candidates if (key := _action_key(app, each)))
    return [each for each in candidates if (key := _action_key(app, each)) is None or key in found]


def not_undone_checks(app: App, notification: Notification) -> list[Write]:
    """Only for a follow or a request: a check would make every like dearer."""
    key = None if notification.post_id else _action_key(app, notification)
    return [Check(key, present(key))] if key else []


def shelve_writes(app: App, undone: Notification) -> list[Write]:
    """For a reader who met it. They fail if the action has been redone."""
    key = _action_key(app, undone)
    return [*Receipt(app, undone).undo_writes(), Check(key, ABSENT)] if key else []


# Deleting


def drop(table: Table, of_posts: Iterable[Notification]) -> None:
    rows = [_to_item(each, groups.group_of(each), _receipt_key(each)) for each in of_posts]
    delete_rows(table, rows)


def delete_rows(table: Table, rows: Sequence[Item], found_by: Iterable[Key] = ()) -> None:
    """A batch can land in any order, so a row goes after the items that only it leads to.

    Those that it was `found_by` are left for the caller to delete last.
    """
    table.write_many(delete={key for row in rows for key in _stored_with(row)} - set(found_by))
    table.write_many(delete=map(key_of, rows))


def leave_group_writes(table: Table, receipt: Item, now: float) -> list[Write]:
    """Delete a notification whose actor is erased, and its receipt."""
    group = groups.group_named_in(receipt, receipt["recipient"])
    writes = groups.leave_writes(table, group, ids.from_text(receipt["row"]), now) if group else []
    return [*writes, *map(Delete, [key_of(receipt), *delivered_by(receipt)])]


def delete_writes(receipt: Item) -> list[Write]:
    """Delete a notification whose recipient is erased, and its receipt."""
    row = receipt | item_at(_row_key(receipt["recipient"], ids.from_text(receipt["row"])))
    return list(map(Delete, {key_of(receipt), *delivered_by(receipt), *_stored_with(row)}))


def delivered_by(receipt: Item) -> Iterator[Key]:
    """The row, and its position unless other members may stand there."""
    place = receipt["recipient"], ids.from_text(receipt["row"])
    yield from (_row_key(*place), _shelved(_row_key(*place)))
    if "group" not in receipt:
        yield groups.position_key(*place)


def _stored_with(row: Item) -> Iterator[Key]:
    recipient_id = tail(row["pk"])
    notification_id = ids.from_text(row["sk"].removeprefix(SHELVED))
    yield groups.position_key(recipient_id, notification_id)
    if "post_id" in row:
        yield NOTICES.key(row["post_id"], notification_id)
    if "receipt" in row:
        yield RECEIPTS.of(row["actor"]), row["receipt"]
    if group := groups.group_named_in(row, recipient_id):
        yield groups.member_key(group, notification_id)


def _notice_writes(row: Item) -> list[Write]:
    if "post_id" not in row:
        return []
    key = NOTICES.key(row["post_id"], row["sk"])
    return [Put(item_at(key, recipient=tail(row["pk"]), expires=row[EXPIRES]))]


def _to_item(notification: Notification, group: Group | None, receipt: Key | None) -> Item:
    return item_at(
        _row_key(notification.recipient_id, notification.id),
        kind=notification.kind.value,
        actor=notification.actor_id,
        post_id=ids.to_text(notification.post_id) if notification.post_id else None,
        data=notification.data,
        seen=notification.seen or None,
        reaction=notification.reaction,
        group=group.name if group else None,
        receipt=receipt[1] if receipt else None,
        expires=groups.expiry_of(notification.id),
    )


def _receipt_key(notification: Notification, external_id: str = "") -> Key | None:
    if notification.actor_id is None:
        return None
    subject = ids.to_text(notification.post_id) if notification.post_id else external_id
    subject += notification.reaction or ""
    name = digest(notification.kind, notification.recipient_id, subject)
    return RECEIPTS.of(notification.actor_id), name


def _row_key(recipient_id: str, notification_id: int) -> Key:
    return INBOX.of(recipient_id), ids.to_text(notification_id)


def _shelved(row: Key) -> Key:
    return row[0], SHELVED + row[1]


def _at(marker: int) -> dict[str, str | None]:
    return {"up_to": ids.to_text(marker) if marker else None}


def _action_key(app: App, notification: Notification) -> Key | None:
    """The item that goes when the action is undone. A reply or a mention is its post."""
    rows = app.features.actions.get(notification.kind)
    subject = (
        ids.to_text(notification.post_id) if notification.post_id else notification.recipient_id
    )
    if notification.reaction:
        subject += "#" + counters.of_reaction(notification.reaction)
    return rows.key(notification.actor_id or "", subject) if rows else None
