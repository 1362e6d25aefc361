"""moto undoes a refused transaction by swapping in a copy of the whole table.

Whoever was reading the table's stream then hears of no more changes, and the copying is slow.
"""

from copy import deepcopy

from moto.dynamodb.models import DynamoDBBackend, Table


def undo_transactions_in_place(monkeypatch):
    transact = DynamoDBBackend.transact_write_items

    def transact_or_undo(backend, writes):
        streams = [table.stream_shard for table in backend.tables.values() if table.stream_shard]
        lengths = [len(stream.items) for stream in streams]
        before = []
        for (write,) in (each.values() for each in writes):
            if table := backend.tables.get(write["TableName"]):
                pk, sk = backend.get_keys_value(table, write.get("Key") or write["Item"])
                before.append((table.items[pk], sk, deepcopy(table.get_item(pk, sk))))
        try:
            transact(backend, writes)
        except Exception:
            for partition, sk, item in before:
                partition.pop(sk, None)
                if item is not None:
                    partition[sk] = item
            for stream, length in zip(streams, lengths, strict=True):
                del stream.items[length:]
            raise

    monkeypatch.setattr(Table, "__deepcopy__", lambda table, _: table, raising=False)
    monkeypatch.setattr(DynamoDBBackend, "transact_write_items", transact_or_undo)
