"""The upgrade test's judge passes a clean upgrade, and names each way in which one can go wrong."""

import dataclasses

import pytest

from hack.upgrade.judge import HISTORY_LIMIT, Evidence, Mark, violations

A, B, C = (f"crm/job/2027-01-01T00:00:{second}Z" for second in ("00", "05", "10"))
REQUEST = "crm/job/request-1234"


def whole_runs(*keys):
    """One run after another. Each finds the state that the one before it saved."""
    marks, saved = [], ""
    for key in keys:
        item = "queued" if key == REQUEST else ""
        marks += [Mark("start", key, "pod", item, saved), Mark("end", key, "pod")]
        saved = f'{{"last": "{key}"}}'
    return marks


def history(*keys, **fields):
    return [{"key": key, "result": "Succeeded", "startTime": key} | fields for key in keys]


def evidence_of(*keys, **changes):
    clean = Evidence(
        marks=whole_runs(*keys),
        period=5,
        has_saved_state=True,
        requests={"queued": "Complete"},
        histories=[history(*keys[:1]), history(*keys)],
        totals={"Succeeded": len(keys), "Failed": 0},
        ledger_uids={"uid"},
        recovered=False,
    )
    return dataclasses.replace(clean, **changes)


def with_missed(key, reason):
    missed = history(key, result="Missed", reason=reason, count=1)
    histories, totals = [history(A), missed + history(A, REQUEST, B)], {"Succeeded": 3, "Missed": 1}
    return evidence_of(A, REQUEST, B, histories=histories, totals=totals)


KEYS = (A, REQUEST, B, C)
MARKS = whole_runs(*KEYS)
MANY = [f"app-{n:03}" for n in range(HISTORY_LIMIT + 1)]
NO_SCHEDULE = {"period": None, "requests": {}}

CLEAN = {
    "slots and a request": evidence_of(*KEYS),
    "an app that schedules itself": evidence_of("first", "second", **NO_SCHEDULE),
    "a mode with no saved state": evidence_of(
        *KEYS, marks=[mark._replace(saved="") for mark in MARKS], has_saved_state=False
    ),
    "a slot that is due when the trial ends": with_missed(C, "Edited"),
    "a running run ends": evidence_of(
        *KEYS, histories=[history(A, result="Running"), history(*KEYS)]
    ),
    "a new field comes, and goes with the rollback": evidence_of(
        *KEYS, histories=[history(A), history(A, B, reason="Completed"), history(*KEYS)]
    ),
    "the oldest run leaves a full history": evidence_of(
        *MANY, histories=[history(MANY[0]), history(*MANY[1:])], **NO_SCHEDULE
    ),
}

MISSED = "the job completed 3 runs, but its totals are {'Succeeded': 3, 'Missed': 1}"
BROKEN = {
    "nothing ran": (evidence_of(), "the job recorded no whole run"),
    "only a request ran": (evidence_of(REQUEST), "no slot ran"),
    "an earlier slot is missed": (with_missed(A, "Edited"), MISSED),
    "the last slot is missed for another reason": (with_missed(C, "NotStartedInTime"), MISSED),
    "a doubled slot": (evidence_of(A, REQUEST, B, B, C), f"{B} started 2 times"),
    "a lost slot": (evidence_of(A, REQUEST, C), "the slot 2027-01-01T00:00:05Z never ran"),
    "a run that is cut off": (evidence_of(*KEYS, marks=MARKS[:1] + MARKS[2:]), f"{A} was cut off"),
    "the last run is cut off": (evidence_of(*KEYS, marks=MARKS[:-1]), f"{C} was cut off"),
    "two runs at once": (
        evidence_of(*KEYS, marks=[*MARKS[:5], MARKS[6], MARKS[5], MARKS[7]]),
        f"{B} overlapped another run",
    ),
    "a run before the job that it follows": (
        evidence_of(*KEYS, marks=[Mark("early", A, "pod"), *MARKS]),
        f"{A} began before the job that it follows had ended",
    ),
    "a run in a full group": (
        evidence_of(*KEYS, marks=[Mark("crowded", A, "pod"), *MARKS]),
        f"{A} began while another job held the group's only place",
    ),
    "a lost request": (evidence_of(A, B, C), "the request queued ran 0 times"),
    "a doubled request": (evidence_of(A, REQUEST, REQUEST), "the request queued ran 2 times"),
    "a request that never ends": (
        evidence_of(*KEYS, requests={"queued": "Running"}),
        "the request queued is Running, not Complete",
    ),
    "erased saved state": (
        evidence_of(*KEYS, marks=whole_runs(A, REQUEST, B) + whole_runs(C)),
        f"{C} found the saved state '', not that of {B}",
    ),
    "older saved state": (
        evidence_of(*KEYS, marks=MARKS[:6] + whole_runs(A, C)[2:]),
        f"""{C} found the saved state '{{"last": "{A}"}}', not that of {B}""",
    ),
    "totals that began again": (
        evidence_of(*KEYS, totals={"Succeeded": 1}),
        "the job completed 4 runs, but its totals are {'Succeeded': 1}",
    ),
    "a slot that is reported as missed": (
        evidence_of(*KEYS, totals={"Succeeded": 4, "Missed": 1}),
        "the job completed 4 runs, but its totals are {'Succeeded': 4, 'Missed': 1}",
    ),
    "a short history": (
        evidence_of(*KEYS, histories=[history(A), history(A, B)]),
        "the job completed 4 runs, but its history has 2",
    ),
    "a changed history": (
        evidence_of(*KEYS, histories=[history(A, exitCode=0), history(*KEYS)]),
        f"the history lost or changed {history(A, exitCode=0)[0]}",
    ),
    "a recovered ledger": (evidence_of(*KEYS, recovered=True), "the ledger was recovered"),
    "a new ledger": (evidence_of(*KEYS, ledger_uids={"old", "new"}), "the ledger was replaced"),
}


@pytest.mark.parametrize("evidence", CLEAN.values(), ids=CLEAN)
def test_a_clean_upgrade_passes(evidence):
    assert violations(evidence) == []


@pytest.mark.parametrize(("evidence", "problem"), BROKEN.values(), ids=BROKEN)
def test_a_broken_promise_is_named(evidence, problem):
    assert problem in violations(evidence)
