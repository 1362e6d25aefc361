"""Concurrent clients against a real server and Valkey, which are killed or taken back in time."""

import random
import re
import sqlite3
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import click

from feed_core.bootstrap import DATABASE_FILE
from tests.soak.client import TENANT_CLAIM, Client, Stopped
from tests.soak.ledger import Ledger
from tests.soak.webhooks import FlakyReceiver
from tests.support.running import Serving, environment, run_to_end
from tests.support.valkey import RELOADABLE, Valkey

CLIENTS = 6
USERS = 60
TENANTS = "acme", "globex"
SHARE_OF_WRITES = 0.35
# Some outages end while jobs are still retried, and some after they were set aside.
OUTAGE_SECONDS = (0, 0.5, 4)
SHOWN_FAULTS = 10
# By then the workers have found a timer that is due.
TIMER_SECONDS = 15


tenants_option = click.option(
    "--tenants", is_flag=True, help="Split the users between two tenants."
)


def settings(tenants):
    # Small, so that timelines are trimmed and authors cross the threshold.
    small = {"celebrity_threshold": 10, "timeline_size": 200, "rate_limits": "off"}
    return small | ({"tenant_claim": TENANT_CLAIM} if tenants else {})


class Soak:
    # The victims of every other round, in the order in which they are started again.
    kills = (["server"], ["Valkey"], ["server"], ["server", "Valkey"])
    processes = ("server",)

    def __init__(self, server, valkey, seed, seconds, tenants, database=None):
        """`database` is SQLite's file, if it is to be restored from backups."""
        self._database = database
        self.ledger = Ledger()
        self._server, self._valkey = server, valkey
        self.victims = {"server": server, "Valkey": valkey}
        self._snapshots = []
        self._random = random.Random(seed)
        self._deadline = time.monotonic() + seconds
        self._stop, self._ending, self._writing = (threading.Event() for _ in range(3))
        self._clients = []
        names = TENANTS if tenants else ("",)
        for tenant in names:
            everyone = [f"{tenant}/user {number}" for number in range(USERS // len(names))]
            clients = CLIENTS // len(names)
            for users in (everyone[number::clients] for number in range(clients)):
                own_seed = self._random.random()
                self._clients.append(
                    Client(server, self.ledger, self._stop, users, everyone, own_seed)
                )

    def run(self, operations, rounds, sabotage):
        with ThreadPoolExecutor(CLIENTS) as pool:
            try:
                list(pool.map(Client.settle_in, self._clients))
                acting = [pool.submit(self._act, client) for client in self._clients]
                for number in range(rounds):
                    self._round(number, operations / rounds, sabotage)
                self._ending.set()
                for each in acting:
                    each.result()
                self._settle()
                list(pool.map(Client.check_everything, self._clients))
                if not sabotage:
                    self._outlast_expiring_posts()
            except Stopped:
                pass
            finally:
                self._stop.set()

    def _act(self, client):
        try:
            while not self._ending.is_set():
                may_write = self._writing.wait(0.05)
                with client.acting:
                    if may_write and self._random.random() < SHARE_OF_WRITES:
                        client.write()
                    else:
                        client.read()
        except Stopped:
            pass
        except Exception as error:
            self.ledger.faults.append(repr(error))

    def _round(self, number, size, sabotage):
        """Load, a mishap in the thick of it, more load, and a lull in writes to let all settle."""
        self._writing.set()
        with self._valkey.losing_writes_unseen() if sabotage else self._mishap(number):
            # From now, as the last lull's reads may have overrun, and a rollback must lose writes.
            done = self.ledger.figures["operations"]
            self._wait_for(done + self._random.uniform(0.3, 0.7) * size)
        self._wait_for((number + 1) * size)
        self._writing.clear()
        self._settle()
        click.echo(f"{self.ledger.figures['operations']:,} operations", err=True)

    def _mishap(self, number):
        """Each is prepared on entering, and strikes on leaving."""
        turn, is_rollback = divmod(number, 2)
        if not (is_rollback and self._valkey):
            return self._kill(*self.kills[turn % len(self.kills)])
        if self._database and turn % 4 == 3:
            return self._restore_store()
        if turn % 3 == 1:
            return self._promote_lagging_replica()
        return self._restore_snapshot(server_stopped=turn % 3 == 2)

    @contextmanager
    def _restore_snapshot(self, server_stopped):
        self._snapshots.append(self._valkey.snapshot())
        yield
        stopped = [self.victims[name] for name in self.processes if server_stopped]
        for process in stopped:
            process.kill()
        self._valkey.restore(self._random.choice(self._snapshots))
        self.ledger.count("restores of a snapshot")
        for process in stopped:
            process.start()

    @contextmanager
    def _restore_store(self):
        """Valkey keeps all that it was told since the backup."""
        with closing(sqlite3.connect(":memory:")) as backup:
            with self._clients_paused(), closing(sqlite3.connect(self._database)) as store:
                store.backup(backup)
                restore_ledger = self.ledger.back_up()
            yield
            with self._clients_paused():
                self._server.kill()
                with closing(sqlite3.connect(self._database)) as store:
                    backup.backup(store)
                restore_ledger()
                self._server.start()
        self.ledger.count("kills of server, and restores of the store")

    @contextmanager
    def _clients_paused(self):
        self._writing.clear()
        with ExitStack() as paused:
            for client in self._clients:
                paused.enter_context(client.acting)
            self._settle()
            yield
        self._writing.set()

    @contextmanager
    def _promote_lagging_replica(self):
        replica = self._valkey.lagging_replica()
        try:
            yield
        except BaseException:
            replica.close()
            raise
        self._valkey.fail_over_to(replica)
        self.ledger.count("promotions of a lagging replica")

    @contextmanager
    def _kill(self, *names):
        yield
        for name in names:
            self.victims[name].kill()
            self.ledger.count(f"kills of {name}")
        for name in names:
            if name in ("Valkey", "database"):
                time.sleep(self._random.choice(OUTAGE_SECONDS))
            self.victims[name].start()

    def _settle(self):
        while True:
            asked_at = time.monotonic()
            if self._server.health() == {"status": "ok", "pending": 0}:
                self.ledger.settled_at = asked_at
                return
            self._pause()

    def _outlast_expiring_posts(self):
        while not all(post.expires_within(-TIMER_SECONDS) for post in self.ledger.expiring()):
            self._pause()
        self._settle()

    def _wait_for(self, operations):
        while self.ledger.figures["operations"] < operations:
            self._pause()

    def _pause(self):
        self.ledger.expect(time.monotonic() < self._deadline, "the soak ran out of time")
        if self.ledger.faults:
            raise Stopped
        time.sleep(0.05)


def report(ledger, env, log, began):
    """Check the store and the log too, and print what the run did and found."""
    if not ledger.faults:
        audit = run_to_end(env, "audit")
        ledger.expect(audit.returncode == 0, f"audit: {audit.stdout}{audit.stderr}")
        _check_expired_are_gone(ledger, env)
    errors = [line for line in log.splitlines() if "Traceback" in line or '"ERROR"' in line]
    ledger.expect(not errors, "\n".join(["the server logged:", *errors[:SHOWN_FAULTS]]))
    for figure, value in sorted(ledger.figures.items()):
        click.echo(f"{value:>10,}  {figure}")
    click.echo(f"{time.monotonic() - began:>10,.0f}  seconds\n{len(ledger.faults):>10,}  faults")
    for fault in ledger.faults[:SHOWN_FAULTS]:
        click.echo(fault)


def _check_expired_are_gone(ledger, env):
    with tempfile.TemporaryDirectory(prefix="soak-") as folder:
        export = Path(folder, "export.jsonl")
        run_to_end(env, "export", str(export)).check_returncode()
        stored = set(re.findall(r"<[^<>]+>", export.read_text()))
    gone = {text for post in ledger.expiring() for text in (post.text, *post.comments)}
    ledger.expect(stored, "the export holds no text")
    ledger.expect(stored.isdisjoint(gone), f"expired, but stored: {sorted(stored & gone)[:10]}")
    ledger.count("expired posts and their comments, of which no text is stored", len(gone))


def require_no_faults(ledger):
    if ledger.faults:
        raise click.ClickException("The soak found faults.")
    if not ledger.figures["posts that catch-up had to return"]:
        raise click.ClickException("Catch-up always reset, so nothing was shown about it.")


@click.command()
@click.option("--operations", default=50_000, show_default=True)
@click.option("--rounds", default=20, show_default=True, help="Each has one kill or loss.")
@click.option("--minutes", default=30, show_default=True, help="Fail if it takes longer.")
@click.option("--seed", default=1, show_default=True)
@click.option(
    "--sabotage",
    is_flag=True,
    help="Test the checks: lose writes behind fanfeed's back, and pass only if they notice.",
)
@tenants_option
def soak(operations, rounds, minutes, seed, sabotage, tenants):
    began = time.monotonic()
    with (
        tempfile.TemporaryDirectory(prefix="soak-") as name,
        Valkey(*RELOADABLE) as valkey,
        FlakyReceiver(seed) as receiver,
    ):
        folder = Path(name)
        given = receiver.settings | settings(tenants)
        env = environment(folder / "data", redis_url=valkey.url, **given)
        with Serving(env, folder / "log") as server:
            run = Soak(server, valkey, seed, 60 * minutes, tenants, folder / "data" / DATABASE_FILE)
            run.run(operations, rounds, sabotage)
            receiver.check(run.ledger)
        ledger = run.ledger
        report(ledger, env, server.log.read_text(), began)
    if sabotage:
        signs = "a page lacks", "catch-up missed", "which is deleted"
        if not any(sign in fault for sign in signs for fault in ledger.faults):
            raise click.ClickException("The checks did not notice the lost deliveries.")
        click.echo("The checks noticed the lost deliveries, as they should.")
    else:
        require_no_faults(ledger)


if __name__ == "__main__":
    soak()
