"""The command line of `hack/chaos/run`."""

import contextlib
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from hack.chaos.features.kinds import FEATURES
from hack.chaos.gates import gate_violations
from hack.chaos.judge import Evidence, violations
from hack.chaos.nodes.cases import NODE_FAULTS
from hack.chaos.nodes.judge import node_violations
from hack.chaos.nodes.trial import NodeTrial
from hack.chaos.plan import FAULTS
from hack.chaos.policies import POLICIES
from hack.chaos.report import node_report, report, verdict
from hack.chaos.trial import Trial
from tests.support.install import Install
from tests.support.jobs import Jobs
from tests.support.kube import Kube, manifest
from tests.support.record import NodeRecords
from tests.support.tools import ROOT, exported, scope, unique_name


@click.command(context_settings={"show_default": True})
@click.option("--seed", default=1, help="Decides the order, timing and length of the faults.")
@click.option("--jobs", "count", default=len(POLICIES), type=click.IntRange(1, len(POLICIES)))
@click.option("--rounds", default=21, type=click.IntRange(0, 1000), help="Faults for each job.")
@click.option(
    "--without", multiple=True, type=click.Choice(FAULTS + NODE_FAULTS), help="Leave a fault out."
)
@click.option("--limit", default=900, type=click.IntRange(1), help="Seconds for the pods' faults.")
def main(seed: int, count: int, rounds: int, without: tuple[str, ...], limit: int) -> None:
    """Inject faults into jobs on the test cluster, and judge what the jobs record.

    If the cluster has three nodes, the faults of whole nodes follow. `--rounds 0` runs only those.
    """
    kubeconfig = Path(exported("KUBECONFIG"))
    if not (kubeconfig.is_file() and (kube := Kube(kubeconfig)).is_ready()):
        raise click.ClickException("no test cluster is up: run 'make up'")
    system = f"{scope() or 'tickwarden'}-system"
    if not kube.list("Deployment", system):
        raise click.ClickException(f"no controller is installed in {system}: run 'make up'")
    install, problems = Install(kube, system), []
    has_nodes = len(kube.list("Node", None)) >= 3 and not scope()
    if not has_nodes:
        advice = "The faults of whole nodes need: make down; CLUSTER_NODES=3 make chaos"
        if not rounds:
            raise click.ClickException(advice)
        click.echo(advice)
    if rounds:
        problems += _hit_pods(install, seed, count, rounds, set(FAULTS) - set(without), limit)
    for fault in NODE_FAULTS if has_nodes else ():
        problems += [] if fault in without else _hit_node(install, fault)
    click.echo(verdict(problems))
    sys.exit(1 if problems else 0)


@contextlib.contextmanager
def _new_jobs(kube: Any) -> Iterator[Any]:
    with contextlib.ExitStack() as cleanup:
        namespace = scope() or unique_name("chaos")
        if not scope():
            kube.create(manifest("Namespace", namespace))
            cleanup.callback(kube.delete, "Namespace", None, namespace)
        jobs = Jobs(kube, namespace, NodeRecords(kube))
        cleanup.callback(jobs.delete_all)
        yield jobs


def _hit_pods(
    install: Any, seed: int, count: int, rounds: int, faults: set[str], limit: int
) -> list[str]:
    click.echo(f"Seed {seed}: {rounds} faults for each of {count} jobs")
    began = time.monotonic()
    with _new_jobs(install.kube) as jobs, contextlib.ExitStack() as cleanup:
        features = {name: make(jobs, cleanup) for name, make in FEATURES.items() if name in faults}
        trial = Trial(jobs, install, POLICIES[:count], features)
        evidence = trial.run(seed, rounds, faults, limit)
        spans = trial.gated.spans()
        records = {"group": "".join(f"{span}\n" for span in spans)}
        for fault, feature in features.items():
            records[fault] = feature.job.record.text()
            trial.problems += (f"{fault}: {problem}" for problem in feature.violations())
    click.echo(
        f"Took {time.monotonic() - began:.0f} s. The evidence is in {_save(evidence, records)}\n"
    )
    click.echo(report(trial.injected, evidence, spans))
    in_group = [f"group: {problem}" for problem in gate_violations(spans)]
    return [*trial.problems, *_violations(evidence), *in_group]


def _hit_node(install: Any, fault: str) -> list[str]:
    with _new_jobs(install.kube) as jobs:
        try:
            played = NodeTrial(jobs, install, fault).run()
        except AssertionError as error:  # Something that was awaited did not happen.
            return [f"{fault}: {error}"]
    evidence = list(played.evidence.values())
    click.echo(f"{node_report(played)}\nThe evidence is in {_save(evidence, {})}\n")
    return [f"{fault}: {each}" for each in (*_violations(evidence), *node_violations(played))]


def _violations(evidence: list[Evidence]) -> list[str]:
    return [f"{each.policy.name}: {problem}" for each in evidence for problem in violations(each)]


def _save(evidence: list[Evidence], records: dict[str, str]) -> Path:
    folder: Path = ROOT / ".build/chaos" / time.strftime("%Y%m%dT%H%M%S")
    folder.mkdir(parents=True, exist_ok=True)
    for each in evidence:
        lines = [
            *(" ".join(map(str, line)) for line in (*each.hits, *each.marks)),
            *(f"reported {attempt} {result}" for attempt, result in sorted(each.results.items())),
            f"reported Missed {sorted(each.missed)}\n",
        ]
        (folder / f"{each.policy.name}.txt").write_text("\n".join(lines))
    for name, text in records.items():
        (folder / f"{name}.txt").write_text(text)
    return folder


main(prog_name="hack/chaos/run")
