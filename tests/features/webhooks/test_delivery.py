"""How an event travels from its transaction to the receiver, whatever the receiver does."""

import base64
import json
import time

import pytest
from standardwebhooks import Webhook

from feed_server.worker_loop import WorkerLoop
from tests.support import keys
from tests.support.core import (
    Check,
    ConditionFailed,
    QueueName,
    commit,
    dead_letter_pages,
    event,
    health,
    http_client,
    redrive,
    webhooks,
)
from tests.support.receiver import WEBHOOK_SECRET, hang
from tests.support.valkey import wait_until
from tests.support.world import World

LIKE = {"userId": 'mira "é"\r\n😀', "postId": "p688c5e778000002a"}


@pytest.fixture
def local(tmp_path, receiver):
    world = World(tmp_path, **receiver.settings)
    yield world
    world.close()


def commit_event(world):
    commit(world.app, webhooks.event(world.app, "like.created", **LIKE))


def dead_letters(world):
    return [each for page in dead_letter_pages(world.app.table, "dead") for each in page]


@pytest.mark.sqlite_only
def test_an_event_arrives_signed_only_if_its_transaction_commits(make_world, receiver):
    """Not on moto, whose stream shows the writes of a transaction that it cancels."""
    world = make_world(**receiver.settings)
    world.clock.seconds = 1_796_126_400
    commit_event(world)
    refused = Check(keys.account("nobody"), {"exists": True})
    with pytest.raises(ConditionFailed):
        commit(world.app, [refused, *webhooks.event(world.app, "account.erased", userId="a")])
    world.clock.sleep(3_600)

    world.drain()

    (event,) = receiver.events.values()
    assert event.pop("timestamp").startswith("2026-12-01T12:00:00.")
    assert event == {"type": "like.created", "data": LIKE}


@pytest.mark.parametrize("change", [{"webhook_url": None}, {"webhook_events": "post.created"}])
def test_an_event_that_nobody_wants_costs_no_write(local, change):
    local.restart(**change)

    assert event(local.app, "like.created", **LIKE) == []


def test_two_secrets_both_sign(local, receiver):
    new = "whsec_" + base64.b64encode(b"the key that replaces it").decode()
    local.restart(webhook_secret=f"{new} {WEBHOOK_SECRET}")
    commit_event(local)

    local.drain()

    ((headers, body),) = receiver.requests
    assert Webhook(new).verify(body, headers) == Webhook(WEBHOOK_SECRET).verify(body, headers)


def test_retries_double_for_a_day_and_leave_a_dead_letter_that_can_be_redriven(local, receiver):
    pauses = [2**doublings for doublings in range(16)] + [2**15]
    receiver.answers = [500] * (len(pauses) + 1)
    commit_event(local)
    local.drain()

    for attempts, pause in enumerate(pauses, 1):
        assert health(local.app) == {"status": "ok", "pending": 0}
        local.clock.sleep(pause - 0.5)
        local.drain()
        assert len(receiver.requests) == attempts
        local.clock.sleep(0.5 + pause // 4)
        local.drain()

    (dead_letter,) = dead_letters(local)
    assert sum(pauses) > 86_400
    assert dead_letter.error == "WebhookRefused(500)"
    assert receiver.events == {}

    redrive(local.app, [dead_letter])
    local.drain()

    assert receiver.data("like.created") == [LIKE]
    assert len({(headers["webhook-id"], body) for headers, body in receiver.requests}) == 1


def busy(retry_after):
    def answer(request):
        request.send_response(429)
        request.send_header("Retry-After", retry_after)
        request.send_header("Content-Length", "0")
        request.end_headers()

    return answer


@pytest.mark.parametrize(
    ("retry_after", "pause"),
    [
        ("120", 120),
        ("Tue, 01 Dec 2026 12:10:00 GMT", 600),
        ("Tue Dec  1 12:10:00 2026", 600),
        ("9" * 5_000, 3_600),
        ("Fri, 31 Dec 9999 23:59:59 GMT", 3_600),
        ("Thu, 01 Jan 1970 00:00:00 GMT", 1),
        ("0", 1),
        ("-5", 1),
        ("soon", 1),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_receiver_can_ask_for_a_pause_of_up_to_an_hour(local, receiver, retry_after, pause):
    local.clock.seconds = 1_796_126_400
    receiver.answers = [busy(retry_after)]
    commit_event(local)
    local.drain()

    local.clock.sleep(pause - 0.5)
    local.drain()
    assert len(receiver.requests) == 1

    local.clock.sleep(1 + pause // 4)
    local.drain()
    assert receiver.data("like.created") == [LIKE]


def test_events_that_failed_together_do_not_come_back_together(local, receiver):
    receiver.answers = [busy("1000")] * 30
    for _ in range(30):
        commit_event(local)
    local.drain()

    local.clock.sleep(1_125)
    local.drain()

    assert 0 < len(receiver.events) < 30


def test_an_event_is_pending_until_its_first_attempt(local):
    commit_event(local)
    while local.backend.leased_queue.due_queues([QueueName.WEBHOOK]) == []:
        assert local.workers.step("changes")

    assert health(local.app)["pending"] == 1


def trickle(request):
    request.wfile.write(b"HTTP/1.1 200 OK\r\nx-slow: ")
    while not request.server.closing.wait(0.01):
        request.wfile.write(b"z")


def close_at_once(request):
    pass


def junk(request):
    request.wfile.write(b"not HTTP\r\n\r\n")


@pytest.mark.parametrize("answer", [307, 302, 404, hang, trickle, close_at_once, junk])
def test_anything_but_success_is_tried_again(local, receiver, answer, monkeypatch):
    receiver.answers = [answer]
    commit_event(local)
    with monkeypatch.context() as patch:
        if answer in (hang, trickle):
            patch.setattr(http_client, "TIMEOUT_SECONDS", 0.2)
            # Its clock waits for the request to arrive, which may take longer on a busy machine.
            began = time.monotonic()
            patch.setattr(
                http_client._loop, "time", lambda: time.monotonic() if receiver.requests else began
            )
        local.drain()
    wait_until(lambda: not receiver.answers, "the first attempt")
    assert (len(receiver.requests), receiver.events) == (1, {})

    local.clock.sleep(1)
    local.drain()

    assert receiver.data("like.created") == [LIKE]


def test_an_endless_answer_is_not_read_to_its_end(local, receiver):
    def endless(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            request.wfile.write(b"z" * 4_096)

    receiver.answers = [endless]
    commit_event(local)

    local.drain()
    local.clock.sleep(60)
    local.drain()

    assert len(receiver.requests) == 1


def test_a_worker_without_the_url_leaves_the_event_for_one_that_has_it(local, receiver):
    commit_event(local)
    local.restart(webhook_url=None)
    local.drain()

    local.restart(webhook_url=receiver.url)
    local.clock.sleep(1)
    local.drain()

    assert receiver.data("like.created") == [LIKE]


def test_a_receiver_that_hangs_delays_no_post_and_no_other_event(local, receiver, monkeypatch):
    monkeypatch.setattr(http_client, "TIMEOUT_SECONDS", 600)
    mira, tom = local.users("mira", "tom")
    mira.follow(tom)
    local.drain()
    since = mira.feed().token
    receiver.answers = [hang] * 3

    with WorkerLoop(local.app):
        for _ in range(4):
            commit_event(local)
        wait_until(lambda: receiver.data("like.created"), "the fourth event")
        tom.post("in spite of it")
        wait_until(lambda: mira.catch_up(since).texts, "the post")
        receiver.closing.set()


def test_a_stop_waits_for_a_webhook_in_flight_so_that_it_is_not_sent_again(local, receiver):
    workers = WorkerLoop(local.app)

    def answer_during_the_stop(request):
        workers._stopping.wait()
        request.answer(204)

    receiver.answers = [answer_during_the_stop]
    with workers:
        commit_event(local)
        wait_until(lambda: receiver.requests, "the request")

    assert local.backend.leased_queue.backlog(QueueName.WEBHOOK)[0] == 0


def test_the_log_names_the_answer_and_not_the_url(local, receiver, caplog):
    local.restart(webhook_url=receiver.url + "?token=hush")
    receiver.answers = [close_at_once, 403]
    commit_event(local)

    for _ in range(2):
        local.drain()
        local.clock.sleep(1)

    lines = json.dumps([vars(record) for record in caplog.records], default=str)
    assert "WebhookRefused(403)" in lines
    assert "hush" not in lines
