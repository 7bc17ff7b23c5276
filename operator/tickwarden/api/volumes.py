"""What Kubernetes allows for a volume."""

from tickwarden.api.objects import Object


def is_shareable(claim: Object | None) -> bool:
    """Whether pods on two nodes can mount this PersistentVolumeClaim at the same time."""
    match claim:
        case {"spec": {"accessModes": list(modes)}}:
            return "ReadWriteMany" in modes or modes == ["ReadOnlyMany"]
    return False
