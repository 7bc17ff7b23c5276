"""What the controller notes in a job about the cluster that owns it. See clusters/."""

from dataclasses import dataclass
from typing import Literal

from tickwarden.ledger.format.codec import Instant

# The codes of the two problems, and their causes in `why`.
NO_OWNER = "NoOwner"
STORE_UNREACHABLE = "StoreUnreachable"

# Awaited: this cluster owns the namespace, and the job's state has not arrived.
# Giving: it has offered the namespace to another, which has not accepted yet.
# Lost: its record of ownership was deleted or damaged, or is a copy from a backup.
Role = Literal["Owner", "Awaited", "Giving", "Standby", "Lost"]


@dataclass(frozen=True, kw_only=True)
class Standing:
    role: Role
    cluster: str = ""  # this cluster's name
    other: str = ""  # the owner's name or, in a handover, that of the other side
    recorded: bool = False  # a record decided the role, so the loss of that record stops the job
    unowned_at: Instant | None = None
    takes_over_at: Instant | None = None
    store_fault: str = ""
    store_fault_at: Instant | None = None

    @property
    def takes_requests(self) -> bool:
        return self.role in ("Owner", "Awaited")
