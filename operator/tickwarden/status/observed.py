"""Everything known about one job at one moment: the input of the pure decisions."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from tickwarden.api.objects import Key, Object, key_of
from tickwarden.ledger.format.codec import LedgerError
from tickwarden.ledger.format.group import GroupState
from tickwarden.ledger.format.plan import Plan, encode_plan
from tickwarden.ledger.format.reasons import COUNTED, has_failed
from tickwarden.ledger.format.snapshot import Snapshot
from tickwarden.ledger.format.state import MAX_MESSAGE, Run, State, decode_state
from tickwarden.ledger.rules.recovery import trusted_state
from tickwarden.render.references import Reference
from tickwarden.schedule.instants import parse_instant
from tickwarden.status.persisted import CLOCK_TOLERANCE, PersistedState, note_missed, note_start
from tickwarden.status.pods import may_run
from tickwarden.status.times import zone_or_utc, zoned


@dataclass(frozen=True)
class ReconcileFailure:
    """How a failed step shows in the job's conditions and Events, and whether to try again."""

    reason: str
    message: str
    stalled: bool = False
    retry: bool = True
    # A temporary failure says nothing about the job, so its conditions stay as they are.
    temporary: bool = False


@dataclass(frozen=True, kw_only=True)
class Observed:
    now: float
    job: Object
    persisted: PersistedState
    deployment: Object | None = None  # as trimmed for the cache, like the pods
    pods: list[Object] = field(default_factory=list)  # all with the job's label
    requests: list[Object] = field(default_factory=list)  # those that are not closed
    batch_jobs: list[Object] = field(default_factory=list)
    ledger: Object | None = None
    state: State | None = None
    state_fault: str = ""  # why the ledger's state cannot be read
    # The jobs that it runs after, and those that they run after. None if there is no such job.
    upstream: dict[str, "Observed | None"] = field(default_factory=dict)
    group: GroupState | None = None  # who has the places of its concurrency group

    # What the steps of a reconcile have found out:
    failure: ReconcileFailure | None = None
    roll_waits_for: str = ""
    claims_wait_for: str = ""
    lost_pods: list[Object] = field(default_factory=list)  # on a lost node, with no run to protect
    missing: list[Reference] = field(default_factory=list)  # of what its pods need
    warnings: dict[str, str] = field(default_factory=dict)  # Events, by a Job's or pod's UID

    # What only a user's command knows:
    hidden: list[str] = field(default_factory=list)  # the plurals of what the user may not read
    unusable_calendars: list[str] = field(default_factory=list)  # missing or invalid
    holiday_names: dict[str, Mapping[int, str]] = field(default_factory=dict)

    @property
    def key(self) -> Key:
        return key_of(self.job)

    @property
    def uid(self) -> str:
        uid: str = self.job["metadata"]["uid"]
        return uid

    @property
    def status(self) -> Object:
        status: Object = self.job.get("status", {})
        return status

    @property
    def generation(self) -> int:
        generation: int = self.job["metadata"]["generation"]
        return generation

    @property
    def is_new_generation(self) -> bool:
        return self.status.get("observedGeneration") != self.generation

    @property
    def plan(self) -> Plan | None:
        """The plan in force, which an invalid spec leaves as it was."""
        return self.persisted.accepted.plan if self.persisted.accepted else None

    @property
    def written_plan(self) -> Plan | None:
        """The plan in force, once the ledger has it, so that a worker's next write obeys it."""
        is_written = self.plan and (self.ledger or {}).get("spec") == encode_plan(self.plan)
        return self.plan if is_written else None

    @property
    def stands_by(self) -> bool:
        """Something else runs the job's slots."""
        return self.plan is not None and self.plan.owned.stands_by(self.now)

    def workers(self) -> list[Object]:
        """The pods that may still run something, those of an earlier job of this name included."""
        return [pod for pod in self.pods if may_run(pod, self.now) and pod["jobUid"]]

    def at(self, instant: float) -> str:
        """For a message, in the job's own time zone."""
        zone = self.plan.schedule.zone if self.plan else zone_or_utc(self.job["spec"]["timeZone"])
        return zoned(instant, zone)

    def has_failed(self, run: Run) -> bool:
        return has_failed(
            run, replaced_is_success=bool(self.plan and self.plan.replaced_is_success)
        )

    def believed(self, instant: float | None) -> float | None:
        """An instant at which the ledger says something happened, unless it is yet to come."""
        return instant if instant is not None and instant <= self.now + CLOCK_TOLERANCE else None

    def last_success(self) -> float | None:
        success = self.state.last_success if self.state else None
        return self.believed(success.ended) if success else None

    def worker_notice(self) -> tuple[str, str]:
        """The reason and message of what the worker has to say, or two empty strings."""
        notice = self.state.notice if self.state else None
        return (notice.reason, notice.message[:MAX_MESSAGE]) if notice else ("", "")

    def totals(self) -> dict[str, int]:
        """Finished runs by result, without any key that the job made up."""
        counted = self.state.totals if self.state else {}
        return {each: counted[each] for each in COUNTED if each in counted}

    def with_ledger(self, ledger: Object | None) -> Self:
        state, fault = None, ""
        if ledger and ledger.get("state"):
            try:
                state = decode_state(ledger["state"])
            except LedgerError as error:
                fault = str(error)
        persisted = note_missed(note_start(self.persisted, state, self.now), state, self.now)
        return replace(self, ledger=ledger, state=state, state_fault=fault, persisted=persisted)

    def snapshot(self, plan: Plan | None) -> Snapshot:
        """The ledger, which must exist, as the ledger's rules take it."""
        metadata = (self.ledger or {})["metadata"]
        return Snapshot(
            uid=metadata["uid"],
            version=metadata["resourceVersion"],
            created=parse_instant(metadata["creationTimestamp"]),
            plan=plan,
            state=self.state,
            state_problem=self.state_fault or "state: missing",
        )

    def trusted_state(self) -> State | None:
        """None if there is no ledger, or if a worker has to recover it first."""
        return trusted_state(self.snapshot(self.plan), self.now) if self.ledger else None

    def with_persisted(self, **changes: Any) -> Self:
        return replace(self, persisted=replace(self.persisted, **changes))
