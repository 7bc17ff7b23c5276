"""Ways to break the product, from outside. The simulation must notice each."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from tests.simulation import requests
from tests.simulation.apiserver import ApiServer
from tests.simulation.batch import Job, Jobs
from tests.simulation.faults import (
    delete_job,
    delete_ledger,
    edit_schedule,
    jump_clock,
    lose_node,
    partition,
    restore_ledger,
)
from tests.simulation.renewal import Renewal
from tests.simulation.sleep import Sleep
from tickwarden.ledger.jobs import decision
from tickwarden.ledger.rules import (
    calendar_changes,
    claims,
    edits,
    lost_nodes,
    outcomes,
    queue,
    recovery,
    renewal,
)
from tickwarden.ledger.rules.cancellation import Cancellation
from tickwarden.ledger.rules.clock import ServerClock
from tickwarden.ledger.worker import protocol
from tickwarden.ledger.worker.lease import LeaseObserver, OwnLease
from tickwarden.ledger.worker.local_runs import LocalRuns
from tickwarden.ledger.worker.own_pod import OwnPod
from tickwarden.status import persisted


@dataclass(frozen=True)
class Removal:
    suits: Callable
    breaks: str  # the invariant that must fail
    owner: object
    name: str
    stand_in: object


def _same_ledger(self, base):
    return base.uid == self.ledger.uid


def _forget_claims(self, plan, state, now, pod):
    return replace(claims.claim_due(plan, state, now, pod), watermark=state.watermark)


def _overstay(self, holder, confirm=OwnLease.confirm):
    confirm(self, replace(holder, lease=holder.lease * 1.5))


def _trust_any_copy(snapshot, now):
    state = snapshot.state
    is_sound = state and state.watermark < now + recovery.IMPOSSIBLE_LEAD
    return replace(state, ledger_uid=snapshot.uid) if is_sound else None


def _recover_unheld(*arguments):
    return replace(recovery.recover(*arguments), holder=None)


def _never_cut_off(self, *arguments, cut_off, stops=LocalRuns.stops):
    return stops(self, *arguments, cut_off=False)


def _claim_in_sleep(self, plan, *rest, may_claim=protocol.WorkerProtocol._may_claim):
    return may_claim(self, replace(plan, asleep=False), *rest)


def _claim_with_no_lender(self, plan, *rest, may_claim=protocol.WorkerProtocol._may_claim):
    return may_claim(self, replace(plan, revision_gone=False), *rest)


def _pass_silently(plan, state, until, *why):
    return replace(state, watermark=max(state.watermark, until))


def _take_newest(state):
    taken = queue.take_next(replace(state, requests=state.requests[::-1]))
    return taken and (replace(taken[0], requests=taken[0].requests[::-1]), taken[1])


def _take_unmarked(state):
    taken = queue.take_next(state)
    return taken and (state, taken[1])


def _recreate_lost_jobs(plan, state, jobs, *rest, settle=decision.settle):
    uids = {job.uid for job in jobs} | {""}
    runs = tuple(run if run.job_uid in uids else replace(run, job_uid="") for run in state.runs)
    return settle(plan, replace(state, runs=runs), jobs, *rest)


def _keep_counting(old, new, *_):
    return replace(new, since=old.since)


def _stops_any(self, run):
    return run.result == "Running"


def _on(*, mode="Command", fault=None, **wanted):
    """Picks the seeds worth running: with this fault, often, and these settings."""

    def suits(cluster):
        scenario, faults = cluster.scenario, cluster.faults
        settings = vars(scenario) | vars(scenario.plan)
        has_fault = not fault or faults.count(fault) / len(faults) / scenario.fault_gap > 0.04
        return has_fault and all(settings[k] == v for k, v in (wanted | {"mode": mode}).items())

    return suits


def _renewing(**wanted):
    def suits(cluster):
        rule = cluster.scenario.plan.renewal
        return rule and wanted.items() <= vars(rule).items()

    return suits


def _delete_when_used(self, plan, state, pod):
    return any(run.pod == pod.name and run.ended for run in state.runs)


_CUT_OFF = _on(
    fault=partition, concurrency_policy="Forbid", when_cut_off="Stop", pods=2, longest_run=45
)
_SERVICE_CUT_OFF = _on(mode="SelfScheduled", fault=partition, when_cut_off="Stop", pods=2)
_RESTORED = _on(fault=restore_ledger, lease=5, longest_run=0.5)
_REQUESTS = _on(has_requests=True)
_SLEEPING = _on(wake_before=3.0, has_requests=True, longest_run=0.5)

_CALENDAR = _on(has_calendar=True, longest_run=20)
_CANCELS = _on(has_cancels=True, longest_run=20, failure_rate=0.6)

REMOVALS = {
    "compare-and-swap": Removal(_on(pods=2), "once", ApiServer, "is_unchanged", _same_ledger),
    "the watermark": Removal(_on(), "once", LocalRuns, "claim", _forget_claims),
    "waiting for a lease": Removal(_CUT_OFF, "overlap", LeaseObserver, "has_lapsed", True),
    "taking over": Removal(_on(fault=lose_node), "resumes", LeaseObserver, "has_lapsed", False),
    "stopping when cut off": Removal(_CUT_OFF, "overlap", LocalRuns, "stops", _never_cut_off),
    "stopping before the lease ends": Removal(
        _SERVICE_CUT_OFF, "overlap", OwnLease, "confirm", _overstay
    ),
    "the clock check": Removal(
        _on(fault=jump_clock), "on time", ServerClock, "skew", lambda *_: 0.0
    ),
    "knowing a restored ledger": Removal(
        _RESTORED, "once", protocol, "trusted_state", _trust_any_copy
    ),
    "skipping what a lost ledger may have run": Removal(
        _RESTORED, "once", recovery, "miss_until", lambda _, state, *rest: state
    ),
    "holding a recovered ledger": Removal(
        _on(mode="SelfScheduled", fault=delete_ledger, pods=3, when_cut_off="Stop", loss_rate=0.1),
        "overlap",
        protocol,
        "recover",
        _recover_unheld,
    ),
    "counting missed slots": Removal(_on(), "accounted", claims, "miss_late", _pass_silently),
    "counting slots at an edit": Removal(
        _on(fault=edit_schedule), "accounted", edits, "miss_until", _pass_silently
    ),
    "carrying slots over a change of calendar": Removal(
        _CALENDAR, "accounted", calendar_changes, "_carried", lambda *_: None
    ),
    "holding slots in a freeze": Removal(
        _CALENDAR, "calendar", calendar_changes, "_freezes", lambda *_: []
    ),
    "counting slots from a change of calendar": Removal(
        _CALENDAR, "calendar", persisted, "carry_over", _keep_counting
    ),
    "trimming the history": Removal(
        _on(), "bounded", outcomes, "trim", lambda _, state, *rest: state
    ),
    "marking a request as begun": Removal(_REQUESTS, "once", claims, "take_next", _take_unmarked),
    "the queue's order": Removal(_REQUESTS, "order", claims, "take_next", _take_newest),
    "waiting for notBefore": Removal(
        _on(has_requests=True, schedules_requests=True),
        "on time",
        requests,
        "is_early",
        lambda *_: False,
    ),
    "stopping claims with no pod to borrow": Removal(
        _on(has_lender=True),
        "borrowed",
        protocol.WorkerProtocol,
        "_may_claim",
        _claim_with_no_lender,
    ),
    "waiting for a lost node's lease": Removal(
        _on(
            fault=partition,
            notices_lost_nodes=True,
            concurrency_policy="Forbid",
            when_cut_off="Stop",
            longest_run=45,
        ),
        "overlap",
        lost_nodes,
        "may_hold_lease",
        lambda *_: False,
    ),
    "stopping a cancelled run": Removal(
        _CANCELS, "cancelled", LocalRuns, "_asked_to_stop", lambda *_: None
    ),
    "dropping a cancelled retry": Removal(
        _CANCELS, "cancelled", Cancellation, "drops", lambda *_: False
    ),
    "sparing a later attempt": Removal(
        _on(has_cancels=True, longest_run=4), "cancelled", Cancellation, "stops", _stops_any
    ),
    "stopping a cut-off service": Removal(
        _SERVICE_CUT_OFF, "overlap", LocalRuns, "stops", _never_cut_off
    ),
    "stopping claims before a sleep": Removal(
        _SLEEPING, "asleep", protocol.WorkerProtocol, "_may_claim", _claim_in_sleep
    ),
    "naming the pod from before a sleep": Removal(
        _SLEEPING, "asleep", Sleep, "leaving_pods", lambda _: ()
    ),
    "refusing a used pod": Removal(_renewing(), "clean", OwnPod, "is_fit", lambda *_: True),
    "refusing an old pod": Removal(
        _renewing(prepares=True), "clean", renewal, "expires_at", lambda *_: math.inf
    ),
    "waiting until a used pod can claim nothing": Removal(
        _renewing(), "not cut off", Renewal, "may_delete", _delete_when_used
    ),
    "recording a Job's UID": Removal(
        _on(mode="Job", fault=delete_job), "once", decision, "settle", _recreate_lost_jobs
    ),
    "giving a Job no pods before its claim": Removal(
        _on(mode="Job", has_queue=True, loss_rate=0.1), "once", Job, "is_held", lambda _: False
    ),
    "resuming a Job only once": Removal(
        _on(mode="Job", loss_rate=0.1), "once", Jobs, "may_resume", lambda *_: True
    ),
}
