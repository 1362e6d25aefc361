"""`fanfeed audit`, `rebuild` and `dead-letters`."""

import json
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any

import click

from feed_cli.files import with_progress
from feed_cli.importing.importer import source_finder
from feed_cli.session import SourceCount, counted, open_app, printable, source_name, tenant_option
from feed_core.features.audit import audit_account
from feed_core.kernel import accounts, limits
from feed_core.kernel.accounts import ACCOUNTS
from feed_core.kernel.app import App
from feed_core.kernel.dead_letters import (
    STATES,
    DeadLetter,
    dead_letter_pages,
    recount_dead_letters,
    redrive,
    remove_dead_letter,
)
from feed_core.kernel.errors import NotFound
from feed_core.kernel.helpers import chunks
from feed_core.kernel.ids import channel_id_of, is_channel, rfc_3339
from feed_core.kernel.ports import timelines_of
from feed_core.kernel.table import split_tenant, tail
from feed_core.kernel.tenants import by_tenant, prefix_to_scan
from feed_core.timelines.audit import Drift

ACCOUNTS_AT_ONCE = 100
# A sample is held in memory. An audit of every account is not.
MAX_SAMPLE = 1_000_000


@click.command()
@click.option(
    "--sample",
    type=click.IntRange(1, MAX_SAMPLE),
    help="Audit this many accounts and channels, not all.",
)
@click.option("--repair", is_flag=True, help="Put right what is found.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@tenant_option
def audit(sample: int | None, repair: bool, as_json: bool) -> None:
    """Compare timelines and counts with the source of truth.

    Posts under five seconds old are left out. Exits with 1 if drift is left.
    """
    found: list[tuple[str, Drift]] = []
    audited = SourceCount()
    with open_app(writes=repair, all_tenants=not sample) as app:
        if sample:
            chosen = with_progress(accounts.sample_ids(app.table, sample), "Auditing", " accounts")
            batches = ((app, batch) for batch in chunks(chosen, ACCOUNTS_AT_ONCE))
        for own, batch in batches if sample else _all_sources(app, "Auditing", ACCOUNTS_AT_ONCE):
            audited.add(batch)
            for drift in own.table.each(partial(audit_account, own, repair=repair), batch):
                found += [(own.tenant, each) for each in drift]
        if not audited.total:
            store = app.backend.name
            click.echo(f"There are no accounts in {store}. Is it the right store?", err=True)
    left = sum(not drift.repaired for _, drift in found)
    if as_json:
        listed = [_as_json(*each) for each in found]
        report = {"accounts": audited.accounts, "drift": listed, "left": left}
        if audited.channels:
            report["channels"] = audited.channels
        click.echo(json.dumps(report, indent=2))
    else:
        for tenant, each in found:
            outcome = " (repaired)" if each.repaired else ""
            owner = source_name(each.user_id) + (tenant and f" of {tenant}")
            click.echo(f"{printable(owner)}: {each.what}: {each.detail}{outcome}")
        faults = counted(len(found), "fault")
        click.echo(f"Audited {audited}: {faults} found, {left:,} left.")
    if left:
        raise SystemExit(1)


def _as_json(tenant: str, drift: Drift) -> dict[str, object]:
    source_id = drift.user_id
    owner = {"channel": channel_id_of(source_id)} if is_channel(source_id) else {"user": source_id}
    owner |= {"tenant": tenant} if tenant else {}
    return {**owner, "what": drift.what, "detail": drift.detail, "repaired": drift.repaired}


@click.command()
@click.argument("users", nargs=-1)
@click.option("--channel", "channel_ids", multiple=True, help="A channel's list. Can be repeated.")
@click.option("--all", "everyone", is_flag=True, help="Every account and channel, steadily.")
@click.option(
    "--rate",
    type=click.IntRange(min=1),
    default=1_000,
    show_default=True,
    help="Accounts a second for --all, since each active one then reads from the table.",
)
@tenant_option
def rebuild(
    users: tuple[str, ...], channel_ids: tuple[str, ...], everyone: bool, rate: int
) -> None:
    """Discard timelines, which are built again on their next read."""
    if bool(users or channel_ids) == everyone:
        raise click.UsageError("Name one or more users or channels, or pass --all.")
    count = SourceCount()
    with open_app(writes=True, all_tenants=everyone) as app:
        began, at_once = app.clock.now(), min(rate, ACCOUNTS_AT_ONCE)
        named = [] if everyone else [(app, _named(app, set(users), channel_ids))]
        for own, batch in named or _all_sources(app, "Discarding", at_once):
            app.clock.sleep(max(0, began + count.total / rate - app.clock.now()))
            own.timelines.discard(timelines_of(batch))
            count.add(batch)
    click.echo(f"Discarded the timelines of {count}.")


def _named(app: App, user_ids: set[str], channel_ids: Iterable[str]) -> list[str]:
    known = accounts.get_accounts(app.table, map(limits.check_user_id, user_ids))
    if unknown := sorted(user_ids - known.keys()):
        raise NotFound(f"There is no user {printable(unknown[0])}. Nothing was discarded.")
    return [*user_ids, *set(map(source_finder(app.table), channel_ids))]


def _all_sources(app: App, doing: str, at_once: int) -> Iterator[tuple[App, list[str]]]:
    """Every account and channel in batches, each with the app of its tenant."""
    rows = app.table.scan(prefix_to_scan(app, ACCOUNTS.prefix))
    rows = (row for row in rows if split_tenant(row)[1]["pk"].startswith(ACCOUNTS.prefix))
    for batch in chunks(with_progress(rows, doing, " accounts"), at_once):
        yield from ((own, [tail(row["pk"]) for row in its]) for own, its in by_tenant(app, batch))


SHOWN_CHARACTERS = 160


@click.group("dead-letters")
def dead_letters() -> None:
    """List, redrive or drop work that kept failing."""


def _ids_or_all_options(command: Callable[..., None]) -> Any:
    command = click.option("--all", "everything", is_flag=True, help="Every letter.")(command)
    return click.argument("ids", nargs=-1)(command)


@dead_letters.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print whole letters, as JSON Lines.")
def list_dead_letters(as_json: bool) -> None:
    """List letters. Those that are `waiting` out an outage go back by themselves."""
    count = 0
    with open_app(all_tenants=True) as app:
        for letter in (letter for page in _pages(app) for letter in page):
            count += 1
            at = rfc_3339(datetime.fromtimestamp(letter.failed_at, UTC))
            if as_json:
                click.echo(json.dumps({"id": letter.id, **letter._asdict(), "failed_at": at}))
            else:
                body = printable(letter.body[:SHOWN_CHARACTERS])
                click.echo(f"{letter.id}  {letter.state:7}  {at}  {letter.error}  {body}")
    if not count:
        click.echo("There are no dead letters.", err=True)


@dead_letters.command("redrive")
@_ids_or_all_options
def redrive_dead_letters(ids: tuple[str, ...], everything: bool) -> None:
    """Queue letters again, once their cause is put right."""
    chosen = queued = 0
    with open_app(writes=True, all_tenants=True) as app:
        for page in _chosen(app, ids, everything):
            chosen += len(page)
            queued += len(redrive(app, page))
        recount_dead_letters(app.table)
    click.echo(f"Queued {queued:,} again.")
    if queued < chosen:
        raise click.ClickException(
            f"{chosen - queued:,} cannot be read by this version and were kept. Drop them if junk."
        )


@dead_letters.command()
@_ids_or_all_options
def drop(ids: tuple[str, ...], everything: bool) -> None:
    """Delete letters for good. `fanfeed audit --repair` makes up for a dropped delivery."""
    dropped = 0
    with open_app(writes=True, all_tenants=True) as app:
        for page in _chosen(app, ids, everything):
            app.table.each(lambda letter: remove_dead_letter(app.table, letter), page)
            dropped += len(page)
        recount_dead_letters(app.table)
    click.echo(f"Dropped {dropped:,}.")


def _pages(app: App) -> Iterator[list[DeadLetter]]:
    for state in STATES:
        yield from dead_letter_pages(app.table, state)


def _chosen(app: App, ids: tuple[str, ...], everything: bool) -> Iterator[list[DeadLetter]]:
    if bool(ids) == everything:
        raise click.UsageError("Name one or more letters by id, or pass --all.")
    if everything:
        yield from _pages(app)
        return
    found = [letter for page in _pages(app) for letter in page if letter.id in ids]
    if unknown := set(ids) - {letter.id for letter in found}:
        raise NotFound(f"There is no letter {printable(min(unknown))}. Nothing was changed.")
    yield found
