"""Epochs, which outdate cached posts and profiles, and the cache that needs no Redis.

Each post and profile belongs to a bucket, and is cached with the epoch that its bucket had before
it was loaded. A change raises the epoch, in one item of the table. A process that has read that
item accepts no record with an older epoch.
"""

import threading
import zlib
from collections.abc import Iterable, Mapping, Sequence

import orjson
from cachetools import TTLCache

from feed_core.kernel.ports import (
    CHANGING_KINDS,
    COUNT_RECORDS,
    RECORD_SECONDS,
    Clock,
    Metrics,
    Records,
    Wanted,
)
from feed_core.kernel.table import Key, Table, Update
from feed_core.kernel.transaction import retrying

# Their epochs fit in 4 KB, which DynamoDB bills as one read.
BUCKETS = 512
# More would not fit in one update, so the epoch that all buckets share is raised instead.
MOST_BUCKETS_AT_ONCE = 100
ALL_BUCKETS = "all"

MOST_BYTES = 64_000_000
# What Python needs for an entry, beside its JSON.
_ENTRY_BYTES = 400


def epochs_key(namespace: str) -> Key:
    return "meta#epochs", namespace


def epochs_of(names: Iterable[str], item: Mapping[str, int]) -> list[int]:
    shared = item.get(ALL_BUCKETS, 0)
    return [shared + item.get(_bucket(name), 0) for name in names]


def raise_epochs(table: Table, clock: Clock, namespace: str, names: Iterable[str]) -> None:
    """Records of these that were loaded before the call stop counting."""
    buckets = set(map(_bucket, names))
    added = dict.fromkeys(buckets if len(buckets) <= MOST_BUCKETS_AT_ONCE else [ALL_BUCKETS], 1)
    retrying(clock, lambda: table.transact([Update(epochs_key(namespace), add=added)]))


def _bucket(name: str) -> str:
    return f"{zlib.crc32(name.encode()) % BUCKETS:x}"


class ProcessCache:
    """Each fetch reads the epochs, so it is never behind a mutation that has answered.

    A list of follows needs no epoch, as its name has its version. Counts are not kept.
    """

    def __init__(
        self, table: Table, namespace: str, clock: Clock, metrics: Metrics, *, keeps: bool
    ) -> None:
        """Without `keeps` it only raises epochs, for the processes that do keep records."""
        self._table, self._namespace, self._keeps = table, namespace, keeps
        self._clock, self._metrics = clock, metrics
        self._lock = threading.Lock()
        self._records = TTLCache[tuple[str, str, int], bytes](
            MOST_BYTES, RECORD_SECONDS, clock.now, lambda value: len(value) + _ENTRY_BYTES
        )

    def fetch(self, *wanted: Wanted) -> list[Records]:
        return list(map(self._fetch, wanted))

    def invalidate(self, kind: str, names: Sequence[str]) -> None:
        if kind in CHANGING_KINDS:
            raise_epochs(self._table, self._clock, self._namespace, names)

    def _fetch(self, wanted: Wanted) -> Records:
        kind, names, load, _ = wanted
        can_change = kind in CHANGING_KINDS
        # To read the epochs costs as much as to read one record.
        if not self._keeps or kind == COUNT_RECORDS or (can_change and len(names) < 2):
            return load(list(names))
        item = self._table.get(epochs_key(self._namespace)) if can_change else None
        epochs = zip(names, epochs_of(names, item or {}), strict=True)
        keys = {name: (kind, name, epoch) for name, epoch in epochs}
        with self._lock, self._records.timer:
            kept = {name: value for name in keys if (value := self._records.get(keys[name]))}
        self._metrics.record("CacheHits", len(kept))
        found = {name: orjson.loads(value) for name, value in kept.items()}
        if missing := [name for name in keys if name not in kept]:
            self._metrics.record("CacheMisses", len(missing))
            found |= (loaded := load(missing))
            # Making a record raises no epoch, so its absence is not kept.
            fresh = {
                keys[name]: orjson.dumps(value)
                for name, value in loaded.items()
                if value is not None
            }
            with self._lock:
                self._records.update(fresh)
        return found
