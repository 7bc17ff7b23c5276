"""What a handover decides from two clusters, and what it carries."""

import json
from dataclasses import replace

import pytest

from tickwarden.clusters import carrying, checks, ranges, trials
from tickwarden.clusters.carrying import Job
from tickwarden.clusters.handover import Carry, Done, Refused, Save, Side, Wait, next_step
from tickwarden.clusters.record import (
    Answer,
    Ownership,
    Settings,
    Takeover,
    read_ownership,
    with_ownership,
)
from tickwarden.ledger.format.owned import Owned
from tickwarden.ledger.format.plan import Group, Plan
from tickwarden.ledger.format.state import Attempt, PendingRetry, Run, State, Success
from tickwarden.ledger.rules.claims import claim_due
from tickwarden.ledger.rules.ownership import may_start
from tickwarden.status.cluster import Standing

NOW = 1_800_000_000
PLAN = Plan(timetable={"timeZone": "UTC", "triggers": [{"cron": "@every 10s"}]}, since=NOW - 1000)
CLOSED = replace(PLAN, owned=ranges.CLOSED)
STATE = State(watermark=NOW - 20, saved="MQ==")
OPEN, RESTING = Job(plan=PLAN, state=STATE), Job(plan=CLOSED, state=STATE)
RUNNING = Job(plan=CLOSED, state=replace(STATE, runs=(Run(result="Running", slot=NOW - 20),)))
GIVING = {"phase": "Giving", "peer": "green", "asked": 1, "answer": Answer(number=1)}
RECEIVING = {"phase": "Owning", "term": 1, "peer": "blue", "awaited": ("a",), "attended": NOW}


def side(name, jobs, **record):
    jobs = jobs if isinstance(jobs, dict) else {"a": jobs}
    return Side(name=name, now=NOW, record=Ownership(uid=name, **record), jobs=jobs)


def summary(step):
    match step:
        case Save(side=saved, record=record):
            return f"{saved.name} {record.phase} {record.term} {','.join(record.awaited)}".strip()
        case Carry(units=units):
            return f"carry {[sorted(unit) for unit in units]}"
        case Wait() | Refused() | Done():
            return f"{type(step).__name__} {step.says}"


def grouped(job):
    return replace(job, plan=replace(job.plan, group=Group(name="g")))


STEPS = {
    "the source offers": (side("blue", OPEN), side("green", RESTING), "blue Giving 0"),
    "its controller must answer": (
        side("blue", OPEN, **GIVING | {"asked": 2}),
        side("green", RESTING),
        "Wait waiting for the controller in blue",
    ),
    "the target awaits the jobs of both": (
        side("blue", RESTING, **GIVING),
        side("green", {"b": RESTING}),
        "green Owning 1 a,b",
    ),
    "a job that never left is not awaited": (
        side("blue", RESTING, **GIVING, awaited=("a",)),
        side("green", RESTING),
        "green Owning 1",
    ),
    "an offer is not accepted twice": (
        side("blue", RESTING, **GIVING),
        side("green", RESTING, phase="Standby", term=1),
        "Refused blue does not own it",
    ),
    "an offer is for one record": (
        side("blue", RESTING, **GIVING),
        side("red", RESTING),
        "Refused blue does not own it",
    ),
    "to go back, the offer is accepted first": (
        side("green", RESTING),
        side("blue", RESTING, **GIVING),
        "green Giving 1 a",
    ),
    "the target runs the jobs too": (side("blue", OPEN), side("green", OPEN), "Refused green does"),
    "a namespace that never left": (side("green", RESTING), side("blue", OPEN), "Done"),
    "a third cluster has a job's state": (
        side("green", RESTING, **RECEIVING),
        side("red", RESTING),
        "Refused green still waits for the state of a",
    ),
    "of two owners, the target must have the higher term": (
        side("green", OPEN, phase="Owning", term=5),
        side("blue", OPEN, phase="Owning", term=4),
        "blue Owning 6",
    ),
    "a source that can still claim": (
        side("blue", OPEN, phase="Standby"),
        side("green", RESTING, **RECEIVING),
        "Wait waiting for blue to stop a",
    ),
    "a range that was closed before the offer": (
        side("blue", RESTING, phase="Standby", offers=1),
        side("green", RESTING, **RECEIVING),
        "Wait waiting for blue to stop a",
    ),
    "a run holds its group only": (
        side("blue", {"a": grouped(RUNNING), "b": grouped(RESTING), "c": RESTING}, phase="Standby"),
        side("green", dict.fromkeys("abc", RESTING), **RECEIVING | {"awaited": (*"abc",)}),
        "carry [['c']]",
    ),
    "a job that was added in the source only": (
        side("blue", RESTING, phase="Standby"),
        side("green", {}, **RECEIVING),
        "Wait green lacks a valid a",
    ),
    "the end": (
        side("blue", RESTING, phase="Standby"),
        side("green", OPEN, **RECEIVING | {"awaited": ()}),
        "Done",
    ),
}


@pytest.mark.parametrize(("source", "target", "step"), STEPS.values(), ids=STEPS)
def test_the_next_step(source, target, step):
    found = summary(next_step(source, target))
    assert found.startswith(step) if step[0].isupper() else found == step


def missed(state):
    return [(run.reason, run.slot - NOW, run.count) for run in state.runs if run.count]


@pytest.mark.parametrize(
    ("created", "watermark", "counted"),
    [(-1000, -20, []), (-5, -5, [("HandedOver", -10, 1)])],
    ids=["due slots stay due", "those before the target's job are counted"],
)
def test_the_watermark_moves(created, watermark, counted):
    retries = (PendingRetry(slot=NOW - 20, attempt=2, not_before=0),)
    asked = PendingRetry(request="r", attempt=2, not_before=0)
    parcel = carrying.packed(CLOSED, replace(STATE, retries=(*retries, asked)), NOW)
    plan = replace(CLOSED, since=NOW + created)

    state = carrying.received(plan, State(watermark=plan.since), parcel, NOW)

    assert (state.watermark - NOW, missed(state)) == (watermark, counted)
    assert (state.saved, state.retries) == ("MQ==", retries)


def test_a_ledger_that_was_restored_during_a_handover_repeats_no_slot():
    parcel = carrying.packed(CLOSED, replace(STATE, recovered=NOW), NOW)
    assert missed(parcel) == [("LedgerRecovered", -10, 2)]


@pytest.mark.parametrize(("own_success", "saved"), [(-100, "MQ=="), (-1, "own")])
def test_a_takeover_keeps_the_newer_saved_state_and_counts_each_slot_once(own_success, saved):
    source = replace(RUNNING.state, last_success=Success(ended=NOW - 25))
    own = State(watermark=NOW - 500, saved="own", last_success=Success(ended=NOW + own_success))
    copy = carrying.copy_of(PLAN, source, NOW)

    state = carrying.taken_over(CLOSED, own, copy, NOW)

    assert (state.saved, missed(state)) == (saved, [("TakenOver", -20, 3)])
    assert carrying.taken_over(CLOSED, state, copy, NOW) == state


@pytest.mark.parametrize(("late", "starts"), [(0.999, True), (1, False)])
def test_nothing_starts_after_the_reservation(late, starts):
    plan = replace(PLAN, owned=Owned(reserved=NOW))
    assert bool(claim_due(plan, STATE, NOW + late, "pod").active) == starts
    twin = replace(plan, owned=Owned(until=0, standby="CronJobActive", reserved=NOW))
    assert may_start(twin, Attempt(request="r"), NOW + late) == starts


@pytest.mark.parametrize(
    ("spec", "phase"),
    [
        ({"uid": "own", "phase": "Owning"}, "Owning"),
        ({"uid": "the original", "phase": "Owning"}, "Lost"),
        ({"uid": "the original", "asked": 1}, ""),
        ({"uid": "own", "phase": "Newer"}, "Lost"),
        ({"uid": "own", "phase": "Owning", "awaited": [1]}, "Lost"),
        ({"term": "x"}, "Lost"),
    ],
)
def test_only_the_original_record_owns(spec, phase):
    metadata = {"uid": "own", "creationTimestamp": "2027-01-01T00:00:00Z"}
    assert read_ownership({"metadata": metadata, "spec": spec}).phase == phase


def test_a_record_can_await_thousands_of_jobs():
    record = Ownership(uid="own", phase="Owning", awaited=tuple(map(str, range(5000))))
    metadata = {"uid": "own", "creationTimestamp": "2027-01-01T00:00:00Z"}
    stored = json.loads(json.dumps(with_ownership({"metadata": metadata}, record)))
    assert read_ownership(stored) == record


@pytest.mark.parametrize(
    ("record", "settings", "before", "role"),
    [
        (None, Settings(name="blue"), None, None),
        (Ownership(asked=1), Settings(), None, None),
        (None, Settings(standby=True), None, "Standby"),
        (Ownership(phase="Owning"), Settings(standby=True), None, "Owner"),
        (Ownership(phase="Standby"), Settings(), None, "Standby"),
        (Ownership(phase="Owning", awaited=("a",)), Settings(), None, "Awaited"),
        (None, Settings(), Standing(role="Standby", recorded=True), "Lost"),
    ],
)
def test_a_record_outranks_the_settings(record, settings, before, role):
    standing = ranges.standing_of("a", record, settings, before, NOW)
    assert (standing and standing.role) == role


def ledger(version, standby="OtherCluster"):
    return {"metadata": {"resourceVersion": version}, "spec": {"owned": {"standby": standby}}}


@pytest.mark.parametrize(
    ("seen", "found", "is_refused"),
    [
        (ledger("1"), ledger("1"), False),
        (ledger("1"), ledger("2"), True),
        (ledger("1", ""), ledger("2"), True),
        (None, ledger("2"), True),
        (ledger("1"), ledger("2", ""), False),
        (ledger("1"), None, False),
    ],
)
def test_a_closed_ledger_is_written_only_as_it_was_seen(seen, found, is_refused):
    assert ranges.was_closed_since(seen, found) == is_refused


def test_a_trial_pod_runs_none_of_the_jobs_code():
    hooks = {"args": ["x"], "lifecycle": {"postStart": {}}, "livenessProbe": {}}
    pod = {
        "initContainers": [{"name": "init", "command": ["migrate"], "restartPolicy": "Always"}],
        "containers": [{"name": "job", "image": "crm:4"} | hooks],
    }
    job = {"metadata": {"namespace": "crm", "name": "a", "uid": "1"}}
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod}

    trial = trials.trial_pod(job, {"spec": {"template": template}})

    command = {"command": [trials.NO_COMMAND]}
    wanted = [{"name": "init"} | command, {"name": "job", "image": "crm:4"} | command]
    assert (trial["spec"]["containers"], trial["spec"].get("initContainers")) == (wanted, None)
    assert "app" not in trial["metadata"]["labels"]


def test_two_clusters_cannot_share_a_name():
    [fault] = checks.cluster_faults(side("east", OPEN), side("east", RESTING))
    assert "give each its own clusters.name" in fault


@pytest.mark.parametrize(("takeover", "first_offer"), [(None, 5), (Takeover(until=NOW), 0)])
def test_requests_from_before_a_takeover_do_not_move(takeover, first_offer):
    source = side("blue", RESTING, **GIVING, takeover=takeover)
    assert (
        next_step(source, side("green", RESTING, first_offer=5)).record.first_offer == first_offer
    )
