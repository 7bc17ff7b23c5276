"""What the controller is told at its start."""

from dataclasses import dataclass, field
from pathlib import Path

from tickwarden.clusters.record import Settings
from tickwarden.controller.cronjob.watcher import CronJobOptions
from tickwarden.kube.cronjob_kinds import CRONJOB, WATCHED_FOR_CRONJOBS
from tickwarden.kube.kinds import WATCHED, WATCHED_CLUSTER_WIDE, Kind
from tickwarden.render.job import RenderSettings


@dataclass(frozen=True, kw_only=True)
class Options:
    kubeconfig: str | None
    context: str | None
    settings: RenderSettings
    namespaces: tuple[str, ...]  # none means all
    lease_namespace: str | None
    lease_name: str
    metrics_host: str | None
    metrics_port: int
    scheduledjobs: bool = True
    cronjob_zone: str = "UTC"  # for a CronJob that has none
    cronjobs: CronJobOptions | None = None  # None unless CronJobs are watched
    clusters: Settings = field(default_factory=Settings)
    notifications: Path | None = None  # the folder of the mounted Secret
    dashboard_url: str = ""


def watched_kinds(options: Options) -> list[Kind]:
    kinds: list[Kind] = [*WATCHED_FOR_CRONJOBS] if options.cronjobs else [CRONJOB]
    if options.scheduledjobs:
        return [*WATCHED, *kinds, *(() if options.namespaces else WATCHED_CLUSTER_WIDE)]
    return kinds
