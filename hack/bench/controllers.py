"""The CPU for one run: of our two replicas in Job mode, and of the controller manager.

They take turns within each minute, because the machine's speed changes from minute to minute.
"""

import contextlib
import statistics
import time
from pathlib import Path
from typing import NamedTuple

from hack.bench import contenders
from hack.bench.cost import JOBS, OUR_USER, fill_job_histories, set_schedule, successes
from hack.bench.stage import Object, Stage, sleep_until_second, stage_on
from tests.support.jobs import NEVER_SOON
from tests.support.kube import Kube

ROUNDS = 3
BEFORE = 4  # Jobs are created ahead of their slot.
BUSY_SECONDS = 23
IDLE_SECONDS = 5


class _Turn(NamedTuple):
    second: int
    word: str  # from the command line of its processes


TURNS = {"CronJob": _Turn(0, "kube-controller-manager"), "Job": _Turn(30, "--worker-image")}


def measure(kube: Kube) -> Object:
    busy: dict[str, list[float]] = {name: [] for name in TURNS}
    idle: dict[str, list[float]] = {name: [] for name in TURNS}
    writes = []
    with stage_on(kube) as stage:
        contenders.add_jobs(stage, JOBS, "Job", NEVER_SOON)
        stage.wait_ready()
        fill_job_histories(stage)
        sleep_until_second(TURNS["Job"].second + 10)
        before = sum(successes(stage))
        set_schedule(stage, f"{TURNS['Job'].second} * * * * *")
        contenders.add_cronjobs(stage, JOBS, keep=0)
        sleep_until_second(60 - BEFORE - 1)
        for _ in range(ROUNDS):
            stage.audit.reset()
            for name, turn in TURNS.items():
                sleep_until_second((turn.second - BEFORE) % 60)
                busy[name].append(_cpu_over(stage, BUSY_SECONDS)[name])
                for each, seconds in _cpu_over(stage, IDLE_SECONDS).items():
                    idle[each].append(seconds * BUSY_SECONDS / IDLE_SECONDS)
            writes.append(len(stage.audit.writes(namespace=stage.namespace, user=OUR_USER)) / JOBS)
        if (runs := sum(successes(stage)) - before) != JOBS * ROUNDS:
            raise RuntimeError(f"expected {JOBS * ROUNDS} runs, and saw {runs}")
    figures = {name: _per_run(busy[name], idle[name]) for name in TURNS}
    return figures | {"our_writes_a_run": statistics.median(writes), "writes_by_round": writes}


def _per_run(busy: list[float], idle: list[float]) -> Object:
    rounds = [round(1000 * (each - statistics.median(idle)) / JOBS, 1) for each in busy]
    if min(rounds) <= 0:
        raise RuntimeError(f"a controller used more CPU when idle ({idle}) than when busy ({busy})")
    return {"cpu_ms_a_run": statistics.median(rounds), "rounds": rounds}


def _cpu_over(stage: Stage, seconds: float) -> dict[str, float]:
    before = _cpu_seconds(stage)
    time.sleep(seconds)
    return {name: after - before[name] for name, after in _cpu_seconds(stage).items()}


def _cpu_seconds(stage: Stage) -> dict[str, float]:
    used = dict.fromkeys(TURNS, 0.0)
    for members in stage.cpu_group().rglob("cgroup.procs"):
        with contextlib.suppress(OSError):
            for process in (Path("/proc", pid) for pid in members.read_text().split()):
                line = (process / "cmdline").read_text()
                for name in (name for name, turn in TURNS.items() if turn.word in line):
                    clocks = process.glob("task/*/schedstat")
                    used[name] += sum(int(clock.read_text().split()[0]) for clock in clocks) / 1e9
    return used
