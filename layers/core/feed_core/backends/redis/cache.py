"""Cached records, as JSON.

On a cluster, a record that most pages show would overload its one slot. So a process that keeps
reading a record reads it from a copy in a slot of its own choice.
"""

import os
import struct
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from itertools import compress, starmap

import orjson

from feed_core.backends.redis.client import RedisClient
from feed_core.backends.redis.node import load_script
from feed_core.kernel.errors import CacheUnavailable, Unavailable
from feed_core.kernel.ports import CACHE_SECONDS, Clock, Metrics, Records, Wanted

# Cache-aside, with leases.
#
# A miss leaves a lease in the key, and a fill succeeds only while its own lease is still there. So
# an invalidation, an eviction or a flush between loading and filling voids the fill, and a crowd
# that misses together loads once.
#
# A key holds a stamp, then a lease or a value. The stamp is the shard's generation and the record's
# epoch, in four bytes each.


LEASE_SECONDS = 2
# No value may start with this.
LEASE_PREFIX = b"?"
# How long to wait for someone else's fill before each look. After the last, the value is loaded.
PAUSES = (0, 0.005, 0.01, 0.02, 0.04, 0.08, 0.16, 0.16)

Values = list[bytes | None]
LoadAt = Callable[[list[int]], Sequence[bytes | None]]
"""The values at these indexes. None is for one that does not exist, and is not cached."""

_STAMP = struct.Struct(">II")
_LEASE = load_script("lease")
_FILL = load_script("fill")


class Leases:
    def __init__(self, client: RedisClient, clock: Clock) -> None:
        self._client = client
        self._clock = clock

    def get(self, keys: Sequence[bytes], epochs: Sequence[int]) -> Values:
        return list(starmap(_current_value, zip(*self._client.get(keys), epochs, strict=True)))

    def fill(
        self,
        keys: Sequence[bytes],
        epochs: Sequence[int],
        values: Values,
        load: LoadAt,
        seconds: Callable[[bytes], int],
    ) -> None:
        """Put what is missing into `values`, and into the cache as far as it can be reached."""
        missing = {index for index, value in enumerate(values) if value is None}
        waiting, lease = sorted(missing), LEASE_PREFIX + os.urandom(8)
        for pause in PAUSES:
            if not waiting:
                break
            if pause:
                self._clock.sleep(pause)
            held = self._lease([keys[at] for at in waiting], [epochs[at] for at in waiting], lease)
            asked, waiting = waiting, []
            mine: list[int] = []
            for index, value in zip(asked, held, strict=True):
                if value and value.startswith(LEASE_PREFIX):
                    (mine if value == lease else waiting).append(index)
                elif value:
                    values[index] = value
                    missing.remove(index)
            _load_into(values, mine, load)
            missing.difference_update(mine)
            loaded = [values[index] or b"" for index in mine]
            # The lease's time counts against the value's, as the load may be that old.
            timed = [(seconds(value) - LEASE_SECONDS).to_bytes(4) + value for value in loaded]
            with suppress(CacheUnavailable):
                self._client.run(_FILL, [keys[index] for index in mine], [lease], timed)
        _load_into(values, sorted(missing), load)

    def _lease(self, keys: list[bytes], epochs: list[int], lease: bytes) -> Values:
        """What each key holds now, or None if it is out of reach."""
        with suppress(CacheUnavailable):
            return self._client.run(_LEASE, keys, [lease, LEASE_SECONDS], epochs, partial=True)
        return [None] * len(keys)


def _load_into(values: Values, indexes: list[int], load: LoadAt) -> None:
    for index, value in zip(indexes, load(indexes) if indexes else (), strict=True):
        values[index] = value


def _current_value(stored: bytes | None, generation: int, epoch: int) -> bytes | None:
    if stored is None:
        return None
    its_generation, its_epoch = _STAMP.unpack_from(stored)
    value = stored[_STAMP.size :]
    is_current = its_generation >= generation and its_epoch >= epoch
    return value if is_current and value[:1] != LEASE_PREFIX else None


HOT_SHARE = 0.1
FETCHES_PER_COUNT = 200


class HotNames:
    """Those that were in a large share of a process's recent fetches. A miscount does no harm."""

    def __init__(self) -> None:
        self._hot: set[str] = set()
        self._seen: list[Sequence[str]] = []

    def among(self, names: Sequence[str]) -> set[str]:
        self._seen.append(names)
        if len(self._seen) >= FETCHES_PER_COUNT:
            seen, self._seen = self._seen, []
            counts = Counter(name for fetched in seen for name in fetched)
            self._hot = {name for name in counts if counts[name] >= HOT_SHARE * len(seen)}
        return self._hot.intersection(names)


class RedisCache:
    def __init__(
        self, client: RedisClient, clock: Clock, metrics: Metrics, copied: Collection[str] = ()
    ) -> None:
        """`copied` are kinds that seldom change: each change raises an epoch and drops copies."""
        self._client = client
        self._leases = Leases(client, clock)
        self._metrics = metrics
        self._hot = {kind: HotNames() for kind in copied}

    def fetch(self, *wanted: Wanted) -> list[Records]:
        wanted = tuple(each._replace(names=list(dict.fromkeys(each.names))) for each in wanted)
        keys, epochs = [], []
        try:
            for kind, names, _, _ in wanted:
                keys += self._keys_to_read(kind, names)
                epochs += self._client.epochs.of(names) if kind in self._hot else [0] * len(names)
            values = self._leases.get(keys, epochs)
        except Unavailable:
            if len(wanted) > 1:
                # During an upgrade only some kinds must bypass the cache, so each is tried alone.
                return [records for each in wanted for records in self.fetch(each)]
            return [load(list(names)) if names else {} for _, names, load, _ in wanted]
        found, start = [], 0
        for each in wanted:
            own = slice(start, start + len(each.names))
            found.append(self._complete(each, keys[own], epochs[own], values[own]))
            start = own.stop
        return found

    def invalidate(self, kind: str, names: Sequence[str]) -> None:
        if kind in self._hot:
            self._client.epochs.outdate(names)
        full_names = [f"{kind}:{name}" for name in names]
        copies = self._client.keys.all_copies(full_names) if self._is_copied(kind) else []
        self._client.delete(self._client.keys.records(full_names) + copies)

    def _complete(
        self, wanted: Wanted, keys: list[bytes], epochs: list[int], values: Values
    ) -> Records:
        _, names, load, seconds = wanted

        def load_as_json(indexes: list[int]) -> Values:
            missing = [names[index] for index in indexes]
            loaded = load(missing)
            if seconds > CACHE_SECONDS:
                self._client.epochs.tick()
            return [orjson.dumps(loaded[name]) if name in loaded else None for name in missing]

        def life(value: bytes) -> int:
            return CACHE_SECONDS if value == b"null" else seconds

        misses = values.count(None)
        self._metrics.record("CacheHits", len(names) - misses)
        if misses:
            self._metrics.record("CacheMisses", misses)
            self._leases.fill(keys, epochs, values, load_as_json, life)
        records = orjson.loads(b"[%b]" % b",".join(filter(None, values)))
        return dict(zip(compress(names, values), records, strict=True))

    def _is_copied(self, kind: str) -> bool:
        return kind in self._hot and self._client.is_cluster()

    def _keys_to_read(self, kind: str, names: Sequence[str]) -> list[bytes]:
        full_names = [f"{kind}:{name}" for name in names]
        keys = self._client.keys.records(full_names)
        if self._is_copied(kind) and (hot := self._hot[kind].among(names)):
            copies = self._client.keys.own_copies(full_names)
            return [copies[at] if name in hot else keys[at] for at, name in enumerate(names)]
        return keys
