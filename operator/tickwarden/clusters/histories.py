"""A job's JobHistory, as a handover carries it."""

import datetime
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from tickwarden.clusters.carrying import Job
from tickwarden.history.ageing import aged, newest_attempts
from tickwarden.history.record import RANKS, Day, History, Outcome, Stretch
from tickwarden.ledger.format.codec import LAST_INSTANT
from tickwarden.ledger.format.reasons import TAKEN_OVER
from tickwarden.schedule.timetable import Timetable
from tickwarden.schedule.zones import day_number
from tickwarden.status.times import zone_or_utc


def is_behind(history: History | None, job: Job) -> bool:
    """Whether it lacks a result that the ledger has lost too. The target counts the ledger's."""
    if not job.plan or not job.state or len(job.state.runs) < job.plan.history_limit:
        return False
    ends = [run.ended for run in job.state.runs if run.ended]
    recorded = [run.ended or 0 for run in history.attempts] if history else []
    return bool(ends) and max(recorded, default=0) < min(ends)


def carried(arriving: History, own: History | None, slots: Timetable, now: float) -> History:
    """After a takeover, the slots before it are known only to the cluster that was lost."""
    if not own or not own.days:
        return arriving
    zone, end = zone_or_utc(arriving.time_zone), min(own.settled, own.through)
    last_day, last_date = zone.day(zone.day_number_at(end)), zone.local_time(end).date().isoformat()
    fuller = {date for date in own.days if _known(_day(own, date)) > _known(_day(arriving, date))}
    days = {date: own.days[date] for date in fuller if date < last_date}
    if last_date in fuller or _has_doubts(arriving, own, last_day.start, end):
        days[last_date] = _joined(arriving, own, last_date, slots, end, last_day.end - 1).dump()
    else:
        end = last_day.start - 1
    if not days:
        return arriving
    start = zone.day(day_number(datetime.date.fromisoformat(min(days)))).start
    stretches = [
        *_within(arriving, slots, 0, start - 1),
        *_within(own, slots, start, end),
        *_within(arriving, slots, end + 1, LAST_INSTANT),
    ]
    merged = replace(
        arriving,
        days=arriving.days | days,
        attempts=newest_attempts([*arriving.attempts, *own.attempts]),
        unsuccessful=tuple(each.dump() for each in sorted(stretches, reverse=True)),
    )
    return aged(merged, now)


def _has_doubts(arriving: History, own: History, start: int, end: int) -> bool:
    """Whether it lacks what we know of our last day, which only a takeover causes."""
    new = set(arriving.stretches()) - set(own.stretches())
    doubts = (each for each in new if each.outcome == "unknown" and each.last >= start)
    return any(each.first <= end or each.reason == TAKEN_OVER for each in doubts)


def _joined(
    arriving: History, own: History, date: str, slots: Timetable, end: int, day_ends: int
) -> Day:
    """Our own slots of that date until `end`, and the other cluster's later ones."""
    ours, theirs = _day(own, date), _day(arriving, date)
    unclaimed, later = (
        _totals(_within(each, slots, end + 1, day_ends)) for each in (own, arriving)
    )
    still_open = sum(end < slot <= day_ends for slot in arriving.open)
    ran = slots.count(end, min(arriving.through, day_ends)) - later.total() - still_open
    later["succeeded"] = min(max(ran, 0), theirs.succeeded)
    counts = {name: max(getattr(ours, name) - unclaimed[name], 0) + later[name] for name in RANKS}
    return Day(
        counts["succeeded"],
        counts["failed"],
        counts["missed"],
        counts["unknown"],
        peak_mebibytes=max(ours.peak_mebibytes, theirs.peak_mebibytes),
        longest=max(ours.longest, theirs.longest),
        durations=ours.durations + theirs.durations,
    )


def _within(history: History, slots: Timetable, first: int, last: int) -> Iterator[Stretch]:
    """Its stretches, cut to these slots."""
    for each in history.stretches():
        after, until = max(each.first, first) - 1, min(each.last, last)
        if first <= each.first and each.last <= last:
            yield each
        elif count := min(slots.count(after, until), each.slots):
            [newest] = slots.newest(after, until, 1)
            yield each._replace(first=slots.next_after(after) or newest, last=newest, slots=count)


def _totals(stretches: Iterable[Stretch]) -> Counter[Outcome]:
    return sum((Counter({each.outcome: each.slots}) for each in stretches), Counter[Outcome]())


def _day(history: History, date: str) -> Day:
    return Day.load(history.days[date]) if date in history.days else Day()


def _known(day: Day) -> int:
    return day.succeeded + day.failed + day.missed
