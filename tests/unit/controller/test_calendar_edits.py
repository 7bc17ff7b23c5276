"""Which changes of a calendar put its jobs ahead of all other work."""

import asyncio
from collections import Counter
from types import SimpleNamespace

import pytest

from tickwarden.api.objects import Key
from tickwarden.controller.jobcalendar.reconciler import CalendarReconciler
from tickwarden.kube.cache import Cache
from tickwarden.kube.kinds import CALENDAR, CLUSTER_CALENDAR

LAST = Key("crm", "last")


def calendar(key, **changes):
    metadata = key._asdict() | {"uid": key.name, "generation": 1, "resourceVersion": "1"}
    return {"metadata": metadata | changes, "spec": {}}


async def edits_after_a_start(kind, key, changes):
    cache, edits = Cache(lambda *_: None), asyncio.Queue()
    store = SimpleNamespace(cache=cache, is_leader=lambda: False)
    reconciler = CalendarReconciler(store, None, Counter(), edits.put_nowait)
    cache.put(kind, calendar(key))
    reconciler.start()
    cache.put(kind, calendar(key, resourceVersion="2", **changes))
    reconciler.look_at_all()
    # A new calendar is always an edit, so it shows when the others are done.
    cache.put(CALENDAR, calendar(LAST))
    reconciler.look_at(LAST)
    work, found = asyncio.create_task(reconciler.work()), []
    while (edited := await asyncio.wait_for(edits.get(), 10)) != LAST:
        found.append(edited)
    work.cancel()
    return found


@pytest.mark.parametrize(
    ("kind", "key"), [(CALENDAR, Key("crm", "holidays")), (CLUSTER_CALENDAR, Key("", "holidays"))]
)
@pytest.mark.parametrize(("changes", "count"), [({}, 0), ({"generation": 2}, 1), ({"uid": "b"}, 1)])
def test_a_calendar_from_before_the_start_is_an_edit_only_if_it_changed(kind, key, changes, count):
    assert asyncio.run(edits_after_a_start(kind, key, changes)) == [key] * count
