"""What becomes of each slot in a job's history. Times are seconds after the job's creation."""

import json
import random
from collections import Counter
from dataclasses import replace

import pytest

from tests.support import cronjobs
from tests.support.histories import KEY, Job, World, totals
from tests.support.reconciles import NOW
from tickwarden.history.record import MAX_BYTES, Stretch
from tickwarden.kube.cronjob_kinds import CRONJOB, CRONJOB_RUN
from tickwarden.kube.errors import ApiError
from tickwarden.kube.kinds import JOB, REQUEST
from tickwarden.ledger.format.owned import Owned
from tickwarden.ledger.format.state import Request, Run, stored_bytes
from tickwarden.ledger.rules.history import add_run
from tickwarden.ledger.rules.queue import admit
from tickwarden.schedule.instants import format_instant

HOUR, DAY = 3600, 86_400
RETRIES = {"retry": {"limit": 2, "backoff": "10m", "maxBackoff": "10m"}}


def most_in_an_hour(times):
    return max(sum(start <= at <= start + HOUR for at in times) for start in times)


def test_an_hourly_result_is_written_within_seconds_and_an_idle_job_costs_nothing():
    world = World()
    job = Job(world)
    world.until(HOUR - 1)
    assert world.writes == []
    job.run(HOUR, took=90, peak_memory_bytes=50 * 2**20)
    world.until(HOUR + 95)
    assert (totals(world.history)[:5], len(world.writes)) == ((1, 0, 0, 0, 90), 1)
    world.until(2 * HOUR - 1)
    assert len(world.writes) == 1


@pytest.mark.parametrize("period", [10, pytest.param(1, marks=pytest.mark.long)])
def test_a_busy_job_adds_up_across_a_crash_in_twelve_writes_an_hour(period):
    world = World(replicas=2)
    job = Job(world, schedule=f"@every {period}s")
    for second in range(period, 3701, period):
        job.run(second, "Failed" if second % 50 == 0 else "Succeeded")
        if second == 1500:
            world.stop_leader()
            world.start_replica()
    assert len(job.state.runs) == 20
    job.edit(suspend=True)
    world.settle()
    assert world.counts == (3700 // period - 74, 74, 0, 0)
    assert most_in_an_hour(world.writes) <= 12
    world.until(6000)
    assert all(not replica.trackers[KEY].seen.fates for replica in world.replicas)


@pytest.mark.parametrize(
    ("gracefully", "counts"), [(True, (100, 0, 0, 0)), (False, (23, 0, 0, 77))]
)
def test_a_single_replica_writes_before_it_stops_and_a_crash_leaves_unknown(gracefully, counts):
    world = World()
    job = Job(world, schedule="@every 1s")
    job.run(1)
    job.run(2)
    job.run(3)
    world.leader.flush()
    for second in range(4, 101):
        job.run(second)
    world.stop_leader(gracefully=gracefully)
    world.start_replica()
    job.edit(suspend=True)
    world.settle()
    assert world.counts == counts


def test_a_cluster_that_is_cut_off_counts_no_slot_after_its_reservation_as_missed():
    world = World()
    job = Job(world)
    job.own(Owned(reserved=NOW + 2 * HOUR))
    job.run(HOUR)
    world.until(9 * HOUR)
    assert world.counts == (1, 0, 1, 0)
    job.own(Owned(reserved=NOW + 10 * HOUR))  # No other cluster has taken over.
    job.run(9 * HOUR)
    world.settle()
    assert world.counts == (2, 0, 7, 0)


def test_what_only_the_standby_saw_replaces_unknown_when_it_leads():
    world = World(replicas=2)
    job = Job(world, schedule="@every 1s")
    for second in range(1, 101):
        job.run(second)
    job.edit(suspend=True)
    standby = world.replicas.pop()
    world.stop_leader()
    world.start_replica()  # The crashed leader starts again, and wins.
    world.replicas.append(standby)
    assert totals(world.settle()).unknown > 0
    world.stop_leader()
    world.settle()
    assert world.counts == (100, 0, 0, 0)


@pytest.mark.parametrize(
    ("results", "counts"),
    [("Failed Failed Succeeded", (1, 0, 0, 0)), ("Failed TimedOut Failed", (0, 1, 0, 0))],
)
def test_the_retries_of_a_slot_count_once_and_only_when_they_are_over(results, counts):
    world = World()
    job = Job(world, **RETRIES)
    for number, result in enumerate(results.split()):
        assert world.counts == (0, 0, 0, 0)
        job.run(HOUR + 700 * number, result)
        world.settle()
    assert (world.counts, len(world.history.attempts)) == (counts, 3)


def test_slots_of_a_dead_worker_are_missed_until_they_are_made_up():
    world = World()
    job = Job(world, misfire={"policy": "RunAll", "maxCatchUp": 2})
    world.until(5 * HOUR + 1000)
    assert world.counts == (0, 0, 5, 0)
    job.run(5 * HOUR + 1000)
    job.run(5 * HOUR + 1001, "Failed", reason="ExitCode")
    assert list(world.settle().stretches()) == [
        Stretch(NOW + 5 * HOUR, NOW + 5 * HOUR, 1, "failed", "ExitCode"),
        Stretch(NOW + HOUR, NOW + 3 * HOUR, 3, "missed", "NotStarted"),
    ]
    assert world.counts == (1, 1, 3, 0)


@pytest.mark.parametrize("restarts", [False, True])
def test_suspended_slots_are_not_counted(restarts):
    world = World()
    job = Job(world)
    job.run(HOUR)
    job.edit(suspend=True)
    world.until(9 * HOUR + 5)
    job.edit(suspend=False)
    if restarts:
        world.stop_leader()
        world.start_replica()
    job.run(10 * HOUR)
    world.settle()
    assert world.counts == (2, 0, 0, 0)


def test_days_are_those_of_the_jobs_time_zone():
    world = World()
    job = Job(world, timeZone="Pacific/Auckland")  # It is 21:00 there.
    for hour in range(1, 6):
        job.run(hour * HOUR)
    days = {date: line.split()[0] for date, line in world.settle().days.items()}
    assert days == {"2027-01-15": "2", "2027-01-16": "3"}


def failed_yesterday():
    world = World()
    job = Job(world, schedule="0 9 * * *")
    job.run(HOUR, "Failed")
    world.until(DAY)
    return world, job


def test_a_job_cannot_change_a_recorded_failure():
    world, job = failed_yesterday()
    [failure] = job.state.runs
    job.write(runs=(replace(failure, result="Succeeded"),))
    forged = replace(failure, result="Succeeded", request="no-such", ended=world.now)
    job.write(add_run(job.plan, job.state, forged))
    world.settle()
    assert world.counts == (0, 1, 0, 0)
    assert world.history.attempts[-1].result == "Failed"


def test_a_requested_retry_that_succeeds_changes_the_outcome():
    world, job = failed_yesterday()
    slot = format_instant(NOW + HOUR)
    spec = {"scheduledJobName": "mail", "backfill": {"from": slot, "to": slot}}
    metadata = {"namespace": "crm", "name": "again", "creationTimestamp": slot}
    world.put(REQUEST, {"metadata": metadata, "spec": spec})
    request = Request(uid="again", name="again", admitted=world.now, slots=(NOW + HOUR,))
    job.write(admit(job.state, request))
    job.run(DAY)
    assert (totals(world.settle())[:4], world.history.unsuccessful) == ((1, 0, 0, 0), ())


def test_a_hostile_ledger_cannot_grow_the_record_or_the_totals():
    world = World()
    job = Job(world)
    world.until(HOUR)
    text, future = "<" * 30_000, NOW + 999 * DAY
    huge = Run(result="Failed", message=text, pod=text, check=text, unknown=json.dumps({"x": text}))
    runs = [replace(huge, slot=NOW + HOUR, attempt=n, ended=NOW + n) for n in range(290)]
    runs.append(Run(result="Succeeded", slot=future, ended=future))
    runs.append(Run(result="Missed", slot=1, last_slot=future, count=2**50))
    job.write(runs=tuple(runs))
    world.settle()
    assert world.counts == (0, 1, 0, 0)
    assert stored_bytes(world.records["mail"]) < MAX_BYTES


def test_a_self_scheduled_report_counts_for_the_slot_before_it():
    world = World()
    job = Job(world, mode="SelfScheduled")
    for hour in (1, 3):
        world.until(hour * HOUR + 20)
        run = Run(result="Succeeded", slot=world.now, started=world.now - 3, ended=world.now)
        checked = replace(run, check="other", result="Failed")
        job.write(runs=(checked, run, *job.state.runs), last_start=run.started)
    world.settle()
    assert world.counts == (2, 0, 1, 0)


def test_results_wait_while_writes_are_refused():
    world = World()
    job = Job(world, schedule="* * * * *", historyLimit=1)
    world.refusal = ApiError(403, "exceeded quota")
    for minute in range(1, 31):
        job.run(60 * minute)
    world.refusal = None
    job.edit(suspend=True)
    world.settle()
    assert world.counts == (30, 0, 0, 0)


@pytest.mark.parametrize(
    "spec", [{}, {"version": 1, "days": {"2027-01-15": "x"}}, {"version": "1"}]
)
def test_a_damaged_record_is_set_aside_and_its_slots_become_unknown(spec):
    world = World()
    job = Job(world, historyLimit=1)
    job.run(HOUR)
    job.run(2 * HOUR)
    world.settle()
    world.records["mail"]["spec"] = spec
    job.run(3 * HOUR)
    assert world.records[world.settle().set_aside]["spec"] == spec
    assert world.counts == (1, 0, 0, 2)


def test_a_newer_record_is_left_alone_and_unknown_keys_are_kept():
    world = World()
    job = Job(world)
    job.run(HOUR)
    world.settle()
    world.records["mail"]["spec"] |= {"later": [1]}
    job.run(2 * HOUR)
    world.settle()
    assert (world.counts[0], world.records["mail"]["spec"]["later"]) == (2, [1])
    world.records["mail"]["spec"] = {"version": 2}
    job.run(3 * HOUR)
    world.until(4 * HOUR)
    assert [each["spec"] for each in world.records.values()] == [{"version": 2}]


def test_the_leader_logs_each_attempt_once():
    world = World(replicas=2)
    job = Job(world, schedule="* * * * *")
    for minute in range(1, 61):
        job.run(60 * minute, took=1, cpu_seconds=0.5)
    world.settle()
    lines, of_standby = (replica.logged() for replica in world.replicas)
    assert (len(lines), len({line["key"] for line in lines}), of_standby) == (60, 60, [])
    wanted = {"event": "AttemptFinished", "name": "mail", "result": "Succeeded", "cpuSeconds": 0.5}
    assert wanted.items() <= lines[0].items()


def test_the_last_runs_of_a_deleted_job_are_written():
    world = World()
    job = Job(world, schedule="* * * * *")
    job.run(60)
    job.run(120)
    world.delete(JOB, "mail")
    world.until(DAY)
    assert world.counts == (2, 0, 0, 0)


@pytest.mark.parametrize(("is_restored", "unknown"), [(True, 4), (False, 0)])
def test_slots_since_a_backup_are_unknown_and_those_of_a_deleted_job_are_not_counted(
    is_restored, unknown
):
    world = World()
    job = Job(world)
    job.run(HOUR)
    world.settle()
    backup = dict(world.records)
    world.delete(JOB, "mail")
    world.until(5 * HOUR + 100)
    world.stop_leader()
    world.records = backup if is_restored else world.records
    job.state = replace(job.state, watermark=world.now)
    job.edit(schedule="0 */1 * * *")
    world.start_replica()
    job.run(6 * HOUR)
    world.settle()
    assert world.counts == (2, 0, 0, unknown)


class CronJob:
    """Hourly. Kubernetes deletes each of its Jobs as soon as that has ended."""

    def __init__(self, world):
        self._world, self._fields = world, {"name": "mail", "schedule": "0 * * * *"}
        self.edit(created=NOW)

    def edit(self, **fields):
        self._fields |= fields
        self._world.put(CRONJOB, cronjobs.stored_cronjob(**self._fields))

    def run(self, at, result="Complete"):
        self._world.until(at)
        name = cronjobs.job_name(NOW + at, "mail")
        for ending in (None, result) if result else (None,):
            job = cronjobs.stored_job(NOW + at, ending, name=name)
            job["metadata"]["ownerReferences"][0]["name"] = "mail"
            self._world.put(CRONJOB_RUN, job)
            self.edit(last=NOW + at)
            self._world.until(at + 10)
        self._world.delete(CRONJOB_RUN, name)

    def suspend(self, suspend):
        self.edit(suspend=suspend, edited=cronjobs.instant(self._world.now))


def test_a_cronjobs_short_lived_jobs_are_recorded_and_what_nobody_saw_is_unknown():
    world = World()
    cronjob = CronJob(world)
    cronjob.run(HOUR)
    cronjob.run(2 * HOUR, "Failed")
    cronjob.run(3 * HOUR, None)  # It is deleted while it runs.
    cronjob.run(5 * HOUR)
    world.stop_leader(gracefully=True)
    cronjob.run(6 * HOUR)
    cronjob.run(7 * HOUR)
    world.until(8 * HOUR + 1000)
    world.start_replica()
    assert [(each.slots, each.outcome, each.reason) for each in world.settle().stretches()] == [
        (1, "missed", "NotStarted"),
        (2, "unknown", "NotSeen"),
        (1, "missed", "NotStarted"),
        (1, "failed", "Deleted"),
        (1, "failed", "BackoffLimitExceeded"),
    ]
    assert (world.counts, world.history.kind) == ((2, 2, 2, 2), "CronJob")


def test_a_migration_and_its_rollback_count_each_slot_once():
    world = World()
    cronjob, job = CronJob(world), Job(world, suspend=True)
    cronjob.run(HOUR)
    world.until(HOUR + 1000)
    cronjob.suspend(True)
    job.edit(suspend=False)
    job.run(2 * HOUR)
    assert (world.settle().kind, world.counts) == ("ScheduledJob", (2, 0, 0, 0))
    job.edit(suspend=True)
    cronjob.suspend(False)
    cronjob.run(3 * HOUR)
    assert (world.settle().kind, world.counts) == ("CronJob", (3, 0, 0, 0))


def test_a_cronjob_whose_name_is_a_coincidence_is_left_out():
    world = World()
    cronjob, job = CronJob(world), Job(world)
    cronjob.edit(notes={"ignore-cronjob": "true"})
    job.run(HOUR, "Failed")
    cronjob.run(HOUR)
    assert (world.settle().lacks_cronjob, world.counts) == (True, (0, 1, 0, 0))


def test_a_slot_that_both_kinds_ran_or_missed_counts_once():
    world = World()
    cronjob, job = CronJob(world), Job(world)
    job.run(HOUR, "Failed")
    cronjob.run(HOUR)
    world.until(2 * HOUR + 1000)
    assert world.counts == (1, 0, 1, 0)


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.long) for n in range(4, 24))]
)
def test_the_totals_always_add_up(seed):
    """Whatever fails, each slot is counted once, and as nothing better than what happened."""
    chance, world = random.Random(seed), World(replicas=2)
    job = Job(
        world,
        schedule="* * * * *",
        timeZone="Pacific/Kiritimati",  # It is 22:00 there.
        historyLimit=chance.choice([1, 3, 20]),
        concurrencyPolicy=chance.choice(["Forbid", "Allow"]),
        misfire={"policy": chance.choice(["Skip", "RunOnce", "RunAll"])},
        retry={"limit": chance.choice([0, 2]), "backoff": "90s"},
    )
    outages, successes, minutes = seed % 2, set(), 130
    for step in range(2, 2 * minutes + 2):
        world.until(30 * step)
        if step % 150 < 120:  # Otherwise the worker is down.
            job.claim()
            while job.state.active and chance.random() < 0.7:
                result = chance.choice(["Succeeded", "Succeeded", "Failed"])
                successes |= {job.state.active[-1].slot} if result == "Succeeded" else set()
                job.end(result)
        if world.leader and (outages or world.replicas[1:]) and chance.random() < 0.03:
            world.stop_leader(gracefully=chance.random() < 0.5)
        elif len(world.replicas) < 2 and chance.random() < 0.1:
            world.start_replica()
            if not outages:  # The new replica has then seen all that is not written.
                world.leader.flush()
        listed = Counter()
        for stretch in world.history.stretches():
            listed[stretch.outcome] += stretch.slots
        assert [listed[name] for name in ("failed", "missed", "unknown")] == [*world.counts[1:]]
        assert world.counts[0] <= len(successes)
    while job.state.active:
        job.end("Failed")
    job.write(retries=())
    job.edit(suspend=True)
    world.start_replica()
    world.until(60 * minutes + HOUR)
    assert sum(world.counts) == minutes
    if not outages:
        assert (world.counts[0], world.counts[3]) == (len(successes), 0)
