"""What each action asks of AWS, workers included. A change here changes every user's bill."""

from collections import Counter

from benchmarks.costs import actions
from benchmarks.costs.actions import count_actions
from benchmarks.costs.counting import CountedTable
from feed_core.kernel.table import Put, item_at

# Read units, write units, SQS requests, Redis commands, Redis round trips.
PINNED = {
    actions.WARM_PAGE: (1, 0, 0, 3, 3),
    actions.TIMELINE_READ: (0, 0, 0, 1, 1),
    actions.FAN_PAGE: (1, 0, 0, 5, 5),
    # The account, the follows, 21 posts and their 11 authors.
    actions.STALE_PAGE: (34, 0, 0, 9, 9),
    actions.PAGE_WITH_FLAGS: (3, 0, 0, 9, 9),
    actions.RICH_PAGE: (23, 0, 0, 11, 11),
    actions.POLL: (1, 0, 0, 1, 1),
    # To 4 followers, and to 1,199.
    actions.POST: (4, 6, 3, 3, 3),
    actions.BIG_POST: (25, 6, 13, 8, 8),
    actions.FOLLOW: (26, 26, 3, 12, 12),
    actions.LIKE: (12, 19, 3, 13, 13),
}


def test_each_action_makes_the_pinned_requests(rig):
    counted, _ = count_actions(rig, rig.valkey)

    assert {
        action: (c.read_units, c.write_units, c.sqs_requests, c.redis_commands, c.redis_round_trips)
        for action, c in counted.items()
    } == PINNED


def test_units_are_counted_by_the_rules_that_dynamodb_bills_by(rig):
    tally = Counter()
    big, small = item_at(("p", "big"), text="x" * 5_000), item_at(("p", "small"))

    def units(work):
        tally.clear()
        work()
        return tally["read_units"] + tally["write_units"]

    with rig.sides() as (side, _):
        table = CountedTable(side.app.table, tally)

        assert units(lambda: table.transact([Put(big)])) == 5
        assert units(lambda: table.transact([Put(big), Put(small)])) == 2 * (5 + 1)
        assert units(lambda: table.get_many([("p", "big"), ("p", "small"), ("p", "no")])) == 4
        assert units(lambda: table.query_keys("p")) == 2
        assert units(lambda: table.write_many(delete=[("p", "big")])) == 5
