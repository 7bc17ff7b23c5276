"""The end of one run's output, followed while the run lasts."""

import time
from collections import deque

from tickwarden.api.objects import Object
from tickwarden.dashboard.history import link_id
from tickwarden.dashboard.messages import LogView, failure_json
from tickwarden.dashboard.mirror import Follower
from tickwarden.ledger.format.progress import last_states
from tickwarden.ledger.format.state import Run
from tickwarden.oncall.cluster import Cluster
from tickwarden.oncall.errors import NotFoundError, OncallError, UnreachableError
from tickwarden.oncall.histories import Past, cronjob_past
from tickwarden.oncall.jobs import read_job
from tickwarden.oncall.logs import Output, Selection, when_started
from tickwarden.oncall.past_logs import find_run, past_output, title_of
from tickwarden.oncall.requests import RequestView, find_request
from tickwarden.oncall.runs import choose_run, require_start
from tickwarden.status.runs import instant_in, runs_in_status

MOST_LINES = 2000
MOST_LINE_BYTES = 2000
RETRY_SECONDS = 2.0


class Tail(Follower):
    """Reads while it is entered, and then at most one line more."""

    def __init__(self, cluster: Cluster, view: LogView) -> None:
        self._cluster, self._view = cluster, view
        self._lines: deque[str] = deque(maxlen=MOST_LINES)
        self._warnings: list[str] = []
        self._title = self._source = ""
        self._has_ended, self._count = False, 0

    @property
    def revision(self) -> object:
        return self._count, self._has_ended, self._title, self._source, self.failure

    def to_json(self) -> Object:
        data = {
            "ended": self._has_ended,  # First, so that no line comes after it.
            "title": self._title,
            "text": "".join(self._lines.copy()),
            "leftOut": max(self._count - MOST_LINES, 0),
            "source": self._source,
            "warnings": list(dict.fromkeys(self._warnings)),
        }
        return {"data": data, "failure": failure_json(self.failure)}

    def _follow(self) -> None:
        try:
            while not self._stopped.is_set():
                try:
                    return self._read_from_start()
                except UnreachableError:
                    self.failure = UnreachableError("the cluster cannot be reached; trying again")
                    time.sleep(RETRY_SECONDS)
        except OncallError as failure:
            self.failure = failure
        finally:
            self._has_ended = True

    def _read_from_start(self) -> None:
        """After a lost connection, the lines read so far stay until the log is open again."""
        output = when_started(self._open, lambda _: not self._stopped.is_set())
        self._lines, self._count = deque(maxlen=MOST_LINES), 0
        self._source, self.failure = output.source, None
        for line in last_states(output.lines):
            if self._stopped.is_set():
                return
            if not line:
                continue
            cut = " [cut]\n" if len(line) > MOST_LINE_BYTES else ""
            self._lines.append(line[:MOST_LINE_BYTES].decode(errors="replace") + cut)
            self._count += 1

    def _open(self) -> Output:
        cluster, key, name = self._cluster, self._view.key, self._view.request
        request = find_request(cluster, key, name) if name else None
        if self._view.kind == "cronjob":
            past = cronjob_past(cluster, key)
        else:
            past = Past(cluster, key, observed=read_job(cluster, key))
        warn = self._warnings.append
        run = _run_of(request, past) if request else find_run(past, self._choose, warn)
        self._title = self._title or title_of(past, run, request)
        return past_output(past, run, Selection(follow=True), warn)

    def _choose(self, runs: list[Run]) -> Run:
        """A link names an attempt or, if only its outcome is still known, a slot."""
        view, of_cronjob = self._view, self._view.kind == "cronjob"
        if named := [r for r in runs if link_id(r, view.key, of_cronjob=of_cronjob) == view.run]:
            return choose_run(named)
        slot = instant_in({"slot": view.run}, "slot")
        if slot and (of_slot := [run for run in runs if run.slot == slot]):
            return choose_run(of_slot)
        raise NotFoundError("that run is no longer in the job's history, and no output was kept")


def _run_of(request: RequestView, past: Past) -> Run:
    if not request.is_finished:
        require_start(request, past.live_runs)
        return choose_run(past.live_runs, request=request.uid)
    if not request.run:
        raise NotFoundError(f"request {request.name} has not run, so it has no output")
    return runs_in_status({"status": {"recentRuns": [request.run]}})[0]
