"""RunRequests, and the controller's moving them into and out of the ledger's queue."""

from dataclasses import dataclass, replace
from functools import partial

from tests.simulation.scenario import QUEUE_CAPACITY
from tests.simulation.world import EPOCH
from tickwarden.ledger.format.state import Request
from tickwarden.ledger.rules import queue
from tickwarden.ledger.rules.recovery import trusted_state
from tickwarden.schedule.instants import format_instant
from tickwarden.status.requests import is_early


@dataclass
class RunRequest:
    uid: str  # sorts by age
    slots: tuple[int, ...]  # of a backfill
    not_before: int | None = None
    queue_id: str = ""  # recorded on admission
    ending: str = ""  # "finished", "cancelled", "deleted" or "lost"

    def waits(self, now):
        spec = {"notBefore": format_instant(self.not_before)} if self.not_before else {}
        return is_early({"spec": spec}, now)


class Requests:
    def __init__(self, cluster):
        self.all = []
        self.open = []
        self._cluster, self._world, self._api = cluster, cluster.world, cluster.api

    def create(self):
        slots = range(EPOCH - 100, EPOCH - 100 + self._world.pick(0, 0, 0, 3))
        request = RunRequest(f"r{len(self.all):04}", tuple(slots))
        if self._cluster.scenario.schedules_requests and self._world.chance(0.3):
            request.not_before = int(self._world.now + self._world.pick(2, 10, 40))
            self._cluster.judge.not_before[request.uid] = request.not_before
            wait = request.not_before - self._world.now
            self._world.after(wait, self._cluster.controller.wake)
        self._world.log("user", "creates", request.uid)
        self.all.append(request)
        self.open.append(request)
        self._cluster.controller.wake()

    def delete_one(self):
        if self.open:
            self._end(self._world.pick(*self.open[:QUEUE_CAPACITY]), "deleted")
            self._cluster.controller.wake()

    def next_write(self, ledger):
        state = trusted_state(ledger, self._world.now) if self.all else None
        if state is None:
            return None
        before, queue_id = state, queue.queue_id(ledger.uid, state)
        for request in [each for each in self.open if each.queue_id]:
            queued = queue.find_request(state, request.uid)
            if request.queue_id != queue_id:
                self._end(request, "lost")
            elif queued is None or queued.is_finished:
                self._end(request, "finished")
            elif queued.dropped_for and all(run.request != queued.uid for run in state.active):
                self._end(request, "cancelled")
        for queued in state.requests:
            if not any(request.uid == queued.uid for request in self.open):
                state = queue.withdraw(state, queued.uid)
        room = QUEUE_CAPACITY - len(state.requests)
        early = [request for request in self.open if request.waits(self._world.now)]
        state = replace(state, coming_request=min((e.not_before for e in early), default=None))
        admitted = [each for each in self.open if not each.queue_id and each not in early][:room]
        for each in admitted:
            entry = Request(
                uid=each.uid,
                admitted=self._world.now,
                scheduled=bool(each.not_before),
                slots=each.slots,
                total=len(each.slots) or 1,
            )
            state = queue.admit(state, entry)
        return None if state == before else partial(self._land, ledger, state, admitted, queue_id)

    def _land(self, ledger, state, admitted, queue_id):
        if self._api.swap(ledger, "controller", state=state):
            for request in admitted:
                request.queue_id = queue_id

    def _end(self, request, ending):
        self._world.log("controller", request.uid, "is", ending)
        request.ending = ending
        self.open.remove(request)
