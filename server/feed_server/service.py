"""What `serve` and `work` run: the API, the workers or both, in one process or in several."""

import gc
import logging
import multiprocessing
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import NamedTuple

from feed_core.kernel.app import App
from feed_core.kernel.errors import FeedError, SetupError
from feed_core.kernel.settings import Settings
from feed_core.kernel.telemetry import SERVICE, describe, logger
from feed_server.asgi import create_server, host, local_api
from feed_server.connections import Server, base_url, listen, one_for_each
from feed_server.prometheus import PrometheusMetrics, exporting
from feed_server.worker_loop import WorkerLoop

# At Python's own pace, collecting takes a third of the time in which a crowd gets its hints.
OBJECTS_PER_COLLECTION = 20_000


class Service(NamedTuple):
    settings: Settings
    address: tuple[str, int] | None
    """Where to serve the API, if at all."""
    with_workers: bool
    metrics_address: tuple[str, int] | None

    def run(self, processes: int, announce: Callable[[str], None]) -> None:
        """Return after SIGINT or SIGTERM, once the requests and jobs in hand are done."""
        configure_logs(self.settings.log_level)
        metrics = PrometheusMetrics() if self.metrics_address and processes == 1 else None
        with host(self.settings, metrics) as app, ExitStack() as stack:
            if app.backend.leased_queue is None:
                logger.warning(
                    "This server runs no workers. Posts are delivered only if a deployed stack's "
                    f"Lambda functions serve the table {app.backend.name}."
                )
            if self.metrics_address:
                stack.enter_context(exporting(app, metrics, *self.metrics_address))
            listener, greeting = None, f"Working on {app.backend.name}"
            if self.address:
                listener = stack.enter_context(listen(*self.address))
                greeting = f"Serving {base_url(self.address[0], listener)}/graphql"
            on_ready = partial(announce, greeting)
            if processes == 1:
                self._serve(app, listener, metrics, on_ready)
            else:
                listeners: Sequence[socket.socket | None]
                listeners = one_for_each(listener, processes) if listener else [None] * processes
                supervisor = stack.enter_context(closing(Supervisor()))
                # Closed first at a stop, so that new connections are refused and not left waiting.
                for each in filter(None, listeners):
                    stack.enter_context(each)
                supervisor.run([partial(self._run_child, each) for each in listeners], on_ready)

    def _run_child(self, listener: socket.socket | None, on_ready: Callable[[], None]) -> None:
        configure_logs(self.settings.log_level)
        metrics = PrometheusMetrics() if self.metrics_address else None
        with host(self.settings, metrics) as app:
            self._serve(app, listener, metrics, on_ready)

    def _serve(
        self,
        app: App,
        listener: socket.socket | None,
        metrics: PrometheusMetrics | None,
        on_ready: Callable[[], None],
    ) -> None:
        gc.set_threshold(OBJECTS_PER_COLLECTION)
        # Also keeps a second signal from killing the workers after the server has stopped.
        stop = stop_signal()
        with ExitStack() as stack:
            if self.with_workers and app.backend.leased_queue:
                stack.enter_context(
                    WorkerLoop(app, metrics.count_worker_error if metrics else None)
                )
            if listener:
                asgi = create_server(
                    local_api(app), observe=metrics.observe_request if metrics else None
                )
                server = Server(asgi, on_ready)
                server.should_exit = stop.is_set()
                server.run([listener])
            else:
                on_ready()
                stop.wait()


Main = Callable[[Callable[[], None]], None]
"""Runs until SIGTERM, and calls its argument once it is ready."""

_CHECK_SECONDS = 1
# A fork would copy open connections and held locks.
_SPAWN = multiprocessing.get_context("spawn")


class Supervisor:
    def __init__(self) -> None:
        self._children: list[_Child] = []

    def run(self, mains: Sequence[Main], on_ready: Callable[[], None]) -> None:
        """Keep a process running for each, and return at SIGINT or SIGTERM."""
        stop = stop_signal()
        self._children.extend(map(_Child, mains))
        for child in self._children:
            if (problem := child.wait_until_ready()) and not stop.is_set():
                raise SetupError(problem)
        on_ready()
        while not stop.wait(_CHECK_SECONDS):
            for index, child in enumerate(self._children):
                if (status := child.process.exitcode) is not None:
                    details = {"status": status, "cause": child.wait_until_ready() or None}
                    logger.warning("A process has ended. Starting another.", extra=details)
                    self._children[index] = _Child(mains[index])

    def close(self) -> None:
        """Tell the processes to stop, and wait until they have."""
        for child in self._children:
            child.process.terminate()
        for child in self._children:
            child.process.join()


def stop_signal() -> threading.Event:
    """An event that SIGINT and SIGTERM set."""
    stop = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: stop.set())
    return stop


class _Child:
    def __init__(self, main: Main) -> None:
        self._reports, report = _SPAWN.Pipe(duplex=False)
        self._problem: str | None = None
        with report:
            self.process = _SPAWN.Process(target=_run, args=(main, report.send))
            self.process.start()

    def wait_until_ready(self) -> str:
        """Why it could not start, or nothing if it could."""
        if self._problem is None:
            try:
                self._problem = str(self._reports.recv())
            except EOFError:
                self._problem = "A process ended while it was starting."
        return self._problem


def _run(main: Main, report: Callable[[str], None]) -> None:
    parent = multiprocessing.parent_process()
    assert parent
    threading.Thread(target=_stop_after, args=(parent,), daemon=True).start()
    try:
        main(lambda: report(""))
    except (FeedError, SetupError, OSError) as error:
        report(str(error))


def _stop_after(parent: BaseProcess) -> None:
    """A supervisor that is killed must leave nothing behind to hold its port."""
    wait([parent.sentinel])
    os.kill(os.getpid(), signal.SIGTERM)


REPEAT_SECONDS = 10


def configure_logs(level: str) -> None:
    logger.setLevel(level.upper())
    handler = logger.registered_handler
    handler.setLevel(level.upper())
    handler.addFilter(_Repeats())
    handler.addFilter(_drop_exception_message)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger(SERVICE).propagate = False
    logging.getLogger("feed_core").setLevel(logging.WARNING)


class _Repeats(logging.Filter):
    """A client can make the HTTP server repeat one warning thousands of times a second."""

    def __init__(self) -> None:
        self._logged_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.partition(".")[0] not in ("asyncio", "uvicorn", "feed_server"):
            return True
        place, now = (record.pathname, record.lineno), time.monotonic()
        if now - self._logged_at.get(place, -REPEAT_SECONDS) < REPEAT_SECONDS:
            return False
        self._logged_at[place] = now
        return True


def _drop_exception_message(record: logging.LogRecord) -> bool:
    """It could quote a token or a post."""
    if record.exc_info and record.exc_info[1]:
        record.error = describe(record.exc_info[1])
        record.exc_info = None
    return True
