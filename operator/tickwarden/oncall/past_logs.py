"""The output of a run that may be older than the ledger, or may be a CronJob's."""

import contextlib
from collections.abc import Callable

from tickwarden.api.objects import Object, key_of
from tickwarden.cronjobs.output import output_key
from tickwarden.kube.kinds import OUTPUT
from tickwarden.ledger.format.output import MAX_KEPT, KeptOutput, first_failure, kept_outputs
from tickwarden.ledger.format.state import Run
from tickwarden.oncall.errors import ForbiddenError, NotFoundError, NotInstalledError, PodGoneError
from tickwarden.oncall.histories import Past, time_of
from tickwarden.oncall.logs import Output, Selection, Warn, run_output
from tickwarden.oncall.requests import RequestView
from tickwarden.oncall.runs import run_title

Choose = Callable[[list[Run]], Run]


def find_run(past: Past, choose: Choose, warn: Warn) -> Run:
    """It reads the history and the kept output only if no ledger has the run."""
    with contextlib.suppress(NotFoundError):
        if past.observed:
            return choose(past.live_runs)
    runs = past.runs(warn)
    # A history is written in batches, so the latest failure may be only in the kept output.
    with contextlib.suppress(NotFoundError, ForbiddenError):
        failures = [each for each in _kept(past) if each.failed_after is not None]
        runs += [_run_of(each) for each in failures if not any(map(each.is_of, runs))]
    return choose(sorted(runs, key=time_of, reverse=True))


def find_first_failure(past: Past) -> Run:
    if not (kept := first_failure(_kept(past))):
        raise NotFoundError(f"no failure's output was kept. {_what_is_kept(past)}")
    return next((run for run in past.live_runs if kept.is_of(run)), _run_of(kept))


def title_of(past: Past, run: Run, request: RequestView | None) -> str:
    return (
        run_title(past.cluster, past.observed, run, request) if past.observed else f"Job {run.job}"
    )


def past_output(past: Past, run: Run, wanted: Selection, warn: Warn) -> Output:
    try:
        return run_output(past.cluster, _owner(past), run, wanted, warn)
    except PodGoneError as error:
        raise NotFoundError(f"{error}. {_what_is_kept(past)}") from None


def _what_is_kept(past: Past) -> str:
    which = f"the latest {MAX_KEPT} and the first after a success"
    if past.cronjob and not past.cronjob.settings.keeps_output:
        return 'The CronJob has the annotation tickwarden.dev/keep-output: "false"'
    if past.cronjob:
        return f"With the chart's cronJobs.keepOutput, failed runs keep their output: {which}"
    plan = past.observed.plan if past.observed else None
    keep = plan.keep_output if plan else "Failed"
    if keep == "None":
        return "The job's output.keep is None"
    return f"Of {keep.lower()} runs, {which} keep their output"


def _owner(past: Past) -> Object:
    """A CronJob's runs are read like those of Job mode."""
    if past.observed:
        return past.observed.job
    if not past.cronjob:
        raise NotFoundError(f"the job {past.key} was deleted, and its output with it")
    metadata = output_key(past.key)._asdict() | {"uid": past.cronjob.cronjob.uid}
    return {"metadata": metadata, "spec": {"mode": "Job"}}


def _kept(past: Past) -> list[KeptOutput]:
    owner = _owner(past)
    with contextlib.suppress(NotInstalledError):
        return kept_outputs(past.cluster.get(OUTPUT, key_of(owner)), owner["metadata"]["uid"])
    return []


def _run_of(kept: KeptOutput) -> Run:
    return Run(
        slot=kept.slot,
        request=kept.request,
        attempt=kept.attempt,
        check=kept.check,
        job=kept.job,
        result="Failed",
        ended=kept.ended,
    )
