"""A job's history, as its page shows it."""

from tickwarden.api.objects import Key, Object
from tickwarden.dashboard.detail import run_id
from tickwarden.history.record import History
from tickwarden.history.sums import day_json, days_between, stretch_json, totals_of
from tickwarden.ledger.format.state import Run
from tickwarden.oncall.cluster import Cluster
from tickwarden.oncall.histories import BATCH_NOTE, find_history, set_aside_note
from tickwarden.status.runs import run_json


def history_page(cluster: Cluster, key: Key, *, of_cronjob: bool) -> Object:
    history = find_history(cluster, key, of_cronjob=of_cronjob) or History()
    days, now = days_between(history, "0", "9"), cluster.now()
    data = {
        "totals": totals_of(days.values()).to_json(),
        "days": [day_json(date, day) for date, day in days.items()],
        "unsuccessful": list(map(stretch_json, history.stretches())),
        "runs": [
            run_json(run, key, now) | {"id": link_id(run, key, of_cronjob=of_cronjob)}
            for run in history.attempts
        ],
        "delay": BATCH_NOTE,
        "note": set_aside_note(key, history),
    }
    return {"data": data, "failure": None}


def link_id(run: Run, key: Key, *, of_cronjob: bool) -> str:
    return run.job if of_cronjob and run.job else run_id(run, key)
