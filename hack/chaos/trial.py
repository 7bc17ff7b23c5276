"""One run: start the jobs, hit them side by side, let them recover, and gather the evidence."""

import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import Any

from urllib3.exceptions import HTTPError

from hack.chaos import faults
from hack.chaos.features.base import Feature
from hack.chaos.gates import GATE_FAULTS, GatedJobs
from hack.chaos.judge import Evidence, Hit
from hack.chaos.plan import (
    LEADER_FAULTS,
    ROUND_SECONDS,
    SHARED_FAULTS,
    Step,
    faults_for,
    job_steps,
    shared_steps,
)
from hack.chaos.policies import Policy
from hack.chaos.subject import Subject
from tests.support.kube import ApiError

RECOVERY_SECONDS = 90
KUBERNETES_SECONDS = 240
POLL_SECONDS = 0.7
HISTORY_SECONDS = 10
# What the faults themselves cause in this program's own requests.
_PASSING = (ApiError, HTTPError, faults.FaultError)


class Trial:
    def __init__(
        self, jobs: Any, install: Any, policies: Collection[Policy], features: Mapping[str, Feature]
    ) -> None:
        self._features = features
        self._install = install
        self._subjects = [Subject(jobs, policy) for policy in policies]
        self.gated = GatedJobs(jobs)
        self._over = threading.Event()
        self._kubernetes_back_at = 0.0
        self.injected: list[str] = []
        self.problems: list[str] = []

    def run(self, seed: int, rounds: int, chosen: Collection[str], limit: float) -> list[Evidence]:
        """No fault begins after `limit` seconds."""
        deadline = time.monotonic() + limit
        for subject in self._subjects:
            subject.job.wait_observed()
            if subject.policy.rival:
                subject.add_rival()
        lanes, last_lanes = list[Callable[[], None]](), list[Callable[[], None]]()
        for index, subject in enumerate(self._subjects):
            kinds, count = faults_for(subject.policy, rounds)
            steps = job_steps(seed, index, count, set(kinds) & set(chosen))
            # A worker cannot go to sleep while its controllers are killed for other reasons.
            (last_lanes if subject.policy.sleeps else lanes).append(
                partial(self._hit_job, subject, steps)
            )
        lanes += [
            partial(self._hit_shared, shared_steps(seed, fault, rounds))
            for fault in SHARED_FAULTS
            if fault in chosen
        ]
        gate_steps = job_steps(seed, seed, max(rounds // 3, 1), set(chosen) & set(GATE_FAULTS))
        lanes.append(partial(self._hit_gated, gate_steps))
        for fault, feature in self._features.items():
            steps = job_steps(seed, seed, max(rounds // 4, 1), {fault})
            lanes.append(partial(self._hit_feature, feature, steps))
        if not all(self._side_by_side(each, deadline) for each in (lanes, last_lanes)):
            self.problems.append(f"the faults were not all injected within {limit:g} s")
        calm_since = time.time()
        endings = [partial(self._wind_down, each, calm_since) for each in self._subjects]
        endings.append(partial(self._wait_for_gated, calm_since))
        endings += [partial(self._wait_for, each, calm_since) for each in self._features.values()]
        if not self._side_by_side(endings, time.monotonic() + RECOVERY_SECONDS):
            self.problems.append(f"not every job was back to normal after {RECOVERY_SECONDS} s")
        return [subject.evidence(calm_since) for subject in self._subjects]

    def _side_by_side(self, lanes: Sequence[Callable[[], None]], deadline: float) -> bool:
        """False if they had to be stopped."""
        self._over.clear()
        with ThreadPoolExecutor(len(lanes) + 1) as pool:
            reader = pool.submit(self._read_histories)
            futures = [pool.submit(lane) for lane in lanes]
            try:
                unfinished = wait(futures, deadline - time.monotonic()).not_done
            finally:
                self._over.set()
        for future in (reader, *futures):
            future.result()
        return not unfinished

    def _read_histories(self) -> None:
        while not self._over.wait(HISTORY_SECONDS):
            for subject in self._subjects:
                self._until(f"the history of {subject.job.name}", partial(_read_history, subject))

    def _hit_job(self, subject: Subject, steps: list[Step]) -> None:
        for step in steps:
            what = f"{subject.job.name} to run again, for its {step.fault}"
            hit = self._hit_leader if step.fault in LEADER_FAULTS else self._hit_new_run
            if not self._until(what, partial(hit, subject, step, time.time())):
                return
            self.injected.append(step.fault)

    def _hit_new_run(self, subject: Subject, step: Step, since: float) -> bool:
        """Aim at the pod of the latest run, once one has begun after the previous fault."""
        starts = [mark for mark in subject.marks() if mark.event == "start"]
        if not starts or starts[-1].time < since or starts[-1].pod not in subject.live_pods():
            return False
        time.sleep(step.pause)
        began = time.time()
        try:
            faults.hit_job(subject.job, starts[-1].pod, step)
        finally:  # One that seemed to fail may have landed.
            ended = max(time.time(), began + step.seconds)
            subject.hits.append(Hit(step.fault, starts[-1].pod, began, ended))
        return True

    def _hit_leader(self, subject: Subject, step: Step, since: float) -> bool:
        if not any(mark.event == "end" and mark.time > since for mark in subject.marks()):
            return False
        if not faults.wait_for_moment(subject.job, step.fault):
            return False
        faults.kill_controller(self._install)
        return True

    def _hit_gated(self, steps: list[Step]) -> None:
        for step in steps:
            what = f"a job of the group to run, for its {step.fault}"
            if not self._until(what, partial(self.gated.hit_holder, step)):
                return
            self.injected.append(step.fault)
            self._over.wait(ROUND_SECONDS)

    def _wait_for_gated(self, since: float) -> None:
        self._until("each job of the group to run again", partial(self.gated.have_run_since, since))

    def _hit_feature(self, feature: Feature, steps: list[Step]) -> None:
        def hit(step: Step) -> bool:
            # With a stale cache, the CronJob controller starts a slot of a suspended CronJob.
            return time.monotonic() > self._kubernetes_back_at and feature.hit(step)

        for step in steps:
            if not self._until(f"a chance of the {step.fault}", partial(hit, step)):
                return
            self.injected.append(step.fault)
            self._over.wait(2 * ROUND_SECONDS)

    def _wait_for(self, feature: Feature, since: float) -> None:
        self._until(f"{feature.job.name} to recover", partial(feature.has_recovered, since))

    def _hit_shared(self, steps: list[Step]) -> None:
        for step in steps:
            if self._over.wait(step.pause):
                return
            if self._until(f"a chance of the {step.fault}", partial(self._strike, step)):
                self.injected.append(step.fault)

    def _strike(self, step: Step) -> bool:
        if step.fault == "controller-kill":
            faults.kill_controller(self._install)
        else:
            self._restart_apiserver(step.seconds)
        return True

    def _restart_apiserver(self, seconds: int) -> None:
        """Kubernetes' own controllers can need minutes to reconnect. That is not counted."""
        job = self._subjects[0].job
        self._kubernetes_back_at = time.monotonic() + KUBERNETES_SECONDS
        try:
            faults.restart_apiserver(seconds)
            faults.wait_until_pods_start(job.kube, job.namespace, KUBERNETES_SECONDS)
        finally:
            self._kubernetes_back_at = time.monotonic()

    def _wind_down(self, subject: Subject, calm_since: float) -> None:
        job, capacity = subject.job, subject.policy.capacity

        def has_recovered() -> bool:
            ends = [mark for mark in subject.marks() if mark.event == "end"]
            has_caught_up = any(mark.attempt.slot >= calm_since for mark in ends)
            if subject.policy.renews:  # It has a backlog, and a suspension would cut that off.
                return has_caught_up
            if subject.policy.flaky and not has_caught_up:  # It may still owe a retry.
                return False
            # More than can have been under way, so that some began afterwards.
            return len([mark for mark in ends if mark.time > calm_since + 2]) > capacity

        self._until(f"{job.name} to recover", has_recovered)
        self._until(f"{job.name} to have no extra replica", lambda: _replicas(job) <= 1)
        self._until(f"{job.name} to be suspended", lambda: job.edit(suspend=True))
        self._until(f"{job.name} to come to rest", subject.is_at_rest)

    def _until(self, what: str, attempt: Callable[[], object]) -> bool:
        began, cause = time.monotonic(), ""
        while not self._over.is_set():
            try:
                if attempt():
                    return True
            except _PASSING as error:
                cause = f" ({error})"
            if time.monotonic() > max(began, self._kubernetes_back_at) + RECOVERY_SECONDS:
                self.problems.append(f"waited {RECOVERY_SECONDS} s for {what}{cause}")
                break
            self._over.wait(POLL_SECONDS)
        return False


def _read_history(subject: Subject) -> bool:
    subject.read_history()
    return True


def _replicas(job: Any) -> int:
    deployment = job.deployment()
    return int(deployment["spec"]["replicas"]) if deployment else 0
