from dataclasses import replace

import pytest

from tests.support.ledgers import NOON, active_slots, claim, end, make_plan, make_state
from tickwarden.ledger.format.plan import Misfire
from tickwarden.ledger.rules.claims import next_due
from tickwarden.ledger.rules.edits import retire_schedule
from tickwarden.ledger.rules.outcomes import Outcome, record_outcome


def run_all_due(plan, state, now):
    ran = []
    while (state := claim(plan, state, now)).active:
        assert len(state.active) == 1
        ran += active_slots(state)
        state = end(plan, state, now)
    return ran, state


@pytest.mark.parametrize(("now", "slots"), [(59.999, []), (60, [60]), (60.001, [60])])
def test_a_slot_is_claimed_from_its_instant_on(now, slots):
    assert active_slots(claim(make_plan(), make_state(), now)) == slots


def test_a_claim_moves_the_watermark_so_that_the_slot_never_runs_again():
    plan = make_plan()
    state = end(plan, claim(plan, make_state(), 60), 61)
    assert state.watermark == NOON + 60
    assert claim(plan, state, 62) == state


@pytest.mark.parametrize(("now", "slots"), [(76.9, []), (77, [60])])
def test_jitter_delays_the_start_and_keeps_the_slot(now, slots):
    plan = make_plan(jitter=17)
    assert active_slots(claim(plan, make_state(), now)) == slots
    assert next_due(plan, make_state(), NOON + 70) == NOON + 77


@pytest.mark.parametrize(
    ("misfire", "now", "ran", "missed"),
    [
        pytest.param(Misfire(), 390, [360], 5, id="RunOnce runs the newest"),
        pytest.param(Misfire(threshold=1), 390, [360], 5, id="RunOnce, however late"),
        pytest.param(Misfire(policy="Skip", threshold=10), 390, [], 6, id="Skip runs none"),
        pytest.param(Misfire(policy="Skip", threshold=30), 390, [360], 5, id="Skip, on threshold"),
        pytest.param(Misfire(policy="RunAll"), 190, [60, 120, 180], 0, id="RunAll, oldest first"),
        pytest.param(Misfire(policy="RunAll", max_catch_up=2), 390, [300, 360], 4, id="capped"),
    ],
)
def test_misfire_policies(misfire, now, ran, missed):
    slots, state = run_all_due(make_plan(misfire=misfire), make_state(), now)
    assert (slots, state.totals.get("Missed", 0)) == (ran, missed)


def test_a_night_without_a_worker_is_one_missed_entry():
    plan = make_plan()
    state = claim(plan, make_state(), 480 * 60 + 30)
    running, missed = state.runs
    assert running.slot == NOON + 480 * 60
    assert (missed.count, missed.slot, missed.last_slot) == (479, NOON + 60, NOON + 479 * 60)
    assert next_due(plan, state, NOON + 480 * 60 + 30) == NOON + 481 * 60


def test_run_all_after_a_night_runs_the_newest_hundred():
    plan = make_plan(misfire=Misfire(policy="RunAll"), concurrency_policy="Allow")
    slots, state = run_all_due(plan, make_state(), 480 * 60 + 30)
    assert slots == [minute * 60 for minute in range(381, 481)]
    assert state.totals == {"Missed": 380, "Succeeded": 100}


def test_forbid_holds_slots_back_until_the_run_ends():
    plan = make_plan()
    state = claim(plan, make_state(), 60)
    assert claim(plan, state, 185) == state
    state = claim(plan, end(plan, state, 190), 190)
    assert (active_slots(state), state.totals["Missed"]) == ([180], 1)


def test_allow_overlaps_up_to_max_concurrent():
    plan, state = make_plan(concurrency_policy="Allow", max_concurrent=2), make_state()
    for now in (60, 120, 180):
        state = claim(plan, state, now)
    assert active_slots(state) == [60, 120]


def test_replace_asks_the_run_to_stop_and_starts_once_it_has():
    plan = make_plan(concurrency_policy="Replace")
    state = claim(plan, claim(plan, make_state(), 60), 120)
    assert [(run.slot - NOON, run.replaced) for run in state.active] == [(60, True)]
    assert active_slots(claim(plan, end(plan, state, 121, "Replaced"), 121)) == [120]


def test_slots_that_catch_up_do_not_replace_each_other():
    plan = make_plan(concurrency_policy="Replace", misfire=Misfire(policy="RunAll"))
    state = claim(plan, make_state(), 190)
    assert claim(plan, state, 191) == state


def test_a_suspended_job_claims_nothing_and_misses_nothing():
    plan = make_plan(suspended=True)
    assert claim(plan, make_state(), 600) == make_state()
    assert next_due(plan, make_state(), NOON) is None
    assert retire_schedule(plan, make_state(), NOON + 600).totals == {}


def test_an_edit_misses_what_was_due_and_runs_nothing_before_it():
    state = retire_schedule(make_plan(), make_state(), NOON + 130)
    edited = replace(make_plan("*/10 * * * * *"), since=NOON + 130)
    assert state.totals == {"Missed": 2}
    assert active_slots(claim(edited, state, 139)) == []
    assert active_slots(claim(edited, state, 140)) == [140]


@pytest.mark.parametrize("limit", [0, 3])
def test_history_is_bounded_and_keeps_what_runs(limit):
    plan, state = make_plan(history_limit=limit), make_state()
    for minute in range(1, 10):
        state = end(plan, claim(plan, state, minute * 60), minute * 60)
    state = claim(plan, state, 600)
    assert [run.result for run in state.runs] == ["Running"] + ["Succeeded"] * limit
    assert state.totals == {"Succeeded": 9}


@pytest.mark.parametrize("misses", [False, True])
def test_a_long_run_is_listed_although_many_later_ones_ended_first(misses):
    plan = make_plan(concurrency_policy="Allow", max_concurrent=2, history_limit=3)
    state = claim(plan, make_state(), 60)
    [long_run] = state.active
    for now in range(120, 1200, 120 if misses else 60):
        state = claim(plan, state, now)
        state = record_outcome(plan, state, state.active[0], Outcome("Succeeded", NOON + now + 1))

    state = record_outcome(plan, state, long_run, Outcome("Failed", NOON + 1200))
    state = end(plan, claim(plan, state, 1200), 1201)

    assert ("Missed" in state.totals) == misses
    assert [run.result for run in state.runs[::2]] == ["Succeeded", "Failed"]
    assert len(state.runs) == 3
