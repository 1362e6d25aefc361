"""Random histories, with every limit shrunk so that a short one reaches it."""

import os
from functools import partial

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.model.harness import REPOST_DISTANCE
from tests.model.machine import FeedMachine
from tests.model.tenants import TwoTenants
from tests.races.stage import Stage

SHRUNKEN = {
    "feed_core.backends.records.BUCKETS": 4,
    "feed_core.backends.table_timelines.LEFT_ROW_SECONDS": 20 * 86_400,
    "feed_core.backends.table_timelines.MOST_RENEWED": 2,
    "feed_core.backends.table_timelines.STALL_SECONDS": 60,
    "feed_core.features.posts.rows.COMMENTS_PER_JOB": 1,
    "feed_core.backends.redis.topology.REST_SECONDS": 0,
    "feed_core.backends.redis.topology.TIMEOUT_SECONDS": 30,
    "feed_core.reading.feed.REPOST_DISTANCE": REPOST_DISTANCE,
    "feed_core.reading.listing.MANY": 1,
    "feed_core.reading.feed_listing.MOST_READ_AHEAD": 6,
    "feed_core.reading.spans.MOST_IDS": 15,
    "feed_core.reading.spans.MOST_MARKS": 3,
    "feed_core.reading.viewer.LONG_GRAPH": 2,
    "feed_core.reading.viewer.IDS_PER_LOOK_UP": 0,
    "feed_core.reading.viewer.LONG_CACHED_GRAPH": 3,
    "feed_core.kernel.reopenings.KEPT": 3,
    "feed_core.reading.spans.MOST_SPANS": 3,
    "feed_core.reading.spans.LONGEST_LISTED": 2,
    "feed_core.reading.spans.JOINED_IDS": 3,
    "feed_core.timelines.pull.WAVE": 2,
    "feed_core.kernel.counters.SPREAD_AT": 3,
    "feed_core.kernel.relationships.LONGEST_LOG": 3,
    "feed_core.timelines.fan_out.SMALL_AUDIENCE": 1,
    "feed_core.timelines.fan_out.FOLLOWERS_PER_JOB": 1,
    "feed_core.timelines.fan_out.FOLLOWERS_PER_PAGE": 2,
    "feed_core.timelines.fan_out.PAGES_PER_PLANNER": 1,
    "feed_core.kernel.declarations.ROWS_AT_ONCE": 2,
    "feed_core.kernel.declarations.SECONDS_PER_JOB": 0.005,
    "feed_core.features.graph.changes.REQUESTS_PER_JOB": 2,
}
HISTORIES = int(os.environ.get("MODEL_HISTORIES", "8"))
SEED = int(os.environ.get("MODEL_SEED", "1"))
# Shrinking a failure takes minutes, so it waits to be asked for.
PHASES = [Phase.generate, *([Phase.shrink] if os.environ.get("MODEL_SHRINK") else [])]


@pytest.mark.parametrize("timelines", ["table", "metered table", "valkey"])
@pytest.mark.parametrize(
    ("machine", "histories", "length"),
    [(FeedMachine, HISTORIES, 60), (TwoTenants, HISTORIES // 3, 30)],
    ids=["plain", "tenants"],
)
def test_every_history_matches_the_reference(
    machine, histories, length, timelines, request, monkeypatch
):
    for name, value in SHRUNKEN.items():
        monkeypatch.setattr(name, value)
    valkey = request.getfixturevalue("valkey") if timelines == "valkey" else None
    open_stage = partial(Stage, is_metered=timelines == "metered table")

    run_state_machine_as_test(
        seed(f"{timelines} {SEED}")(lambda: machine(valkey, open_stage)),
        settings=settings(
            max_examples=histories,
            stateful_step_count=length,
            phases=PHASES,
            database=None,
            deadline=None,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        ),
    )
