"""Counting what the app asks of the table."""

from collections import Counter
from functools import partial

from feed_core.kernel.table import key_written
from tests.support.world import with_parts

READS = ("get", "get_many", "query", "query_keys")
# Redis's own records are read for each new connection, every few seconds, and for each fill on
# SQL stores. How often depends on chance here, so `tests/costs` pins that instead.
UPKEEP = ("meta#shards", "meta#cache")


class CountingTable:
    """Counts calls by method, and writes by item. Redis's upkeep is left out."""

    def __init__(self, table):
        self._table = table
        self.calls = Counter()
        self.touched = Counter()

    @property
    def reads(self):
        return sum(self.calls[name] for name in READS)

    def transact(self, writes):
        self._table.transact(writes)
        self.touched.update(key for key in map(key_written, writes) if key[0] not in UPKEEP)

    def __getattr__(self, name):
        if name in ("get", "get_many"):
            return partial(self._look_up, name)
        self.calls[name] += 1
        return getattr(self._table, name)

    def _look_up(self, name, wanted):
        keys = [wanted] if name == "get" else (wanted := list(wanted))
        if not any(partition in UPKEEP for partition, _ in keys):
            self.calls[name] += 1
        return getattr(self._table, name)(wanted)


def counted(backend):
    """For `World(wrap=...)`."""
    return with_parts(backend, table=CountingTable(backend.table))
