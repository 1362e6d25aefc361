"""Where a feed's ids come from: the home timeline, pulled sources' lists, and the table.

Its spans need no second listing, because they have catch-up's proof. While the reader's graph and
the builds of their timelines are unchanged, a post can enter a span only by arriving in one.
"""

import struct
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from feed_core.kernel import accounts, ids
from feed_core.kernel.accounts import Source
from feed_core.kernel.errors import STORE_FAILURES
from feed_core.kernel.helpers import hash_of
from feed_core.kernel.ids import Window
from feed_core.kernel.ports import Timeline, home_timeline, source_list
from feed_core.kernel.posts import Post
from feed_core.reading import listing, rules
from feed_core.reading.listing import BaseListing
from feed_core.reading.rules import NO_FILTER, Facts, Hidden, PostFilter
from feed_core.reading.spans import Span, Spans
from feed_core.reading.viewer import Viewer
from feed_core.timelines.building import build
from feed_core.timelines.fan_out import OVERLAP_SECONDS
from feed_core.timelines.opening import Read, open_home, open_timelines
from feed_core.timelines.pull import merge, narrowed, pull

# A deep read visits nearly every source, whatever its size, so it reads ahead in proportion.
READ_AHEAD_PER_SOURCE = 2
LEAST_READ_AHEAD = 100
MOST_READ_AHEAD = 7_000


NO_DIGEST = 0
"""The digest of a read that lacked one of its timelines. Catch-up cannot start from that read."""

# A reader with no account has an empty feed, and nothing is stored under their id.
_NOBODYS_HOME = Timeline(0, True, 0, 0, 0, 0, 0, 0, (), ())


class Opened(NamedTuple):
    home: Timeline | None
    lists: dict[str, Timeline | None]
    """By source."""

    @property
    def timelines(self) -> list[Timeline]:
        return [timeline for timeline in (self.home, *self.lists.values()) if timeline]

    @property
    def digest(self) -> int:
        """Changes when any of them is built anew, or one joins."""
        build_ids = [timeline.build_id for timeline in self.timelines]
        if len(build_ids) <= len(self.lists):
            return NO_DIGEST
        return hash_of(struct.pack(f">{len(build_ids)}Q", *build_ids)) | 1

    def ids_in(self, window: Window) -> list[int]:
        """Of the window that they were read with."""
        return merge(window, (timeline.ids for timeline in self.timelines))

    def home_covers(self, window: Window) -> bool:
        return _floor(self.home) <= narrowed(window, self.ids_in(window)).above


def open_feed_timelines(viewer: Viewer, read: Read) -> Opened:
    if not viewer.account.exists:
        return Opened(_NOBODYS_HOME, {})
    home = open_home(viewer.app, viewer.account, read)
    if home is None or not home.pulled:
        return Opened(home, {})
    pulled = sorted(viewer.graph.sources_among(home.pulled))
    lists = open_timelines(viewer.app, [source_list(source_id) for source_id in pulled], read)
    return Opened(home, dict(zip(pulled, lists, strict=True)))


class Arrivals:
    """What has reached a feed's timelines since a read that began at `taken_at`."""

    def __init__(self, viewer: Viewer, taken_at: int) -> None:
        self._viewer = viewer
        self._taken_at = taken_at
        self._start = max(1, taken_at - OVERLAP_SECONDS)
        self._opened = open_feed_timelines(
            viewer, lambda names: viewer.app.timelines.arrivals(names, self._start)
        )
        self.digest = self._opened.digest

    def post_ids(self) -> set[int] | None:
        """None if some may be missing. They are whole only for a read that had this `digest`."""
        timelines = self._opened.timelines
        # A clock that was ahead made that time, and arrivals are now stamped before it.
        is_future = self._taken_at > self._viewer.app.clock.now() + OVERLAP_SECONDS / 2
        if is_future or any(timeline.dropped_at >= self._start for timeline in timelines):
            return None
        return {post_id for timeline in timelines for post_id in timeline.ids}

    def rebuild_overflowed(self, since: float) -> bool:
        """Build anew the timelines that dropped an entry which arrived at `since` or later.

        If that is within the overlap of now, every sync token for them resets already, so this
        resets nobody more. The new builds have dropped nothing, and can vouch for reads at once.
        """
        named = {source_list(source_id): each for source_id, each in self._opened.lists.items()}
        named[home_timeline(self._viewer.id)] = self._opened.home
        overflowed = {
            name: timeline.build_id
            for name, timeline in named.items()
            if timeline and timeline.dropped_at >= since
        }
        if overflowed:
            with suppress(*STORE_FAILURES):
                build(self._viewer.app, overflowed)
        return bool(overflowed)


class FeedListing(BaseListing[Post]):
    def __init__(
        self, viewer: Viewer, post_filter: PostFilter = NO_FILTER, *, use_timelines: bool = True
    ) -> None:
        def filtered(facts: Facts, post: Post) -> Hidden | None:
            return post_filter.rule(facts, post) or rules.subscribed(facts, post)

        first = filtered if post_filter.name else rules.subscribed
        judge = partial(viewer.judge, rule=rules.in_feed, first=first)
        super().__init__(viewer, "feed", judge, post_filter)
        self._use_timelines = use_timelines
        self._known = _by_id(viewer.account.own_sources)
        self._is_provable = False
        self.first_digest: int | None = None
        """Of the timelines, when they were first read."""

    def _ids(self, window: Window) -> list[int]:
        """A read that would visit many sources is long too, so that it shares those visits."""
        if not self._is_long:
            opened = self._open(window)
            # The count spares a deep page the list of follows, which saved spans do not need.
            if opened.home_covers(window) or self._count_pushed(opened) < listing.MANY:
                span = self._span_of(opened, window)
                if len(span.unread) < listing.MANY:
                    self._add_unread(span, window.limit, window.ascending)
                    return span.ids_in(window)
            self._is_long = True
        return self._through_spans(window)

    def _count_pushed(self, opened: Opened) -> int:
        """At least this many sources deliver to the home timeline."""
        account = self.viewer.account
        return account.following_count - account.muted_count - len(opened.lists)

    def _read_span(self, window: Window) -> Span:
        span = self._span_of(self._open(window), window)
        if (ahead := _read_ahead(span)) > window.limit:
            window = window._replace(limit=ahead)
            return self._span_of(self._open(window), window)
        return span

    def _make_ready(self, span: Span, window: Window) -> bool:
        self._unsaved_work += len(span.unread)
        limit = max(window.limit, len(span.ids), _read_ahead(span))
        self._add_unread(span, limit, window.ascending)
        return True

    def _load(self) -> Spans:
        # A timeline built since these were read may hold newer posts, with no arrival.
        self._known = _by_id(self.viewer.account.own_sources)
        return super()._load()

    def _sources(self) -> list[str]:
        own = (source.id for source in self.viewer.account.own_sources)
        return sorted(self.viewer.graph.sources.union(own))

    def _news_since(self, saved: Spans | None) -> tuple[object, Collection[int] | None]:
        viewer = self.viewer
        if self.first_digest == NO_DIGEST:
            return None, None
        arrivals = Arrivals(viewer, saved.taken_at if saved else self.began_at)
        if arrivals.rebuild_overflowed(since=int(viewer.app.clock.now()) - OVERLAP_SECONDS):
            arrivals = Arrivals(viewer, self.began_at)
        self._is_provable = arrivals.digest != NO_DIGEST
        state, arrived = arrivals.digest, arrivals.post_ids()
        if saved is None or arrived is None:
            return state, None
        # Saving again would not spare the next read the arrivals that are in the overlap.
        if self.began_at - saved.taken_at > OVERLAP_SECONDS:
            self._unsaved_work += len(arrived)
        # The reader sees their own posts before the workers do, even below the floor.
        window = Window(MOST_READ_AHEAD, above=saved.own)
        own = pull(viewer.app.table, viewer.account.own_sources, window)
        return state, arrived.union(own) if len(own) < window.limit else None

    def _save(self, spans: Spans) -> None:
        """Without all its timelines, nothing could show later that a span is still true."""
        if self._is_provable:
            super()._save(spans)

    def _open(self, window: Window) -> Opened:
        viewer = self.viewer
        opened = Opened(None, {})
        if self._use_timelines:
            opened = open_feed_timelines(
                viewer, lambda names: viewer.app.timelines.read(names, window)
            )
        if self.first_digest is None:
            self.first_digest = opened.digest
        if opened.home and opened.home.own > viewer.account.last_post_id:
            # They posted during this request, and the timeline may have only the newest of those.
            self._known |= _by_id(replace(viewer.account, last_post_id=opened.home.own).own_sources)
        return opened

    def _span_of(self, opened: Opened, window: Window) -> Span:
        found = opened.ids_in(window)
        floors = self._floors_above(opened, narrowed(window, found).above)
        floor = max(floors.values(), default=0)
        span = Span(window.above, window.below, unread=frozenset(floors), floor=floor)
        span.fill(window, found)
        return span

    def _add_unread(self, span: Span, limit: int, ascending: bool) -> None:
        """From the table. If time runs out, the span keeps what was read until then."""
        if not span.unread:
            return
        viewer, window = self.viewer, Window(limit, span.above, span.below, ascending)
        gap = window._replace(below=min(span.below, span.floor + 1))
        read: dict[str, list[int]] = {}
        try:
            pull(viewer.app.table, self._records(span.unread), gap, viewer.deadline.check, read)
            span.unread = frozenset()
        finally:
            # A copy, as reads on other threads may still be finishing.
            done = read.copy()
            span.fill(window, merge(window, [span.ids, *done.values()]))
            span.unread = span.unread.difference(done)

    def _floors_above(self, opened: Opened, oldest_wanted: int) -> dict[str, int]:
        """The sources whose timelines do not reach down so far, with how far they do reach."""
        floors = {
            source_id: floor
            for source_id, timeline in opened.lists.items()
            if (floor := _floor(timeline)) > oldest_wanted
        }
        if (floor := _floor(opened.home)) > oldest_wanted:
            own = {source.id for source in self.viewer.account.own_sources}
            pushed = (self.viewer.graph.sources - opened.lists.keys()) | own
            floors |= dict.fromkeys(pushed, floor)
        return floors

    def _records(self, source_ids: Iterable[str]) -> list[Source]:
        wanted = sorted(source_ids)
        if unknown := [source_id for source_id in wanted if source_id not in self._known]:
            found = accounts.get_accounts(self.viewer.app.table, unknown)
            self._known.update((source_id, found.get(source_id)) for source_id in unknown)
        return [source for source_id in wanted if (source := self._known[source_id])]


def _read_ahead(span: Span) -> int:
    wanted = max(READ_AHEAD_PER_SOURCE * len(span.unread), LEAST_READ_AHEAD) if span.unread else 0
    return min(wanted, MOST_READ_AHEAD)


def _floor(timeline: Timeline | None) -> int:
    return timeline.floor if timeline else ids.END


def _by_id(listed: Iterable[Source]) -> dict[str, Source | None]:
    return {source.id: source for source in listed}
