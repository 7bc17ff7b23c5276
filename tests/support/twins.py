"""A real CronJob and a ScheduledJob of its name, which write to one record."""

import math
from collections import Counter

from tests.support.cronjobs import IMAGE, build_cronjob, seconds
from tests.support.jobs import POD_NAME, Job, build_job
from tests.support.tools import unique_name

# The CronJob's pod has its slot in its name, in minutes since the epoch.
SCRIPT = """note() { echo "$1 ${TICKWARDEN_RUN_KEY:-cron} $POD `date +%%s` -" >>"$RECORD"; }
trap 'note end; exit 1' TERM; note start; sleep %d & wait; note end"""


class Twins:
    def __init__(self, cronjobs, records, policy, length, **cronjob):
        self.name, self.policy = unique_name("twin"), policy
        container = {"name": "job", "image": IMAGE, "command": ["sh", "-c", SCRIPT % length]}
        pod = {"containers": [container | {"env": [POD_NAME]}]}
        self._records, self._script = records, SCRIPT % length
        self.record = records.attach(self.name, pod, pod["containers"][0])
        obj = build_cronjob(self.name, "* * * * *", pod=pod, concurrencyPolicy=policy, **cronjob)
        self.cronjob = cronjobs.submit(obj)
        self.job = Job(self.cronjob.kube, self.cronjob.namespace, self.name, self.record)
        self.is_ours = False

    def apply(self, jobs, script=None, **spec):
        spec = {"schedule": "* * * * *", "concurrencyPolicy": self.policy} | spec
        obj = build_job(script or self._script, name=self.name, **spec)
        pod = obj["spec"]["template"]["spec"]
        self._records.attach(self.name, pod, pod["containers"][0])
        jobs.submit(obj)

    def flip(self):
        self.cronjob.edit(suspend=not self.is_ours)
        self.is_ours = not self.is_ours

    def marks(self):
        """In order: the event, its slot, and whether it is the CronJob's."""
        return [
            (
                e.event,
                int(e.pod.split("-")[-2]) * 60 if e.key == "cron" else e.slot,
                e.key == "cron",
            )
            for e in self.record.entries()
            if e.event in ("start", "end")
        ]

    def starts(self):
        return [(slot, by_cronjob) for event, slot, by_cronjob in self.marks() if event == "start"]

    def reported(self):
        """The slots that have an entry in the job's history."""
        runs = [run for run in self.job.runs() if "scheduledTime" in run]
        firsts = ((seconds(run["scheduledTime"]), run.get("count", 1)) for run in runs)
        return {first + 60 * step for first, count in firsts for step in range(count)}

    def held(self, slots):
        """Under Forbid, those that are still waiting behind a run, or were at the next slot."""
        starts, ends = (self.record.entries(event) for event in ("start", "end"))
        ended = [*(end.time for end in ends), math.inf]
        runs = zip(starts, ended, strict=False) if self.policy == "Forbid" else ()
        spans = [(start.time, end) for start, end in runs]
        return {slot for slot in slots if any(a < slot + 60 <= b + 5 for a, b in spans)}

    def assert_none_twice(self):
        assert max(Counter(slot for slot, _ in self.starts()).values(), default=1) == 1, (
            self.record.text()
        )

    def assert_no_overlap(self):
        running = set()
        for event, slot, by_cronjob in self.marks():
            if event == "end":
                running.discard((slot, by_cronjob))
            else:
                assert all(other == by_cronjob for _, other in running), self.record.text()
                running.add((slot, by_cronjob))
