"""A receiver that fails and hangs, and the check that every acknowledged write reached it."""

import random
import time
from collections import Counter

from feed_core.features.webhooks.http_client import TIMEOUT_SECONDS
from tests.support.receiver import Receiver

# Enough for an event that is unlucky several times in a row.
PATIENCE_SECONDS = 180


def hang_past_the_timeout(request):
    request.server.closing.wait(TIMEOUT_SECONDS + 2)


def drop_the_connection(request):
    pass


ANSWERS = {204: 950, 500: 30, 307: 5, drop_the_connection: 14, hang_past_the_timeout: 1}


class FlakyReceiver(Receiver):
    def __init__(self, seed):
        super().__init__()
        self._random = random.Random(seed)
        # So that even a short run meets each.
        self.answers = list(ANSWERS)

    def next_answer(self):
        if self.answers:
            return super().next_answer()
        return self._random.choices(list(ANSWERS), ANSWERS.values())[0]

    def check(self, ledger):
        """Once the clients have stopped: one event for each write, and none for any other.

        Comments and channels' members are not counted.
        """
        if ledger.faults:
            return  # The clients were stopped, with writes that nobody answered.
        owed, deadline = ledger.events, time.monotonic() + PATIENCE_SECONDS
        while (
            missing := owed - ledger.lost_events - self._arrived()
        ) and time.monotonic() < deadline:
            time.sleep(1)
        extra = self._arrived() - owed
        ledger.expect(not missing, f"webhooks never arrived: {list(missing)[:10]}")
        ledger.expect(not extra, f"webhooks for no write, or under two ids: {list(extra)[:10]}")
        ledger.count("webhooks that had to arrive", owed.total())
        ledger.count(
            "webhook requests that failed or repeated", len(self.requests) - len(self.events)
        )

    def _arrived(self):
        arrived = Counter()
        for event in list(self.events.values()):
            kind, data, tenant = event["type"], event["data"], event.get("tenant", "")
            if kind in ("post.created", "post.deleted") and not data["replyToId"]:
                arrived[kind, f"{tenant}/{data['authorId']}", data["postId"]] += 1
            elif kind in ("follow.created", "follow.deleted") and "followeeId" in data:
                pair = (f"{tenant}/{data[role]}" for role in ("followerId", "followeeId"))
                arrived[kind, *pair] += 1
        return arrived
