"""Many looks on a few reads, for the crowd that one post wakes.

Accounts are read first, then arrivals, and then what those name, as in a single look. So every post
is judged by records that were loaded after it arrived.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, NoReturn, TypeGuard, cast

from feed_core.features.live import FeedWatch, Watch
from feed_core.kernel import accounts
from feed_core.kernel.app import App
from feed_core.kernel.errors import FeedError
from feed_core.kernel.ports import GRAPH_RECORDS, Cache, Records, Timeline, Timelines, Wanted
from feed_core.kernel.tenants import for_tenant, is_open
from feed_core.reading.viewer import Graph, Viewer
from feed_core.timelines.fan_out import OVERLAP_SECONDS

Looked = tuple[Watch, bool]
_Arrivals = dict[tuple[str, int], Timeline]
"""By a timeline's name, and the time since which they were asked for."""


def can_join(watch: Watch) -> TypeGuard[FeedWatch]:
    """Any other must look alone."""
    return isinstance(watch, FeedWatch) and watch.can_catch_up and not watch.admin_id


def crowd_key(watch: FeedWatch) -> tuple[str, int]:
    """Watches with one key share a read of their arrivals."""
    return watch.tenant, watch.looked_at


def look_together(app: App, watches: Sequence[FeedWatch]) -> list[Looked | None]:
    """For watches of one tenant: what each one's `look` would give, or None if it must be called.

    A build, a long read and a failure are left to that, so that they hold up nobody else.
    """
    try:
        return _look_in_tenant(for_tenant(app, watches[0].tenant), watches)
    except FeedError:
        return [None] * len(watches)


def _look_in_tenant(app: App, watches: Sequence[FeedWatch]) -> list[Looked | None]:
    if app.tenant:
        is_open(app)
    began_at = int(app.clock.now())
    users = accounts.get_accounts(app.table, {watch.user_id for watch in watches})
    arrivals, cache = _read_arrivals(app.timelines, watches), _SharedLoads(app.cache)
    graphs = [
        accounts.graph_name(user)
        for watch, read in zip(watches, arrivals, strict=True)
        if (user := users.get(watch.user_id))
        and any(each.ids for each in read.values())
        and Graph(app, user).feed_loads_whole
    ]
    # A list of follows that is not cached is left for its own viewer to load.
    cache.fetch(Wanted(GRAPH_RECORDS, graphs, lambda _: {}))

    def look(at: int) -> Looked | None:
        timelines = cast(Timelines, _ReadAhead(app.timelines, arrivals[at]))
        with suppress(_NotRead):
            if (user := users.get(watches[at].user_id)) and user.is_active:
                viewer = Viewer(replace(app, timelines=timelines, cache=cache), user)
                return watches[at].catch_up(viewer, began_at)
        return None

    return app.table.each(look, range(len(watches)))


def _read_arrivals(timelines: Timelines, watches: Sequence[FeedWatch]) -> list[_Arrivals]:
    """For each watch, those of its timelines that are ready."""
    wanted = [
        [(name, watch.looked_at - OVERLAP_SECONDS) for name in watch.local_topics]
        for watch in watches
    ]
    by_time: defaultdict[int, set[str]] = defaultdict(set)
    for name, since in chain.from_iterable(wanted):
        by_time[since].add(name)
    found = {
        (name, since): timeline
        for since, names in by_time.items()
        for name, timeline in zip(names, timelines.arrivals(list(names), since), strict=True)
        if timeline and timeline.ready
    }
    return [{key: found[key] for key in keys if key in found} for keys in wanted]


class _NotRead(Exception):
    """A look needs to build or repair a timeline, or has become a long read."""


class _ReadAhead:
    """Timelines that take no writes, and give arrivals once: a second asker needs newer ones."""

    def __init__(self, timelines: Timelines, arrivals: _Arrivals) -> None:
        self.read, self._arrivals = timelines.read, arrivals

    def arrivals(self, names: Sequence[str], since: int) -> list[Timeline | None]:
        try:
            return [self._arrivals.pop((name, since)) for name in names]
        except KeyError:
            raise _NotRead from None

    def __getattr__(self, name: str) -> NoReturn:
        raise _NotRead


class _SharedLoads:
    """A cache through which one post's listeners load it and its author once between them."""

    def __init__(self, cache: Cache) -> None:
        self._cache, self.invalidate = cache, cache.invalidate
        self._loaded: defaultdict[str, dict[str, Any]] = defaultdict(dict)

    def fetch(self, *wanted: Wanted) -> list[Records]:
        return list(map(self._fetch, wanted))

    def _fetch(self, wanted: Wanted) -> Records:
        loaded = self._loaded[wanted.kind]
        if missing := [name for name in wanted.names if name not in loaded]:
            loaded.update(*self._cache.fetch(wanted._replace(names=missing)))
        return {name: loaded[name] for name in wanted.names if name in loaded}
