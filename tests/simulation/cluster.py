"""One seed's run: a storm of faults, then a calm in which the job must come right."""

import math
from dataclasses import replace

from tests.simulation.apiserver import ApiServer
from tests.simulation.batch import Jobs, Leader
from tests.simulation.calendars import Calendars
from tests.simulation.cancels import Cancels
from tests.simulation.controller import Controller
from tests.simulation.faults import draw_faults
from tests.simulation.judge import Judge
from tests.simulation.lenders import Lender
from tests.simulation.lost_nodes import LostNodes
from tests.simulation.renewal import Renewal
from tests.simulation.requests import Requests
from tests.simulation.scenario import draw_scenario
from tests.simulation.sleep import Sleep
from tests.simulation.worker import Pod
from tickwarden.ledger.rules.recovery import trusted_state
from tickwarden.ledger.rules.reports import Ping

# The longest freeze, or a run and a takeover after it; then a recovery's lease, and the backlog.
TIME_TO_RECOVER = 130
TIME_ON_TRIAL = 15


class Cluster:
    def __init__(self, world, scenario=None):
        self.world = world
        self.scenario = scenario or draw_scenario(world)
        self.is_calm = False
        self.pods = []
        self.judge = Judge(world, self.scenario)
        self.api = ApiServer(world, self.scenario.uses_codec, self._on_write)
        self.cancels = Cancels(self)
        self.calendars = Calendars(self)
        self.requests = Requests(self)
        self.lender = Lender(self)
        self.lost_nodes = LostNodes(self)
        self.controller = Controller(self)
        self.sleep = Sleep(self)
        self.renewal = Renewal(self)
        self.jobs = Jobs(self)
        self.leader = None
        self.faults = draw_faults(world, self.scenario.plan.mode)
        world.log("scenario", *(f"{k}={v}" for k, v in vars(self.scenario).items() if k != "plan"))

    def begin(self):
        world = self.world
        begin = self._elect if self.scenario.plan.mode == "Job" else self.fill_pods
        world.after(world.between(0, 5), begin)
        self._repeat(self.scenario.fault_gap, lambda: world.pick(*self.faults)(self))
        if self.scenario.has_requests:
            self._repeat(8, self._use_requests)
        if self.scenario.has_cancels:
            self._repeat(6, self.cancels.send)
        if self.scenario.has_queue:
            self._repeat(5, self.jobs.preempt_one)
        if self.scenario.has_calendar:
            self._repeat(12, self.calendars.change)
        if self.scenario.has_lender:
            self._repeat(25, self.lender.delete)
        if self.scenario.plan.mode == "SelfScheduled":
            self._repeat(1, self._ping)

    def run(self):
        world = self.world
        self.begin()
        world.run_for(self.scenario.duration)

        self.calm_down()
        world.run_for(30 if self.scenario.plan.mode == "SelfScheduled" else 5)
        deadline = world.now + TIME_TO_RECOVER
        while world.now < deadline and not self._has_recovered():
            world.run_for(5)
        world.log("cluster", "on trial from here")
        began = world.now
        world.run_for(TIME_ON_TRIAL)
        self.judge.rule(began, self.api.ledger, self.requests.all)

    def draw_run(self, *, is_service):
        """How long a process will take, and how it will end."""
        world, scenario = self.world, self.scenario
        if is_service:
            return math.inf if self.is_calm or world.chance(0.5) else world.between(0, 60), "Failed"
        if self.is_calm:
            return 0.05, "Succeeded"
        failure = world.pick("Failed", "TimedOut", "HeartbeatLost")
        result = failure if world.chance(scenario.failure_rate) else "Succeeded"
        return scenario.longest_run * world.random.random() ** 3, result

    def links(self):
        return [each.link for each in (self.controller, self.leader, *self.pods) if each]

    def has_mishap(self):
        rate = self.scenario.mishap_rate
        return rate and not self.is_calm and self.world.chance(rate)

    def fail_over(self):
        """The leader dies, or stalls for so long that another is elected."""
        world, old = self.world, self.leader
        if old and not old.is_deposed:
            old.depose()
            if world.chance(0.5):
                old.crash()
            else:
                old.freeze(world.between(0, 30))
            world.after(world.between(0, 15), self._elect)

    def _on_write(self, before, after, who):
        self.judge.on_write(before, after, who)
        self.cancels.on_write(before, after, who)
        self.calendars.on_write(before, after)
        self.lender.on_write(before, after)

    def _elect(self):
        self.world.counts["leaders"] += 1
        self.leader = Leader(self, f"leader{self.world.counts['leaders']}")

    def fill_pods(self):
        while (
            sum(not pod.is_deleted for pod in self.pods) < self.scenario.pods * self.sleep.replicas
        ):
            self.world.counts["pods"] += 1
            name = f"pod{self.world.counts['pods']}"
            self.pods.append(Pod(self, name, self.controller.wanted.wanted_pod))

    def delete_pod(self, pod):
        if not pod.is_deleted:
            pod.is_deleted = True
            pod.worker.signal_stop()

    def roll(self):
        for pod in list(self.pods):
            if pod.hash != self.controller.wanted.wanted_pod:
                self.delete_pod(pod)
        self.fill_pods()

    def on_container_exit(self, pod):
        self.world.after(self.world.pick(0.1, 1, 12), self._restart, pod)

    def set_clock_right(self, pod):
        if pod.wall_offset:
            self.world.log(pod.name, "clock set right")
            pod.wall_offset = 0.0

    def _restart(self, pod):
        if pod.is_deleted:
            self.pods.remove(pod)
        else:
            pod.restart(self)

    def _repeat(self, mean_gap, action):
        def act():
            if not self.is_calm:
                action()
                self._repeat(mean_gap, action)

        self.world.after(self.world.random.expovariate(1 / mean_gap), act)

    def _use_requests(self):
        for _ in range(self.world.pick(1, 1, 2, 7)):
            if len(self.requests.open) < 15:
                self.requests.create()
        if self.world.chance(0.2):
            self.requests.delete_one()

    def _ping(self):
        for process in self.judge.alive:
            kind, rid = self.world.pick("start", "success", "fail"), self.world.pick("", "a", "b")
            process.owner.ping(Ping(check="", kind=kind, rid=rid))

    def calm_down(self):
        self.world.log("cluster", "faults end here")
        self.is_calm = True
        for link in self.links():
            link.mend()
        for pod in self.pods:
            self.set_clock_right(pod)
        self.controller.edit(suspended=False)
        self.calendars.lift()
        self.lender.create()
        self.roll()

    def _has_recovered(self):
        """Only ends the wait early. The trial is the same either way."""
        pods_are_well = all(
            not pod.is_deleted and pod.worker.is_alive and pod.worker.frozen_until < self.world.now
            for pod in self.pods
        )
        ledger, plan = self.api.ledger, self.controller.persisted.accepted.plan
        state = ledger and trusted_state(ledger, self.world.now)
        is_sound = state and ledger.plan == plan and not state.notice
        # A recovery passes over slots whose jitter has yet to end.
        is_sound = is_sound and state.watermark <= self.world.now - plan.jitter
        is_idle = is_sound and not (self.requests.open or ledger.state.retries)
        # A lost pod's run holds the job until its lease ends, though no slot may be late yet.
        is_held = is_sound and any(run.started < self.world.now - 1 for run in ledger.state.active)
        is_applied = plan == replace(self.controller.wanted, since=plan.since, carried=plan.carried)
        return pods_are_well and is_idle and not is_held and is_applied and self.judge.is_on_time()
