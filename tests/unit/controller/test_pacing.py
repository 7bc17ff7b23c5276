"""What the controller leaves out or does later, so that a run costs less."""

import asyncio
import math
from dataclasses import replace

import pytest

from tests.support.reconciles import NOW, settled_job
from tickwarden.api.objects import Key
from tickwarden.controller.scheduledjob.jobs.peaks import Peaks
from tickwarden.controller.scheduledjob.jobs.runs import peak_end, write_waits_until
from tickwarden.controller.scheduledjob.pacing import (
    pod_delay,
    pods_matter_from,
    quiet_until,
    status_waits_until,
)
from tickwarden.kube.cache import Cache
from tickwarden.kube.kinds import BATCH_JOB
from tickwarden.kube.workqueue import WorkQueue
from tickwarden.ledger.format.state import Run, State
from tickwarden.ledger.jobs.actions import SeenJob
from tickwarden.ledger.jobs.decision import Decision
from tickwarden.ledger.rules.outcomes import Outcome
from tickwarden.schedule.instants import format_instant
from tickwarden.status.events import run_events

A, B = Key("crm", "a"), Key("crm", "b")
SLOT = NOW + 3600
CLAIMED = Run(slot=SLOT, result="Running", started=SLOT, job="mail-1", job_uid="j")
STARTED = replace(CLAIMED, began=SLOT + 2, pod="mail-1-x")

# The run as it is to be written, the job's grace, the time, and until when the write waits.
WRITES = {
    "a start waits": (STARTED, "5m", 3, 12),
    "but only for ten seconds": (STARTED, "5m", 12, None),
    "and not if the run would count as missing": (STARTED, "5s", 3, None),
    "an end does not wait": (replace(STARTED, result="Failed"), "5m", 3, None),
    "nor does the cause of a stuck pod": (replace(CLAIMED, message="no image"), "5m", 3, None),
}


@pytest.mark.parametrize(("run", "grace", "now", "until"), WRITES.values(), ids=WRITES)
def test_which_write_to_the_ledger_can_wait(run, grace, now, until):
    observed = settled_job(mode="Job", alerts={"grace": grace}).observed
    observed = replace(observed, now=SLOT + now, state=State(watermark=SLOT, runs=(CLAIMED,)))
    decision = Decision(State(watermark=SLOT, runs=(run,), last_start=run.began))
    assert write_waits_until(observed, decision) == (until and SLOT + until)


def at_slot(*runs, totals=None, grace="5m", **seen):
    observed = settled_job(mode="Job", alerts={"grace": grace}).observed
    job = observed.job | {"status": {"nextRunTime": format_instant(SLOT)}}
    state = State(watermark=NOW, runs=runs, totals=totals or {})
    return replace(observed, job=job, state=state, **{"now": SLOT} | seen)


@pytest.mark.parametrize(("grace", "until"), [("5m", 110), ("1m", 50)])
def test_a_start_stays_unwritten_during_a_peak_but_not_until_the_run_is_missing(grace, until):
    assert quiet_until(at_slot(grace=grace, peak_ends=SLOT + 100), [SLOT]) == SLOT + until


# What the reconcile that only starts Jobs has left, and when the status must then be looked at.
AFTER_A_START = {
    "a Job was made ahead": ({"now": SLOT - 2}, (), None),
    "a run was released": ({}, (CLAIMED,), SLOT + 10),
    "with little time until it is missing": ({"grace": "5s"}, (CLAIMED,), SLOT),
    "the slot has passed without a run": ({}, (), SLOT),
    "a slot was missed on the way": ({"totals": {"Missed": 1}}, (CLAIMED,), SLOT),
    "claims are blocked": ({"now": SLOT - 2, "claims_wait_for": "a clock"}, (), SLOT - 2),
}


@pytest.mark.parametrize(("seen", "runs", "until"), AFTER_A_START.values(), ids=AFTER_A_START)
def test_when_a_whole_reconcile_follows_a_start(seen, runs, until):
    assert status_waits_until(at_slot(now=SLOT - 2), at_slot(*runs, **seen)) == until


PODS_MATTER = {
    "while a run starts": (CLAIMED, {"alive": True}, SLOT + 10),
    "not while it runs": (
        STARTED,
        {"alive": True},
        math.inf,
    ),
    "if the Job ended first": (STARTED, {"alive": True, "outcome": Outcome("Failed", SLOT)}, 0),
    "if the Job is being deleted": (STARTED, {"alive": True, "deleting": True}, 0),
    "if the Job was suspended": (STARTED, {"alive": True, "paused": True}, 0),
    "if the pod is stuck": (CLAIMED, {"alive": True, "stuck": "no image"}, 0),
}


@pytest.mark.parametrize(("run", "job", "since"), PODS_MATTER.values(), ids=PODS_MATTER)
def test_when_a_pods_changes_matter(run, job, since):
    assert pods_matter_from(at_slot(run), [SeenJob(name="mail-1", uid="j", **job)]) == since


UNSCHEDULABLE = {"conditions": [{"type": "PodScheduled"}]}
DELETED = {"metadata": {"name": "p", "deletionTimestamp": format_instant(SLOT)}}
POD_CHANGES = {
    "nobody waits for it": ({}, math.inf, math.inf),
    "it matters later": ({}, SLOT + 8, 8),
    "it matters now": ({}, 0, 0.5),
    "trouble": (UNSCHEDULABLE, math.inf, 5),
    "a running pod is deleted": (DELETED, math.inf, 5),
    "an old pod is deleted": (DELETED | {"phase": "Succeeded"}, math.inf, math.inf),
    "a worker of an earlier mode": ({"jobUid": "u"}, math.inf, 5),
}


@pytest.mark.parametrize(("fields", "matter_from", "delay"), POD_CHANGES.values(), ids=POD_CHANGES)
def test_how_long_a_change_of_a_pod_can_wait(fields, matter_from, delay):
    pod = {"metadata": {"name": "p"}, "phase": "Pending", "jobUid": None}
    pod |= {"conditions": [], "containers": []} | fields
    assert pod_delay([pod], matter_from, SLOT) == delay


@pytest.mark.parametrize(
    ("results", "reported", "reasons"),
    [
        ("Succeeded", {}, ["RunSucceeded"]),
        ("Succeeded Succeeded", {"Succeeded": 1}, []),
        ("Succeeded Failed Succeeded", {"Succeeded": 1, "Failed": 1}, ["RunSucceeded"]),
        ("Failed Failed", {"Failed": 1}, ["RunFailed"]),
    ],
)
def test_only_a_success_that_is_news_gets_an_event(results, reported, reasons):
    newest_first, observed = results.split(), settled_job().observed
    runs = tuple(Run(result=result) for result in newest_first)
    totals = {result: newest_first.count(result) for result in newest_first}
    observed = replace(
        observed,
        state=State(watermark=NOW, runs=runs, totals=totals),
        persisted=replace(observed.persisted, reported_totals=reported),
    )
    assert [event.reason for event in run_events(observed)] == reasons


def test_jobs_that_are_due_together_are_prepared_one_after_another():
    peaks, jobs = Peaks(), [Key("crm", str(number)) for number in range(1000)]
    for job in [*jobs, *jobs]:
        peaks.set_due(job, SLOT)
    peaks.set_due(A, SLOT + 1)

    leads = [peaks.lead(job) for job in jobs]

    assert (leads[0], round(leads[-1]), len(set(leads)), peaks.lead(A)) == (2, 52, 1000, 2)


def test_a_peak_counts_from_its_slot_even_when_its_jobs_await_their_next():
    peaks, jobs = Peaks(), [Key("crm", str(number)) for number in range(101)]
    for job in jobs:
        peaks.set_due(job, SLOT)
    peaks.set_due(A, SLOT + 1)
    before = peaks.ends_at(jobs[0], SLOT - 1)
    for job in jobs:
        peaks.set_due(job, SLOT + 3600)

    assert (before, peaks.ends_at(jobs[0], SLOT + 1)) == (0, SLOT + 30)
    assert peaks.ends_at(A, SLOT + 1) == SLOT + 1


def test_later_slots_do_not_put_off_the_report_of_a_stuck_run():
    peaks, observed = Peaks(), at_slot(CLAIMED)
    ends = []
    for slot in (SLOT, SLOT + 2, SLOT + 4):
        peaks.set_due(observed.key, slot)
        ends.append(peak_end(observed, peaks, slot + 1))
    assert max(ends) == SLOT


@pytest.mark.parametrize(
    ("before", "after", "only_starts"),
    [
        (None, None, True),
        ("add", None, False),
        ("defer", None, False),
        (None, "add", False),
        (None, "defer", False),
    ],
)
def test_any_news_of_a_job_turns_its_start_into_a_whole_reconcile(before, after, only_starts):
    async def scenario():
        queue = WorkQueue()
        news = {"add": lambda: queue.add(A), "defer": lambda: queue.defer(A, 600), None: dict}
        queue.add(A)
        await queue.get()
        queue.rest(A, 600)
        queue.done(A)
        news[before]()
        queue.start_at(A, 0)
        while not len(queue):
            await asyncio.sleep(0)
        news[after]()
        return queue.only_starts(await queue.get())

    assert asyncio.run(asyncio.wait_for(scenario(), 30)) == only_starts


def test_a_change_to_fields_that_are_not_kept_causes_no_reconcile():
    heard = []
    cache = Cache(lambda kind, key: heard.append(key))
    complete = {"conditions": [{"type": "Complete", "status": "True"}]}
    counts = []
    for version, status in enumerate([{}, {"active": 1}, complete], 9):
        metadata = A._asdict() | {"uid": "j", "resourceVersion": str(version), "labels": {}}
        cache.put(BATCH_JOB, {"metadata": metadata, "spec": {}, "status": status})
        counts.append(len(heard))
    assert (counts, cache.version(BATCH_JOB, A)) == ([1, 1, 2], 11)


def test_a_due_slot_ends_a_rest_and_goes_first_but_an_edit_does_not():
    async def scenario():
        queue = WorkQueue()
        queue.add(A)
        await queue.get()
        queue.rest(A, 600)
        queue.done(A)
        queue.add(B)
        queue.add(A, urgent=True)
        assert len(queue) == 1
        queue.start_at(A, 0)
        while len(queue) < 2:
            await asyncio.sleep(0)
        assert await queue.get() == A

    asyncio.run(asyncio.wait_for(scenario(), 30))
