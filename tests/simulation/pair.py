"""One seed's run of two clusters, with handovers that are killed and owners that are lost."""

import base64
from dataclasses import replace

from tests.simulation.network import OUTAGES
from tests.simulation.scenario import draw_scenario, slots_of, timetable
from tests.simulation.sites import JOB, Site
from tests.simulation.trace import describe
from tests.simulation.world import EPOCH, Violation
from tickwarden.clusters import handover
from tickwarden.clusters.record import Settings

STORM = 200
TIME_TO_RECOVER = 200
MOST_SKEW = 20  # far more than a handover accepts


class Store:
    def __init__(self):
        self._content = None

    def read(self):
        return [self._content]

    def is_unchanged(self, replaces):
        return self._content == replaces

    def write(self, content, replaces):
        if self.is_unchanged(replaces):
            self._content = content


class Command:
    """`tickwarden handover`. Time passes between any two of its requests."""

    def __init__(self, pair, source, target):
        self._world, self._source, self._target = pair.world, source, target
        self.is_alive, self.result = True, None
        self._world.log("command", f"hand over to {target.name}")
        self._later(self._read_target)

    def _later(self, step, *arguments):
        delay = self._world.pick(0.05, 0.05, 0.3, 3) * self._world.random.random()
        self._world.after(delay, lambda: self.is_alive and step(*arguments))

    def _read_target(self):
        self._later(self._decide, self._target.side(), self._target.api.ledger)

    def _decide(self, new, ledger):
        old = self._source.side()
        step = handover.next_step(old, new)
        if isinstance(step, handover.Save):
            site = self._source if step.side is old else self._target
            self._later(self._save, site, step.side.record, step.record)
        elif isinstance(step, handover.Carry):
            self._later(self._carry, new, ledger, step.units[0][JOB])
        elif isinstance(step, handover.Wait):
            self._later(self._read_target)
        else:
            self.result = step
            self._world.counts[f"handovers: {type(step).__name__}"] += 1

    def _carry(self, new, ledger, state):
        if self._target.api.swap(ledger, "command", state=state):
            self._later(self._save, self._target, new.record, handover.released(new.record, {JOB}))
        else:
            self._later(self._read_target)

    def _save(self, site, base, record):
        site.save(base, record)
        self._later(self._read_target)


class Pair:
    def __init__(self, world):
        self.world, self.is_calm, self.store = world, False, Store()
        drawn = draw_scenario(world, ("Command",))
        plan = replace(
            drawn.plan,
            timetable=timetable(world.pick(1, 2, 3)),
            wake_before=None,
            renewal=None,
            when_cut_off="Stop",
            concurrency_policy=world.pick("Forbid", "Forbid", "Replace"),
        )
        self.scenario = replace(drawn, plan=plan, longest_run=min(drawn.longest_run, 20))
        self.has_store = world.seed % 2 == 1
        self.alive, self.commands = [], []
        self._started, self._reported, self._latest_start = set(), set(), 0
        self._saved_count, self._first_slot, self._taken_after = 0, None, 0
        settings = Settings(
            store="s3://bucket" * self.has_store,
            failover_after=world.pick(None, 10.0, 40.0),
            reservation=20.0,
        )
        self.sites = [
            Site(self, name, replace(settings, name=name, standby=name == "green"), skew)
            for name, skew in (("blue", 0), ("green", world.between(-MOST_SKEW, MOST_SKEW)))
        ]

    def run(self):
        world = self.world
        faults = [self._hand_over, self._hand_over, self._kill_command, self._lose_controller]
        faults += [self._cut_off, *[self._ask_for_takeover, self._cut_off] * self.has_store]
        world.run_for(10)
        while world.now < EPOCH + STORM:
            world.pick(*faults)(*world.random.sample(self.sites, 2))
            world.run_for(world.random.expovariate(1 / self.scenario.fault_gap))
        self._calm_down()
        began = world.now
        world.run_for(15)
        if self._latest_start < began:
            raise Violation("resumes", "the job runs in neither cluster")
        last = max(id.slot for id in self._started) - 1
        known = {id.slot for id in self._started} | self._reported
        if lost := sorted({*slots_of(self.scenario.plan, self._first_slot, last)} - known):
            raise Violation("accounted", f"the slot {lost[0] - EPOCH} neither ran nor was counted")

    def _calm_down(self):
        self.is_calm = True
        for site in self.sites:
            site.is_down = False
            for link in (site.link, site.store_link, site.pod.link):
                link.mend()
        for command in self.commands:
            command.is_alive = False
        deadline, done = self.world.now + TIME_TO_RECOVER, None
        while self.world.now < deadline and not isinstance(done, handover.Done):
            command = Command(self, *self.world.random.sample(self.sites, 2))
            while self.world.now < deadline and not (done := command.result):
                self.world.run_for(2)
        self.world.run_for(2 * MOST_SKEW)  # The watermark may be ahead of the owner's clock.

    def _hand_over(self, source, target):
        self.commands.append(Command(self, source, target))

    def _kill_command(self, source, target):
        self._hand_over(source, target)
        command = self.commands[-1]
        self.world.after(self.world.between(0, 5), setattr, command, "is_alive", False)

    def _lose_controller(self, site, _):
        self.world.fault("controller is down", site.name)
        site.is_down = True
        site.forget()
        self.world.after(self.world.pick(5, 70), setattr, site, "is_down", False)

    def _cut_off(self, site, _):
        link = self.world.pick(site.link, site.pod.link, site.store_link)
        link.cut(self.world.pick(*OUTAGES), self.world.pick(5, 70) * self.world.random.random())

    def _ask_for_takeover(self, site, _):
        site.save(site.record, replace(site.record, wants="Takeover"))

    def on_record(self, before, after):
        if after.takeover and after.takeover != before.takeover:
            self.world.counts["takeovers"] += 1
            # The copy in the store may be older, and the former owner may still record a result.
            self._saved_count, self._taken_after = 0, after.takeover.until

    def on_write(self, before, after, who):
        for run in after.state.runs:
            if run.result == "Missed" and run not in before.state.runs:
                self._reported |= {*range(run.slot, run.last_slot + 1)}
        if before and before.state.last_success != after.state.last_success:
            is_owners = any(run.slot > self._taken_after for run in before.state.active)
            if is_owners and "." in who:
                self._saved_count = _count(after.state)
        for run in after.state.runs:  # A claim whose worker was lost is on record too.
            self._reported.add(run.slot)

    def on_start(self, process):
        id, state = process.id, process.owner.protocol.state
        if id in self._started:
            raise Violation("once", f"{describe(id)} started twice")
        if [each for each in self.alive if not self._is_excused(each, process)]:
            raise Violation("overlap", f"{describe(id)} started beside another run")
        if _count(state) < self._saved_count and not process.owner.was_frozen:
            raise Violation(
                "saved", f"{describe(id)} got {_count(state)}, after {self._saved_count}"
            )
        process.count = _count(state) + 1
        self._started.add(id)
        self.alive.append(process)
        self._first_slot = self._first_slot or id.slot
        self._latest_start = self.world.now
        self.world.counts["starts in two clusters"] += 1

    def on_end(self, process):
        self.alive.remove(process)

    @staticmethod
    def _is_excused(*processes):
        return any(each.owner.was_frozen for each in processes)


def _count(state):
    return int(base64.b64decode(state.saved) or 0)
