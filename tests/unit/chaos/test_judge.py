"""The chaos run's judge passes what the docs allow, and fails each broken promise."""

import pytest

from hack.chaos.judge import Attempt, Evidence, Hit, Mark, violations
from hack.chaos.plan import FAULTS, JOB_FAULTS, job_steps
from hack.chaos.policies import Policy

STOP = Policy("stop")
CONTINUE = Policy("continue", when_cut_off="Continue")
RERUN = Policy("rerun", when_interrupted="Rerun")
ALLOW = Policy("allow", concurrency="Allow")
SERVICE = Policy("service", mode="SelfScheduled")
EVENTS = {"+": "start", "~": "beat", "-": "end"}
CALM = 5


def attempt(text):
    slot, _, number = text.partition("#")
    return Attempt(int(slot), int(number or 1))


def judge(record, *, policy=STOP, reported=None, missed=(), hits=(), cursors=None):
    """`+2#3@b` starts attempt 3 of slot 2 in pod b; `~` beats and `-` ends.

    Unless told otherwise, what ended succeeded, the rest was interrupted, and cursors are right.
    """
    marks = []
    for word in record.split():
        name, _, pod = word[1:].partition("@")
        marks.append(Mark(EVENTS[word[0]], attempt(name), pod or "a", attempt(name).slot))
    results = {mark.attempt: "Interrupted" for mark in marks}
    results |= {mark.attempt: "Succeeded" for mark in marks if mark.event == "end"}
    results |= {attempt(name): result for name, result in (reported or {}).items()}
    saved = ""
    for index, mark in enumerate(marks):
        if mark.event == "start":
            marks[index] = mark._replace(cursor=(cursors or {}).get(mark.attempt.slot, saved))
            saved = str(mark.attempt) if results[mark.attempt] == "Succeeded" else saved
    return violations(
        Evidence(
            policy=policy,
            marks=marks,
            results=results,
            missed=set(missed),
            hits=[Hit(*hit) for hit in hits],
            calm_since=CALM,
        )
    )


CLEAN = "+2 -2 +4 -4 +6 -6"
GAP = "+2 -2 +6 -6"
OVERLAP = "+2 +4@b ~2 -4@b +6 -6"
SECOND_TRY = "+2 +2#2 -2#2 +4 -4 +6 -6"
REPEATED_AFTER_A_KILL = "+2 +2@b -2@b +4@b -4@b +6@b -6@b"
FOUR_AT_ONCE = "+2 +4 +6 +8 -2 -4 -6 -8"

ALLOWED = {
    "every slot once": (CLEAN, {}),
    "a slot reported as missed": (GAP, {"missed": [4]}),
    "a claim whose worker died before the start": (GAP, {"reported": {"4": "Interrupted"}}),
    "a killed run": ("+2 ~2 +4@b -4@b +6 -6", {}),
    "an overlap with a frozen worker's run": (OVERLAP, {"hits": [("sigstop", "a", 2, 9)]}),
    "cut off under Continue": (OVERLAP, {"policy": CONTINUE, "hits": [("cut-off", "a", 2, 9)]}),
    "a rerun under Rerun": (SECOND_TRY, {"policy": RERUN}),
    "three at once under Allow": ("+2 +4 +6 -2 -4 -6", {"policy": ALLOW}),
    "the next copy of a service repeats a slot": (REPEATED_AFTER_A_KILL, {"policy": SERVICE}),
}

BROKEN = {
    "an attempt twice": ("+2 -2 +2@b +4 -4 +6 -6", {}, "started 2 times"),
    "a killed attempt again": (
        REPEATED_AFTER_A_KILL,
        {"reported": {"2": "Interrupted"}, "cursors": {4: "", 6: str(attempt("4"))}},
        "started 2 times",
    ),
    "an overlap": (OVERLAP, {}, "still ran"),
    "cut off under Stop": (OVERLAP, {"hits": [("cut-off", "a", 2, 9)]}, "still ran"),
    "another pod was frozen": (OVERLAP, {"hits": [("sigstop", "c", 2, 9)]}, "still ran"),
    "it was frozen later": (OVERLAP, {"hits": [("sigstop", "a", 6, 9)]}, "still ran"),
    "it had thawed before": (OVERLAP, {"hits": [("sigstop", "a", -9, 0)]}, "still ran"),
    "one worker overlaps itself": (
        "+2 +4 ~2 -4 +6 -6",
        {"hits": [("sigstop", "a", 2, 9)]},
        "still ran",
    ),
    "four at once under Allow": (FOUR_AT_ONCE, {"policy": ALLOW}, "still ran"),
    "a slot vanishes": (GAP, {}, "neither ran nor was reported"),
    "a run reported as missed": (CLEAN, {"missed": [4]}, "ran, but was reported as Missed"),
    "a run with no result": (CLEAN, {"reported": {"4": "Running"}}, "no result was reported"),
    "a false success": ("+2 -2 +4 +6 -6", {"reported": {"4": "Succeeded"}}, "never reached"),
    "a rerun under Fail": (SECOND_TRY, {}, "followed an attempt that was Interrupted"),
    "a rerun of a success": ("+4 -4 +4#2 -4#2 +6 -6", {"policy": RERUN}, "that was Succeeded"),
    "no rerun under Rerun": ("+2 +4 -4 +6 -6", {"policy": RERUN}, "not tried again"),
    "no retry": (
        CLEAN,
        {"policy": Policy("retry", flaky=True), "reported": {"2": "Failed"}},
        "not tried again",
    ),
    "RunAll misses one": (GAP, {"policy": Policy("", misfire="RunAll"), "missed": [4]}, "RunAll"),
    "a sleep that cuts a run off": ("+2 -2 +4 +6 -6", {"policy": Policy("", sleeps=True)}, "cut"),
    "two copies of a service": (OVERLAP, {"policy": SERVICE}, "still ran"),
    "two copies in one slot": ("+2 +2@b -2 -2@b +6 -6", {"policy": SERVICE}, "still ran"),
    "a stale cursor": (CLEAN, {"cursors": {6: str(attempt("2"))}}, "found the saved state"),
    "no work after the faults": ("+2 -2 +4 -4 +6", {}, "after the faults"),
    "no work at all": ("", {}, "after the faults"),
}


@pytest.mark.parametrize(("record", "facts"), ALLOWED.values(), ids=ALLOWED)
def test_it_passes(record, facts):
    assert judge(record, **facts) == []


@pytest.mark.parametrize(("record", "facts", "complaint"), BROKEN.values(), ids=BROKEN)
def test_it_fails(record, facts, complaint):
    [violation] = judge(record, **facts)
    assert complaint in violation


def test_the_seed_decides_the_faults():
    assert job_steps(1, 0, 21, FAULTS) == job_steps(1, 0, 21, FAULTS) != job_steps(2, 0, 21, FAULTS)


def test_even_a_short_run_has_every_chosen_fault_and_no_other():
    chosen = set(JOB_FAULTS) - {"scale"}
    assert {step.fault for job in range(3) for step in job_steps(1, job, 2, chosen)} == chosen
