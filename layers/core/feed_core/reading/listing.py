"""Paging any list whose rows the viewer may not all see.

A plain read lists ids, judges them, and goes on until its page is full. A read that meets a long
hidden run goes through the viewer's saved spans instead, and saves what it learns even if its time
runs out. So the run is paid for once, and every retry gets further.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial, reduce
from itertools import takewhile
from operator import xor
from typing import Generic, TypeVar

import orjson

from feed_core.kernel import accounts, limits
from feed_core.kernel.accounts import Profile
from feed_core.kernel.errors import STORE_FAILURES, ConditionFailed
from feed_core.kernel.helpers import digest, hash_of
from feed_core.kernel.ids import Page, Window
from feed_core.kernel.posts import Post
from feed_core.kernel.table import Key, ids_in
from feed_core.kernel.transaction import commit
from feed_core.reading import rules
from feed_core.reading.rules import NO_FILTER, Hidden, PostFilter, Rule
from feed_core.reading.spans import SAVED_SPANS, Span, Spans, read_spans, spans_write
from feed_core.reading.viewer import Viewer, shown

T = TypeVar("T")
Judge = Callable[[Sequence[int]], Mapping[int, T | Hidden]]
"""It answers in order. An id that it leaves out is skipped, and not remembered."""


# Batches double from the third on, so a long hidden run takes few reads.
LARGEST_BATCH = 400
# From this many hidden entries, or sources to visit, it pays to save what a read has learned.
MANY = 16
FILTER_SLOTS = 32
# Room for the longest source id.
_NAME_BYTES = 4 * limits.MAX_USER_ID + 16


class BaseListing(ABC, Generic[T]):
    """One list, for one viewer and one request. A subclass lists its ids, and proves its spans."""

    def __init__(self, viewer: Viewer, name: str, judge: Judge[T], post_filter: PostFilter) -> None:
        self.viewer = viewer
        # Taken before anything is read, so what a read just misses arrives after it.
        self.began_at = int(viewer.app.clock.now())
        self.judge = judge
        self._name = self._slot = name
        if post_filter.name:
            # A user can invent filters without end, so their spans share a few items.
            self._name = f"{name} {post_filter.name}"
            self._slot = f"filtered {hash_of(self._name.encode()) % FILTER_SLOTS}"
        self._hidden_count = 0
        self._is_long = False
        self._spans: Spans | None = None
        self._unproven: set[Span] = set()
        self._ruled_out: dict[int, tuple[str | int, ...]] = {}
        self._visited: list[int] = []
        self._unsaved_work = 0

    def page(self, window: Window, wanted: Callable[[list[T]], list[T]] = list) -> Page[T]:
        """In the window's order. What `wanted` leaves out of a batch is not remembered."""
        kept: list[T] = []
        with self.saving():
            for batch in self.batches(window._replace(limit=window.limit + 1)):
                kept += wanted(batch)
                if len(kept) > window.limit:
                    break
        return Page(kept[: window.limit], has_more=len(kept) > window.limit)

    def batches(self, window: Window) -> Iterator[list[T]]:
        """All that is shown in the window, whose limit is the size of the first batch."""
        is_first = True
        while found := self._ids(window):
            yield self._shown(found)
            if len(found) < window.limit:
                return
            self.viewer.deadline.check()
            size = window.limit if is_first else min(2 * window.limit, LARGEST_BATCH)
            window, is_first = window.past(found[-1])._replace(limit=size), False

    @contextmanager
    def saving(self) -> Iterator[None]:
        try:
            yield
        finally:
            if self._spans:
                # ConditionFailed means that the viewer's account is being erased.
                with suppress(*STORE_FAILURES, ConditionFailed):
                    self._save(self._spans)

    @abstractmethod
    def _ids(self, window: Window) -> list[int]: ...

    def _shown(self, batch: Sequence[int]) -> list[T]:
        verdicts = self.judge(batch)
        kept = shown(verdicts)
        if len(kept) < len(verdicts):
            hidden = {
                id_: verdict.rests_on
                for id_, verdict in verdicts.items()
                if isinstance(verdict, Hidden) and verdict.rests_on is not None
            }
            if self._spans:
                self._ruled_out |= hidden
            # Scattered hidden rows are in every list, and cost less to load than to remember.
            self._hidden_count += len(hidden)
            run = len(list(takewhile(hidden.__contains__, reversed(batch))))
            is_dense = len(hidden) >= max(MANY, 3 * len(kept))
            self._is_long |= run >= MANY / 2 or is_dense or self._hidden_count >= MANY * 8
        return kept

    # Long reads

    def _through_spans(self, rest: Window) -> list[int]:
        spans = self._spans = self._spans or self._load()
        found: list[int] = []
        while rest.limit and rest.below - rest.above > 1:
            start = rest.above + 1 if rest.ascending else rest.below - 1
            self._visited.append(start)
            if (span := spans.holding(start)) is None:
                spans.items.append(self._read_span(spans.up_to_next(rest)))
            elif not self._make_ready(span, rest):
                spans.items.remove(span)
            elif span.above < start < span.below:
                taken = span.ids_in(rest)
                found += taken
                rest = rest.past(span.below - 1 if rest.ascending else span.above + 1)
                rest = rest._replace(limit=rest.limit - len(taken))
        return found

    @abstractmethod
    def _read_span(self, window: Window) -> Span: ...

    @abstractmethod
    def _make_ready(self, span: Span, window: Window) -> bool:
        """Whether the span is still true."""

    @property
    def _key(self) -> Key:
        """Readers with no account share the anonymous reader's, so nothing names an erased id."""
        account = self.viewer.account
        return SAVED_SPANS.key(account.id if account.exists else "", digest(self._slot))

    def _load(self) -> Spans:
        viewer, log = self.viewer, self.viewer.reopenings
        saved = read_spans(viewer.app.table, self._key, self._sources)
        state = [self._name, viewer.account.version, viewer.is_admin, viewer.is_service]
        spans = Spans(0, log.total, self.began_at, viewer.account.last_post_id)
        own_state, new_ids = self._news_since(saved)
        spans.fingerprint = hash_of(orjson.dumps([*state, own_state]))
        reopened = log.since(saved.reopenings) if saved else None
        if saved and saved.fingerprint == spans.fingerprint and None not in (reopened, new_ids):
            spans.items = saved.items
            spans.reopen(reopened or ())
            spans.add(new_ids or ())
            self._unproven = set(spans.items)
            self._unsaved_work += len(reopened or ())
        return spans

    def _sources(self) -> Sequence[str]:
        """All that a span can have `unread`, in order."""
        return ()

    def _news_since(self, saved: Spans | None) -> tuple[object, Collection[int] | None]:
        """What else the spans depend on, and the ids that they lack, if that is known."""
        return None, ()

    def _save(self, spans: Spans) -> None:
        self._unsaved_work += spans.rule_out(self._ruled_out)
        self._ruled_out.clear()
        if self._unsaved_work >= MANY:
            self._unsaved_work = 0
            spans.compact(in_use=self._visited[-8:])
            self._unproven = set(spans.items)
            account = self.viewer.account
            alive = [accounts.alive_check(account)] if account.exists else []
            commit(self.viewer.app, [spans_write(self._key, spans, self._sources), *alive])


class Listing(BaseListing[T]):
    """Any list but the feed. Nothing announces what enters it.

    So a saved span is used only after its ids are listed again and match its checksum, which costs
    a small fraction of loading its rows.
    """

    def __init__(
        self,
        viewer: Viewer,
        name: str,
        list_ids: Callable[[Window], list[int]],
        judge: Judge[T],
        post_filter: PostFilter = NO_FILTER,
    ) -> None:
        super().__init__(viewer, name, judge, post_filter)
        self._list_ids = list_ids

    def _ids(self, window: Window) -> list[int]:
        return self._through_spans(window) if self._is_long else self._list_ids(window)

    def _read_span(self, window: Window) -> Span:
        found = self._list_ids(window)
        span = Span(window.above, window.below, listed=len(found), checksum=_checksum(found))
        span.fill(window, found)
        return span

    def _make_ready(self, span: Span, window: Window) -> bool:
        if span not in self._unproven:
            return True
        self._unproven.remove(span)
        listed = self._list_ids(Window(span.listed + 1, span.above, span.below, window.ascending))
        span.ids = sorted(set(listed).intersection(span.ids))
        return _checksum(listed) == span.checksum


def _checksum(row_ids: Iterable[int]) -> int:
    """That of two spans together is the XOR of theirs."""
    return reduce(xor, (hash_of(b"%x" % id_) for id_ in row_ids), 0)


def post_page(
    viewer: Viewer,
    partition: str,
    window: Window,
    rule: Rule[Post] = rules.visible,
    post_filter: PostFilter = NO_FILTER,
) -> Page[Post]:
    """Of a partition whose sort keys are the ids of posts."""
    # A page can nest thousands of lists, each too short to look at the time while it is filled.
    viewer.deadline.check()
    list_ids = partial(ids_in, viewer.app.table, partition)
    judge = partial(viewer.judge, rule=rule, first=post_filter.rule if post_filter.name else None)
    listing = Listing[Post](viewer, f"{partition} {rule.__name__}", list_ids, judge, post_filter)
    return listing.page(post_filter.narrow(window))


def profile_page(
    viewer: Viewer,
    name: str,
    list_after: Callable[[str | None, int], Sequence[str]],
    judge: Callable[[Collection[str]], Mapping[str, Profile | Hidden]],
    size: int,
    after: str | None,
) -> Page[Profile]:
    """Of a list in the order of its ids, which are listed as numbers that sort the same way."""
    viewer.deadline.check()

    def list_ids(window: Window) -> list[int]:
        found = map(_to_number, list_after(_to_name(window.above) or None, window.limit))
        return [number for number in found if number < window.below]

    def judge_ids(numbers: Sequence[int]) -> dict[int, Profile | Hidden]:
        verdicts = judge(list(map(_to_name, numbers)))
        return dict(zip(numbers, verdicts.values(), strict=True))

    window = Window(size, _to_number(after or ""), 256**_NAME_BYTES, ascending=True)
    return Listing[Profile](viewer, name, list_ids, judge_ids).page(window)


def _to_number(name: str) -> int:
    return int.from_bytes(name.encode().ljust(_NAME_BYTES, b"\0"))


def _to_name(number: int) -> str:
    return number.to_bytes(_NAME_BYTES).rstrip(b"\0").decode()
