"""`tickwarden takeover`: run the jobs of namespaces here, because their owner is gone."""

import click

from tickwarden.cli.options import ask, timeout_option, yes_option
from tickwarden.cli.screen import Screen, text
from tickwarden.cli.target import Target, with_target
from tickwarden.clusters.handover import NAMES_IN_A_PLAN, listed
from tickwarden.oncall.errors import OncallError
from tickwarden.oncall.ownership import Place, Reading, namespaces_of
from tickwarden.oncall.takeover import is_needed, take_over
from tickwarden.schedule.durations import format_duration
from tickwarden.schedule.instants import format_instant


@click.command("takeover")
@click.option("-A", "--all-namespaces", is_flag=True, help="Every namespace that has jobs.")
@click.option(
    "--force",
    is_flag=True,
    help="Where no store shows the owner. If the owner still runs, each slot then runs twice.",
)
@click.option("--dry-run", is_flag=True, help="Only show the plan.")
@yes_option
@timeout_option(
    help="How long to wait after the reservation ends. The controller then continues alone."
)
@with_target
def command(
    target: Target, all_namespaces: bool, force: bool, dry_run: bool, yes: bool, timeout: float
) -> None:
    """Run jobs in the current context, because the cluster that owns them is gone.

    With a store, it begins when the owner's last reservation has ended, and continues from the
    saved state in the store. If the owner is alive, use `tickwarden handover`.
    """
    cluster, screen = target.cluster, Screen()
    namespaces = namespaces_of(cluster) if all_namespaces else [target.namespace]
    found = {place: place.read() for place in (Place(cluster, each) for each in namespaces)}
    if not any(each.side.jobs for each in found.values()):
        raise OncallError(
            f"there is no job to take over in {cluster.context}; check -n and --context"
        )
    wanted = [place for place, each in found.items() if is_needed(each.side)]
    for place, each in found.items():
        _show_plan(screen, place, each)
    if not force and (bare := [p.namespace for p in wanted if not found[p].side.record.store]):
        raise OncallError(
            f"no store shows whether another cluster still runs the jobs in {listed(bare)}; make"
            " sure that none does, and add --force"
        )
    if dry_run:
        screen.say("This was a dry run: nothing was changed.")
        return
    if wanted and not yes:
        ask(f"Take over in context {cluster.context}?", to="take over")

    def report_wait(place: Place, until: float) -> None:
        heading = text(f"{place.namespace}: ", "bold")
        screen.say(heading, f"waiting for the reservation to end, at about {format_instant(until)}")

    failures = 0
    for place, result in take_over(wanted, timeout, report_wait, force=force):
        heading = text(f"{place.namespace}: ", "bold")
        if isinstance(result, str):
            failures += 1
            screen.say(heading, text("not taken over: ", "bold red"), result)
        else:
            screen.say(heading, f"{result.side.name} runs the jobs now")
            _show_result(screen, result)
    if failures:
        raise OncallError(f"{failures} of {len(wanted)} namespaces were not taken over")


def _show_plan(screen: Screen, place: Place, found: Reading) -> None:
    side, heading = found.side, text(f"{place.namespace}: ", "bold")
    if not is_needed(side):
        screen.say(heading, f"{side.name} already owns it")
        return
    jobs, record = listed(sorted(side.record.awaited or side.jobs), NAMES_IN_A_PLAN), side.record
    when = "when its reservation has ended" if record.store else "with no saved state from there"
    screen.say(heading, f"take over {jobs} from {record.other or 'its owner'}, {when}")


def _show_result(screen: Screen, found: Reading) -> None:
    if not (takeover := found.side.record.takeover):
        return
    screen.say(
        f"Slots until {format_instant(takeover.until)} may have run in the former owner. They do"
        " not run here, and each job's history shows them as unknown.",
        indent=2,
    )
    if takeover.copied:
        age = format_duration(max(round(found.side.now - takeover.copied), 1))
        screen.say(f"Saved state is from {format_instant(takeover.copied)}, {age} ago.", indent=2)
    else:
        screen.say("Saved state is what this cluster last had, which may be none.", indent=2)
    if takeover.missing:
        screen.warn(f"this cluster lacks {takeover.missing} of the former owner's jobs")
