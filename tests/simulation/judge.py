"""The invariants. It goes by what processes did; the ledger is only what must agree with that."""

from tests.simulation.books import Books
from tests.simulation.scenario import slots_of
from tests.simulation.trace import describe
from tests.simulation.world import EPOCH, Violation
from tickwarden.ledger.format.state import AttemptId

# The tolerated skew, plus the doubt that a Date header and a slow reply leave about it.
MOST_EARLY = 7.0
# A process that was running when its worker woke up is killed within this.
TIME_TO_KILL = 0.1


class Judge:
    def __init__(self, world, scenario):
        self.alive = []
        self._world = world
        self._mode = scenario.plan.mode
        self._books = Books(world)
        self._started = {}
        self._ended = {}
        self.succeeded = set()  # slots
        self.not_before = {}  # by request
        self.on_each_start = lambda process: None
        self._newest_request = ("", 0)
        self._on_time_since = None

    @property
    def _plan(self):
        return self._books.plans[-1][1]

    @property
    def has_lost_ledger(self):
        return self._books.ever_lost

    def on_plan(self, plan, decided):
        if not self._books.plans or plan != self._plan:
            self._books.on_plan(plan, decided)

    def was_open(self, slot):
        return slot in self._books.due(slot - 1, slot)

    def on_write(self, before, after, who):
        self._world.counts["writes"] += 1
        self._books.on_write(before, after, who, self._ended)

    def on_start(self, process):
        id = process.id
        self._world.counts[f"starts: {self._mode}"] += 1
        if process.started > process.owner.stop_signalled:
            raise Violation("shutdown", f"{describe(id)} started after the stop signal")
        if id.attempt:
            self._check_attempt(process)
        self._check_overlap(process)
        self.on_each_start(process)
        self.alive.append(process)

    def on_end(self, process):
        self.alive.remove(process)
        self._ended[process.id] = process.result
        if process.result == "Succeeded":
            self.succeeded.add(process.id.slot)

    def is_on_time(self):
        """Each slot of the last few seconds was run."""
        now = self._world.now
        if self._mode == "SelfScheduled":
            return len(self.alive) == 1 and self.alive[0].started < now - 1
        recent = all(process.started > now - 1 for process in self.alive)
        return recent and now - self._plan.since > 20 and not self._not_run(now - 8, now - 1)

    def rule(self, trial_began, ledger, requests):
        """At the end of the calm."""
        now, books = self._world.now, self._books
        if self._mode == "SelfScheduled":
            if len(self.alive) != 1 or self.alive[0].started > trial_began:
                raise Violation("resumes", "the service does not run steadily in one pod")
            return
        if late := self._not_run(trial_began, now - 1):
            raise Violation("resumes", f"with no faults, slots {late} did not run")
        if stuck := [run.id for run in ledger.state.active if run.started < trial_began]:
            raise Violation("resumes", f"{describe(stuck[0])} is still shown as running")
        for slot in books.due(EPOCH, now - 1 - self._plan.jitter):
            self._world.counts["slots"] += 1
            self._account_for(AttemptId(slot, "", 1))
        for request in requests:
            self._world.counts[f"requests: {request.ending}"] += 1
            if not request.ending:
                raise Violation("resumes", f"request {request.uid} never finished")
            for slot in request.slots or [None] if request.ending == "finished" else ():
                self._account_for(AttemptId(slot, request.uid, 1))

    def _not_run(self, after, until):
        slots = slots_of(self._plan, after - self._plan.jitter, until - self._plan.jitter)
        return [slot - EPOCH for slot in slots if (slot, "", 1) not in self._started]

    def _account_for(self, id):
        books = self._books
        if id in self._started:
            if not id.request and id.slot in books.surely_missed:
                raise Violation("truthful", f"{describe(id)} ran, and was counted as missed")
            fate = "run"
        elif id in books.closed:
            fate = "ended before the start"
        elif not id.request and id.slot in books.missed:
            fate = "missed"
        elif books.is_beyond_telling(id):
            fate = "lost with a ledger"
        else:
            raise Violation("accounted", f"{describe(id)} neither ran nor was reported")
        if not id.request:
            self._world.counts[f"slots: {fate}"] += 1

    def _check_attempt(self, process):
        id = process.id
        # Only its own Job may start an attempt again, and only after a queue has stopped it.
        if getattr(process.owner, "may_start_again", False):
            self._world.counts["starts: after a queue suspended the Job"] += 1
            return
        if id in self._started:
            first = self._started[id]
            raise Violation("once", f"{describe(id)} already started at {first - EPOCH:.3f}")
        self._started[id] = process.started
        retries = max(plan.retry.limit for _, plan in self._books.plans)
        reruns = any(plan.when_interrupted == "Rerun" for _, plan in self._books.plans)
        if id.attempt > 1 + retries + 3 * reruns:
            raise Violation("once", f"the policies allow no attempt {describe(id)}")
        if not id.request:
            if process.started < id.slot + self._plan.jitter - MOST_EARLY:
                raise Violation("on time", f"{describe(id)} started long before its slot")
        elif (
            id.request in self.not_before
        ):  # It holds up no other, so it has no place in the order.
            if process.started < self.not_before[id.request]:
                raise Violation("on time", f"{describe(id)} started before its notBefore")
        elif id.attempt == 1 and self._starts_in_turn(process):
            place = (id.request, id.slot or 0)
            if place < self._newest_request:
                raise Violation("order", f"{describe(id)} started after {self._newest_request[0]}")
            self._newest_request = place

    def _starts_in_turn(self, process):
        """Pods that are made together start in any order."""
        if self._mode == "Job":
            return all(plan.concurrency_policy != "Allow" for _, plan in self._books.plans)
        return not self.was_frozen(process)

    def _check_overlap(self, process):
        if not self.alive or self.was_frozen(process):
            return
        others = [other for other in self.alive if not self.is_excused(other)]
        if len(others) >= self.capacity():
            beside = ", ".join(f"{describe(each.id)} in {each.owner.name}" for each in others)
            raise Violation("overlap", f"{describe(process.id)} started beside {beside}")

    def capacity(self):
        """The most that the plan allows, or did when a claim that starts now may have been made."""
        if self._mode == "SelfScheduled":
            return 1
        capacity = 1
        for accepted, plan in reversed(self._books.plans):
            if plan.concurrency_policy == "Allow":
                capacity = max(capacity, plan.max_concurrent)
            if accepted < self._world.now - 70:
                break
        return capacity

    def was_frozen(self, process):
        """Its worker stands still, or has had no chance yet to learn that it did."""
        worker = process.owner
        return max(worker.frozen_until, worker.unaware_until) > self._world.now - TIME_TO_KILL

    def is_excused(self, process):
        """The design lets a run outlast its hold if its worker is frozen, or told to go on."""
        worker = process.owner
        if self.was_frozen(process):
            return True
        if self._plan.when_cut_off == "Continue" and self._mode != "Job":
            return max(worker.link.last_trouble, worker.frozen_until) > self._world.now - 10
        return False
