"""Real Valkey servers on loopback, alone or as a cluster."""

import contextlib
import datetime
import functools
import ipaddress
import itertools
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
import weakref
from pathlib import Path

import redis
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from redis.backoff import NoBackoff
from redis.retry import Retry

from feed_core.backends.redis.client import RedisClient
from feed_core.backends.redis.epochs import CacheRecords
from feed_core.backends.redis.generations import HEARTBEAT
from feed_core.bootstrap import scratch_table
from feed_core.kernel.ports import Clock, NoMetrics, Wanted
from tests.support import conda

HOST = "127.0.0.1"
SLOTS = 16_384
RELOADABLE = "--enable-debug-command", "yes"


@functools.cache
def server_program():
    """The server on PATH, or else conda-forge's, installed once into .tools."""
    if found := shutil.which("valkey-server") or shutil.which("redis-server"):
        return found
    return str(conda.installed("valkey", "valkey-server") / "bin" / "valkey-server")


def _ports_in_turn():
    """Below those that the system hands out, and in a share that no other pytest worker has."""
    worker = int(os.getenv("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    workers = int(os.getenv("PYTEST_XDIST_WORKER_COUNT", "1"))
    share = range(10_000 + worker % workers, 32_000, workers)
    start = secrets.randbelow(len(share))
    return itertools.cycle([*share[start:], *share[:start]])


_PORTS = _ports_in_turn()


def free_port():
    """They are given in turn, since a port looks free until its server has started."""
    while True:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind((HOST, next(_PORTS)))
            return probe.getsockname()[1]


def wait_until(condition, what, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(0.01)


def redis_client(url, namespace="test"):
    """fanfeed's own client, on a table of its own that goes when the client does."""
    resources = contextlib.ExitStack()
    table = resources.enter_context(scratch_table())
    client = RedisClient(url, CacheRecords(table, namespace), Clock(), NoMetrics())
    weakref.finalize(client, resources.close)
    return client


def records_from(cache, *wanted):
    """Of one kind, given the fields of a `Wanted`."""
    (records,) = cache.fetch(Wanted(*wanted))
    return records


def is_heartbeat(key):
    return key.endswith(b"}" + HEARTBEAT)


class Valkey:
    """One server, without persistence. `options` are more arguments for its command line.

    Use it as a context manager, or call `start` and `close`. With `tls`, clients must trust
    `ca_file`.
    """

    def __init__(self, *options, tls=False):
        self.port = free_port()
        self.process = None
        self._options = [str(option) for option in options]
        self._folder = tempfile.TemporaryDirectory(prefix="valkey-")
        self.folder = Path(self._folder.name)
        self.ca_file = write_certificates(self.folder) if tls else None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    @property
    def url(self):
        return f"{'rediss' if self.ca_file else 'redis'}://{HOST}:{self.port}"

    def client(self, **options):
        if self.ca_file:
            options["ssl_ca_certs"] = str(self.ca_file)
        return redis.Redis.from_url(self.url, retry=Retry(NoBackoff(), 0), **options)

    def command(self, *words):
        with self.client(socket_timeout=10, decode_responses=True) as client:
            return client.execute_command(*words)

    def flush(self):
        self.command("FLUSHALL")

    def evict_all(self):
        """Unlike a flush, this is not taken for a loss at the next check of the heartbeats."""
        with self.client() as client, client.pipeline(transaction=False) as pipeline:
            for key in client.scan_iter(count=1_000):
                if not is_heartbeat(key):
                    pipeline.delete(key)
            pipeline.execute()

    def start(self):
        """Start empty, on the same port as before. Does nothing if it is running."""
        if self.process:
            return self
        ports = ["--port", str(self.port)]
        if self.ca_file:
            ports = ["--port", "0", "--tls-port", str(self.port), "--tls-auth-clients", "no"]
            ports += ["--tls-cert-file", "server.crt", "--tls-key-file", "server.key"]
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [server_program(), "--bind", HOST, "--save", "", *ports, *self._options],
                cwd=self.folder,
                stdout=log,
                stderr=log,
            )
        try:
            wait_until(self._answers, "Valkey to start")
        except BaseException:
            self.kill()
            raise
        (self.folder / "dump.rdb").unlink(missing_ok=True)
        return self

    def stop(self):
        self._end(signal.SIGTERM)

    def kill(self):
        self._end(signal.SIGKILL)

    def restart(self):
        self.kill()
        self.start()

    def pause(self):
        """Keep connections open but answer nothing, as a hung server does."""
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def snapshot(self):
        """The server's data, for `restore`."""
        self.command("SAVE")
        dump = self.folder / "dump.rdb"
        data = dump.read_bytes()
        dump.unlink()
        return data

    def restore(self, snapshot):
        """Restart, gone back in time."""
        self.kill()
        (self.folder / "dump.rdb").write_bytes(snapshot)
        self.start()

    @contextlib.contextmanager
    def losing_writes_unseen(self):
        """Undo the block's writes, but keep the identity and the heartbeats. Needs `RELOADABLE`."""
        self.command("SAVE")
        yield
        with self.client() as client:
            heartbeats = {key: client.get(key) for key in filter(is_heartbeat, client.keys())}
            client.execute_command("DEBUG", "RELOAD", "NOSAVE")
            client.mset(heartbeats)

    def lagging_replica(self):
        """A running replica that has the data so far, and gets no more."""
        replica = Valkey(*self._options).start()
        self.command("CONFIG", "SET", "repl-diskless-sync-delay", 0)
        replica.command("REPLICAOF", HOST, self.port)
        wait_until(lambda: replica.command("INFO")["master_link_status"] == "up", "the replica")
        self.cut_off_replicas()
        return replica

    def cut_off_replicas(self):
        self.command("ACL", "SETUSER", "default", "-psync", "-sync")
        self.command("CLIENT", "KILL", "TYPE", "REPLICA")

    def fail_over_to(self, replica):
        """Die. The replica is promoted and takes this address, as behind a managed endpoint."""
        self.close()
        replica.command("REPLICAOF", "NO", "ONE")
        replica.command("CONFIG", "SET", "port", self.port)
        self.process, self.folder, self._folder = replica.process, replica.folder, replica._folder
        (self.folder / "dump.rdb").unlink(missing_ok=True)

    def close(self):
        self.kill()
        self._folder.cleanup()

    def _end(self, how):
        if self.process:
            self.process.send_signal(how)
            self.resume()
            self.process.wait()
            self.process = None

    def _answers(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"Valkey did not start:\n{(self.folder / 'log').read_text()}")
        try:
            return self.command("PING")
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False


class Link:
    """Relays connections to a server, which keeps its data while the link is cut."""

    def __init__(self, server):
        self._server = server
        self._listener = socket.create_server((HOST, 0))
        self._sockets, self._is_cut = set(), False
        self.url = f"redis://{HOST}:{self._listener.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._end(self._listener, *self._sockets)

    @contextlib.contextmanager
    def cut(self):
        self._is_cut = True
        self._end(*self._sockets)
        try:
            yield
        finally:
            self._is_cut = False

    def _accept(self):
        with contextlib.suppress(OSError):
            while near := self._listener.accept()[0]:
                far = socket.socket()
                self._sockets.update((near, far))
                if self._is_cut or far.connect_ex((HOST, self._server.port)):
                    self._end(near, far)
                    continue
                for ends in (near, far), (far, near):
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source, target):
        with contextlib.suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65_536):
                target.sendall(data)
        self._end(source, target)

    def _end(self, *sockets):
        for each in sockets:
            self._sockets.discard(each)
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()


class ValkeyCluster:
    """Three primaries. With `replicas`, `replicas[i]` takes over when `primaries[i]` is killed."""

    def __init__(self, *, replicas=False):
        # Only a failover test wants a slow node to be given up on quickly.
        timeout = 1_000 if replicas else 15_000
        self._bus_ports = {}
        self.primaries = [self._node(timeout) for _ in range(3)]
        self.replicas = [self._node(timeout) for _ in range(3 if replicas else 0)]
        self.nodes = self.primaries + self.replicas

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    @property
    def url(self):
        return self.primaries[0].url

    def client(self, **options):
        return redis.RedisCluster.from_url(self.url, **options)

    def flush(self):
        for node in self.nodes:
            with contextlib.suppress(redis.ReadOnlyError):
                if node.process:
                    node.flush()

    def evict_all(self):
        for node in self.primaries:
            node.evict_all()

    def start(self):
        try:
            self._form()
        except BaseException:
            self.close()
            raise
        return self

    def close(self):
        for node in self.nodes:
            node.close()

    def _node(self, timeout):
        bus_port = free_port()
        node = Valkey(
            *("--cluster-enabled", "yes", "--cluster-port", bus_port),
            *("--cluster-node-timeout", timeout, "--cluster-announce-ip", HOST),
            *("--repl-diskless-sync-delay", 0),
        )
        self._bus_ports[node] = bus_port
        return node

    def _form(self):
        for node in self.nodes:
            node.start()
        for index, node in enumerate(self.primaries):
            first, end = SLOTS * index // 3, SLOTS * (index + 1) // 3
            node.command("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
        for index, node in enumerate(self.nodes):
            node.command("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
        for index, node in enumerate(self.nodes):
            for other in self.nodes[:index]:
                node.command("CLUSTER", "MEET", HOST, other.port, self._bus_ports[other])
        wait_until(lambda: all(map(_sees_every_slot, self.nodes)), "the cluster to form")
        for replica, primary in zip(self.replicas, self.primaries, strict=False):
            replica.command("CLUSTER", "REPLICATE", primary.command("CLUSTER", "MYID"))
        wait_until(self._replicated, "the replicas to catch up")

    def _replicated(self):
        return all(
            replica.command("INFO")["master_link_status"] == "up" for replica in self.replicas
        ) and all(
            node.command("CLUSTER", "NODES").count("slave") == len(self.replicas)
            for node in self.nodes
        )


def _sees_every_slot(node):
    return "cluster_state:ok" in node.command("CLUSTER", "INFO")


def write_certificates(folder):
    """Write a new authority, and a loopback certificate signed by it. Returns the authority's."""
    authority_key, server_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    now = datetime.datetime.now(datetime.UTC)

    def write(file, name, key, *extensions):
        builder = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string("CN=Test authority"),
            subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - datetime.timedelta(days=1),
            not_valid_after=now + datetime.timedelta(days=1),
        )
        for extension in extensions:
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        certificate = builder.sign(authority_key, hashes.SHA256())
        (folder / file).write_bytes(certificate.public_bytes(serialization.Encoding.PEM))

    write(
        "ca.crt",
        "Test authority",
        authority_key,
        x509.BasicConstraints(ca=True, path_length=0),
        x509.KeyUsage(
            *[False] * 5,
            key_cert_sign=True,
            crl_sign=True,
            encipher_only=False,
            decipher_only=False,
        ),
        x509.SubjectKeyIdentifier.from_public_key(authority_key.public_key()),
    )
    write(
        "server.crt",
        "localhost",
        server_key,
        x509.SubjectAlternativeName(
            [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address(HOST))]
        ),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()),
    )
    (folder / "server.key").write_bytes(
        server_key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
    )
    return folder / "ca.crt"
