"""One of two clusters that have the same job. Its clocks differ from the other's."""

import base64
from dataclasses import replace
from types import SimpleNamespace

from tests.simulation.apiserver import ApiServer
from tests.simulation.network import Link
from tests.simulation.worker import Pod, Worker
from tickwarden.clusters import carrying, ranges, reservations, stored
from tickwarden.clusters.handover import Side, released
from tickwarden.clusters.record import Answer, Ownership
from tickwarden.ledger.format.state import State
from tickwarden.ledger.rules.outcomes import Outcome
from tickwarden.ledger.rules.ownership import skip_foreign_slots
from tickwarden.ledger.rules.recovery import trusted_state

JOB = "job"
TIMEOUT = 3.0
_UNUSED = SimpleNamespace(on_start=lambda _: None)


class SkewedWorld:
    def __init__(self, world, skew):
        self._world, self.skew = world, skew

    @property
    def now(self):
        return self._world.now + self.skew

    def __getattr__(self, name):
        return getattr(self._world, name)


class CountingWorker(Worker):
    """Each success adds one to the saved state."""

    was_frozen = property(lambda self: self.frozen_until > 0)

    def _reap(self, process):
        now, saved = self._clocks(), base64.b64encode(b"%d" % process.count).decode()
        self.protocol.on_outcome(process.id, Outcome(process.result, now.wall, saved=saved), now)


class Site:
    """The controller's steps are those of controller/ownership/ and steps/cluster.py."""

    cancels = sleep = renewal = _UNUSED

    def __init__(self, pair, name, settings, skew):
        self.world, self.name, self.settings = SkewedWorld(pair.world, skew), name, settings
        self.scenario, self.judge, self._pair = pair.scenario, pair, pair
        self.api = ApiServer(self.world, self.scenario.uses_codec, pair.on_write)
        self.record, self.is_down = Ownership(uid=name), False
        self.link, self.store_link = (
            Link(self.world, f"{name} {to}", self.scenario.loss_rate) for to in ("api", "store")
        )
        self.forget()
        plan = replace(self.scenario.plan, since=round(self.world.now, 3))
        self.api.create(self._planned(plan, None), State(watermark=plan.since), name)
        self.pod = Pod(self, name, "", CountingWorker)
        self.pod.wall_offset = self.world.between(-4, 4)
        self._again(self._keep_plan)
        self._again(self._keep_record)

    is_calm = property(lambda self: self._pair.is_calm)

    def has_mishap(self):
        return not self.is_calm and self.world.chance(self.scenario.mishap_rate)

    def draw_run(self, *, is_service):
        world, scenario = self.world, self.scenario
        if self.is_calm:
            return 0.05, "Succeeded"
        result = "Failed" if world.chance(scenario.failure_rate) else "Succeeded"
        return scenario.longest_run * world.random.random() ** 3, result

    def on_container_exit(self, pod):
        self.world.after(self.world.pick(0.1, 1, 12), pod.restart, self)

    def forget(self):
        """As a new leader has."""
        self._token, self._seen, self._reachable = None, 0, None

    def job(self):
        ledger = self.api.ledger
        return carrying.Job(plan=ledger.plan, state=trusted_state(ledger, self.world.now))

    def side(self):
        return Side(name=self.name, now=self.world.now, record=self.record, jobs={JOB: self.job()})

    def save(self, base, record):
        """Returns whether the record was still `base`."""
        if self.record is not base:
            return False
        if record != base:
            self.world.log(self.name, "record:", record)
            self._pair.on_record(base, record)
            self.record = record
        return True

    def _again(self, step):
        self.world.after(self.world.between(0.05, 1), step)

    def _planned(self, plan, state):
        record, now, owned = self.record, self.world.now, plan.owned
        standing = ranges.standing_of(JOB, record, self.settings, None, now)
        if standing and standing.role != "Owner":
            return replace(plan, owned=ranges.closed_range(standing, record, now, paused=True))
        if owned.is_elsewhere:
            owned = ranges.reopened_range(state, now, was_carried=bool(record.term))
        return replace(plan, owned=ranges.reserved_range(owned, record, self.settings))

    def _keep_plan(self):
        base, now = self.api.ledger, self.world.now
        plan = self._planned(base.plan, base.state)
        state = skip_foreign_slots(base.plan, plan, base.state, now)
        if plan.owned.is_elsewhere and (due := ranges.replacement_due(plan, state)) and due <= now:
            state = ranges.with_runs_replaced(state)
        if self.is_down or (plan, state) == (base.plan, base.state):
            self._again(self._keep_plan)
            return
        self.link.call(
            lambda: self.api.swap(base, self.name, plan=plan, state=state),
            TIMEOUT,
            lambda _: self._again(self._keep_plan),
        )

    def _keep_record(self):
        base, now = self.record, self.world.now
        if self.is_down:
            self._again(self._keep_record)
        elif self.settings.store:
            read = self._pair.store.read
            self.store_link.call(read, TIMEOUT, lambda held: self._look(base, now, held))
        else:
            self._finish(base, {})

    def _look(self, base, now, held):
        if held is None:
            self._reachable = None
            self._again(self._keep_record)
            return
        [content], mono, record = held, self.world.now, base
        found, lines = stored.read_object(content, now) if content else (None, {})
        if (token := found and found.token) != self._token or not self._seen:
            record = reservations.after_renewal(record, found) if found and self._seen else record
            self._token, self._seen = token, mono
        self._reachable = self._reachable or mono
        record, write = reservations.decide(
            reservations.Look(
                settings=self.settings,
                record=record,
                jobs=[JOB],
                now=now,
                found=found,
                unchanged_for=mono - self._seen,
                reachable_for=mono - self._reachable,
                fresh_token=f"{self.name}-{self.world.random.getrandbits(48)}",
            )
        )
        if not write and record == base:
            self._finish(base, lines)
            return

        def then(is_saved):
            if not (is_saved and write):
                self._again(self._keep_record)
                return
            new, _ = stored.write_object(write, self._lines(record, lines))
            put = lambda: self._pair.store.write(new, content)  # noqa: E731
            self.store_link.call(put, TIMEOUT, lambda _: self._again(self._keep_record))

        self.link.call(lambda: self.save(base, record), TIMEOUT, then)

    def _lines(self, record, former):
        job = self.job()
        if record.phase in ("Standby", "Lost") or record.awaited or not job.state:
            return former
        return stored.lines_of([(JOB, carrying.copy_of(job.plan, job.state, self.world.now))])

    def _finish(self, base, lines):
        job, ledger, takeover = self.job(), self.api.ledger, base.takeover
        restores = takeover and base.awaited and base.phase == "Owning"

        def write():
            if restores and job.is_closed and job.state:
                copy = stored.read_copy(lines.get(JOB), takeover.until)
                state = carrying.taken_over(job.plan, job.state, copy, takeover.until)
                if self.api.swap(ledger, self.name, state=state):
                    self.save(base, released(base, {JOB}))
            elif base.asked:
                self.save(base, replace(base, answer=Answer(number=base.asked)))

        self.link.call(write, TIMEOUT, lambda _: self._again(self._keep_record))
