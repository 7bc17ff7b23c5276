"""Checks what the ledger reports, write by write, against the simulation's own arithmetic."""

import itertools
import math
from collections import Counter

from tests.simulation.scenario import QUEUE_CAPACITY, same_schedule, slots_of
from tests.simulation.trace import describe
from tests.simulation.world import EPOCH, Violation
from tickwarden.ledger.rules.claims import MAX_PENDING_RETRIES

# What is running and what is handed back can join a full list of retries.
MOST_RETRIES = MAX_PENDING_RETRIES + QUEUE_CAPACITY * 3 + 8
VANDALS = ("user", "backup", "job")


class Books:
    def __init__(self, world):
        self.plans = []  # each that the controller accepted, with the time
        self.missed = set()  # slots that the ledger counted
        self.surely_missed = set()  # those of which it did not say "may have run"
        self.closed = set()  # attempts whose end it counted
        self.ever_lost = False
        self._world = world
        self._forgotten_attempts = set()
        self._blind_spots = []  # [after, until] of the slots that a lost ledger cannot know
        self._highest = self._decided = 0.0
        self._old_plan_from = math.inf
        self._eras = []  # (after, plan): the plan that decides the slots after that instant

    def on_plan(self, plan, decided):
        earlier = self.plans[-1][1] if self.plans else None
        self.plans.append((self._world.now, plan))
        self._decided = decided
        if not earlier or not same_schedule(earlier, plan):
            self._eras = [(min(at, plan.since), each) for at, each in self._eras]
            self._eras.append((plan.since, plan))
        elif earlier.timetable != plan.timetable:
            # A slot that a calendar opens behind the watermark is left to `_born_late`.
            self._eras.append((max(decided, self._highest, self._eras[-1][0]), plan))

    def due(self, after, until):
        """The slots in (after, until], each by the schedule that was in force at its instant."""
        for (start, plan), following in itertools.zip_longest(self._eras, self._eras[1:]):
            end = min(until, following[0]) if following else until
            if end > after:
                yield from slots_of(plan, max(after, start), end)

    def is_beyond_telling(self, id):
        """A ledger that is lost takes with it the claims and the slots that it had not settled."""
        blind = not id.request and any(a < id.slot <= b for a, b in self._blind_spots)
        return blind or id in self._forgotten_attempts

    def on_write(self, before, after, who, ended):
        old, new = before and before.state, after and after.state
        self._watch_for_old_plan(after)
        if who in VANDALS:
            if after is None or old != new:
                self._on_loss(old)
            return
        if new is None or new == old:
            return
        is_recovery = old is None or new.recovered != old.recovered
        if is_recovery and new.recovered:
            self._on_recovery(old, after)
        self._check_size(new)
        if old is not None and self.plans[0][1].mode != "SelfScheduled":
            self._check_results(old, new, ended)
            if old.watermark <= self._world.now + 3600:
                self._check_missed(old, new, self._born_late(before.plan, after.plan, old))

    def _watch_for_old_plan(self, ledger):
        """A backup brings back its timetable too, until the controller has undone that."""
        if not ledger or not ledger.plan:
            return
        plan = self.plans[-1][1]
        if (ledger.plan.since, ledger.plan.timetable) != (plan.since, plan.timetable):
            self._old_plan_from = min(self._old_plan_from, self._highest)
        elif self._old_plan_from < math.inf:
            until = max(self._world.now, self._highest)
            self._blind_spots.insert(0, [self._old_plan_from, until])
            self._old_plan_from = math.inf

    def _on_loss(self, state):
        self.ever_lost = True
        if state is not None:
            self._forgotten_attempts.update(each.id for each in (*state.active, *state.retries))
        if not self._blind_spots or self._blind_spots[-1][1] < math.inf:
            self._blind_spots.append([min(self._highest, self._world.now), math.inf])

    def _on_recovery(self, old, ledger):
        """A sound copy must count from its own watermark, unless the schedule has changed since."""
        plan = self.plans[-1][1]
        known_from = old.watermark if old and old.watermark <= self._world.now + 3600 else math.inf
        if self._blind_spots and self._blind_spots[-1][1] == math.inf:
            self._blind_spots[-1][1] = min(max(known_from, plan.since), ledger.state.watermark)

    def _check_size(self, state):
        history = max(plan.history_limit for _, plan in self.plans)
        sizes = {
            "finished runs": (len(state.runs) - len(state.active), history),
            "running entries": (len(state.active), 4),
            "retries": (len(state.retries), MOST_RETRIES),
            "requests": (len(state.requests), QUEUE_CAPACITY),
        }
        for name, (size, limit) in sizes.items():
            if size > limit:
                raise Violation("bounded", f"the ledger holds {size} {name}, over {limit}")

    def _check_results(self, old, new, ended):
        """Each attempt that leaves the running ones is counted, and as what it really did."""
        running = {run.id for run in new.active}
        handed_back = {retry.id for retry in new.retries}
        closed = {run.id for run in old.active} - running - handed_back
        counted = Counter(new.totals) - Counter(old.totals)
        # A Job may be replaced before its pod starts, and a deleted one shows no result.
        stopped = ["Interrupted", "Replaced"] if self.plans[0][1].mode == "Job" else ["Interrupted"]
        if any(run.reason == "Suspended" and run.job for run in new.runs):
            raise Violation("truthful", "a Job that a queue suspended was counted as Interrupted")
        cancelled = {run.id for run in old.active if run.cancelled}
        for id in sorted(closed, key=lambda id: (id not in ended, repr(id))):
            allowed = [ended.get(id), *stopped]
            if id in cancelled:  # Only a success stands.
                allowed = ["Succeeded"] * (ended.get(id) == "Succeeded") + ["Cancelled"]
                allowed += [ended.get(id), *stopped] * self.ever_lost
            result = next((each for each in allowed if counted[each]), None)
            if result:
                counted[result] -= 1
                self.closed.add(id)
            elif id in ended or not id.request:  # a deleted request's claim is just dropped
                raise Violation("truthful", f"the end of {describe(id)} was not counted as it was")
        if counted["Cancelled"]:
            dropped = {retry.id for retry in old.retries} - running - handed_back
            counted["Cancelled"] -= len(dropped)
            self.closed |= dropped
        del counted["Missed"]
        # A worker puts its run back into a recovered ledger, maybe in the write that ends it.
        if +counted and not self.ever_lost:
            raise Violation("truthful", f"counted {dict(+counted)}, which no process did")

    def _born_late(self, old_plan, plan, state):
        """The slots that an edit, or a change of calendar, adds behind the watermark."""
        if plan is None or old_plan == plan or len(self.plans) < 2:
            return set()
        earlier = self.plans[-2][1]
        span = self._decided if same_schedule(earlier, plan) else plan.since, state.watermark
        return set(slots_of(plan, *span)) - set(slots_of(earlier, *span))

    def _check_missed(self, old, new, born_late):
        self._highest = new.watermark
        counted = new.totals.get("Missed", 0) - old.totals.get("Missed", 0)
        kept = {each.id for each in (*new.active, *new.retries)} | self.closed
        dropped = {r.slot for r in old.retries if r.id[1:] == ("", 1) and r.id not in kept}
        if new.watermark == old.watermark and not (counted or born_late or dropped):
            return
        claimed = {run.slot for run in new.active if not run.request}
        passed = set(self.due(old.watermark, new.watermark)) - claimed | born_late | dropped
        if not self.ever_lost and counted != len(passed):
            slots = sorted(slot - EPOCH for slot in passed)
            raise Violation("accounted", f"counted {counted} as missed in passing over {slots}")
        self.missed.update(
            sorted(passed)[len(passed) - counted :] if counted < len(passed) else passed
        )
        if not self.ever_lost:
            self.surely_missed |= passed - born_late
