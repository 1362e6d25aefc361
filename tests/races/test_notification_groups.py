"""A notification's job racing with an undo, an answer, a reader, an erasure or another job."""

from contextlib import nullcontext, suppress
from itertools import count, takewhile

import pytest

from tests.features.notifications.test_notification_groups import NOTIFY, groups, naming, summary
from tests.features.notifications.test_notifications import mark_read, states, unread
from tests.races.points import COMMIT, call
from tests.races.stage import Crash, crash, on_table
from tests.support import keys


def race(stage, slow, fast):
    with stage.before(COMMIT, fast):
        slow()
    stage.drain()


@on_table
@pytest.mark.parametrize("is_redone", [False, True])
@pytest.mark.parametrize("job_commits_last", [False, True])
def test_a_follow_that_ends_during_its_job_is_not_counted(stage, is_redone, job_commits_last):
    mira, tom, ana = stage.users("mira", "tom", "ana")
    stage.wait(86_400 - stage.clock.now() % 86_400 + 1)
    ana.follow(mira)
    if is_redone:
        tom.follow(mira)
        stage.drain()
        tom.unfollow(mira)
    stage.drain()
    tom.follow(mira)
    job = stage.hold("notify")
    both = [lambda: tom.unfollow(mira), lambda: stage.run(job)]

    race(stage, *(both[::-1] if job_commits_last else both))

    assert summary(mira) == [("FOLLOW", ["ana"], 1)]


@on_table
@pytest.mark.parametrize("job_commits_last", [False, True])
def test_a_request_declined_during_its_job_does_not_silence_the_next(stage, job_commits_last):
    mira, tom = stage.users("mira", "tom")
    mira.update_profile(isPrivate=True)
    tom.follow(mira)
    job = stage.hold("notify")
    both = [lambda: mira.on_user("removeFollower", tom), lambda: stage.run(job)]
    race(stage, *(both[::-1] if job_commits_last else both))
    assert stage.app.table.query(keys.notifications_from("tom")) == []

    tom.follow(mira)
    stage.drain()

    assert states(mira) == [("FOLLOW_REQUEST", False)]


@on_table
def test_two_likes_that_commit_out_of_order_leave_one_position(stage):
    mira, tom, ana = stage.users("mira", "tom", "ana")
    post_id = mira.post("hello")
    tom.on_post("like", post_id)
    slow = stage.hold("notify")

    def a_later_like():
        stage.wait(1)
        ana.on_post("like", post_id)
        stage.drain()

    race(stage, lambda: stage.run(slow), a_later_like)

    assert summary(mira) == [("LIKE", ["ana", "tom"], 2)]
    assert len(stage.app.table.query(keys.groups_of("mira"))) == 1


@on_table
@pytest.mark.parametrize("job_commits_last", [False, True])
def test_a_late_like_is_not_lost_with_a_group_that_is_being_emptied(stage, job_commits_last):
    mira, tom, ana = stage.users("mira", "tom", "ana")
    post_id = mira.post("hello")
    tom.on_post("like", post_id)
    slow = stage.hold("notify")
    stage.wait(5)
    ana.on_post("like", post_id)
    stage.drain()
    stage.clock.sleep(-2)
    both = [lambda: ana.on_post("unlike", post_id), lambda: stage.run(slow)]

    race(stage, *(both[::-1] if job_commits_last else both))

    assert summary(mira) == [("LIKE", ["tom"], 1)]


@on_table
def test_a_read_does_not_shelve_a_like_that_is_being_redone(stage):
    mira, tom = stage.users("mira", "tom")
    post_id = mira.post("hello")
    tom.on_post("like", post_id)
    stage.drain()
    rows = stage.app.table.query(keys.notifications_to("mira"))
    tom.on_post("unlike", post_id)
    # As earlier releases left it.
    stage.app.table.write_many(rows)

    race(stage, lambda: states(mira), lambda: (tom.on_post("like", post_id), stage.drain()))

    assert (states(mira), summary(mira)) == ([("LIKE", False)], [("LIKE", ["tom"], 1)])


ACTIONS = {
    "like": lambda tom, post_id: tom.on_post("like", post_id),
    "repost": lambda tom, post_id: tom.repost(post_id),
    "reply": lambda tom, post_id: tom.post("hi", replyToId=post_id),
    "mention": lambda tom, _: tom.post("hi", mentions=["mira"]),
    "follow": lambda tom, _: tom.follow("mira"),
}


def erase(stage, user):
    user.delete_account()
    stage.drain()


@on_table
@pytest.mark.parametrize("erased", ["mira", "tom"])
@pytest.mark.parametrize(
    ("action", "dies"),
    # A follow's commit is refused, so there is no moment after it.
    [(action, dies) for action in ACTIONS for dies in {False, action != "follow"}],
)
def test_a_notification_that_races_an_erasure_leaves_nothing(stage, erased, action, dies):
    users = {user.id: user for user in stage.users("mira", "tom")}
    ACTIONS[action](users["tom"], users["mira"].post("hello"))
    job, commits = stage.hold("notify"), []

    def listener(when, name, arguments):
        if COMMIT.matches(name, arguments):
            commits.append(when)
            if commits == ["before"]:
                with stage.listening(None):
                    erase(stage, users[erased])
            elif dies:
                crash()

    with stage.listening(listener), pytest.raises(Crash) if dies else nullcontext():
        stage.run(job)
    if dies:
        stage.run(job)
    stage.drain()

    assert commits
    assert naming(stage.app.table, erased) == []


@on_table
@pytest.mark.parametrize("erased", ["mira", "tom"])
def test_a_custom_notification_that_races_an_erasure_is_refused(stage, erased):
    users = {user.id: user for user in stage.users("mira", "tom")}
    service = stage.world.user("back end", service=True)
    sent = {"userId": "mira", "actorId": "tom", "externalId": "1", "data": 1}

    with stage.before(COMMIT, lambda: erase(stage, users[erased])):
        assert service.send(NOTIFY, input=sent).code == "NOT_FOUND"

    assert naming(stage.app.table, erased) == []


WRITE = call("table.transact", "table.write_many")


def run_interrupted(stage, job, meanwhile, *, at_write, dies):
    """Run `meanwhile` before one of the job's writes, and say whether the job had that many.

    The job `dies` "before" or "after" that write, or "never". Either way it then runs again.
    """
    numbers, reached = count(), []

    def listener(when, name, arguments):
        if not WRITE.matches(name, arguments):
            return
        if when == "before" and next(numbers) == at_write:
            reached.append(name)
            with stage.listening(None):
                meanwhile()
        if reached and when == dies:
            crash()

    with stage.listening(listener), suppress(Crash):
        stage.run(job)
    stage.run(job)
    stage.drain()
    return bool(reached)


with_and_without_a_crash = pytest.mark.parametrize("dies", ["never", "before", "after"])


@on_table
@with_and_without_a_crash
@pytest.mark.parametrize("action", ["like", "follow"])
def test_a_marker_set_at_any_write_of_a_job_covers_just_what_was_shown(
    make_stage, receiver, action, dies
):
    stage = make_stage(**receiver.settings)
    ana = stage.world.user("ana")

    def check(at_write):
        mira, tom = stage.users(f"mira {at_write}", f"tom {at_write}")
        post_id, was_shown = mira.post("hello"), []
        tom.follow(mira) if action == "follow" else tom.on_post(action, post_id)
        job = stage.hold("notify")

        def read_past_it():
            stage.wait(1)
            ana.post("hi", replyToId=post_id)
            stage.drain()
            was_shown.extend([len(states(mira)) == 2, len(groups(mira)) == 2])
            mark_read(mira, groups(mira)[0])

        if not run_interrupted(stage, job, read_past_it, at_write=at_write, dies=dies):
            return False
        assert unread(mira) == tuple(int(not each) for each in was_shown)
        assert (action.upper(), [tom.id], 1) in summary(mira)
        told = [each for each in receiver.data("notification.created") if each["actorId"] == tom.id]
        assert [{"id": each["notificationId"], "kind": each["kind"]} for each in told] == [
            each for each in mira.notified("id kind") if each["kind"] != "REPLY"
        ]
        return True

    assert list(takewhile(check, count()))


@on_table
@with_and_without_a_crash
@pytest.mark.parametrize("erased", ["mira", "tom"])
@pytest.mark.parametrize("is_first", [True, False])
def test_an_erasure_at_any_write_of_a_likes_job_leaves_nothing(stage, is_first, erased, dies):
    def check(at_write):
        users = {name: stage.world.user(f"{name} {at_write}") for name in ("mira", "tom", "ana")}
        post_id, gone = users["mira"].post("hello"), users[erased]
        if not is_first:
            users["ana"].on_post("like", post_id)
            stage.drain()
        users["tom"].on_post("like", post_id)
        job = stage.hold("notify")

        if not run_interrupted(
            stage, job, lambda: erase(stage, gone), at_write=at_write, dies=dies
        ):
            return False
        assert stage.world.rows_naming(gone.id) == []
        return True

    assert list(takewhile(check, count()))
