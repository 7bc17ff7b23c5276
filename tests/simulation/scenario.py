"""What a seed chooses before the clock starts: the job's policies, and which faults it meets."""

from dataclasses import dataclass

from tests.simulation.world import EPOCH
from tickwarden.ledger.format.plan import Misfire, Plan, Renewal, Retry

DAY = 86_400
PERIODS = (1, 1, 1, 1, 2, 3, 7)
PERIODS_WITH_SLEEP = (7, 13, 13, 20)
WAKE_BEFORE = 3.0
MODES = ("Command", "Command", "Command", "Command", "HTTP", "SelfScheduled", "Job")
QUEUE_CAPACITY = 5
JOB_UID = "job"


@dataclass(frozen=True)
class Scenario:
    plan: Plan
    periods: tuple[int, ...]
    pods: int
    uses_codec: bool
    has_requests: bool
    has_cancels: bool
    has_calendar: bool
    has_queue: bool  # something else suspends and resumes Jobs
    has_lender: bool  # it has `templateFrom`
    schedules_requests: bool  # some have `notBefore`
    notices_lost_nodes: bool
    longest_run: float
    failure_rate: float  # of runs
    loss_rate: float  # of messages
    mishap_rate: float  # a crash or freeze between any two of a worker's actions
    fault_gap: float  # the mean time between the other faults
    duration: float


def draw_scenario(world, modes=MODES):
    mode = world.pick(*modes)
    sleeps = mode in ("Command", "HTTP") and world.seed % 5 == 0
    renews = mode == "Command" and world.seed % 3 == 0
    periods = PERIODS_WITH_SLEEP if sleeps or renews else PERIODS
    plan = Plan(
        job_uid=JOB_UID,
        mode=mode,
        timetable=timetable(world.pick(*periods)),
        wake_before=WAKE_BEFORE if sleeps else None,
        renewal=draw_renewal(world) if renews else None,
        jitter=world.pick(0, 0, 0, 2, 9),
        when_cut_off=world.pick("Stop", "Stop", "Continue"),
        shutdown_policy=world.pick("Drain", "Signal") if mode == "Command" else "Signal",
        requests_while_suspended=world.chance(0.5),
        **draw_policies(world),
    )
    return Scenario(
        plan=plan,
        periods=periods,
        pods=0 if mode == "Job" else 1 if sleeps else world.pick(1, 2, 2, 3),
        uses_codec=world.chance(0.2),
        has_requests=mode != "SelfScheduled" and world.chance(0.4),
        has_cancels=mode != "SelfScheduled" and world.seed % 4 == 0,
        has_calendar=world.seed % 7 == 3,
        has_queue=mode == "Job" and world.seed % 5 in (1, 2),
        has_lender=mode != "SelfScheduled" and world.seed % 11 == 5,
        schedules_requests=world.seed % 13 < 4,
        notices_lost_nodes=world.seed % 17 < 5,
        longest_run=world.pick(0.5, 4, 20, 45),
        failure_rate=world.pick(0, 0.1, 0.6),
        loss_rate=world.pick(0, 0, 0.01, 0.1),
        mishap_rate=world.pick(0, 0, 0.003, 0.02),
        fault_gap=world.pick(3, 8, 20),
        duration=world.pick(100, 200, 400),
    )


def draw_renewal(world):
    ages, prepares = world.pick((False, False), (True, False), (True, True))
    needs_new_pod = prepares or world.chance(0.3)
    return Renewal(
        wake_before=WAKE_BEFORE, ages=ages, prepares=prepares, needs_new_pod=needs_new_pod
    )


def draw_policies(world):
    """Those that an edit may change too."""
    return {
        "concurrency_policy": world.pick("Forbid", "Forbid", "Replace", "Allow"),
        "max_concurrent": world.pick(2, 4),
        "misfire": Misfire(
            policy=world.pick("RunOnce", "Skip", "RunAll"),
            threshold=world.pick(1.0, 5.0, 60.0),
            max_catch_up=world.pick(1, 3, 20),
        ),
        "retry": Retry(limit=world.pick(0, 0, 2), backoff=1.0, max_backoff=world.pick(1.0, 6.0)),
        "when_interrupted": world.pick("Fail", "Rerun"),
        "lease": world.pick(5.0, 9.0, 15.0, 30.0),
        "history_limit": world.pick(1, 3, 8),
    }


def timetable(period):
    return {"timeZone": "UTC", "triggers": [{"cron": f"@every {period}s"}]}


def with_calendar(timetable, closed):
    """`closed` is a range of instants, or None for no calendar."""
    own = {key: value for key, value in timetable.items() if key != "calendars"}
    if not closed:
        return own
    hours = [[closed.start % DAY, closed.stop % DAY]]
    return own | {"calendars": [{"name": "freeze", "hours": hours}]}


def same_schedule(one, other):
    """Apart from the calendar."""
    is_same = one.timetable["triggers"] == other.timetable["triggers"]
    return is_same and one.suspended == other.suspended


def closed_span(plan):
    if not plan or "calendars" not in plan.timetable:
        return range(0)
    midnight = EPOCH - EPOCH % DAY
    return range(*(midnight + time for time in plan.timetable["calendars"][0]["hours"][0]))


def slots_of(plan, after, until):
    """The slots in (after, until], worked out without the product's schedule code."""
    if plan.suspended:
        return range(0)
    period = int(plan.timetable["triggers"][0]["cron"].removeprefix("@every ").removesuffix("s"))
    slots = range((int(after) // period + 1) * period, int(until) + 1, period)
    return (
        [slot for slot in slots if slot not in closed] if (closed := closed_span(plan)) else slots
    )
