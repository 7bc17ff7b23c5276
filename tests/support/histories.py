"""Replicas of the controller's own recorder around one job, with a fake clock and no cluster."""

import asyncio
import contextlib
import io
import itertools
import json
import math
from collections import Counter
from dataclasses import replace
from operator import attrgetter
from types import SimpleNamespace
from unittest import mock

from tests.support import reconciles
from tests.support.reconciles import NOW
from tickwarden.api.objects import Key
from tickwarden.controller.cronjob import watcher
from tickwarden.controller.history import trackers
from tickwarden.controller.history.recorder import Recorder
from tickwarden.controller.relations import as_cached
from tickwarden.controller.scheduledjob.steps import ledger
from tickwarden.history.ageing import aged
from tickwarden.history.record import Day, History, Stretch, history_object, read_history
from tickwarden.history.sums import days_between, totals_of
from tickwarden.kube.cache import Cache
from tickwarden.kube.cronjob_kinds import WATCHED_FOR_CRONJOBS
from tickwarden.kube.errors import ApiError
from tickwarden.kube.kinds import JOB, LEDGER
from tickwarden.ledger.format.codec import encode
from tickwarden.ledger.format.state import Run
from tickwarden.ledger.rules import claims, outcomes
from tickwarden.ledger.rules.edits import switch_schedule
from tickwarden.schedule.zones import DAY, day_date
from tickwarden.status.persisted import dump_persisted

KEY = Key("crm", "mail")
DUE = attrgetter("due")


def totals(history):
    return totals_of(days_between(history, "", "9").values())


class Replica:
    def __init__(self, world):
        self._world, self.due, self.output = world, math.inf, io.StringIO()
        self.cache = Cache(self._changed)
        client = SimpleNamespace(get=world.get)
        store = SimpleNamespace(
            cache=self.cache, client=client, write=world.write, is_leader=self.is_leader
        )
        clock = lambda: SimpleNamespace(wall=world.now)  # noqa: E731
        queue = SimpleNamespace(defer=self._defer, add=lambda _: None)
        records = SimpleNamespace(stored=lambda _: None, remember=lambda *_: None)
        with (
            mock.patch.object(trackers, "WorkQueue", return_value=queue),
            mock.patch.object(watcher, "WorkQueue", return_value=queue),
        ):
            self.trackers = trackers.Trackers(store, clock, lambda: True)
            self._watcher = watcher.CronJobWatcher(store, records, "UTC", clock, Counter())
        self._watcher.listeners.append(self.trackers.saw_cronjob)
        self.recorder = Recorder(store, self.trackers, self._watcher, clock, world.errors)
        self._is_started = False
        for (kind, _), obj in world.objects.items():
            self.cache.put(kind, obj)
        self._is_started = True
        self._changed(JOB, KEY)
        self._watcher.gather(KEY)

    def is_leader(self):
        return self._world.leader is self

    def _defer(self, _, delay):
        self.due = min(self.due, self._world.now + delay)

    def _changed(self, kind, key):
        if not self._is_started:
            return
        with contextlib.redirect_stdout(self.output):
            if kind is LEDGER:
                self.trackers.ledger_changed(key)
            elif kind is JOB:
                job = self.cache.get(JOB, key)
                self.trackers.saw_job(key, job and as_cached(self.cache, job, self._world.now))
            elif kind in WATCHED_FOR_CRONJOBS:
                self._watcher.gather(key)

    def look(self):
        self.due = math.inf
        with contextlib.redirect_stdout(self.output):
            look = self.recorder._try(KEY)  # No fake waits, so it needs no event loop.
            try:
                look.send(None)
            except StopIteration as end:
                self.due = min(self.due, max(end.value or math.inf, self._world.now + 1))

    def flush(self):
        with contextlib.redirect_stdout(self.output):
            asyncio.run(self.recorder.flush())

    def logged(self):
        return [json.loads(line) for line in self.output.getvalue().splitlines()]


class World:
    """An API server for one job's objects. Time passes only when a test says so."""

    def __init__(self, replicas=1):
        self.now, self.objects, self.errors = NOW, {}, Counter()
        self.records, self.writes, self.refusal = {}, [], None
        self._versions, self.leader, self.replicas = itertools.count(1), None, []
        for _ in range(replicas):
            self.start_replica()

    def start_replica(self):
        self.replicas.append(Replica(self))
        self._elect()

    def stop_leader(self, *, gracefully=False):
        if gracefully:
            self.leader.flush()
        self.replicas.remove(self.leader)
        self.leader = None
        self._elect()

    def _elect(self):
        if self.replicas and not self.leader:
            self.leader = self.replicas[0]
            self.leader.recorder.begin_term()

    def put(self, kind, obj):
        name = obj["metadata"]["name"]
        metadata = {"uid": name} | obj["metadata"] | {"resourceVersion": str(next(self._versions))}
        self.objects[kind, name] = stored = obj | {"metadata": metadata}
        for replica in self.replicas:
            replica.cache.put(kind, stored)

    def delete(self, kind, name):
        stored = self.objects.pop((kind, name))
        for replica in self.replicas:
            replica.cache.evict(kind, stored)

    def until(self, seconds):
        """After NOW."""
        while self.replicas and (first := min(self.replicas, key=DUE)).due <= NOW + seconds:
            self.now = max(self.now, first.due)
            first.look()
        self.now = max(self.now, NOW + seconds)
        assert not self.errors

    def settle(self):
        """Waits for the next write."""
        self.until(self.now - NOW + 500)
        return self.history

    async def get(self, _, key):
        return self.records.get(key.name)

    async def write(self, method, path, obj):
        name = obj["metadata"]["name"]
        known = self.records.get(name, {"metadata": {}})["metadata"].get("resourceVersion")
        if self.refusal or known != obj["metadata"].get("resourceVersion"):
            raise self.refusal or ApiError(409, "conflict")
        metadata = obj["metadata"] | {"uid": name, "resourceVersion": str(next(self._versions))}
        self.records[name] = json.loads(json.dumps(obj | {"metadata": metadata}))
        self.writes.append(self.now)
        return self.records[name]

    @property
    def history(self):
        return read_history(self.records[KEY.name]) if KEY.name in self.records else History()

    @property
    def counts(self):
        """Succeeded, failed, missed and unknown."""
        return totals(self.history)[:4]


class Job:
    """A ScheduledJob in a world, whose worker acts only when it is told to."""

    def __init__(self, world, **spec):
        self._world, self._progress = world, reconciles.settled_job(**spec)
        self.state = self._progress.observed.state
        self._store()

    @property
    def plan(self):
        return self._progress.observed.plan

    def _store(self):
        observed = self._progress.observed
        status = {"acceptedPlan": dump_persisted(observed.persisted)}
        self._world.put(JOB, observed.job | {"status": status})
        self.write()

    def write(self, state=None, **fields):
        self.state = replace(state or self.state, **fields)
        self._world.put(LEDGER, self._progress.observed.ledger | {"state": encode(self.state)})

    def claim(self):
        self.write(claims.claim_due(self.plan, self.state, self._world.now, "mail-1"))

    def end(self, result="Succeeded", state=None, **outcome):
        state, ending = state or self.state, outcomes.Outcome(result, self._world.now, **outcome)
        self.write(outcomes.record_outcome(self.plan, state, state.active[-1], ending))

    def run(self, at, result="Succeeded", took=0, **outcome):
        self._world.until(at)
        claimed = claims.claim_due(self.plan, self.state, self._world.now, "mail-1")
        if took:
            self.write(claimed)
            self._world.until(at + took)
        self.end(result, claimed, **outcome)

    def own(self, owned):
        persisted = self._progress.observed.persisted
        accepted = replace(persisted.accepted, plan=replace(self.plan, owned=owned))
        self._progress = reconciles.seeing(
            self._progress, persisted=replace(persisted, accepted=accepted)
        )
        self._store()

    def edit(self, **spec):
        old, now = self.plan, self._world.now
        edited = reconciles.edited(reconciles.seeing(self._progress, now=now), **spec)
        persisted = ledger.persisted_with(edited.observed, ledger.target_plan(edited))
        self._progress = reconciles.seeing(edited, persisted=persisted)
        self.state = switch_schedule(old, self.plan, self.state)
        self._store()


def full_history(key, now, kind="ScheduledJob", slots=24):
    """A JobHistory at its limits, of a job that has often failed for 400 days."""
    today = int(now // DAY)
    days = {
        day_date(today - back).isoformat(): Day(
            slots - back % 3, back % 3, 0, 0, 100 + back % 50, 90 + back % 7, ((61.5, slots - 2),)
        ).dump()
        for back in range(400)
    }
    ends = range(int(now) - 3600, int(now) - 400 * DAY, -DAY // 2)
    stretches = tuple(Stretch(end, end, 1, "failed", "ExitCode").dump() for end in ends)
    attempts = tuple(
        Run(slot=end, result="Failed", started=end, ended=end + 60, exit_code=1, message="x" * 200)
        for end in ends[:30]
    )
    history = History(kind=kind, days=days, attempts=attempts, unsuccessful=stretches)
    return history_object(key, aged(replace(history, through=ends[0], checked=ends[0]), now))
