"""A namespace's JobOwnership. The controller and the commands write it by compare-and-swap."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

from tickwarden.api import names
from tickwarden.api.objects import Object
from tickwarden.ledger.format.codec import Instant, LedgerError, Record, Slot, decode, encode
from tickwarden.schedule.instants import parse_instant

# A command that is at work says so this often. After PATIENCE, it is taken to have stopped.
HEARTBEAT = 60.0
PATIENCE = 180.0

# With no phase, the controller's settings decide. See status/cluster.py for the others.
Phase = Literal["", "Owning", "Giving", "Standby", "Lost"]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The chart's `clusters` values."""

    name: str = ""
    standby: bool = False
    store: str = ""
    failover_after: float | None = None
    reservation: float = 300.0


@dataclass(frozen=True, kw_only=True)
class Answer(Record):
    """The controller has read the record since `asked` got this number."""

    number: int
    cluster: str = ""
    standby: bool = False
    skew: float = 0.0  # between its clock and its API server's


@dataclass(frozen=True, kw_only=True)
class Takeover(Record):
    until: Slot  # the former owner may have run every slot up to here
    copied: Instant | None = None  # when it last copied saved state to the store
    missing: int = 0  # how many of its jobs this cluster lacks


@dataclass(frozen=True, kw_only=True)
class Ownership(Record):
    uid: str = ""  # the object's own, which a copy from a backup does not share
    phase: Phase = ""
    term: int = 0  # grows with each change of owner, so that no offer is accepted twice
    peer: str = ""  # the UID of the record on the other side of the latest handover
    other: str = ""  # for people: the name of the owner, or of that other side
    offers: int = 0  # how often this cluster has offered the namespace; see ranges.py
    first_offer: Instant = 0.0  # when it first did so, since any takeover; see requests.py
    awaited: tuple[str, ...] = ()  # the jobs whose latest state is not in this cluster
    takeover: Takeover | None = None

    # From a command:
    asked: int = 0
    attended: Instant = 0.0
    warms: bool = False  # workers get their pods, because a handover is coming
    wants: Literal["", "Takeover", "Force"] = ""

    # From the controller:
    answer: Answer | None = None
    refusal: str = ""  # of the latest takeover
    store: str = ""
    token: str = ""  # of our latest write to the store...
    next_token: str = ""  # ...and of one that may be on its way
    reserved: Slot = 0
    store_fault: str = ""
    store_fault_at: Instant | None = None
    unowned_at: Instant | None = None  # the store shows no owner that is alive
    takes_over_at: Slot | None = None  # as a command wants, unless the owner renews before then

    @property
    def is_answered(self) -> bool:
        return self.answer is not None and self.answer.number == self.asked

    def asking(self) -> "Ownership":
        return replace(self, asked=self.asked + 1)


def read_ownership(obj: Object) -> Ownership:
    """A copy, or one that cannot be read, owns nothing."""
    metadata, spec = obj["metadata"], dict(obj.get("spec") or {})
    lost = Ownership(
        uid=metadata["uid"], phase="Lost", unowned_at=parse_instant(metadata["creationTimestamp"])
    )
    awaited = spec.pop("awaited", [])  # It can be longer than the codec allows.
    try:
        record = decode(Ownership, spec, "spec")
    except LedgerError:
        return lost
    if type(awaited) is not list or any(type(name) is not str for name in awaited):
        return lost
    if record.uid != lost.uid:
        return replace(lost, term=record.term) if record.phase else Ownership(uid=lost.uid)
    return replace(record, awaited=tuple(awaited)) if record.phase in get_args(Phase) else lost


def new_object(namespace: str) -> Object:
    return {
        "apiVersion": names.API_VERSION,
        "kind": names.OWNERSHIP_KIND,
        "metadata": {"namespace": namespace, "name": names.OWNERSHIP_NAME},
        "spec": {},
    }


def with_ownership(obj: Object, record: Ownership) -> Object:
    return obj | {"spec": encode(record)}
