"""`tickwarden handover`: move the jobs of namespaces to another cluster."""

import shlex
from dataclasses import replace

import click

from tickwarden.cli.messages import warn
from tickwarden.cli.options import ask, timeout_option, yes_option
from tickwarden.cli.screen import Screen, text
from tickwarden.cli.target import Target, with_target
from tickwarden.clusters.handover import NAMES_IN_A_PLAN, Done, Refused, listed
from tickwarden.oncall.errors import OncallError, UnreachableError
from tickwarden.oncall.handover import Move, run_moves
from tickwarden.oncall.handover_checks import Rehearsal, Survey, survey
from tickwarden.oncall.ownership import Place, namespaces_of


@click.command("handover")
@click.option("--to", required=True, metavar="CONTEXT", help="The cluster that gets the jobs.")
@click.option("-A", "--all-namespaces", is_flag=True, help="Every namespace that has jobs.")
@click.option("--dry-run", is_flag=True, help="Only show the plan. It tries no pod.")
@yes_option
@click.option(
    "--pod-check/--no-pod-check",
    default=True,
    help="Refuse if a job's pod cannot start in the target.  [default: refuse]",
)
@timeout_option(help="How long to wait at one step. The wait for a run to end has no limit.")
@with_target
def command(
    target: Target,
    to: str,
    all_namespaces: bool,
    dry_run: bool,
    yes: bool,
    pod_check: bool,
    timeout: float,
) -> None:
    """Move jobs from the current context to another, so that no slot runs in both.

    It checks the target, shows its plan and asks first. Saved state, history, retries and requests
    go with the jobs. If the command is stopped, run it again, in either direction.
    """
    source, other = target.cluster, replace(target, context=to).cluster
    if source.server == other.server:
        raise OncallError(f"--to {to} is the cluster that the jobs come from; name the other one")
    try:
        namespaces = namespaces_of(source) if all_namespaces else [target.namespace]
        surveys = [
            survey(Place(source, n), Place(other, n), try_pods=pod_check) for n in namespaces
        ]
    except UnreachableError as error:
        raise OncallError(f"{error}. If the owner is gone, use `tickwarden takeover`") from None
    screen = Screen()
    if not any(each.old.side.jobs or each.has_begun for each in surveys):
        where = source.context if all_namespaces else f"{target.namespace} of {source.context}"
        raise OncallError(f"there is no job to hand over in {where}; check -n and --context")
    for each in surveys:
        _show_plan(screen, each)
    _refuse_faults(screen, surveys)
    if dry_run:
        screen.say("This was a dry run: nothing was changed, and no pod was tried.")
        return
    if not yes and not all(each.is_done for each in surveys):
        ask(f"Hand over from {source.context} to {to}?", to="follow this plan")

    def report(namespace: str, says: str) -> None:
        screen.say(f"{namespace}: {says}")

    fresh = [each for each in surveys if not each.has_begun]
    if not Rehearsal(fresh, report).run(timeout, try_pods=pod_check):
        _refuse_faults(screen, fresh)
    results = _move([Move(each.source, each.target, report) for each in surveys], timeout)
    stopped = {name: each for name, each in results.items() if isinstance(each, Refused)}
    for name, result in stopped.items():
        screen.say(text(f"{name}: ", "bold"), text("not finished: ", "bold red"), result.says)
    if stopped:
        raise OncallError(
            f"{len(stopped)} of {len(results)} namespaces are not finished, and their jobs may run"
            " in neither cluster; run this command again, in either direction"
        )
    _show_end(screen, target, to, surveys[0], "-A" if all_namespaces else f"-n {namespaces[0]}")


def _move(moves: list[Move], timeout: float) -> dict[str, Done | Refused]:
    try:
        return run_moves(moves, timeout)
    except KeyboardInterrupt:
        raise OncallError(
            "the handover was interrupted, and jobs may run in neither cluster; run this command"
            " again, in either direction"
        ) from None


def _show_plan(screen: Screen, found: Survey) -> None:
    old, new, name = found.old.side, found.new.side, found.source.namespace
    heading = text(f"{name}: ", "bold")
    if found.is_done:
        screen.say(heading, f"{new.name} already owns it")
    elif old.owns and new.record.phase == "Owning":
        screen.say(heading, f"both clusters own it. {old.name} stops, and {new.name} continues")
    elif found.has_begun:
        screen.say(heading, f"finish the handover from {old.name} to {new.name}")
    else:
        jobs = listed(sorted(old.jobs), NAMES_IN_A_PLAN)
        screen.say(heading, f"hand over {jobs} from {old.name} to {new.name}")
    running = [job for job, it in sorted(old.jobs.items()) if it.state and it.state.active]
    staying = sorted(found.old.jobs.keys() - old.jobs.keys())
    notes = [
        running and f"Running now, and moved when the run ends: {listed(running)}.",
        staying and f"Not moved, because of spec.everyCluster: {listed(staying)}.",
        found.requests
        and f"Open requests: {found.requests}. Those that have not begun are created again in"
        f" {new.name}. One that has begun ends after its present attempt.",
    ]
    for note in filter(None, notes):
        screen.say(str(note), indent=2)
    warn(name, *found.warnings)


def _refuse_faults(screen: Screen, surveys: list[Survey]) -> None:
    for each in surveys:
        for fault in each.faults:
            heading = text(f"{each.source.namespace}: ", "bold")
            screen.say(heading, text("cannot be handed over: ", "bold red"), fault)
    if count := sum(bool(each.faults) for each in surveys):
        raise OncallError(f"{count} of {len(surveys)} namespaces cannot be handed over; none moved")


def _show_end(screen: Screen, target: Target, to: str, found: Survey, scope: str) -> None:
    old, new = found.old.side, found.new.side
    screen.say(text(f"{new.name} runs the jobs now. ", "bold green"), "To go back:")
    back = f"tickwarden handover --to {shlex.quote(found.source.cluster.context)} {scope}"
    screen.command(replace(target, context=to).aimed(back))
    answer = old.record.answer
    if not (old.record.store or (answer and answer.standby)):
        screen.say(
            f"If {old.name} stays, set clusters.name and clusters.standby=true there, or it will"
            " own each new namespace. Do not roll it back to release 0.2.0, which runs every job."
        )
