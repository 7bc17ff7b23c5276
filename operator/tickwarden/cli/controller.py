"""`tickwarden controller`: run the controller, in a pod or against a kubeconfig."""

import asyncio
import re
from pathlib import Path
from typing import Any

import click

from tickwarden.cli.options import duration_or_none, zone_or_none
from tickwarden.cli.services import base_url, check_names, set_up_logging
from tickwarden.clusters.record import Settings
from tickwarden.clusters.stored import MAX_RESERVATION
from tickwarden.controller import app
from tickwarden.controller.cronjob.watcher import CronJobOptions
from tickwarden.controller.options import Options
from tickwarden.kube.errors import StartupError
from tickwarden.render.job import RenderSettings

# It has no place for a password, because messages show it.
STORE_URL = r"(s3|gs|az)://[A-Za-z0-9][-A-Za-z0-9_.]*(/[-A-Za-z0-9_][-A-Za-z0-9_.]*)*"
MIN_RESERVATION = 10.0


@click.command("controller")
@click.option(
    "--worker-image",
    default="",
    metavar="REF",
    help="Tickwarden's own image, from which the worker is copied into each job's pod. Required,"
    " except with --no-scheduledjobs.",
)
@click.option(
    "--worker-image-pull-policy",
    type=click.Choice(["Always", "IfNotPresent", "Never"]),
    default="IfNotPresent",
    show_default=True,
    help="The pull policy of that image.",
)
@click.option(
    "--worker-image-pull-secret",
    "pull_secrets",
    multiple=True,
    metavar="NAME",
    help="A Secret, in each job's namespace, to pull that image with. May be repeated.",
)
@click.option(
    "--kubeconfig",
    type=click.Path(exists=True, dir_okay=False),
    help="Use this kubeconfig instead of the pod's service account.",
)
@click.option("--context", metavar="NAME", help="Use this context of the kubeconfig.")
@click.option(
    "-n",
    "--namespace",
    "namespaces",
    multiple=True,
    metavar="NAME",
    callback=check_names,
    help="Watch only this namespace. May be repeated.  [default: all]",
)
@click.option(
    "--lease-namespace",
    metavar="NAME",
    callback=check_names,
    help="Where the replicas elect a leader.  [default: the pod's namespace, or else the first"
    " --namespace, or else default]",
)
@click.option(
    "--lease-name",
    default="tickwarden-controller",
    show_default=True,
    metavar="NAME",
    callback=check_names,
    help="The Lease's name. Installs that share a lease namespace each need their own.",
)
@click.option(
    "--scheduledjobs/--no-scheduledjobs",
    default=True,
    help="Run ScheduledJobs, or only watch CronJobs.  [default: run them]",
)
@click.option("--watch-cronjobs", is_flag=True, help="Also watch Kubernetes' own CronJobs.")
@click.option(
    "--cronjob-time-zone",
    default="UTC",
    show_default=True,
    metavar="ZONE",
    callback=zone_or_none,
    help="The time zone of kube-controller-manager, which applies to CronJobs without a timeZone.",
)
@click.option(
    "--cronjob-role",
    metavar="NAME",
    help="The ClusterRole, or with --namespace the Role, whose deletion also deletes every"
    " CronJobWatch.",
)
@click.option(
    "--keep-cronjob-output",
    is_flag=True,
    help="Read the logs of watched CronJobs' failed runs, and keep their ends.",
)
@click.option(
    "--notifications-dir",
    "notifications",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder with the files apprise.conf and heartbeat-url. Changes apply with no restart.",
)
@click.option(
    "--dashboard-url",
    default="",
    metavar="URL",
    callback=base_url,
    help="The address of the team's dashboard, to which notifications then link.",
)
@click.option(
    "--cluster-name",
    metavar="NAME",
    callback=check_names,
    help="This cluster's name, where several have the same jobs.",
)
@click.option("--standby", is_flag=True, help="Own no namespace until it is handed over.")
@click.option(
    "--store",
    default="",
    metavar="URL",
    help="Reserve each namespace in this bucket: s3://, gs:// or az://BUCKET/PREFIX.",
)
@click.option(
    "--failover-after",
    metavar="DURATION",
    callback=duration_or_none,
    help="Take over from an owner that has not renewed its reservation for this long.",
)
@click.option(
    "--reservation",
    default="5m",
    show_default=True,
    metavar="DURATION",
    callback=duration_or_none,
    help="How far ahead the owner reserves slots in the store.",
)
@click.option("--metrics-host", metavar="ADDRESS", help="Listen here.  [default: everywhere]")
@click.option(
    "--metrics-port",
    type=click.IntRange(1, 65535),
    default=8080,
    show_default=True,
    help="The port of /metrics, /livez and /readyz.",
)
@click.option(
    "-v", "--verbose", is_flag=True, help="Also log write conflicts and other routine retries."
)
def command(
    worker_image: str,
    worker_image_pull_policy: str,
    pull_secrets: tuple[str, ...],
    namespaces: tuple[str, ...],
    scheduledjobs: bool,
    watch_cronjobs: bool,
    cronjob_time_zone: str,
    cronjob_role: str | None,
    keep_cronjob_output: bool,
    cluster_name: str | None,
    standby: bool,
    store: str,
    failover_after: float | None,
    reservation: float,
    verbose: bool,
    **passed_on: Any,  # the options that `Options` takes as they are
) -> None:
    """Run the controller.

    It uses its pod's service account, and reads a kubeconfig only when given --kubeconfig or
    --context.
    """
    if scheduledjobs and not worker_image:
        raise click.UsageError("Missing option '--worker-image'.")
    watch_cronjobs |= not scheduledjobs
    clusters = Settings(
        name=cluster_name or "",
        standby=standby,
        store=store.rstrip("/"),
        failover_after=failover_after,
        reservation=reservation,
    )
    _check_clusters(clusters, scheduledjobs)
    set_up_logging(verbose)
    cronjobs = CronJobOptions(cronjob_time_zone, cronjob_role, keep_cronjob_output)
    options = Options(
        settings=RenderSettings(worker_image, worker_image_pull_policy, pull_secrets),
        namespaces=tuple(dict.fromkeys(namespaces)),
        scheduledjobs=scheduledjobs,
        cronjob_zone=cronjob_time_zone,
        cronjobs=cronjobs if watch_cronjobs else None,
        clusters=clusters,
        **passed_on,
    )
    try:
        asyncio.run(app.run(options))
    except StartupError as error:
        raise click.ClickException(str(error)) from error


def _check_clusters(clusters: Settings, scheduledjobs: bool) -> None:
    is_shared = clusters.standby or clusters.store
    if is_shared and not clusters.name:
        raise click.UsageError("--standby and --store need --cluster-name.")
    if is_shared and not scheduledjobs:
        raise click.UsageError("--standby and --store apply only to ScheduledJobs.")
    if clusters.store and not re.fullmatch(STORE_URL, clusters.store):
        raise click.UsageError("Write --store as s3://, gs:// or az://BUCKET/PREFIX.")
    if clusters.failover_after and not clusters.store:
        raise click.UsageError("--failover-after needs --store.")
    if not MIN_RESERVATION <= clusters.reservation <= MAX_RESERVATION:
        raise click.UsageError("--reservation must be from 10s to 1h.")
