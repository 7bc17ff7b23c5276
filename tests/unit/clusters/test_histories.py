"""A cluster gets its jobs back. Each letter is the outcome of one slot, and a day has four."""

import json

import pytest

from tests.support.histories import totals
from tickwarden.clusters.histories import carried
from tickwarden.history.counting import updated
from tickwarden.history.record import History
from tickwarden.history.schedules import Era, Schedule
from tickwarden.history.sighting import Fate, Lapse, Sighting, View
from tickwarden.ledger.format.state import Run

MIDNIGHT, PERIOD = 1_799_971_200, 6 * 3600
SCHEDULE = Schedule(json.dumps({"timeZone": "UTC", "triggers": [{"cron": "0 */6 * * *"}]}))
NOW = MIDNIGHT + 20 * PERIOD
FATES = {"s": "succeeded", "f": "failed"}
LAPSES = {"t": ("unknown", "TakenOver"), "?": ("unknown", "NotSeen"), "m": ("missed", "NotStarted")}


def history(text):
    """The job was suspended for a `-`, or not yet created. The ledger does not know of an `m`."""
    seen, letters = Sighting(kind="ScheduledJob"), text.replace(" ", "")
    for number, letter in enumerate(letters):
        slot = MIDNIGHT + number * PERIOD
        seen.begin(Era(slot - 1, None if letter == "-" else SCHEDULE))
        if letter in FATES:
            seen.add_fate(slot, Fate(FATES[letter], "ExitCode", NOW, is_trusted=True))
            seen.add_attempt(Run(slot=slot, result=FATES[letter].title(), ended=slot + 1))
        elif letter in LAPSES:
            seen.add_lapse(Lapse(slot, slot, *LAPSES[letter]))
    end, settled = (MIDNIGHT + (len(each) - 1) * PERIOD for each in (letters, letters.rstrip("m")))
    return updated(History(), seen, View(end, settled=settled), NOW)


def listed(found):
    slots = (range(each.first, each.last + 1, PERIOD) for each in found.stretches())
    outcomes = zip(found.stretches(), slots, strict=True)
    assert totals(found).slots - totals(found).succeeded == sum(s.slots for s in found.stretches())
    return {slot: each.outcome for each, covered in outcomes for slot in covered}


# Its own history, the one that arrives, and the result.
CASES = {
    "after a handover": ("ssfs s", "ssfs ssfs", "ssfs ssfs"),
    "after a handover and a suspension": ("ss", "ss-s s", "ss-s s"),
    "a later retry stays": ("sf", "sss", "sss"),
    "lost in the middle of a day": ("ssfs sf", "???? ?tts ss", "ssfs sfts ss"),
    "lost at the end of a day": ("ssfs", "???? tsss", "ssfs tsss"),
    "the other cluster had the job that morning": ("fs", "f?ts", "fsts"),
    "the other cluster got the job late": ("ssss s", "---- -tss", "ssss stss"),
    "a backfill there stays": ("smm", "?sts", "ssts"),
}


@pytest.mark.parametrize(("own", "arriving", "result"), CASES.values(), ids=CASES)
def test_each_cluster_is_believed_for_the_slots_that_it_had(own, arriving, result):
    joined, wanted = (
        carried(history(arriving), history(own), SCHEDULE.timetable, NOW),
        history(result),
    )

    assert (joined.days, listed(joined)) == (wanted.days, listed(wanted))
    assert {run.slot for run in joined.attempts} == {run.slot for run in wanted.attempts}
    assert carried(history(arriving), joined, SCHEDULE.timetable, NOW).days == joined.days
