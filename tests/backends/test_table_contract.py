"""What the table port promises, on every adapter."""

import json

import pytest

from feed_core.backends.aws.dynamodb import DynamoTable
from feed_core.kernel.errors import ConditionFailed
from feed_core.kernel.ports import CHANGES
from feed_core.kernel.table import (
    ABSENT,
    Check,
    Delete,
    Put,
    Range,
    Update,
    from_typed,
    item_at,
    key_of,
    present,
)
from tests.support.aws import StreamReader, create_table

A, B, C = ("p", "a"), ("p", "b"), ("q", "c")


@pytest.fixture(params=["sql", "dynamodb"])
def table(request):
    if request.param == "dynamodb":
        request.getfixturevalue("aws")
        table = DynamoTable("fanfeed", concurrency=1)
        create_table(client=table.client)
        yield table
    else:
        yield request.getfixturevalue("sql_backend").table


def test_values_and_keys_come_back_as_written(table):
    key = ("p\0'\"é", "s\0\\😀")
    item = item_at(
        key, text="a\0\u2028\uffff😀", empty="", yes=True, no=False, low=-(2**63), high=2**64 - 1
    )
    table.transact([Put(item)])

    for found in table.get(key), table.get_many([key])[key], *table.query(key[0]), *table.scan():
        assert found == item
        assert {name: type(found[name]) for name in item} == {
            name: type(value) for name, value in item.items()
        }
    assert table.query_keys(key[0]) == [key[1]]
    assert table.get(("p", key[1])) is None


def test_batches_take_any_number_of_keys(table):
    items = [item_at(("p", f"{number:03}"), number=number) for number in range(130)]
    keys = [key_of(item) for item in items]
    table.write_many(put=iter(items))
    table.write_many(delete=iter(keys[:30]))
    table.write_many()

    assert table.get_many(iter([*keys, *keys, C])) == {key_of(item): item for item in items[30:]}
    assert table.get_many([]) == {}


def test_a_range_is_strictly_between_its_bounds_in_byte_order(table):
    keys = ["B", "a", "a\0", "b", "\uffff", "😀"]
    table.write_many([item_at(("p", key)) for key in keys] + [item_at(("pp", "a1"))])
    bounds = [(None, None), ("a", None), (None, "b"), ("B", "😀"), ("A", "c"), ("", None)]
    bounds += [("a", "a"), ("b", "a"), (None, ""), ("a", "a\0")]

    for above, below in bounds:
        inside = [key for key in keys if key > (above or "") and (below is None or key < below)]
        for limit in None, 0, 2:
            assert table.query_keys("p", Range(above, below, limit)) == inside[:limit]
            items = table.query("p", Range(above, below, limit, descending=True))
            assert [item["sk"] for item in items] == inside[::-1][:limit]


def test_a_query_goes_on_past_a_megabyte(table):
    table.write_many(item_at(("p", str(number)), text="x" * 300_000) for number in range(6))

    assert [item["sk"] for item in table.query("p", Range(limit=5))] == list("01234")


def test_an_update_creates_sets_removes_and_adds(table):
    table.transact([Update(A, set={"name": "x", "size": 1}, add={"count": 2})])
    table.transact([Update(A, set={"name": None, "never": None}, add={"count": -5})])

    assert table.get(A) == item_at(A, size=1, count=-3)


def test_a_put_replaces_the_whole_item(table):
    table.transact([Put(item_at(A, old=1))])
    table.transact([Put(item_at(A, new=1), present(A)), Delete(B), Check(C, ABSENT)])

    assert list(table.scan()) == [item_at(A, new=1)]


@pytest.mark.parametrize("alongside", [[], [Put(item_at(C))]], ids=["alone", "with another"])
def test_a_failed_condition_writes_nothing(table, alongside):
    item = item_at(A, count=1, flag=True)
    table.write_many([item])

    for write in (
        Put(item_at(A), ABSENT),
        Update(A, add={"count": 1}, expect={"count": 2}),
        Update(B, add={"count": 1}, expect=present(B)),
        Delete(A, {"count": 1, "flag": None}),
        Delete(A, {"count": "1"}),
        Check(A, {"flag": False}),
    ):
        with pytest.raises(ConditionFailed):
            table.transact([*alongside, write])
    assert list(table.scan()) == [item]

    table.transact([*alongside, Delete(A, {"count": 1, "flag": True, "other": None})])
    assert table.get(A) is None


def test_what_dynamodb_would_refuse_is_refused(table):
    largest = item_at(("é" * 1024, "é" * 512), text="x" * 390_000)
    table.transact([Put(largest)])

    for writes, cause in (
        ([Put(item_at(("", "s")))], "partition key"),
        ([Put(item_at(("é" * 1024 + "x", "s")))], "partition key"),
        ([Delete(("p", ""))], "sort key"),
        ([Delete(("p", "é" * 512 + "x"))], "sort key"),
        ([Put(item_at(A, text="é" * 205_000))], "at most 409600 bytes"),
        ([Put(item_at(A, number=2**64))], "64-bit"),
        ([Put(item_at(A, number=0.5))], "64-bit"),
        ([Put(item_at(A, text="\ud800"))], "surrogate"),
        ([Put(item_at(A)), Check(A, ABSENT)], "twice"),
        ([Update(A, set={"sk": "b"})], "key"),
        ([Update(A)], "something"),
        ([Put(item_at(("p", str(number)))) for number in range(101)], "at most 100"),
    ):
        with pytest.raises(ValueError, match=cause):
            table.transact(writes)
    with pytest.raises(ValueError, match="twice"):
        table.write_many([item_at(A)], [A])
    with pytest.raises(ValueError, match="sort key"):
        table.get(("p", ""))
    with pytest.raises(ValueError, match="sort key"):
        table.query("p", Range(above="x" * 1025))
    assert list(table.scan()) == [largest]


@pytest.mark.parametrize("limit", [1, 2, 6, 50])
def test_pages_of_a_scan_hold_each_item_with_the_prefix_once(table, limit):
    wanted = [(f"u%{name}", sort) for name in ("", "a\0b", "\U0010ffff") for sort in ("s", "é")]
    table.write_many(item_at(key) for key in [*wanted, ("u", "s"), ("ua", "s"), ("0", "s")])

    found, after = table.scan_page("u%", None, limit)
    while after:
        page, after = table.scan_page("u%", after, limit)
        assert len(page) <= limit
        found += page

    assert sorted(map(key_of, found)) == wanted


def test_scan_and_sample_keep_to_a_prefix(table):
    wanted = [(f"u%{name}", "s") for name in ("", "a", "b", "é", "\U0010ffff")]
    table.write_many(item_at(key) for key in [*wanted, ("u", "s"), ("ua", "s"), ("0", "s")])

    assert sorted(map(key_of, table.scan("u%"))) == wanted
    assert sorted(map(key_of, table.sample("u%", 9))) == wanted
    some = set(map(key_of, table.sample("u%", 3)))
    assert len(some) == 3
    assert some < set(wanted)
    assert table.sample("none", 3) == []


def test_each_keeps_order_and_nests(table):
    assert table.each(lambda n: table.each(str, range(n)), [2, 0, 1]) == [["0", "1"], [], ["0"]]


def test_a_failure_in_bulk_undoes_only_its_own_write(table):
    with pytest.raises(ConditionFailed), table.bulk():
        table.transact([Put(item_at(A))])
        with table.bulk(), pytest.raises(ConditionFailed):
            table.transact([Put(item_at(B)), Put(item_at(A), ABSENT)])
        table.transact([Put(item_at(C)), Check(A, present(A))])
        table.transact([Put(item_at(C), ABSENT)])

    assert set(table.get_many([A, B, C])) == {A, C}


def test_writes_that_leave_an_event_reach_the_stream(table, request):
    stream = StreamReader() if isinstance(table, DynamoTable) else None
    table.transact([Put(item_at(A, event="post", flag=True))])
    with pytest.raises(ConditionFailed):
        table.transact([Update(A, add={"count": 5}), Check(B, present(B))])
    table.transact([Update(A, add={"count": 1})])
    table.transact([Update(A, set={"event": None})])
    table.write_many([item_at(B, event="link"), item_at(C)])
    table.transact([Delete(B)])

    if stream:
        records = stream.read()["Records"]
        assert [each["eventName"] for each in records] == ["INSERT", "MODIFY", "INSERT"]
        assert records[0]["dynamodb"]["Keys"] == {"pk": {"S": "p"}, "sk": {"S": "a"}}
        numbers = [int(each["dynamodb"]["SequenceNumber"]) for each in records]
        assert numbers == sorted(set(numbers))
        changes = [each["dynamodb"]["NewImage"] for each in records]
    else:
        messages = request.getfixturevalue("sql_backend").queue.receive(CHANGES, 100)
        changes = [json.loads(message.body) for message in messages]

    assert list(map(from_typed, changes)) == [
        item_at(A, event="post", flag=True),
        item_at(A, event="post", flag=True, count=1),
        item_at(B, event="link"),
    ]
