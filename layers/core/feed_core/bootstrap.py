"""Choosing adapters from the settings. Each is imported only if chosen, for a quick cold start."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from feed_core import migrations
from feed_core.backends import UnreachableTimelines
from feed_core.backends.records import ProcessCache
from feed_core.backends.table_timelines import TableTimelines
from feed_core.features.catalog import CATALOG
from feed_core.kernel.app import App
from feed_core.kernel.dead_letters import recount_dead_letters
from feed_core.kernel.errors import NoStore, SetupError, Unavailable
from feed_core.kernel.jobs import QueueName
from feed_core.kernel.ports import (
    CHANGING_KINDS,
    Backend,
    Cache,
    Clock,
    Metrics,
    NoCache,
    NoMetrics,
    Sockets,
    Timelines,
)
from feed_core.kernel.settings import Settings
from feed_core.kernel.store import FORMAT, Meta, move_timelines, open_store, record_webhook_events
from feed_core.kernel.table import Table

DATABASE_FILE = "fanfeed.db"

_log = logging.getLogger(__name__)


def bootstrap(
    settings: Settings,
    *,
    serving: bool = False,
    metrics: Metrics | None = None,
    clock: Clock | None = None,
    backend: Backend | None = None,
) -> App:
    """`serving` is for the API and workers, whose settings the store records."""
    backend = backend or open_backend(settings, clock)
    clock, metrics = clock or backend.clock, metrics or NoMetrics()
    table = backend.table
    meta, place = _open(table, settings), _place_of_timelines(settings)
    if backend.leased_queue:
        backend.leased_queue.tenants_take_turns = meta.has_tenants
    was_served = meta.timelines is not None
    if serving and meta.timelines != place:
        # Timelines left in the new place missed every delivery since. On AWS, old and new
        # instances run side by side and must agree on a namespace, so `Migrate` discards them.
        afresh = meta.timelines is not None and not settings.table
        meta = move_timelines(table, meta, place, afresh=afresh)
    if serving and meta.webhook_events != (events := _webhook_events(settings)):
        record_webhook_events(table, events)
        if dropped := ", ".join(sorted(meta.webhook_events - events)):
            _log.warning("With these settings, some webhooks are no longer sent: %s.", dropped)
    timelines: Timelines
    cache: Cache = NoCache()
    # An operator may well reach a stack's Redis by another address, through a tunnel.
    is_tunnel = settings.table and settings.redis_url and (meta.timelines or "").startswith("Redis")
    if not (serving or is_tunnel) and meta.timelines is not None and meta.timelines != place:
        timelines = cache = UnreachableTimelines(meta.timelines)
    elif settings.redis_url:
        from feed_core.backends.redis import TimelinesWithCopiedLists
        from feed_core.backends.redis.cache import RedisCache
        from feed_core.backends.redis.client import RedisClient
        from feed_core.backends.redis.epochs import CacheRecords

        records = CacheRecords(
            table, meta.namespace, on_aws=bool(settings.table), was_served=was_served
        )
        client = RedisClient(settings.redis_url, records, clock, metrics)
        timelines = TimelinesWithCopiedLists(client, settings, clock)
        cache = RedisCache(client, clock, metrics, copied=CHANGING_KINDS)
    else:
        # Until the format has risen, an earlier release may be running. It raises no epochs.
        is_migrated = meta.format == FORMAT
        leaves_rows = backend.is_metered and is_migrated
        timelines = TableTimelines(
            backend.timeline_table, meta.namespace, settings, clock, leaves_rows=leaves_rows
        )
        if backend.is_metered:
            cache = ProcessCache(table, meta.namespace, clock, metrics, keeps=is_migrated)
    return App(settings, backend, table, backend.queue, timelines, cache, clock, metrics, CATALOG)


def bootstrap_server(settings: Settings, backend: Backend, metrics: Metrics | None = None) -> App:
    """The settings that the store records can change only while no other process goes by them."""
    with backend.joining() as alone:
        meta = _open(backend.table, settings)
        _refuse_beside_earlier_release(meta, backend, alone=alone)
        if not alone and meta.timelines not in (None, _place_of_timelines(settings)):
            raise SetupError(
                f"Another fanfeed is running on {backend.name} with a different "
                "FANFEED_REDIS_URL. Give both the same one."
            )
        if not alone and meta.webhook_events != _webhook_events(settings):
            raise SetupError(
                f"Another fanfeed is running on {backend.name} and sends other webhooks, so events "
                "would be lost. Give both the same FANFEED_WEBHOOK_URL and FANFEED_WEBHOOK_EVENTS. "
                "To change which events are sent, stop every process first."
            )
        # A store of format 1 has dead letters and no counts of them.
        with suppress(Unavailable):
            recount_dead_letters(backend.table)
        app = bootstrap(settings, serving=True, backend=backend, metrics=metrics)
        migrations.start(app)
        return app


def bootstrap_writer(settings: Settings, backend: Backend) -> App:
    """For a command that changes the store, and so may write what an earlier release misreads."""
    app = bootstrap(settings, backend=backend)
    if open_store(app.table).format < FORMAT:
        with backend.joining() as alone:
            _refuse_beside_earlier_release(open_store(app.table), backend, alone=alone)
            migrations.start(app)
    return app


def bootstrap_beside_stack(settings: Settings, backend: Backend, metrics: Metrics | None) -> App:
    """For a server on a stack's table, where only the stack's functions record their settings."""
    meta = _open(backend.table, settings)
    _refuse_beside_earlier_release(meta, backend, alone=False)
    if meta.webhook_events - _webhook_events(settings):
        raise SetupError(
            f"The stack on {backend.name} sends webhooks that this server would leave out. Give "
            "it the stack's FANFEED_WEBHOOK_URL, FANFEED_WEBHOOK_EVENTS and webhook secret."
        )
    return bootstrap(settings, backend=backend, metrics=metrics)


def open_backend(
    settings: Settings, clock: Clock | None = None, *, patient: bool = False, create: bool = True
) -> Backend:
    """`patient` is for a command, which has no deadline and so can wait out throttling.

    Without `create`, a mistyped folder or database raises NoStore, and is left as it was.
    """
    if settings.database_url:
        return _open_postgres(settings.database_url, clock, create)
    clock = clock or Clock()
    if settings.table is None:
        from feed_core.backends.sqlite import SqliteBackend

        file = settings.data / DATABASE_FILE
        # A file in the folder's place has an error of its own, when it is opened.
        if not (create or file.exists() or settings.data.is_file()):
            raise NoStore(settings.data, "FANFEED_DATA")
        return SqliteBackend(file, clock)

    from feed_core.backends.aws import AwsBackend

    urls = {name: url for name in QueueName if (url := getattr(settings, f"{name}_queue_url"))}
    return AwsBackend(
        settings.table,
        settings.timeline_table,
        urls,
        clock,
        patient=patient,
        hint_queue_url=settings.hint_queue_url,
    )


def open_sockets() -> Sockets:
    from feed_core.backends.aws import GatewaySockets

    return GatewaySockets()


def spans_hosts(settings: Settings) -> bool:
    """Whether processes on other hosts can share the store."""
    return bool(settings.table or settings.database_url)


def data_folder(settings: Settings) -> Path | None:
    """Where this host keeps files of its own. None for a deployed stack, which has no disk."""
    return None if settings.table else settings.data


@contextmanager
def scratch_table() -> Iterator[Table]:
    """An empty table on the local disk, thrown away afterwards."""
    from tempfile import TemporaryDirectory

    with (
        TemporaryDirectory(prefix="fanfeed-") as folder,
        closing(open_backend(Settings(data=Path(folder)))) as backend,
    ):
        yield backend.table


def _open_postgres(url: str, clock: Clock | None, create: bool) -> Backend:
    try:
        from feed_core.backends.postgres import PostgresBackend
    except ImportError as error:
        raise SetupError(
            "FANFEED_DATABASE_URL needs psycopg. Install fanfeed with its extra: pip install "
            "'.[postgres]'"
        ) from error
    return PostgresBackend(url, clock, create=create)


def _open(table: Table, settings: Settings) -> Meta:
    try:
        meta = open_store(table, with_tenants=bool(settings.tenant_claim))
    except ValueError as error:
        if settings.table is None:
            raise
        # The first read is of a fixed key, so DynamoDB can only be refusing the table.
        raise SetupError(
            f"FANFEED_TABLE: {settings.table} must name a table whose keys are the strings pk "
            f"and sk. {error}"
        ) from error
    if meta.has_tenants and not settings.tenant_claim:
        raise SetupError(
            "The store has tenants, so set FANFEED_TENANT_CLAIM. To move one into a store without "
            "tenants, run `fanfeed export --tenant ID` here, and then `fanfeed restore` there."
        )
    if settings.tenant_claim and not meta.has_tenants:
        raise SetupError(
            "FANFEED_TENANT_CLAIM is set, and the store has no tenants. To move it, run `fanfeed "
            "export` without that setting, and then `fanfeed restore --tenant ID` into a new store."
        )
    return meta


def _refuse_beside_earlier_release(meta: Meta, backend: Backend, *, alone: bool) -> None:
    if meta.format == FORMAT or alone:
        return
    if backend.leased_queue is None:
        raise SetupError(
            f"The table {backend.name} has format {meta.format}, and this fanfeed writes format "
            f"{FORMAT}. Deploy this release to its stack, and wait for the update to complete."
        )
    raise SetupError(
        f"An earlier release of fanfeed is running on {backend.name}. Stop all its processes "
        "before this one migrates the store."
    )


def _webhook_events(settings: Settings) -> frozenset[str]:
    return frozenset(settings.webhook_events if settings.webhook_url else ())


def _place_of_timelines(settings: Settings) -> str:
    if settings.redis_url is None:
        table = settings.timeline_table or settings.table
        if table:
            return f"the table {table}"
        return "the database" if settings.database_url else "the data folder"
    url = urlsplit(settings.redis_url)
    return f"Redis at {url.hostname}:{url.port or 6379}/{url.path.strip('/') or 0}"
