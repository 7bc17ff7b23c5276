"""One seed's run of a job and its CronJob, whose `suspend` is flipped at the worst moments."""

import itertools
import math
from dataclasses import replace

from tests.simulation import faults
from tests.simulation.cluster import Cluster
from tests.simulation.scenario import draw_scenario, timetable
from tests.simulation.world import EPOCH, Violation
from tests.support.cronjobs import job_name, stored_cronjob
from tickwarden.cronjobs.objects import OwnedJob, read_cronjob
from tickwarden.cronjobs.twins import handover, marks
from tickwarden.ledger.format.plan import Misfire
from tickwarden.ledger.rules import ownership
from tickwarden.ledger.rules.recovery import trusted_state

PERIOD = 60
STORM = 8 * PERIOD
CALM = 3 * PERIOD
STALEST_CACHE = 3.0


class CronJobController:
    """As in kube-controller-manager: it decides from a cache, and records a Job afterwards."""

    def __init__(self, twins, **fields):
        self.stored = self._cached = read_cronjob(stored_cronjob(created=EPOCH, **fields))
        self.jobs, self._seen_at = {}, 0.0  # the Jobs are by slot
        self._twins, self._world, self._versions = twins, twins.world, itertools.count(1)
        self.write(self.stored)
        for slot in range(PERIOD, STORM + CALM + PERIOD, PERIOD):
            self._world.after(slot + 0.1, self._sync)

    def write(self, base, **fields):
        if base.version != self.stored.version:
            return False
        self.stored = base._replace(version=str(next(self._versions)), **fields)
        self._world.log("cronjob", fields)
        lag = self._world.pick(0.02, 0.02, STALEST_CACHE) * self._world.random.random()
        self._seen_at = max(self._seen_at, self._world.now + lag)  # A watch keeps the order.
        self._world.after(self._seen_at - self._world.now, self._see, self.stored)
        self._twins.wake()
        return True

    def flip(self, suspended):
        old, now = self.stored, int(self._world.now)
        self.write(old, suspended=suspended, generation=old.generation + 1, edited=now)

    def end(self, slot):
        if not self.jobs[slot].result:
            self._world.log("cronjob", "ENDS", slot - EPOCH)
            self.jobs[slot] = self.jobs[slot]._replace(result="Complete")
            self._sync()

    @property
    def running(self):
        return [slot for slot, job in self.jobs.items() if not job.result]

    def _see(self, cronjob):
        if int(cronjob.version) > int(self._cached.version or 0):
            self._cached = cronjob
            self._sync()

    def _sync(self):
        world, cronjob = self._world, self._cached
        slot, deadline = int(world.now) // PERIOD * PERIOD, cronjob.starting_deadline
        if cronjob.suspended or slot <= (cronjob.last_schedule or cronjob.created):
            return
        if slot not in self.jobs:
            if (deadline and world.now > slot + deadline) or (
                cronjob.policy == "Forbid" and self.running
            ):
                return
            for earlier in self.running if cronjob.policy == "Replace" else ():
                self.jobs[earlier] = self.jobs[earlier]._replace(result="Failed")
            self._twins.on_start("the CronJob", slot)
            self.jobs[slot] = OwnedJob(
                "crm", job_name(slot), "", "report", "", world.now, slot=slot
            )
            world.after(self._twins.draw_run()[0], self.end, slot)
        world.after(0.05, lambda: self.write(cronjob, last_schedule=slot, marked_by=""))


class Twins:
    def __init__(self, world):
        self.world, self._is_awake, self._alarm = world, False, math.inf
        self.policy = world.pick("Forbid", "Forbid", "Replace", "Allow")
        deadline = world.pick(None, None, 20)
        scenario = draw_scenario(world, ("Command", "HTTP", "Job"))
        plan = replace(
            scenario.plan,
            timetable=timetable(PERIOD),
            jitter=0,
            concurrency_policy=self.policy,
            misfire=Misfire(policy="Skip", threshold=deadline) if deadline else Misfire(),
            history_limit=20,
            lease=60.0,
            owned=replace(scenario.plan.owned, until=EPOCH),
        )
        # With faults, the controller may be away while the CronJob must be held.
        self.has_faults = world.chance(0.5)
        quiet = {} if self.has_faults else {"loss_rate": 0, "mishap_rate": 0}
        unused = dict.fromkeys(("has_requests", "has_cancels", "has_calendar"), False)
        self.job = job = Cluster(
            world, replace(scenario, plan=plan, fault_gap=60, **unused, **quiet)
        )
        kinds = [faults.controller_outage, faults.api_outage, faults.crash, faults.freeze]
        job.faults = kinds if self.has_faults else [lambda _: None]
        job.judge.on_write, job.draw_run = self._on_write, self.draw_run
        job.judge.on_each_start = self._on_job_start
        self.cron = CronJobController(
            self,
            schedule="* * * * *",
            concurrencyPolicy=self.policy,
            startingDeadlineSeconds=deadline,
        )
        self._twin = handover.first_sight(self._read(), world.now)
        self._started, self._accounted = {}, set()

    def run(self):
        world = self.world
        self.job.begin()
        self.job.api.watchers.append(self.wake)
        for slot in range(PERIOD, STORM + CALM, PERIOD):
            world.after(slot, self._excuse, EPOCH + slot)
        for slot in range(PERIOD, STORM, PERIOD):
            for _ in range(world.pick(0, 1, 1, 2)):
                world.after(slot + world.pick(0.2, 1, 7, 30) * world.between(-1, 1), self._flip)
        world.run_for(STORM)
        self.job.calm_down()
        world.run_for(CALM - 1)
        slots = range(EPOCH + PERIOD, EPOCH + STORM + CALM, PERIOD)
        if slots[-1] not in self._started:
            raise Violation("resumes", "with no faults, neither of the two ran the last slot")
        for slot in slots if not self.has_faults else ():
            if slot not in self._started and slot not in self._accounted:
                raise Violation("accounted", f"{slot - EPOCH} neither ran nor was reported")

    def draw_run(self, **_):
        length = 0.5 if self.job.is_calm else self.world.pick(0.5, 0.5, 20, 90)
        return length * self.world.between(0.5, 1), "Succeeded"

    def on_start(self, who, slot):
        self.world.log("twins", who, "STARTS", slot - EPOCH)
        self.world.counts[f"starts by {who}"] += 1
        if self._started.setdefault(slot, who) != who:
            raise Violation("twins", f"both ran the slot {slot - EPOCH}")
        beside = self.cron.running if who == "the job" else self.job.judge.alive
        if beside and self.policy != "Allow" and (who == "the job" or not self.has_faults):
            raise Violation("overlap", f"{who} started {slot - EPOCH} beside the other's run")

    def _on_job_start(self, process):
        self.on_start("the job", process.id.slot)

    def _on_write(self, before, after, who):
        for run in after.state.runs:
            self._accounted.update(range(run.slot, (run.last_slot or run.slot) + 1, PERIOD))

    def _excuse(self, slot):
        """A CronJob reports no slot that its policy skips behind a run."""
        if self.policy == "Forbid" and (self.cron.running or self.job.judge.alive):
            self._accounted.add(slot)

    def _flip(self):
        self.world.counts["flips"] += 1
        self.cron.flip(not self.cron.stored.suspended)

    def _read(self):
        return marks.Clockwork(self.cron.stored, "UTC")

    def wake(self, *_):
        if not self._is_awake:
            self._is_awake = True
            self.world.after(0, self._look)

    def _wake_at(self, at):
        if at < math.inf and not self.world.now < self._alarm <= at:
            self._alarm = at
            self.world.after(max(at - self.world.now, 0.01), self.wake)

    def _look(self):
        self.world.after(self.world.between(0.01, 0.6), self._act, self._read())

    def _act(self, seen):
        """The product's decisions, in the order of controller/scheduledjob/twins/steps.py."""
        controller, ledger, self._is_awake = self.job.controller, self.job.api.ledger, False
        if seen.cronjob != self.cron.stored:
            self.wake()
        if controller.link.is_cut:
            self._wake_at(self.world.now + 2)
            return
        self._reserve(seen, ledger, state := trusted_state(ledger, self.world.now))
        if ledger.plan.owned == controller.wanted.owned:
            self._correct(seen, ledger, state)

    def _reserve(self, seen, ledger, state):
        controller = self.job.controller
        look = handover.Look(
            now=self.world.now,
            plan=ledger.plan,
            watermark=state.watermark,
            cronjob=seen,
            twin=self._twin,
            owned=controller.wanted.owned,
        )
        look = handover.follow(look)
        if handover.must_read_jobs(look):
            wanted = handover.job_names(look, "report")
            look = handover.with_jobs(
                look, [j for j in self.cron.jobs.values() if j.name in wanted]
            )
            if handover.may_settle(look):
                look, _ = handover.settle(look, state, math.inf)
            for slot in self.cron.running if handover.replaces_job(look) else ():
                self.cron.end(slot)
        if (mark := handover.reservation(look)) and self.write_mark(seen, mark):
            cronjob = seen.cronjob._replace(last_schedule=mark.slot, marked_by=mark.manager)
            look = replace(look, cronjob=replace(seen, cronjob=cronjob))
            look = look.with_twin(reserved=mark.slot)
        look = handover.extend(look)
        self._twin = look.twin
        self._wake_at(handover.next_look(look))
        if look.owned != controller.wanted.owned:
            controller.edit(owned=look.owned)

    def _correct(self, seen, ledger, state):
        plan, now = ledger.plan, self.world.now
        if not plan.owned.standby:
            return
        state = ownership.give_up(plan, state, now)
        ours_until = handover.ours_until(plan, self._twin, state, now)
        busy, last_run = marks.is_busy(state, now), state.last_slot or 0
        mark = marks.correction(seen, ours_until=ours_until, last_run=last_run, busy=busy, now=now)
        if mark:
            self.write_mark(seen, mark)
        self._wake_at(marks.next_correction(seen, state, now) if busy else math.inf)
        state = handover.leaving(state, replaces=marks.replaces_our_run(seen, ours_until, now))
        if state != ledger.state:
            self.job.api.swap(ledger, "controller", state=state)

    def write_mark(self, seen, mark):
        return self.cron.write(seen.cronjob, last_schedule=mark.slot, marked_by=mark.manager)
