"""Takes the steps of a handover until every namespace has a result. See clusters/handover.py."""

import contextlib
import time
from collections.abc import Callable

from tickwarden.api import names
from tickwarden.api.objects import Key, Object, key_of
from tickwarden.clusters import histories, requests
from tickwarden.clusters.handover import (
    Carry,
    Done,
    Refused,
    Save,
    Step,
    Wait,
    listed,
    next_step,
    released,
)
from tickwarden.history.record import (
    DamagedError,
    History,
    NewerError,
    history_object,
    read_history,
)
from tickwarden.kube.kinds import HISTORY, LEDGER, REQUEST
from tickwarden.ledger.format.codec import encode
from tickwarden.oncall.errors import ConflictError, NotFoundError, OncallError, UnreachableError
from tickwarden.oncall.ownership import PAUSE, Place, Reading

# The first jobs of a large namespace run again while the others are still carried.
RELEASED_TOGETHER = 20
_SLOW_PAUSE = 1.0
_QUICK_FOR = 3.0
_HISTORY_WAIT = 5.0


class Move:
    """The handover of one namespace."""

    def __init__(self, source: Place, target: Place, report: Callable[[str, str], None]) -> None:
        self.source, self.target, self._report = source, target, report
        self._moved_at, self._worked_at, self._said = 0.0, 0.0, ""

    def go_on(self, timeout: float) -> Step:
        """Until it has a result, or has waited for some time."""
        self._moved_at = self._moved_at or time.monotonic()
        while not isinstance(step := self._advance(timeout), Done | Refused):
            if isinstance(step, Wait):
                if time.monotonic() > self._worked_at + _QUICK_FOR:
                    break
                time.sleep(PAUSE)
            else:
                self._worked_at = time.monotonic()
        return step

    def _advance(self, timeout: float) -> Step:
        """An outage of either cluster is waited out, because jobs may be stopped in both."""
        try:
            step = self._take()
        except (ConflictError, NotFoundError):
            step = Wait(self._said or "trying again, because an object has changed")
        except UnreachableError as error:  # A write may have succeeded. The next read shows it.
            step = Wait(f"trying again: {error}")
        except OncallError as error:
            step = Refused(str(error))
        if not isinstance(step, Wait) or step.for_runs:
            self._moved_at = time.monotonic()
        elif time.monotonic() > self._moved_at + timeout:
            return Refused(f"gave up after {timeout:g}s of {step.says}")
        if isinstance(step, Save) or (isinstance(step, Wait) and self._is_worth_saying(step)):
            self._say(step.says)
        return step

    def _is_worth_saying(self, wait: Wait) -> bool:
        return wait.for_runs or time.monotonic() > self._moved_at + _SLOW_PAUSE

    def _say(self, says: str) -> None:
        if says and says != self._said:
            self._said = says
            self._report(self.source.namespace, says)

    def _take(self) -> Step:
        new, old = self.target.read(), self.source.read()
        step = next_step(old.side, new.side)
        if isinstance(step, Save):
            place, read = (self.source, old) if step.side is old.side else (self.target, new)
            if read.obj:
                place.save(read.obj, step.record)
            else:  # An owner by default has no record yet.
                place.change()
                return Wait(f"creating the record in {read.side.name}")
        elif isinstance(step, Carry):
            self._carry(step, old, new)
        elif isinstance(step, Done | Wait) and new.side.record.peer == old.side.record.uid != "":
            is_waiting = isinstance(step, Wait) and not step.for_runs
            if not is_waiting and self._move_requests(old, new) and isinstance(step, Done):
                return Wait("waiting for the open requests to move")
        return step

    def _carry(self, step: Carry, old: Reading, new: Reading) -> None:
        obj, record, done = new.obj, new.side.record, set[str]()
        for unit in step.units:
            for name, state in unit.items():
                if state and (ledger := new.jobs[name].ledger):
                    self._carry_history(name, old)
                    self.target.cluster.replace(LEDGER, ledger | {"state": encode(state)})
            done |= unit.keys()
            if len(done) >= RELEASED_TOGETHER or unit is step.units[-1]:
                obj = self.target.save(obj, record := released(record, done))
                if moved := sorted(done & new.side.jobs.keys()):
                    self._say(f"moved {listed(moved)}")
                done = set()

    def _carry_history(self, name: str, old: Reading) -> None:
        """The source's controller writes it at once when the job stops, so the wait is short."""
        if not (job := old.side.jobs.get(name)) or not job.plan:
            return
        key, cluster = Key(self.source.namespace, name), self.target.cluster
        give_up = time.monotonic() + _HISTORY_WAIT
        stored = cluster.get(HISTORY, key)  # First, so that a slow command replaces nothing newer.
        while histories.is_behind(found := _read(self.source.cluster.get(HISTORY, key)), job):
            if time.monotonic() > give_up:
                break
            time.sleep(PAUSE)
        if found and name in self.target.record().awaited:
            merged = histories.carried(found, _read(stored), job.plan.schedule, cluster.now())
            save = cluster.replace if stored else cluster.create
            save(HISTORY, history_object(key, merged, stored))

    def _move_requests(self, old: Reading, new: Reading) -> bool:
        """Returns whether one may still have to move."""
        places = {old.side.record.uid: self.source, new.side.record.uid: self.target}
        unfinished = _requests(self.source, f"!{names.RESULT_LABEL}")
        is_due = any(each["spec"]["scheduledJobName"] in old.side.jobs for each in unfinished)
        for place, holder in ((self.source, old.side), (self.target, new.side)):
            failed = _requests(place, f"{names.RESULT_LABEL}=Failed")
            for request in requests.to_move(failed, holder, new.side):
                key, copy = key_of(request), requests.copy_of(request)
                if not (uid := requests.destination(request)):
                    place.cluster.patch(REQUEST, key, requests.destination_mark(request, new.side))
                destination = places.get(uid or new.side.record.uid)
                if not destination:  # A third cluster may have the copy.
                    continue
                with contextlib.suppress(ConflictError):  # An earlier command has created it.
                    destination.cluster.create(REQUEST, copy)
                place.cluster.patch(REQUEST, key, requests.moved_mark(copy))
                self._say(f"created the request {key.name} again, as {key_of(copy).name}")
                is_due |= destination is self.source
        return is_due or requests.is_dropping(new.side)


def _requests(place: Place, selector: str) -> list[Object]:
    return place.cluster.list(REQUEST, place.namespace, labelSelector=selector)


def _read(obj: Object | None) -> History | None:
    """One that cannot be read must not keep its job from running."""
    with contextlib.suppress(DamagedError, NewerError):
        return read_history(obj) if obj else None
    return None


def run_moves(moves: list[Move], timeout: float) -> dict[str, Done | Refused]:
    """A namespace goes as far as it can before the next begins, so that its pause is short."""
    results: dict[str, Done | Refused] = {}
    while waiting := [each for each in moves if each.source.namespace not in results]:
        for move in waiting:
            if isinstance(step := move.go_on(timeout), Done | Refused):
                results[move.source.namespace] = step
        time.sleep(_SLOW_PAUSE if len(results) < len(moves) else 0)
    return results
