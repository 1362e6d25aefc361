"""Clients that are slow, silent or too many, on real sockets."""

import asyncio
import socket
import threading
from contextlib import ExitStack, contextmanager, suppress

import httpx
import pytest
from starlette.responses import Response

from feed_server import connections
from tests.support.serving import PATIENCE, serving
from tests.support.valkey import wait_until

GET = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"
UPGRADE = GET[:-2] + (
    b"Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
    b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)
EMPTY_PONG = b"\x8a\x80\0\0\0\0"
LARGE = 32 * 2**20


class Site:
    """Reads the whole request, and answers when it is allowed to."""

    def __init__(self):
        self.body, self.asked, self.allowed = b"ok", threading.Event(), threading.Event()
        self.allowed.set()

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            while (await receive()).get("more_body"):
                pass
            self.asked.set()
            await asyncio.to_thread(self.allowed.wait, PATIENCE)
            await Response(self.body)(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.accept"})
            await send({"type": "websocket.send", "bytes": self.body})
            while (await receive())["type"] != "websocket.disconnect":
                pass


@pytest.fixture
def site():
    return Site()


@pytest.fixture
def connect(site, monkeypatch):
    monkeypatch.setattr(connections, "SWEEP_SECONDS", 0.01)
    with serving(site) as url, ExitStack() as stack:

        def connect(sending=b""):
            address = "127.0.0.1", httpx.URL(url).port
            client = stack.enter_context(socket.create_connection(address, PATIENCE))
            client.sendall(sending)
            return client

        yield connect


@contextmanager
def no_patience():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(connections, "PATIENCE_SECONDS", 0.05)
        yield


def read_until_closed(client):
    received = 0
    with suppress(ConnectionError):
        while chunk := client.recv(2**20):
            received += len(chunk)
    return received


@pytest.mark.parametrize("start", [b"", GET[:-2], GET[:-2] + b"Content-Length: 9\r\n\r\n{"])
def test_a_request_that_never_arrives_whole_is_cut_off(connect, start):
    client = connect(start)

    with no_patience():
        assert read_until_closed(client) == 0


def test_a_trickle_of_headers_does_not_keep_a_connection(connect):
    client = connect(GET)
    assert client.recv(100).startswith(b"HTTP/1.1 200")
    client.sendall(GET[:-2])

    with no_patience(), pytest.raises(ConnectionError):
        wait_until(lambda: client.sendall(b"a: b\r\n"), "the server to hang up")


def test_a_request_that_is_being_served_is_left_alone(site, connect):
    site.allowed.clear()
    served = connect(GET)
    assert site.asked.wait(PATIENCE)

    with no_patience():
        assert read_until_closed(connect()) == 0
    site.allowed.set()

    assert served.recv(100).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize(
    ("start", "status", "filler"), [(GET, b"200", b"\r\n"), (UPGRADE, b"101", EMPTY_PONG)]
)
def test_a_client_that_stops_reading_is_cut_off(site, connect, start, status, filler):
    site.body = bytes(LARGE)
    stalled = connect(start)
    assert stalled.recv(100).startswith(b"HTTP/1.1 " + status)

    with no_patience(), pytest.raises(ConnectionError):
        wait_until(lambda: stalled.sendall(filler), "the server to hang up")


def test_an_idle_websocket_is_pinged_for_as_long_as_it_answers(connect, monkeypatch):
    monkeypatch.setattr(connections, "PING_SECONDS", 0.05)
    with connect(UPGRADE).makefile("rwb") as client:
        while client.readline().strip():
            pass
        assert client.read(4) == b"\x82\x02ok"
        # Only now, or a handshake on a busy machine would be cut off as a slow request.
        with no_patience():
            for _ in range(3):
                assert client.read(2) == b"\x89\x04"
                client.write(b"\x8a\x84\0\0\0\0" + client.read(4))
                client.flush()


def test_endless_headers_are_refused(connect):
    client = connect(GET[:-2] + b"a: ")

    with pytest.raises(ConnectionError):
        for _ in range(LARGE // 2**16):
            client.sendall(b"b" * 2**16)


def test_at_the_limit_of_connections_the_longest_silent_one_makes_room(site, connect, monkeypatch):
    monkeypatch.setattr(connections, "max_connections", lambda: 3)
    monkeypatch.setattr(connections, "PATIENCE_SECONDS", 10 * PATIENCE)
    site.allowed.clear()
    served = connect(GET)
    assert site.asked.wait(PATIENCE)
    oldest, younger, newest = connect(), connect(), connect(GET)

    assert read_until_closed(oldest) == 0
    site.allowed.set()
    younger.sendall(GET)
    for client in served, younger, newest:
        assert client.recv(100).startswith(b"HTTP/1.1 200")
