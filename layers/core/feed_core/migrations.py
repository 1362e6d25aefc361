"""Moving a store forward to this release's format. There is no way back.

The format rises first, which keeps earlier releases out. Workers then run the steps in order while
requests are served, so the code must also be right about a row that its step has yet to reach.
To add a step, write a function and list it last in `STEPS`.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

from feed_core.kernel import counters, ids
from feed_core.kernel.accounts import ACCOUNTS, ERASED
from feed_core.kernel.app import App
from feed_core.kernel.jobs import Job, QueueName
from feed_core.kernel.ports import timelines_of
from feed_core.kernel.store import (
    FORMAT,
    Progress,
    begin_discarding,
    open_store,
    raise_format,
    record_progress,
)
from feed_core.kernel.table import Item, Update, Write, key_of, present, tail
from feed_core.kernel.tenants import by_tenant, prefix_to_scan
from feed_core.kernel.transaction import commit, in_bulk, retrying

ROWS_PER_PAGE = 500
# Large fan-outs share the queue, and must get their turns.
SECONDS_PER_JOB = 2


class MigrationStep(NamedTuple):
    format: int
    """The step runs on stores of an earlier format than this."""
    prefix: str
    """It visits every row whose partition key starts with this."""
    writes_for: Callable[[App, Item], Sequence[Write]]
    """What to commit for one row. If a condition fails, the row is read and visited again.

    Requests are served meanwhile, so the writes must expect whatever they rely on. A row can be
    visited twice, or be up to date already, and must then be left as it is.
    """


def date_erasure(app: App, mark: Item) -> list[Write]:
    """The erasure was no later than now, so a token that is issued later may bring the id back."""
    if "erased_at" in mark:
        return []
    key, now_ms = key_of(mark), int(app.clock.now() * 1000)
    return [Update(key, {"erased_at": now_ms}, expect={**present(key), "erased_at": None})]


def count_comment(app: App, row: Item) -> list[Write]:
    """A comment's deletion lowers its post's count only if its row has this mark."""
    if "counted" in row:
        return []
    key, subject = key_of(row), counters.of_post(ids.from_text(tail(row["pk"])))
    mark = Update(key, {"counted": True}, expect={**present(key), "counted": None})
    return [mark, counters.add(subject, counters.HEAD, "comments", 1)]


def start_read_marker(app: App, follow: Item) -> list[Write]:
    """When a member joined was not recorded, so nothing before the upgrade is unread."""
    if "read_up_to" in follow or not ids.is_channel(follow["sk"]):
        return []
    key, marker = key_of(follow), ids.first_id_at(app.clock.now())
    return [Update(key, {"read_up_to": marker}, expect={**present(key), "read_up_to": None})]


def discard_timelines(app: App, account: Item) -> list[Write]:
    app.timelines.discard(timelines_of([tail(account["pk"])]))
    return []


DISCARDING = 0
"""Where the steps start again after a stack's timelines have moved. No format needs this one."""
# A store records the number of the step that it is on, so no step is ever renumbered or removed.
STEPS = {
    DISCARDING: MigrationStep(format=0, prefix=ACCOUNTS.prefix, writes_for=discard_timelines),
    1: MigrationStep(format=3, prefix=ERASED.prefix, writes_for=date_erasure),
    2: MigrationStep(format=3, prefix="comments#", writes_for=count_comment),
    3: MigrationStep(format=3, prefix="follow-from#", writes_for=start_read_marker),
}


def start(app: App) -> None:
    """Raise the format, and queue the steps that are left. No earlier release may be running."""
    _raise_format(app)
    if open_store(app.table).migration:
        app.queue.send([Migrate()])


class Migrate(Job):
    """Go on from where the store has got to. Of two jobs that do the same work, one continues."""

    queue = QueueName.BULK
    job: Literal["migrate"] = "migrate"
    user_id: str = "#migration"
    to_format: int | None = None
    """A stack sets this once its update to the release with this format can no longer be undone."""

    def run(self, app: App) -> None:
        if self.to_format == FORMAT:
            _raise_format(app)
        if self.to_format:
            begin_discarding(app.table, Progress(DISCARDING))
        if (begun_at := open_store(app.table).migration) is None:
            return
        deadline = app.clock.now() + SECONDS_PER_JOB
        for reached in _run_pages(app, begun_at):
            if reached is None or app.clock.now() > deadline:
                if record_progress(app.table, begun_at, reached) and reached:
                    app.queue.send([Migrate()])
                return


def migrate_restored(app: App) -> None:
    """Run every step now. An export of any format may have been taken before its steps ended."""
    for _ in _run_pages(app, Progress(DISCARDING + 1)):
        pass


def _raise_format(app: App) -> None:
    stored = open_store(app.table)
    if stored.format == FORMAT:
        return
    owed = (Progress(number) for number, step in STEPS.items() if step.format > stored.format)
    # Together, so that a crash leaves nothing that neither release can read.
    with app.table.bulk():
        app.backend.migrate_queue()
        raise_format(app.table, stored, stored.migration or min(owed, default=None))


def _run_pages(app: App, progress: Progress | None) -> Iterator[Progress | None]:
    """After each page of rows, yield where to go on from. The last is None."""
    while progress:
        step = STEPS[progress.step]
        prefix = prefix_to_scan(app, step.prefix)
        found, last_key = app.table.scan_page(prefix, progress.after, ROWS_PER_PAGE)
        for owner, items in by_tenant(app, found):
            rows = [item for item in items if item["pk"].startswith(step.prefix)]
            with in_bulk(owner):
                app.table.each(partial(_visit, owner, step), rows)
        if last_key:
            progress = Progress(progress.step, last_key)
        else:
            progress = Progress(progress.step + 1) if progress.step + 1 in STEPS else None
        yield progress


def _visit(app: App, step: MigrationStep, scanned: Item) -> None:
    untried = [scanned]

    def attempt() -> None:
        if row := untried.pop() if untried else app.table.get(key_of(scanned)):
            commit(app, step.writes_for(app, row))

    retrying(app.clock, attempt)
