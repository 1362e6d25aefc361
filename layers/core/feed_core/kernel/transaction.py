"""The one way to commit: read, decide, write on a condition, and start again if it fails.

A commit also queues the jobs among its steps, and invalidates the cached records that it outdates.
"""

import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import wraps
from typing import Concatenate, Literal, ParamSpec, TypeVar

from feed_core.kernel import counters
from feed_core.kernel.app import App
from feed_core.kernel.errors import CacheUnavailable, ConditionFailed, Contended, Unavailable
from feed_core.kernel.helpers import chunks
from feed_core.kernel.jobs import Job, job_item
from feed_core.kernel.ports import CHANGING_KINDS, COUNT_RECORDS, TRUST_SECONDS, Clock
from feed_core.kernel.reopenings import Reopened, reopening_write
from feed_core.kernel.table import (
    Check,
    Delete,
    Key,
    Put,
    Update,
    Write,
    key_written,
)

P = ParamSpec("P")

Step = Write | Job | Reopened
_Outdated = dict[str, set[str]]


T = TypeVar("T")

# Long enough for dozens of one user's requests to take turns, short enough for a client to wait.
PATIENCE_SECONDS = 8
FIRST_PAUSE = 0.004
LONGEST_PAUSE = 0.2


def retrying(clock: Clock, attempt: Callable[[], T]) -> T:
    """Run `attempt`, which must read afresh all that its conditions depend on."""
    deadline = clock.now() + PATIENCE_SECONDS
    pause = FIRST_PAUSE
    while True:
        try:
            return attempt()
        except (ConditionFailed, Contended):
            if clock.now() > deadline:
                raise Contended("Too many changes to the same data at once. Try again.") from None
        clock.sleep(random.uniform(0, pause))
        pause = min(2 * pause, LONGEST_PAUSE)


# So many of the longest names still fit in one job.
NAMES_PER_JOB = 500

_put_off: ContextVar[_Outdated | None] = ContextVar("put_off", default=None)


def transaction(action: Callable[Concatenate[App, P], T]) -> Callable[Concatenate[App, P], T]:
    """Run the action again for as long as its `commit` meets a rival."""

    @wraps(action)
    def retried(app: App, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return retrying(app.clock, lambda: action(app, *args, **kwargs))

    return retried


def commit(app: App, steps: Iterable[Step]) -> None:
    """Make all the steps or none."""
    writes: list[Write] = []
    jobs: list[Job] = []
    reopened: list[Reopened] = []
    for step in steps:
        if isinstance(step, Job):
            jobs.append(step)
        elif isinstance(step, Reopened):
            reopened.append(step)
        elif isinstance(step, Update) and not (step.set or step.add):
            writes.append(Check(step.key, step.expect))
        else:
            writes.append(step)
    outdated = _records_changed_by(writes)
    # In case this process dies before it has told the cache.
    jobs += [
        Invalidate(user_id=min(names), kind=kind, names=tuple(names))
        for kind, names in outdated.items()
    ]
    writes += [Put(job_item(job, app.clock.now())) for job in jobs]
    if reopened:
        writes.append(reopening_write(app.table, reopened))
    if writes:
        with app.last_failed_commit.watching(app.clock.now):
            app.table.transact(writes)
        counts = set(counters.cache_names_outdated_by(writes))
        _invalidate(app, outdated | {COUNT_RECORDS: counts})


def already_committed(app: App, key: Key) -> None:
    """For a repeat with nothing to write: the first call may have died before it told the cache."""
    _invalidate(app, _records_changed_by([Delete(key)]))


@contextmanager
def in_bulk(app: App) -> Iterator[None]:
    """`Table.bulk` for many commits. The cache is told at the end, when they have all landed."""
    outdated: _Outdated = {}
    token = _put_off.set(outdated)
    try:
        with app.table.bulk():
            yield
    finally:
        _put_off.reset(token)
        _invalidate(app, outdated)


class Invalidate(Job):
    """Drop cached records, in case the cache missed the write that outdated them."""

    outlives_tenant = True
    job: Literal["forget"] = "forget"
    kind: str
    names: tuple[str, ...]

    def run(self, app: App) -> None:
        app.cache.invalidate(self.kind, self.names)


def invalidate(app: App, kind: str, names: Iterable[str]) -> None:
    """Call after the write and before answering. Raises if an old post or profile may be served."""
    was_missed = False
    for batch in map(tuple, chunks(names, NAMES_PER_JOB)):
        try:
            app.cache.invalidate(kind, batch)
        except CacheUnavailable:
            was_missed = True
            # The write is done and must be reported so. Redis is told when it is back.
            with suppress(Unavailable):
                app.queue.send([Invalidate(user_id=batch[0], kind=kind, names=batch)])
    if was_missed and kind in CHANGING_KINDS:
        app.clock.sleep(TRUST_SECONDS)


def _invalidate(app: App, outdated: _Outdated) -> None:
    later = _put_off.get()
    for kind, names in outdated.items():
        if later is None:
            invalidate(app, kind, names)
        else:
            later.setdefault(kind, set()).update(names)


def _records_changed_by(writes: Iterable[Write]) -> dict[str, set[str]]:
    """The names of posts and of profiles, by kind. Those that are only now created are left out."""
    changed: dict[str, set[str]] = {}
    for write in writes:
        kind, _, name = key_written(write)[0].partition("#")
        creates = isinstance(write, Put) and not any(write.expect.values())
        if kind in CHANGING_KINDS and not (creates or isinstance(write, Check)):
            changed.setdefault(kind, set()).add(name)
    return changed
