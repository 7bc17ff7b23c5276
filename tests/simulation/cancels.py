"""A user's cancels, the controller's applying them, and the invariant "cancelled"."""

import math
from collections import deque
from functools import partial

from tests.simulation.processes import KILL_DELAY
from tests.simulation.trace import describe
from tests.simulation.world import Violation
from tickwarden.ledger.rules import cancellation
from tickwarden.ledger.rules.recovery import trusted_state

TIME_TO_STOP = KILL_DELAY + 1
# After this long with no trouble, a worker's watch and backoff have recovered.
SETTLED_AFTER = 15


class Cancels:
    def __init__(self, cluster):
        self._cluster, self._world, self._api = cluster, cluster.world, cluster.api
        self._waiting = deque()
        self._sent = []
        self._last_allowed = {}  # by slot and request, the last attempt that may still start
        self._claimed = {}

    def send(self):
        """As `tickwarden cancel` does: its time is the latest start that the user saw."""
        state = self._api.ledger and self._api.ledger.state
        if not state:
            return
        seen = {run.id: run.started for run in state.active}
        seen |= {retry.id: retry.follows for retry in state.retries}
        choices = [{}, *({"slot": id.slot} for id in seen if id.slot)]
        choices += [{"request": request.uid} for request in state.requests]
        only = self._world.pick(*choices)
        aimed = [id for id in seen if only.items() <= id._asdict().items()]
        if aimed or only:
            time = max((seen[id] for id in aimed), default=0)
            self._world.fault("cancel", "user", *aimed)
            self._sent.append(wanted := cancellation.Cancellation(time=time, **only))
            self._waiting.append((wanted, aimed))
            self._cluster.controller.wake()

    def next_write(self, ledger):
        while self._waiting:
            state = trusted_state(ledger, self._world.now)
            wanted, _ = first = self._waiting[0]
            edited = state and cancellation.cancel(ledger.plan, state, wanted, self._world.now)
            if edited != state:
                return partial(self._land, ledger, edited, first)
            self._applied(state, first)
        return None

    def _land(self, ledger, state, sent):
        if self._api.swap(ledger, "controller", state=state):
            self._applied(ledger.state, sent)

    def _applied(self, before, sent):
        if sent not in self._waiting:
            return
        self._waiting.remove(sent)
        for id in sent[1] if before else ():
            # A retry that was seen waiting, and has begun since, is spared.
            if any(run.id == id and run.started <= sent[0].time for run in before.active):
                self._last_allowed[id[:2]] = id.attempt
                self._world.after(TIME_TO_STOP, self._check_stopped, id, self._cluster.leader)
            for retry in before.retries:
                # A retry that was seen may since have been claimed, and handed back.
                follows_it = retry.id == id._replace(attempt=id.attempt + 1)
                was_seen_running = self._claimed.get(id, math.inf) <= sent[0].time
                if (follows_it and was_seen_running) or (
                    retry.id == id and id not in self._claimed
                ):
                    self._last_allowed[id[:2]] = retry.attempt - 1

    def on_write(self, before, after, who):
        old = (
            {run.id for run in before.state.active if run.cancelled}
            if before and before.state
            else ()
        )
        for run in after.state.active if after and after.state else ():
            self._claimed[run.id] = run.started
            if (
                run.cancelled
                and run.id not in old
                and not any(self._names(c, run) for c in self._sent)
            ):
                raise Violation("cancelled", f"{describe(run.id)} began after every cancel of it")

    def on_start(self, id):
        if id.attempt > self._last_allowed.get(id[:2], math.inf) and self._is_ledger_whole():
            raise Violation("cancelled", f"{describe(id)} started after its run was cancelled")

    @staticmethod
    def _names(wanted, run):
        is_meant = wanted.slot in (None, run.slot) and wanted.request in ("", run.request)
        return is_meant and run.started <= wanted.time

    def _check_stopped(self, id, leader):
        calm_since = self._world.now - TIME_TO_STOP - SETTLED_AFTER
        for process in self._cluster.judge.alive:
            if process.id == id and self._is_ledger_whole():
                stopper = leader or process.owner
                troubled = max(stopper.link.last_trouble, stopper.frozen_until) > calm_since
                was_cut = stopper.link.was_cut_after(self._world.now - TIME_TO_STOP)
                if not (troubled or was_cut or (leader and leader.is_deposed)):
                    raise Violation("cancelled", f"{describe(id)} still runs after its cancel")

    def _is_ledger_whole(self):
        return not self._cluster.judge.has_lost_ledger
