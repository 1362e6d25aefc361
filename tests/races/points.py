"""The calls to a port at which a race test can pause."""

from collections.abc import Callable
from typing import NamedTuple

from tests.support import keys
from tests.support.core import Delete, Put, Update


class Point(NamedTuple):
    """A call to one of `methods`, each named "port.method", whose arguments `accepts` accepts.

    The ports are `table`, `rows` (the table that holds timelines), `queue`, `timelines`, `cache`.
    """

    methods: tuple[str, ...]
    accepts: Callable[..., bool] = lambda *arguments: True

    def matches(self, method, arguments):
        return method in self.methods and self.accepts(*arguments)

    def where(self, accepts):
        return self._replace(accepts=accepts)


def call(*methods):
    return Point(methods)


COMMIT = call("table.transact")
ROWS_COMMIT = call("rows.transact")
BEGIN = call("timelines.begin")
MERGE = call("timelines.merge")
DELIVER = call("timelines.deliver")


def item_read(key):
    return call("table.get").where(lambda asked: asked == key)


def batch_read(key):
    return call("table.get_many").where(lambda asked: key in asked)


def partition_read(partition):
    return call("table.query").where(lambda asked, *_: asked == partition)


def keys_read(partition):
    return call("table.query_keys").where(lambda asked, *_: asked == partition)


def entries_read(timeline=""):
    """Of the named timeline, or of any."""
    kind = keys.timeline_entries(0, "").partition("#")[0]
    return call("rows.query", "rows.query_keys").where(
        lambda partition, *_: partition.startswith(kind) and partition.endswith(timeline)
    )


def cache_read(kind):
    return call("cache.fetch").where(lambda *wanted: any(each.kind == kind for each in wanted))


# What a transaction may do, for `COMMIT.where` and `ROWS_COMMIT.where`.


def sets(attribute):
    return lambda writes: any(isinstance(each, Update) and attribute in each.set for each in writes)


def puts(attribute):
    return lambda writes: any(isinstance(each, Put) and attribute in each.item for each in writes)


def deletes(key=None):
    """That item, or any."""
    return lambda writes: any(
        isinstance(each, Delete) and key in (None, each.key) for each in writes
    )
