"""One worker's side of the protocol, with no I/O: events go in, and `step` says what to do.

The real worker and the simulation both drive this class.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from tickwarden.ledger.format.plan import Mode, Plan
from tickwarden.ledger.format.snapshot import Snapshot
from tickwarden.ledger.format.state import AttemptId, Holder, State
from tickwarden.ledger.rules.clock import Moment
from tickwarden.ledger.rules.outcomes import Outcome
from tickwarden.ledger.rules.recovery import UNKNOWN_HOLDER, recover, trusted_state
from tickwarden.ledger.rules.renewal import PodUse
from tickwarden.ledger.rules.skew import describe_skew, is_skew_reported, report_skew
from tickwarden.ledger.worker.lease import LeaseObserver, OwnLease
from tickwarden.ledger.worker.local_runs import LocalRuns, Start, Stop
from tickwarden.ledger.worker.notices import PendingNotices
from tickwarden.ledger.worker.own_pod import OwnPod
from tickwarden.ledger.worker.session import LedgerSession, Read, Reply, Write

Action = Read | Write | Start | Stop

# A read shortly before a slot replaces a connection that died while idle, at no cost in lag.
WARM_UP_LEAD = 3.0
WARM_FOR = 20.0
# An idle worker works out its claim this long before the slot, and sends it at the slot.
CLAIM_LEAD = 0.15
RECHECK_INTERVAL = 5.0
# How long a restarted container waits for the controller to say why the previous one ended.
EXIT_CAUSE_WAIT = 10.0


@dataclass(frozen=True, kw_only=True)
class Identity:
    id: str  # of this process: a restarted container has a new one
    pod: str
    pod_uid: str
    pod_hash: str
    job_uid: str
    mode: Mode = "Command"
    pod_use: PodUse = PodUse(made=0.0, started=0.0)  # noqa: RUF009 - it is frozen


class WorkerProtocol:
    def __init__(
        self, me: Identity, spread: float = 0.0, local_runs: LocalRuns | None = None
    ) -> None:
        self.plan: Plan | None = None  # the last good ones
        self.state: State | None = None
        self.stopping = False
        self.accepting = True  # False while the job's own server could not take a run
        self.notices = PendingNotices()
        self._me = me
        self._session = LedgerSession(spread)
        self._runs = local_runs or LocalRuns()
        self._pod = OwnPod(me.pod_uid, me.pod_use)
        self._own_lease = OwnLease()
        self._lease_observer = LeaseObserver()
        self._holding = False
        self._starts_from = -math.inf
        self._skew_reported = False
        self._exit_cause_wait_until = math.inf
        self._rollout_pod = ""
        self._rollout_wait_until = -math.inf

    def on_hint(self, version: str) -> None:
        self._session.hint(version)

    def on_outcome(self, id: AttemptId, outcome: Outcome, now: Moment) -> None:
        if (clock := self._session.clock).is_skewed(now):  # A retry's backoff counts from the end.
            outcome = replace(outcome, ended=outcome.ended - clock.skew(now))
        self._runs.finish(id, outcome)
        self._pod.on_end(now, succeeded=outcome.result == "Succeeded")

    def on_reply(self, reply: Reply, now: Moment) -> None:
        self._session.receive(reply, now, max_backoff=min(self._lease / 5, 5.0))
        if reply.status == "failed":
            self._lease_observer.lose_contact()
        if reply.snapshot is not None:
            self._observe(reply.snapshot, now)

    def step(self, now: Moment) -> list[Action]:
        """Call after every event, and at the next of `deadlines`."""
        actions = self._process_actions(now)
        if self._session.is_free(now):
            request = self._session.catch_up(self._timeout) or self._decide(now)
            if request is not None:
                self._session.send(request, now)
                actions.append(request)
        return actions

    def deadlines(self, now: Moment) -> Iterator[float]:
        """When `step` may have work without any event, on the monotonic clock."""
        yield from (self._session.retry_at, self._recheck_at, self._rollout_wait_until)
        yield from (self._own_lease.renew_at, self._own_lease.valid_until)
        yield from (self._lease_observer.next_read_at, self._exit_cause_wait_until)
        yield from self._runs.deadlines(now)
        yield from self._pod.deadlines()
        if self.plan and self.plan.owned.reserved and self._holding:
            yield now.mono_at(self.plan.owned.reserved + 1)
        if self.plan is not None and self.state is not None and self._session.is_free(now):
            due_at = self._due_at(self.plan, self.state, now)
            yield from (due_at, due_at - CLAIM_LEAD, self._warm_up_at(due_at), self._starts_from)

    @property
    def is_settled(self) -> bool:
        """Nothing runs here and the ledger knows it, so the process may exit."""
        return self._runs.is_empty and not self._holding

    @property
    def has_lost_ledger(self) -> bool:
        """There is nowhere to record a result, as when the job has been deleted."""
        snapshot = self._session.snapshot
        return self._session.is_refused or bool(snapshot and self._belongs_to_another_job(snapshot))

    def should_restart(self, now: Moment) -> bool:
        """No controller has replaced our used pod, and a new container would do as well."""
        if not self.plan or not self.state or self.stopping or not self.is_settled:
            return False
        return self._pod.should_restart(self.plan, self.state, now)

    def trouble(self, now: Moment) -> str:
        """Why this worker could start nothing now, where that is a fault."""
        snapshot, clock = self._session.snapshot, self._session.clock
        if self._session.error or snapshot is None:
            return self._session.error or "the ledger has not been read yet"
        if snapshot.plan is None:
            return (
                f"the ledger's plan is unreadable ({snapshot.plan_problem}), so nothing starts; "
                "the controller must write it again, or upgrade this pod"
            )
        if snapshot.plan.job_uid != self._me.job_uid:
            return "the ledger belongs to a newer job of the same name"
        if clock.is_skewed(now):
            return describe_skew(self._clock_name, clock.skew(now))
        return ""

    @property
    def _clock_name(self) -> str:
        return f"the clock of pod {self._me.pod}"

    @property
    def _lease(self) -> float:
        return self.plan.lease if self.plan else 15.0

    @property
    def _timeout(self) -> float:
        return min(max(self._lease / 3, 2.0), 10.0)

    def _observe(self, snapshot: Snapshot, now: Moment) -> None:
        if self._belongs_to_another_job(snapshot):
            return  # That job waits for this pod to end, so our runs may finish.
        state = trusted_state(snapshot, self._session.clock.best_guess(now))
        holder = state.holder if state else None
        if self._has_our_plan(snapshot):
            self.plan = snapshot.plan
        self.state = state or self.state
        self._holding = holder is not None and holder.id == self._me.id
        self._lease_observer.observe(None if self._holding else holder, snapshot.uid, now)
        if state and holder and self._holding:
            self._own_lease.confirm(holder)
            self._runs.keep_only(state.active, snapshot.version)
        elif self._may_reclaim(state, now):
            self._runs.forget_claims()
        else:
            self._own_lease.lose()
            self._runs.lose(snapshot.version)

    def _has_our_plan(self, snapshot: Snapshot) -> bool:
        return snapshot.plan is not None and snapshot.plan.job_uid == self._me.job_uid

    def _may_reclaim(self, state: State | None, now: Moment) -> bool:
        """The ledger was lost within our lease, so nobody else can have started anything."""
        recovered = state is None or (state.holder and state.holder.id == UNKNOWN_HOLDER)
        return bool(recovered) and self._runs.has_started_runs and self._own_lease.is_valid(now)

    def _process_actions(self, now: Moment) -> list[Action]:
        if self.plan is None or self.state is None:
            return []
        if self._runs.is_empty and not self._holding:
            return []
        valid = self._own_lease.is_valid(now)
        cut_off = not valid and self.plan.when_cut_off == "Stop"
        actions: list[Action] = [*self._runs.stops(self.plan, self.state, now, cut_off=cut_off)]
        may_start = (
            valid and now.reached(self._starts_from) and not self._hands_back(self.plan, now)
        )
        if (
            self._holding
            and may_start
            and (starts := self._runs.start_confirmed(self.plan, self.state))
        ):
            self._pod.on_start()
            actions += starts
        return actions

    def _hands_back(self, plan: Plan, now: Moment) -> bool:
        """Whether a claim that has not started is left to the next worker."""
        is_too_old = self._pod.is_expired(plan, now) and not self._runs.has_started_runs
        return self.stopping or is_too_old

    def _decide(self, now: Moment) -> Read | Write | None:
        snapshot, plan = self._session.snapshot, self.plan
        if snapshot is None or plan is None or self._belongs_to_another_job(snapshot):
            return self._recheck(now)
        if snapshot.plan is None and not self._holding and not self._runs.has_started_runs:
            return self._recheck(now)  # our last plan is out of date, so change nothing by it
        if plan.runs_in_jobs and not self._holding:
            return None  # the runs in the ledger are the controller's
        server_now = self._session.clock.best_guess(now)
        state = trusted_state(snapshot, server_now)
        state = state or recover(plan, snapshot, self.state, server_now)
        if any(run.job for run in state.active) and not self._holding:
            return None  # the controller follows the runs of an earlier Job mode until they end

        if (holder := state.holder) is not None and holder.id != self._me.id:
            if self._may_reclaim(state, now):
                state = self._runs.reinstate(plan, state)
            elif state != snapshot.state:
                return Write(self._timeout, snapshot, state)
            elif not self._lease_observer.has_lapsed and holder.pod_uid != self._me.pod_uid:
                self._is_waiting_for_rollout(plan, state, now)
                is_due = now.reached(self._lease_observer.next_read_at)
                return Read(self._timeout) if is_due else None
            elif holder.pod_uid == self._me.pod_uid and self._awaits_exit_cause(plan, state, now):
                return None

        state = self._runs.settle(plan, state, server_now, stopping=self._hands_back(plan, now))
        state = self._report_skew(self.notices.apply(state), now)
        if self._may_claim(plan, state, now):
            claim_now = partial(self._runs.claim, now=now.wall, pod=self._me.pod)
            state = self._pod.claim(plan, state, now, claim_now)
            if state == snapshot.state and (claim := self._claim_ahead(snapshot, plan, state, now)):
                return claim
        return self._commit(snapshot, state, now) or self._wait(plan, state, now)

    def _claim_ahead(
        self, snapshot: Snapshot, plan: Plan, state: State, now: Moment
    ) -> Write | None:
        """It commits to nothing: if the ledger changes before the slot, the write is refused."""
        is_idle = self._runs.is_empty and not state.active
        due = self._runs.next_due(plan, state, now.wall) if is_idle else None
        if due is None or not now.reached(now.mono_at(due) - CLAIM_LEAD):
            return None
        if not self._pod.is_fit(plan, state, Moment(due, now.mono_at(due))):
            return None
        claimed = replace(self._runs.claim(plan, state, due, self._me.pod), used_pod=None)
        if not claimed.active or not (write := self._commit(snapshot, claimed, now)):
            return None
        self._starts_from = now.mono_at(due)
        return replace(write, not_before=self._starts_from)

    def _belongs_to_another_job(self, snapshot: Snapshot) -> bool:
        return snapshot.plan is not None and not self._has_our_plan(snapshot)

    def _awaits_exit_cause(self, plan: Plan, state: State, now: Moment) -> bool:
        """A run that was killed with its worker for lack of memory has failed, and is retried."""
        exit = plan.worker_exit
        if self.stopping or plan.app_starts_runs:
            return False
        if all(exit and exit.ended_run(run) for run in state.active):
            return False
        longest = now.mono + min(EXIT_CAUSE_WAIT, plan.lease / 2)
        self._exit_cause_wait_until = min(self._exit_cause_wait_until, longest)
        return not now.reached(self._exit_cause_wait_until)

    def _may_claim(self, plan: Plan, state: State, now: Moment) -> bool:
        rolling_out = self._is_waiting_for_rollout(plan, state, now)
        held_back = self.stopping or plan.earlier_pods or self._runs.has_unlisted_processes
        is_able = (
            self.accepting and plan.mode == self._me.mode and not self._lacks_plan_or_clock(now)
        )
        sleeps = plan.asleep or self._me.pod_uid in plan.leaving_pods
        return is_able and not (rolling_out or held_back or sleeps or plan.revision_gone)

    def _lacks_plan_or_clock(self, now: Moment) -> bool:
        snapshot = self._session.snapshot
        return not (snapshot and snapshot.plan) or self._session.clock.is_skewed(now)

    def _is_waiting_for_rollout(self, plan: Plan, state: State, now: Moment) -> bool:
        """Claim nothing while a new pod waits for the active runs, and for one lease after.

        No longer, and only once: a controller that has died must not stop the job for good.
        """
        if plan.wanted_pod in ("", self._me.pod_hash):
            self._rollout_pod = ""
            return False
        if plan.wanted_pod != self._rollout_pod:
            self._rollout_pod, self._rollout_wait_until = plan.wanted_pod, math.inf
        if self._rollout_wait_until == math.inf and not state.active:
            self._rollout_wait_until = now.mono + plan.lease
        return not now.reached(self._rollout_wait_until)

    def _report_skew(self, state: State, now: Moment) -> State:
        """Report it once: a second worker with a good clock would remove the notice each time."""
        clock = self._session.clock
        was_reported = self._skew_reported or is_skew_reported(state)
        self._skew_reported = was_reported and clock.is_skewed(now)
        if self._skew_reported:
            return state
        return report_skew(state, self._clock_name, clock.skew(now))

    def _commit(self, snapshot: Snapshot, state: State, now: Moment) -> Write | None:
        """Hold the lease only while something runs, and write if anything has changed."""
        if not self._runs.needs_lease(state):
            state = replace(state, holder=None) if state.holder else state
            if state == snapshot.state:
                return None
            self._own_lease.end()
            return Write(self._timeout, snapshot, state)
        if state == snapshot.state and not now.reached(self._own_lease.renew_at):
            return None
        earlier = state.holder if state.holder and state.holder.id == self._me.id else None
        holder = Holder(
            unknown=earlier.unknown if earlier else "",
            id=self._me.id,
            pod=self._me.pod,
            pod_uid=self._me.pod_uid,
            lease=self._lease,
            renewals=self._own_lease.propose(now, self._lease),
            renewed=self._session.clock.best_guess(now),
        )
        self._runs.propose(state, snapshot.version)
        return Write(self._timeout, snapshot, replace(state, holder=holder))

    def _wait(self, plan: Plan, state: State, now: Moment) -> Read | None:
        if self._lacks_plan_or_clock(now):
            return self._recheck(now)
        warm_up_at = self._warm_up_at(self._due_at(plan, state, now))
        return Read(self._timeout) if now.reached(warm_up_at) else None

    def _due_at(self, plan: Plan, state: State, now: Moment) -> float:
        due = self._runs.next_due(plan, state, now.wall)
        return math.inf if due is None else now.mono_at(due)

    def _warm_up_at(self, due_at: float) -> float:
        is_cold = due_at - self._session.last_contact > WARM_FOR
        return due_at - WARM_UP_LEAD if is_cold else math.inf

    @property
    def _recheck_at(self) -> float:
        return self._session.last_contact + RECHECK_INTERVAL

    def _recheck(self, now: Moment) -> Read | None:
        return Read(self._timeout) if now.reached(self._recheck_at) else None
