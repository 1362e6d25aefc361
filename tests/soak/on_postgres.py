"""The soak on PostgreSQL: two servers and two workers, all killed in turn, and the database too."""

import tempfile
import time
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path

import click

from tests.soak.run import Soak, report, require_no_faults, settings, tenants_option
from tests.soak.webhooks import FlakyReceiver
from tests.support.postgres import Postgres
from tests.support.running import Running, Serving, environment
from tests.support.valkey import Valkey

KILLS = (
    ["database"],
    ["server 1"],
    ["worker 1"],
    ["Valkey"],
    ["database", "worker 2"],
    ["server 2", "worker 1", "worker 2"],
)


class LoadBalancer:
    def __init__(self, servers):
        self._servers = servers

    def connect(self):
        return _RoundRobinConnection([server.connect() for server in self._servers])

    def health(self):
        return self._servers[0].health()


class _RoundRobinConnection:
    """Each request goes to the next server, so a user reads on one what they wrote on another."""

    def __init__(self, connections):
        self._connections = cycle(connections)

    def request(self, *arguments):
        self._current = next(self._connections)
        self._current.request(*arguments)

    def getresponse(self):
        return self._current.getresponse()

    def close(self):
        self._current.close()


@click.command()
@click.option("--operations", default=200_000, show_default=True)
@click.option("--rounds", default=100, show_default=True, help="Half kill, half lose cache writes.")
@click.option("--minutes", default=90, show_default=True, help="Fail if it takes longer.")
@click.option("--seed", default=1, show_default=True)
@click.option("--no-valkey", is_flag=True, help="Keep the timelines in the database.")
@tenants_option
def soak(operations, rounds, minutes, seed, no_valkey, tenants):
    began = time.monotonic()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="soak-")))
        database, log = stack.enter_context(Postgres()), folder / "log"
        valkey = None if no_valkey else stack.enter_context(Valkey())
        urls = {"database_url": database.url(), "redis_url": valkey.url if valkey else ""}
        receiver = stack.enter_context(FlakyReceiver(seed))
        env = environment(folder / "data", **urls, **receiver.settings, **settings(tenants))
        with ExitStack() as running:
            servers = [running.enter_context(Serving(env, log, "--no-workers")) for _ in range(2)]
            workers = [running.enter_context(Running(env, log, "work")) for _ in range(2)]
            run = Soak(LoadBalancer(servers), valkey, seed, 60 * minutes, tenants)
            run.kills = [names for names in KILLS if valkey or "Valkey" not in names]
            run.victims["database"] = database
            for kind, processes in ("server", servers), ("worker", workers):
                run.victims |= {f"{kind} {n}": each for n, each in enumerate(processes, 1)}
            run.processes = "server 1", "server 2", "worker 1", "worker 2"
            run.run(operations, rounds, sabotage=False)
            receiver.check(run.ledger)
        report(run.ledger, env, log.read_text(), began)
    require_no_faults(run.ledger)


if __name__ == "__main__":
    soak()
