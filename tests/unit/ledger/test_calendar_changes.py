"""What a change of calendars does to the slots that are waiting. Times are seconds after noon."""

from dataclasses import replace

import pytest

from tests.support.ledgers import NOON, active_slots, claim, end, make_plan, make_state
from tickwarden.ledger.format.codec import encode
from tickwarden.ledger.format.plan import After, Group, Misfire, decode_plan, encode_plan
from tickwarden.ledger.rules.calendar_changes import MAX_CARRIED, carry_over, miss_overflow
from tickwarden.ledger.rules.claims import next_due
from tickwarden.ledger.rules.dependencies import Upstream, follow
from tickwarden.ledger.rules.edits import retire_schedule, switch_calendars
from tickwarden.ledger.rules.sleep import wake_time
from tickwarden.schedule.stored import write_dates
from tickwarden.status.persisted import Accepted, PersistedState, accept, deadline

DAY = 86_400
MIDNIGHT = DAY // 2
DAILY = "1 12 * * *"  # today's slot is at 60
RUN_ALL, SKIP = Misfire(policy="RunAll"), Misfire(policy="Skip", threshold=60)
IDLE = make_state()


def closing(first, days=1, name="freeze"):
    day = NOON // DAY + first
    return {"name": name, "closed": write_dates([range(day, day + days)])}


TODAY = closing(0)


def job(cron=DAILY, **fields):
    return make_plan(cron, since=NOON, **fields)


def under(plan, *calendars):
    own = {key: value for key, value in plan.timetable.items() if key != "calendars"}
    return replace(plan, timetable=own | ({"calendars": [*calendars]} if calendars else {}))


def change(plan, at, *calendars, state=IDLE):
    """The plan as a worker reads it, once the job has just these calendars."""
    new = carry_over(
        plan, under(plan, *calendars), state.watermark, state.last_start or 0, NOON + at
    )
    return replace(decode_plan(encode_plan(new)), version=plan.version)


def missed(state):
    runs = reversed(state.runs)
    return [(run.slot - NOON, run.count, run.reason) for run in runs if run.result == "Missed"]


@pytest.mark.parametrize(
    ("calendars", "starts_at"),
    [
        pytest.param([TODAY], MIDNIGHT, id="today"),
        pytest.param([TODAY, closing(1, name="b")], MIDNIGHT + DAY, id="and another tomorrow"),
        pytest.param([{"name": "a", "hours": [[43_290, 43_400]]}], 200, id="only the present"),
        pytest.param([{"name": "a", "hours": [[43_200, 43_290]]}], 100, id="only the slot"),
        pytest.param([closing(30)], 100, id="next month"),
        pytest.param([closing(-1)], 100, id="yesterday"),
    ],
)
def test_when_a_waiting_slot_starts_after_a_calendar_closes(calendars, starts_at):
    plan = change(job(wake_before=10.0), 100, *calendars)
    state = claim(plan, IDLE, starts_at)
    assert (active_slots(state), missed(state)) == ([60], [])
    if starts_at > 100:
        assert claim(plan, IDLE, starts_at - 0.001) == IDLE
        assert next_due(plan, IDLE, NOON + 100) == NOON + starts_at
        assert 10 < NOON + starts_at - wake_time(plan, IDLE, NOON + 100) <= 15


@pytest.mark.parametrize(
    ("misfire", "lifted", "runs", "misses"),
    [
        pytest.param(Misfire(), 105, [60], [], id="RunOnce"),
        pytest.param(RUN_ALL, 105, [60], [], id="RunAll"),
        pytest.param(SKIP, 120, [60], [], id="Skip, just in time"),
        pytest.param(SKIP, 121, [], [(60, 1, "CalendarClosed")], id="Skip, too late"),
        pytest.param(RUN_ALL, 9 * DAY, [60], [], id="the slots that it closed stay closed"),
    ],
)
def test_what_runs_when_a_freeze_is_lifted(misfire, lifted, runs, misses):
    plan = change(change(job(misfire=misfire), 100, closing(0, 30)), lifted)
    state = claim(plan, IDLE, lifted)
    assert (active_slots(state), missed(state)) == (runs, misses)
    state = end(plan, state, lifted) if runs else state
    assert claim(plan, state, lifted + 1) == state


def test_only_the_slots_that_it_held_are_put_down_to_the_calendar():
    plan = change(change(job("* * * * *"), 130, TODAY), 250)
    state = claim(plan, IDLE, 370)
    assert missed(state) == [(60, 2, "CalendarClosed"), (300, 1, "NotStartedInTime")]
    assert "the calendar freeze" in state.runs[-1].message
    assert active_slots(state) == [360]


def test_reopening_the_past_keeps_a_waiting_slot_and_adds_none():
    lunch = {"name": "a", "hours": [[43_300, 43_500]]}
    plan = change(under(job("* * * * *", misfire=RUN_ALL), lunch), 310)
    assert plan.carried_after(NOON) == [NOON + 60, NOON + 300]
    assert plan.freezes == ()


def test_an_edit_outside_office_hours_holds_no_slot():
    office = {"name": "a", "hours": [[43_290, 50_000]]}
    old = under(job(), office)
    plan = change(old, 100, office | closing(30, name="a"))
    assert (plan.since, plan.carried) == (old.since, None)


def test_lifting_one_of_two_freezes_starts_nothing():
    other = closing(0, name="other")
    plan = change(change(change(job(), 100, TODAY), 101, TODAY, other), 102, other)
    assert claim(plan, IDLE, 103) == IDLE
    assert active_slots(claim(change(plan, 104), IDLE, 104)) == [60]


def test_a_freeze_that_is_lifted_after_its_slot_was_missed_holds_nothing():
    frozen = change(job(), 100, closing(0, 30))
    plan = change(frozen, 200, state=make_state(watermark=NOON + 60))
    assert active_slots(claim(plan, IDLE, DAY + 60)) == [DAY + 60]


def test_a_freeze_does_not_replace_the_run_that_a_slot_waits_behind():
    plan = job("* * * * *", concurrency_policy="Replace")
    state = claim(plan, IDLE, 60)
    assert claim(change(plan, 121, TODAY, state=state), state, 122) == state


def test_a_slot_within_its_jitter_is_carried_and_does_not_start_early():
    plan = change(change(job(jitter=100), 70, TODAY), 75)
    assert (claim(plan, IDLE, 159), next_due(plan, IDLE, NOON + 75)) == (IDLE, NOON + 160)
    assert active_slots(claim(plan, IDLE, 160)) == [60]


def test_a_slot_that_the_freeze_moves_runs_only_once():
    weekly = job("1 12 * * FRI", misfire=RUN_ALL)
    plan = change(replace(weekly, timetable=weekly.timetable | {"whenClosed": "Next"}), 100, TODAY)
    assert claim(plan, IDLE, MIDNIGHT) == IDLE
    state = claim(plan, IDLE, DAY + 60)
    assert (active_slots(state), missed(state)) == ([DAY + 60], [(60, 1, "CalendarClosed")])
    assert active_slots(claim(change(plan, 105), IDLE, 105)) == [60]


def test_an_edit_of_the_schedule_still_records_a_carried_slot():
    state = retire_schedule(change(job(), 100, TODAY), IDLE, NOON + 200)
    assert missed(state) == [(60, 1, "Edited")]


def test_a_slot_that_opens_after_a_recovery_has_passed_it_is_counted():
    old, recovered = under(job(), TODAY), replace(IDLE, watermark=NOON + 63)
    state = switch_calendars(old, change(old, 55, state=recovered), recovered, NOON + 55)
    assert (missed(state), state.watermark) == ([(60, 1, "Edited")], NOON + 63)


def test_slots_that_are_too_many_to_carry_are_counted():
    old = job("* * * * * ?", misfire=Misfire(policy="RunAll", max_catch_up=5000))
    plan = change(old, MAX_CARRIED + 7, TODAY)
    assert missed(miss_overflow(old, plan, IDLE)) == [(1, 7, "NotStartedInTime")]
    assert plan.carried.slots[0] == NOON + 8


@pytest.mark.parametrize(("seconds", "wanted"), [(60, 1), (61, 0)])
def test_under_skip_only_the_freeze_counts_against_a_slot_that_waits_for_a_group(seconds, wanted):
    plan = job(group=Group(name="g"), misfire=SKIP)
    state = claim(plan, IDLE, 60)
    plan = change(plan, 1000, TODAY, state=state)
    state = claim(plan, state, 1001)
    assert state.places.wanted == 0
    state = claim(change(plan, 1000 + seconds, state=state), state, 1000 + seconds)
    assert (state.places.wanted, len(missed(state))) == (wanted, 1 - wanted)


def test_a_freeze_on_the_earlier_job_does_not_end_the_wait_with_its_older_slot():
    first = replace(job(), since=NOON - 2 * DAY)
    yesterday = end(first, claim(first, make_state(watermark=NOON - DAY), 60 - DAY), 61 - DAY)
    running = claim(first, yesterday, 60)
    second = change(job(after=After(jobs=("a",), timeout=600)), 100, TODAY)

    def look(state, at):
        upstream = {"a": Upstream(change(first, 100, TODAY, state=state), state)}
        return follow(second, IDLE, upstream, NOON + at, lambda _: "it waited for a")

    assert look(yesterday, 101) == look(running, 101) == IDLE
    assert look(end(first, running, 102), 103).waits[0].followed == {"a": NOON + 60}
    [late] = look(running, 660).runs
    assert late.reason == "CalendarClosed"
    assert late.message == "the calendar freeze closed while it waited; it waited for a"


def accepted(persisted, plan, at, state=IDLE):
    return accept(persisted, Accepted(plan=plan, schedule_key="", grace=300), NOON + at, state)


def test_a_held_slot_is_missing_only_after_the_freeze_and_the_grace():
    frozen = accepted(accepted(PersistedState(), job(), 0), under(job(), TODAY), 100)
    assert deadline(frozen) == NOON + MIDNIGHT + 300
    assert deadline(accepted(frozen, job(), 5000)) == NOON + 5300


def test_a_plan_is_too_new_for_the_previous_worker_only_until_its_carried_slots_have_started():
    frozen = accepted(accepted(PersistedState(), job(), 0), under(job(), TODAY), 100)
    lifted = accepted(frozen, job(), 105)
    plan = lifted.accepted.plan
    assert (encode_plan(plan)["version"], encode(plan)["version"]) == (3, 2)
    started = replace(lifted, last_start=NOON + 106)
    plan = accepted(started, job(), 107, claim(plan, IDLE, 106)).accepted.plan
    assert encode_plan(plan)["version"] == 2
