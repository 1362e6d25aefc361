"""What is remembered of a long read, in an item that expires. Losing it costs only speed."""

import json
import struct
import zlib
from base64 import b64decode, b64encode
from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import starmap
from operator import attrgetter, lshift

from feed_core.kernel.helpers import digest
from feed_core.kernel.ids import Window
from feed_core.kernel.reopenings import entry_for
from feed_core.kernel.table import Key, Put, Rows, Table, item_at

SAVED_SPANS = Rows("timeline#spans#")
FORMAT = 4
LIFE_SECONDS = 7 * 86_400
# Neighbours are joined up to this many ids, so a hidden run of any length becomes one span.
JOINED_IDS = 100
# Where a span is proved by listing it again, a change voids only this many rows around it.
LONGEST_LISTED = 10_000
MOST_SPANS = 64
# Room for a page that lies across two read-aheads, and for small spans. With the marks they fit
# in one item.
MOST_IDS = 14_500
MOST_MARKS = 12_000
# Only a list of people, whose ids are long, can pass this within the limits above.
MOST_BYTES = 390_000
ANY_MARK = 0
"""Stands for more marks than fit, so any reopening voids its span."""


def mark_of(entry: int) -> int:
    """Of an entry in the log of reopenings. A collision only voids a span that was still true."""
    return entry & 0xFFFF_FFFF


@dataclass(slots=True, eq=False)
class Span:
    """Every id strictly between `above` and `below` that the list may show is in `ids`.

    A hidden run is a span with no ids.
    """

    above: int
    below: int
    ids: list[int] = field(default_factory=list)
    """Ascending."""
    marks: set[int] = field(default_factory=set)
    """Of the sources and posts that hide the ids which were taken out."""
    unread: frozenset[str] = frozenset()
    """In a feed, the sources whose posts up to `floor` are still to be added."""
    floor: int = 0
    listed: int = 0
    """In any other list, how many rows it had here, hidden or not. `checksum` is of their ids."""
    checksum: int = 0

    def ids_in(self, window: Window) -> list[int]:
        start, end = bisect_right(self.ids, window.above), bisect_left(self.ids, window.below)
        if window.ascending:
            return self.ids[start : min(end, start + window.limit)]
        return self.ids[max(start, end - window.limit) : end][::-1]

    def holds(self, id_: int) -> bool:
        return bisect_left(self.ids, id_) < bisect_right(self.ids, id_)

    def fill(self, window: Window, found: Sequence[int]) -> None:
        """Hold what a read of the window found. A full answer says nothing of what lies past it."""
        self.ids = sorted(found)
        if len(found) == window.limit and window.ascending:
            self.below = found[-1] + 1
        elif len(found) == window.limit:
            self.above = found[-1] - 1

    def can_join(self, upper: "Span") -> bool:
        return (
            self.below - 1 == upper.above
            and not (self.unread or upper.unread)
            and len(self.ids) + len(upper.ids) <= JOINED_IDS
            and self.listed + upper.listed <= LONGEST_LISTED
        )

    def joined(self, upper: "Span") -> "Span":
        listed, checksum = self.listed + upper.listed, self.checksum ^ upper.checksum
        ids, marks = self.ids + upper.ids, self.marks | upper.marks
        return Span(self.above, upper.below, ids, marks, listed=listed, checksum=checksum)


@dataclass(slots=True)
class Spans:
    """One reader's spans of one list. They never overlap."""

    fingerprint: int
    """Of the list, the reader's graph and their rights."""
    reopenings: int
    """They take account of the log up to this total."""
    taken_at: int
    """A feed's have every post that arrived before this time."""
    own: int
    """A feed's have the reader's own posts up to this id."""
    items: list[Span] = field(default_factory=list)

    def holding(self, id_: int) -> Span | None:
        return next((span for span in self.items if span.above < id_ < span.below), None)

    def up_to_next(self, window: Window) -> Window:
        """The part of a window that comes before any span. No span may hold its start."""
        ahead = [
            span
            for span in self.items
            if span.above + 1 < window.below and span.below - 1 > window.above
        ]
        if window.ascending:
            return window._replace(below=min([window.below, *(span.above + 1 for span in ahead)]))
        return window._replace(above=max([window.above, *(span.below - 1 for span in ahead)]))

    def add(self, ids: Iterable[int]) -> None:
        for id_ in ids:
            if (span := self.holding(id_)) and not span.holds(id_):
                insort(span.ids, id_)

    def reopen(self, entries: Sequence[int]) -> None:
        """Drop the spans that rest on these entries of the log, and judge its posts again."""
        marks = {ANY_MARK, *map(mark_of, entries)} if entries else set()
        self.items = [span for span in self.items if span.marks.isdisjoint(marks)]
        self.add(entries)

    def rule_out(self, hidden: Mapping[int, Iterable[str | int]]) -> int:
        """Take out the ids, each with what its verdict rests on. Returns how many were held."""
        if not hidden:
            # The loop would still walk every id of every span.
            return 0
        count = 0
        for span in self.items:
            if held := hidden.keys() & span.ids:
                span.ids = [id_ for id_ in span.ids if id_ not in held]
            subjects = {subject for id_ in held for subject in hidden[id_]}
            span.marks.update(mark_of(entry_for(subject)) for subject in subjects)
            count += len(held)
        return count

    def compact(self, in_use: Collection[int]) -> None:
        """Join neighbours. If too much is left, keep the spans at `in_use`, then the smallest."""
        joined: list[Span] = []
        for span in sorted(self.items, key=attrgetter("above")):
            joined.append(
                joined.pop().joined(span) if joined and joined[-1].can_join(span) else span
            )

        def priority(span: Span) -> tuple[bool, int]:
            return not any(span.above < id_ < span.below for id_ in in_use), len(span.ids)

        self.items, ids_left, marks_left = [], MOST_IDS, MOST_MARKS
        for span in sorted(joined, key=priority)[:MOST_SPANS]:
            if len(span.ids) <= ids_left:
                span.marks = span.marks if len(span.marks) <= marks_left else {ANY_MARK}
                ids_left, marks_left = ids_left - len(span.ids), marks_left - len(span.marks)
                self.items.append(span)


def read_spans(table: Table, key: Key, sources: Callable[[], Sequence[str]]) -> Spans | None:
    """`sources` names a feed's sources in order. Only a read that was cut short needs them."""
    item = table.get(key)
    if item is None or item["format"] != FORMAT:
        return None
    names = sources() if item["sources"] else ()
    if item["sources"] and item["sources"] != digest(*names):
        return None
    packed, spans = b64decode(item["ids"]), []
    rows = json.loads(zlib.decompress(b64decode(item["spans"])))
    for above, below, (start, count, wide), marks, unread, *rest in rows:
        ids = [*struct.unpack_from(f"<{count}Q", packed, start), *starmap(lshift, wide)]
        bounds = int(above, 16), int(below, 16)
        spans.append(Span(*bounds, ids, set(marks), _names_in(unread, names), *rest))
    return Spans(item["fingerprint"], item["reopenings"], item["taken_at"], item["own"], spans)


def spans_write(key: Key, spans: Spans, sources: Callable[[], Sequence[str]]) -> Put:
    """If they do not all fit, the first are kept, which `compact` has made the most useful."""
    names = sources() if any(span.unread for span in spans.items) else ()
    packed, rows = bytearray(), []
    for span in spans.items:
        # Every deep page reads thousands of ids, so those that fit in 64 bits are not left as JSON.
        count = bisect_left(span.ids, 2**64)
        ids = len(packed), count, list(map(_unpadded, span.ids[count:]))
        packed += struct.pack(f"<{count}Q", *span.ids[:count])
        # A bit for each source, since 10,000 names would not fit an item.
        bits = sum(1 << at for at, name in enumerate(names) if name in span.unread)
        sets = ids, sorted(span.marks), f"{bits:x}"
        bounds = f"{span.above:x}", f"{span.below:x}"
        rows.append([*bounds, *sets, span.floor, span.listed, span.checksum])
    item = item_at(
        key,
        format=FORMAT,
        fingerprint=spans.fingerprint,
        reopenings=spans.reopenings,
        taken_at=spans.taken_at,
        own=spans.own,
        sources=digest(*names) if names else "",
        ids=b64encode(packed).decode(),
        spans=b64encode(zlib.compress(json.dumps(rows).encode(), level=1)).decode(),
        expires=spans.taken_at + LIFE_SECONDS,
    )
    if len(item["ids"]) + len(item["spans"]) > MOST_BYTES:
        return spans_write(key, replace(spans, items=spans.items[: len(rows) // 2]), sources)
    return Put(item)


def _unpadded(id_: int) -> tuple[int, int]:
    """Without its last bits that are zero, and how many those were."""
    zeros = (id_ & -id_).bit_length() - 1
    return id_ >> zeros, zeros


def _names_in(text: str, sources: Sequence[str]) -> frozenset[str]:
    bits = int(text, 16)
    return frozenset(name for at, name in enumerate(sources if bits else ()) if bits >> at & 1)
