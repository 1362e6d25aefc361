"""Tenants. Each has the same ports as the whole store, behind wrappers that add its name.

So every key, cached record, timeline, hint and job is its tenant's own, and no feature can forget.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, cast

from feed_core.kernel.app import App
from feed_core.kernel.errors import BadInput, Forbidden
from feed_core.kernel.helpers import digest
from feed_core.kernel.ids import topic_within, within
from feed_core.kernel.jobs import TIMERS, Job
from feed_core.kernel.ports import (
    PROFILE_RECORDS,
    RECORD_SECONDS,
    Cache,
    Patch,
    Queue,
    Records,
    Timelines,
    Wanted,
)
from feed_core.kernel.store import IN_USE, META, apart_from_restores
from feed_core.kernel.table import (
    EVERYTHING,
    TENANT_ROWS,
    Item,
    Key,
    Put,
    Range,
    Rows,
    Table,
    Write,
    key_of,
    split_tenant,
    tenant_prefix,
)

DELETED_TENANTS = Rows("deleted-tenant#")
"""By a hash, so that what is kept of a deleted tenant does not name it."""
_SHARED = TIMERS.prefix, DELETED_TENANTS.prefix
ADMISSION = "\x05"
"""The name under which the cache says that a tenant is open. It is kept as a profile is."""


def for_tenant(app: App, tenant: str) -> App:
    """It holds no state, so an idle tenant costs nothing."""
    if not tenant:
        return app
    return replace(
        app,
        table=cast(Table, _Table(app.table, tenant_prefix(tenant))),
        queue=cast(Queue, _Queue(app.queue, tenant)),
        timelines=cast(Timelines, _Timelines(app.timelines, tenant)),
        cache=_Cache(app.cache, tenant),
        tenant=tenant,
        parent=app,
    )


def by_tenant(app: App, items: Iterable[Item]) -> Iterator[tuple[App, list[Item]]]:
    """Items that the app's table gave, with the app that each belongs to."""
    grouped: defaultdict[str, list[Item]] = defaultdict(list)
    for tenant, item in map(split_tenant, items):
        grouped[tenant].append(item)
    return ((for_tenant(app, tenant), own) for tenant, own in grouped.items())


def prefix_to_scan(app: App, prefix: str) -> str:
    """A tenant's name comes first in its keys, so a scan of all tenants cannot be any narrower."""
    return TENANT_ROWS.prefix if app.settings.tenant_claim and not app.tenant else prefix


def deletion_key(tenant: str) -> Key:
    return DELETED_TENANTS.key(digest(tenant))


def is_open(app: App) -> bool:
    """Whether the tenant is in use. It raises `Forbidden` for one that is deleted."""

    def load(names: list[str]) -> dict[str, bool]:
        found = app.table.get_many([META, mark := deletion_key(app.tenant)])
        if mark in found:
            raise Forbidden("This tenant was deleted.")
        return dict.fromkeys(names if IN_USE in found.get(META, {}) else (), True)

    (records,) = app.cache.fetch(Wanted(PROFILE_RECORDS, [ADMISSION], load, RECORD_SECONDS))
    return ADMISSION in records


@contextmanager
def admitted(app: App, tenant: str, *, may_write: bool) -> Iterator[App]:
    """The app for one request, unless its tenant is deleted or it would meet a restore."""
    if app.settings.tenant_claim and not tenant:
        raise BadInput("This server has tenants. Name one in the header Fanfeed-Tenant.")
    own = for_tenant(app, tenant)
    with apart_from_restores(app.table, may_write=may_write):
        if not tenant or is_open(own):
            yield own
        else:
            with apart_from_restores(own.table, may_write=may_write):
                yield own


class _Table:
    def __init__(self, inner: Table, prefix: str) -> None:
        self._inner, self._prefix = inner, prefix
        self.each, self.bulk = inner.each, inner.bulk

    def get(self, key: Key) -> Item | None:
        item = self._inner.get(self._key(key))
        return item and self._own(item)

    def get_many(self, keys: Iterable[Key]) -> dict[Key, Item]:
        found = map(self._own, self._inner.get_many(map(self._key, keys)).values())
        return {key_of(item): item for item in found}

    def query(self, partition: str, within: Range = EVERYTHING) -> list[Item]:
        return list(map(self._own, self._inner.query(self._partition(partition), within)))

    def query_keys(self, partition: str, within: Range = EVERYTHING) -> list[str]:
        return self._inner.query_keys(self._partition(partition), within)

    def transact(self, writes: Sequence[Write]) -> None:
        self._inner.transact(list(map(self._write, writes)))

    def write_many(self, put: Iterable[Item] = (), delete: Iterable[Key] = ()) -> None:
        self._inner.write_many(map(self._stored, put), map(self._key, delete))

    def scan(self, prefix: str = "") -> Iterator[Item]:
        return map(self._own, self._inner.scan(self._prefix + prefix))

    def scan_page(
        self, prefix: str, after: Key | None, limit: int
    ) -> tuple[list[Item], Key | None]:
        """`after` is a place in the whole table, so it passes through unchanged."""
        items, last = self._inner.scan_page(self._prefix + prefix, after, limit)
        return list(map(self._own, items)), last

    def sample(self, prefix: str, count: int) -> list[Item]:
        return list(map(self._own, self._inner.sample(self._prefix + prefix, count)))

    def _partition(self, partition: str) -> str:
        return partition if partition.startswith(_SHARED) else self._prefix + partition

    def _key(self, key: Key) -> Key:
        return self._partition(key[0]), key[1]

    def _stored(self, values: Mapping[str, Any]) -> Item:
        """Of an item, or of what a write expects."""
        partition = values.get("pk")
        return {**values, "pk": self._partition(partition)} if partition else dict(values)

    def _own(self, item: Item) -> Item:
        return item | {"pk": item["pk"].removeprefix(self._prefix)}

    def _write(self, write: Write) -> Write:
        if isinstance(write, Put):
            return Put(self._stored(write.item), self._stored(write.expect))
        return write._replace(key=self._key(write.key), expect=self._stored(write.expect))


class _Queue:
    def __init__(self, inner: Queue, tenant: str) -> None:
        self._inner, self._tenant = inner, tenant

    def send(self, jobs: Iterable[Job]) -> None:
        self._inner.send(job.within(self._tenant) for job in jobs)


class _Cache:
    def __init__(self, inner: Cache, tenant: str) -> None:
        self._inner, self._prefix = inner, within(tenant, "")

    def fetch(self, *wanted: Wanted) -> list[Records]:
        start, found = len(self._prefix), self._inner.fetch(*map(self._named, wanted))
        return [{name[start:]: value for name, value in each.items()} for each in found]

    def invalidate(self, kind: str, names: Sequence[str]) -> None:
        self._inner.invalidate(kind, [self._prefix + name for name in names])

    def _named(self, wanted: Wanted) -> Wanted:
        prefix, start = self._prefix, len(self._prefix)

        def load(names: list[str]) -> Records:
            found = wanted.load([name[start:] for name in names])
            return {prefix + name: value for name, value in found.items()}

        return wanted._replace(names=[prefix + name for name in wanted.names], load=load)


class _Timelines:
    def __init__(self, inner: Timelines, tenant: str) -> None:
        self._inner, self._name = inner, partial(topic_within, tenant)

    def __getattr__(self, attribute: str) -> Any:
        """The other methods take the timelines' names first, or none at all."""
        inner = getattr(self._inner, attribute)
        if attribute in ("deliveries_at_once", "reachable"):
            return inner
        return lambda names, *rest: inner(list(map(self._name, names)), *rest)

    def begin(self, replacing: Mapping[str, int | None], build_id: int) -> list[str]:
        names = {self._name(name): name for name in replacing}
        begun = self._inner.begin({name: replacing[own] for name, own in names.items()}, build_id)
        return [names[name] for name in begun]

    def merge(self, patches: Sequence[Patch]) -> list[bool]:
        return self._inner.merge([each._replace(name=self._name(each.name)) for each in patches])
