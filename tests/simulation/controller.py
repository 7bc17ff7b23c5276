"""The controller's writes: the product's decisions, in the order of controller/steps/ledger.py."""

from dataclasses import replace
from functools import partial

from tests.simulation.network import Link
from tickwarden.ledger.rules import edits, ownership
from tickwarden.status.persisted import Accepted, PersistedState, accept, note_start, restarts_count

TIMEOUT = 5.0


class Controller:
    def __init__(self, cluster):
        self.name = "controller"
        self.link = Link(cluster.world, self.name, cluster.scenario.loss_rate)
        self.wanted = cluster.scenario.plan
        self.persisted = PersistedState()
        self._cluster, self._world, self._api = cluster, cluster.world, cluster.api
        self._is_busy, self._applied = False, None
        self._ledger_uid = ""
        self._api.watchers.append(self.wake)
        self._write(None)()

    def edit(self, **changes):
        self.wanted = replace(self.wanted, **changes)
        self.wake()

    def lose_status(self):
        """As a job that is restored from a backup has."""
        self.persisted, self._applied, self._ledger_uid = PersistedState(), None, ""
        self.wake()

    def wake(self, *_):
        if not self._is_busy:
            self._is_busy = True
            self._world.after(self._world.between(0.01, 1.0), self._reconcile)

    def _reconcile(self):
        write = self._write(self._api.ledger)
        self._is_busy = write is not None
        if write is not None:
            self.link.call(write, TIMEOUT, self._on_answer)

    def _on_answer(self, _):
        self._is_busy = False
        self.wake()

    def _write(self, ledger):
        """What to send, decided now; it may reach the server much later."""
        now, old = self._world.now, self.persisted.accepted
        if ledger and self._applied is self.wanted and ledger.plan == old.plan:
            return self._state_write(ledger)
        target = Accepted(plan=self.wanted, schedule_key="", grace=0)
        state = ledger and ledger.state
        persisted = accept(note_start(self.persisted, state, now), target, now, state)
        new = persisted.accepted
        if ledger is None:
            fresh = edits.replacement_state(now) if old else edits.newborn_state(new.plan.since)
            return partial(self._create, self.persisted, persisted, now, fresh)
        if ledger.plan == new.plan:
            if old and old.plan != new.plan and self._cluster.leader:
                self._cluster.leader.wake()  # In the product, this reconcile starts the Jobs.
            self._remember(persisted, now)
            self._applied = self.wanted
            return self._state_write(ledger)
        if ledger.uid != self._ledger_uid:
            state = edits.adopted_state((old or new).plan, ledger, now)
        if old and state:
            state = ownership.skip_foreign_slots(old.plan, new.plan, state, now)
        if old and state and restarts_count(old, new):
            state = edits.switch_schedule(old.plan, new.plan, state)
        elif old and state:
            state = edits.switch_calendars(old.plan, new.plan, state, now)
        return partial(self._update, ledger, persisted, now, state)

    def _state_write(self, ledger):
        writers = self._cluster.lost_nodes, self._cluster.cancels, self._cluster.requests
        return next(filter(None, (each.next_write(ledger) for each in writers)), None)

    def _create(self, before, persisted, decided, state):
        if self._api.ledger is None and self.persisted is before:
            self._remember(persisted, decided)
            self._api.create(persisted.accepted.plan, state, self.name)
            self._ledger_uid = self._api.ledger.uid

    def _update(self, base, persisted, decided, state):
        if self._api.ledger and self._api.is_unchanged(base):
            self._remember(persisted, decided)
            self._api.swap(base, self.name, plan=persisted.accepted.plan, state=state)

    def _remember(self, persisted, decided):
        self.persisted, self.decided, self._applied = persisted, decided, None
        self._ledger_uid = self._api.ledger.uid if self._api.ledger else ""
        self._cluster.judge.on_plan(persisted.accepted.plan, decided)
