"""Commands on many keys at once, for a Redis node or cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from redis.exceptions import MovedError

from feed_core.backends.redis.epochs import CacheRecords, Epochs
from feed_core.backends.redis.generations import Generations
from feed_core.backends.redis.node import (
    FAILURES,
    REDIRECTIONS,
    Argument,
    Command,
    Connection,
    Node,
    raise_refusal,
)
from feed_core.backends.redis.topology import TIMELINE_SHARDS, Keys, Topology
from feed_core.kernel.errors import CacheUnavailable, Unavailable
from feed_core.kernel.ports import Clock, Metrics

# Sending commands to their shards, in one round trip to each node.
#
# redis-py's cluster client is not used. It fails a whole batch for one dead node, retries a hung
# node's commands one timeout after another, and cannot say which connection a command will take.


Compose = Callable[[int, int], Command]
"""Makes a command from its position in the batch and its shard's generation."""

_MOVING = "Redis is moving a slot."


class Router:
    def __init__(self, topology: Topology, generations: Generations) -> None:
        self._topology = topology
        self._generations = generations

    def send(
        self, shards: Sequence[int], compose: Compose, confirming: Sequence[int] = ()
    ) -> list[Any]:
        """A command to each of the shards. The reply of one that failed is a `CacheUnavailable`.

        A node that may hide a failover then has a beat recorded for its shards in `confirming`.
        """
        replies = self._exchange(shards, range(len(shards)), compose, confirming)
        errors = [position for position in replies if isinstance(replies[position], Exception)]
        if moved := [position for position in errors if isinstance(replies[position], MovedError)]:
            self._topology.refresh([self._topology.owners()[shards[moved[0]]]])
            replies |= self._exchange(shards, moved, compose, confirming)
        for position in errors:
            if isinstance(replies[position], REDIRECTIONS):
                replies[position] = CacheUnavailable(_MOVING)
        return [replies[position] for position in range(len(shards))]

    def _exchange(
        self,
        shards: Sequence[int],
        positions: Iterable[int],
        compose: Compose,
        confirming: Sequence[int],
    ) -> dict[int, Any]:
        replies: dict[int, Any] = {}
        sent = []
        for node, own in self._by_node(shards, positions).items():
            try:
                connection, errors = self._connect(node, {shards[position] for position in own})
                if errors:
                    replies |= {at: errors[shards[at]] for at in own if shards[at] in errors}
                asked = [position for position in own if position not in replies]
                commands = [compose(at, connection.generations[shards[at]]) for at in asked]
                connection.send(commands)
                sent.append((node, connection, asked, commands))
            except Unavailable as error:
                replies |= dict.fromkeys(own, CacheUnavailable(str(error)))
            except FAILURES as error:
                replies |= dict.fromkeys(own, CacheUnavailable(node.fail(error)))
        for node, connection, asked, commands in sent:
            try:
                received = connection.receive(commands)
                raise_refusal(received)
                may_hide_loss = self._topology.is_proxy or not connection.server
                if may_hide_loss and (owned := self._owned(node, confirming)):
                    self._generations.confirm(connection, owned)
                node.give_back(connection)
                replies.update(zip(asked, received, strict=True))
            except Unavailable as error:
                replies |= dict.fromkeys(asked, CacheUnavailable(str(error)))
            except FAILURES as error:
                replies |= dict.fromkeys(asked, CacheUnavailable(node.fail(error)))
        return replies

    def _by_node(self, shards: Sequence[int], positions: Iterable[int]) -> dict[Node, list[int]]:
        owners = self._topology.owners()
        if failed := [owners[shard] for shard in shards if owners[shard].outage]:
            self._topology.recover(failed[0])
            owners = self._topology.owners()
        by_node: dict[Node, list[int]] = {}
        for position in positions:
            by_node.setdefault(owners[shards[position]], []).append(position)
        return by_node

    def _connect(self, node: Node, shards: set[int]) -> tuple[Connection, dict[int, Exception]]:
        """A connection that knows the shards' generations, but for those that have redirections."""
        era = "" if node.outage else self._generations.era()
        if outage := node.outage:
            raise CacheUnavailable(outage)
        connection = node.take()
        is_due = self._generations.are_due(connection, era)
        if shards <= connection.generations.keys() and not is_due:
            return connection, {}
        owned = self._owned(node, range(len(self._topology.owners())))
        errors = self._generations.check(connection, sorted(shards.union(owned)))
        raise_refusal(errors.values())
        return connection, errors

    def _owned(self, node: Node, shards: Iterable[int]) -> list[int]:
        owners = self._topology.owners()
        return [shard for shard in shards if shard < len(owners) and owners[shard] is node]


# Keeps a call to a few milliseconds, and far below ElastiCache Serverless's 3,999 arguments.
KEYS_PER_CALL = 500

_Compose = Callable[[Sequence[bytes], Sequence[int], int], Command]
"""Makes a command from a batch of keys, their indexes in the call, and their shard's generation."""


class RedisClient:
    """A call does its work on the shards that can be reached, whatever becomes of the others.

    It then raises `CacheUnavailable` if any failed. One that is `partial` raises only if all did,
    and otherwise answers None for their keys. If Redis later loses what a `confirmed` call wrote
    to timelines, that is noticed.
    """

    def __init__(self, url: str, records: CacheRecords, clock: Clock, metrics: Metrics) -> None:
        self.keys = Keys(records.namespace, self.is_cluster)
        prefixes = self.keys.prefixes
        self._shards = {prefix: shard for shard, prefix in enumerate(prefixes)}
        self._topology = Topology(url, prefixes, metrics)
        self.epochs = Epochs(records, self._topology, prefixes[0], clock)
        self._generations = Generations(records, self.epochs, prefixes, clock)
        self._router = Router(self._topology, self._generations)

    def is_cluster(self) -> bool:
        return len(self._topology.owners()) > 1

    def run(
        self,
        script: str,
        keys: Sequence[bytes],
        shared: Sequence[Argument] = (),
        each: Sequence[Argument] = (),
        *,
        partial: bool = False,
        confirmed: bool = False,
    ) -> list[Any]:
        """Run a script that answers with one value per key.

        ARGV is the generation, the `shared` arguments, and one of `each` for each key, if given.
        """

        def command(batch: Sequence[bytes], indexes: Sequence[int], generation: int) -> Command:
            own = [each[index] for index in indexes] if each else ()
            return "EVALSHA", script, len(batch), *batch, generation, *shared, *own

        return self._per_key(keys, command, partial, confirmed)

    def get(self, keys: Sequence[bytes]) -> tuple[list[bytes | None], list[int]]:
        """The values, and their shards' generations. Always partial."""
        generations = [0] * len(keys)

        def command(batch: Sequence[bytes], indexes: Sequence[int], generation: int) -> Command:
            for index in indexes:
                generations[index] = generation
            return "MGET", *batch

        return self._per_key(keys, command, partial=True), generations

    def delete(self, keys: Sequence[bytes], *, confirmed: bool = False) -> None:
        _raise_failure(self._send(keys, lambda batch, *_: ("DEL", *batch), confirmed)[1])

    @contextmanager
    def delivering(self) -> Iterator[None]:
        """If deliveries keep failing, the timelines that were out of reach are built again."""
        try:
            yield
        except CacheUnavailable:
            self._generations.note_missed(self._topology.is_down)
            raise

    def reachable(self) -> bool:
        """Whether every node takes writes."""
        try:
            shards = list({node: i for i, node in enumerate(self._topology.owners())}.values())
            probe = self._topology.probe_command
            _raise_failure(self._router.send(shards, lambda at, _: probe(shards[at])))
        except CacheUnavailable:
            return False
        return True

    def _per_key(
        self, keys: Sequence[bytes], command: _Compose, partial: bool, confirmed: bool = False
    ) -> list[Any]:
        batches, replies = self._send(keys, command, confirmed)
        if not partial or all(isinstance(reply, Exception) for reply in replies):
            _raise_failure(replies)
        if len(replies) == 1:
            return list(replies[0])
        answers = [None] * len(keys)
        for indexes, reply in zip(batches, replies, strict=True):
            if not isinstance(reply, Exception):
                for index, answer in zip(indexes, reply, strict=True):
                    answers[index] = answer
        return answers

    def _send(
        self, keys: Sequence[bytes], command: _Compose, confirmed: bool
    ) -> tuple[list[Sequence[int]], list[Any]]:
        """The batches, as indexes into `keys`, and the reply to each."""
        if not keys:
            return [], []
        shards, batches = [], []
        for shard, indexes in self._by_shard(keys):
            for start in range(0, len(indexes), KEYS_PER_CALL):
                shards.append(shard)
                batches.append(indexes[start : start + KEYS_PER_CALL])

        def compose(position: int, generation: int) -> Command:
            indexes = batches[position]
            batch = keys if len(batches) == 1 else [keys[index] for index in indexes]
            return command(batch, indexes, generation)

        return batches, self._router.send(shards, compose, TIMELINE_SHARDS if confirmed else ())

    def _by_shard(self, keys: Sequence[bytes]) -> Iterable[tuple[int, Sequence[int]]]:
        if not self.is_cluster():
            return [(0, range(len(keys)))]
        by_shard: dict[int, list[int]] = {}
        shards, length = self._shards, len(self.keys.prefixes[0])
        for index, key in enumerate(keys):
            by_shard.setdefault(shards[key[:length]], []).append(index)
        return by_shard.items()


def _raise_failure(replies: Sequence[Any]) -> None:
    for reply in replies:
        if isinstance(reply, Exception):
            raise reply
