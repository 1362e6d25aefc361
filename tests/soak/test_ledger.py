"""The soak's checks, shown each kind of wrong answer."""

import pytest

from tests.soak.ledger import ClientCopy, Ledger


@pytest.fixture
def ledger():
    """Mira follows Tom. Posts 1 to 5 are settled, and 3 is deleted; 6 and 7 are not settled."""
    ledger = Ledger()
    ledger.following["mira"].add("tom")
    for number, author in enumerate(["tom", "tom", "tom", "stranger", "tom", "tom", "mira"], 1):
        ledger.acknowledge(ledger.draft(author, str(number)), str(number), now=number)
    deleted = ledger.posts_by("tom")[2]
    deleted.deleting, deleted.deleted_at = True, 4
    ledger.settled_at = 5.5
    return ledger


def faults_in(ledger, ids, **page):
    nodes = [{"id": each, "text": each} for each in ids]
    ledger.check_page(ledger.begin_read("mira"), nodes, **{"size": 9, "has_next": False, **page})
    return " ".join(ledger.faults)


@pytest.mark.parametrize("ids", ["76521", "7521"])
def test_a_page_may_lack_only_what_is_not_settled(ledger, ids):
    assert faults_in(ledger, ids) == ""


@pytest.mark.parametrize(
    ("ids", "page", "fault"),
    [
        ("751", {}, "lacks ['2']"),
        ("521", {}, "lacks ['7']"),
        ("75321", {}, "deleted"),
        ("75421", {}, "do not follow"),
        ("7512", {}, "out of order"),
        ("75521", {}, "out of order"),
        ("87521", {}, "nobody wrote"),
        ("75", {"has_next": True}, "short page"),
        ("521", {"below": "5"}, "above the cursor"),
    ],
)
def test_a_wrong_page_is_a_fault(ledger, ids, page, fault):
    assert fault in faults_in(ledger, ids, **page)


def test_a_post_that_catch_up_never_returned_is_a_fault(ledger):
    copy = ClientCopy("token", ["2"], has_next=True)
    copy.caught.add("7")

    ledger.check_caught_up(ledger.begin_read("mira"), copy)

    assert ledger.faults == ["mira: catch-up missed ['5']"]


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"expires_at": 0}, "has expired"),
        ({"channel": "chess"}, "do not follow"),
        ({"hiding": True, "hidden_at": 0}, "only its author"),
    ],
)
def test_a_post_that_is_closed_to_the_reader_must_not_show(ledger, change, fault):
    vars(ledger.posts_by("tom")[0]).update(change)

    assert faults_in(ledger, "752") == ""
    assert fault in faults_in(ledger, "7521")


def test_a_member_is_owed_the_posts_of_a_channel(ledger):
    ledger.channels["mira"].add("chess")
    ledger.acknowledge(ledger.draft("noor", "8", channel="chess"), "8", now=1)

    assert "lacks ['8']" in faults_in(ledger, "7521")


@pytest.mark.parametrize(("ids", "is_right"), [("21", True), ("2", False), ("321", False)])
def test_bookmarks_are_the_saved_posts_that_can_be_seen(ledger, ids, is_right):
    ledger.bookmarks["mira"] += ledger.posts_by("tom")[:3]

    ledger.check_bookmarks(ledger.begin_read("mira"), list(ids), size=9)

    assert (not ledger.faults) == is_right
