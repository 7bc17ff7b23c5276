"""Which faults hit what, and when. It follows from the seed alone."""

import itertools
import random
from collections.abc import Collection
from typing import NamedTuple

from hack.chaos.policies import LEASE, Policy

JOB_FAULTS = ("delete", "force-delete", "sigkill", "sigstop", "scale", "cut-off")
BATCH_JOB_FAULTS = ("delete", "force-delete", "delete-job")
# The leader is killed at these moments of a sleeping worker's cycle. Its pod is left alone.
SLEEP_FAULTS = ("kill-before-wake", "kill-during-wake", "kill-going-to-sleep")
# And at these of a renewal.
RENEWAL_FAULTS = ("kill-on-used-pod", "kill-on-leaving-pod")
LEADER_FAULTS = (*SLEEP_FAULTS, *RENEWAL_FAULTS)
FEATURE_FAULTS = ("flip-twin", "preempt-job", "delete-before-time", "deploy-app")
# Each with how many faults a job takes for one of these.
SHARED_FAULTS = {"controller-kill": 3, "apiserver-restart": 10}
FAULTS = tuple(
    dict.fromkeys((*JOB_FAULTS, *BATCH_JOB_FAULTS, *LEADER_FAULTS, *FEATURE_FAULTS, *SHARED_FAULTS))
)
# About how long one fault and the recovery from it take.
ROUND_SECONDS = 10


class Step(NamedTuple):
    fault: str
    pause: float  # before it
    seconds: int  # how long it lasts, if it is of a kind that lasts


def faults_for(policy: Policy, rounds: int) -> tuple[tuple[str, ...], int]:
    """The kinds that can hit such a job, and how many of them fit in the time of `rounds`."""
    if policy.sleeps or policy.renews:
        return SLEEP_FAULTS if policy.sleeps else RENEWAL_FAULTS, max(rounds // 3, 1)
    return BATCH_JOB_FAULTS if policy.mode == "Job" else JOB_FAULTS, rounds


def job_steps(seed: int, job: int, rounds: int, faults: Collection[str]) -> list[Step]:
    """Each chosen fault in turn, shuffled. Jobs start at different ones, so few rounds hit all."""
    chance = random.Random(f"{seed}/{job}")
    kinds = itertools.cycle(each for each in FAULTS if each in faults)
    chosen = list(itertools.islice(kinds, job * rounds, (job + 1) * rounds))
    chance.shuffle(chosen)
    # Two in three outlast the lease.
    lengths = (LEASE // 2, LEASE + 3, LEASE + 5)
    return [Step(fault, chance.uniform(0, 1), chance.choice(lengths)) for fault in chosen]


def shared_steps(seed: int, fault: str, rounds: int) -> list[Step]:
    chance = random.Random(f"{seed}/{fault}")
    count = max(rounds // SHARED_FAULTS[fault], 1)
    gap = rounds * ROUND_SECONDS / count
    return [Step(fault, gap * chance.uniform(0.4, 0.9), LEASE + 2) for _ in range(count)]
