"""A stand-in for Kueue's integration of batch/v1 Jobs. Kueue's source has these rules:

- Its webhook gives a new Job without a queue the namespace's `default` queue, if there is one. It
  refuses a change of queue unless the Job is suspended.
- A Job gets a Workload of its present size. The Job is resumed when that Workload is admitted,
  which needs a queue that exists and has room.
- A running Job whose Workload is not admitted, or has another size, is suspended.
"""

import base64
import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from urllib3.exceptions import HTTPError

from tests.support.front import old_style_authority
from tests.support.kstatus import conditions_of
from tests.support.kube import ApiError

QUEUE = "kueue.x-k8s.io/queue-name"
_WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"


def queue_of(job):
    return job["metadata"].get("labels", {}).get(QUEUE)


class Kueue:
    """For one ScheduledJob's Jobs. `open` names the queues with room; None stands for no label."""

    def __init__(self, job):
        self.open = set()
        self.admissions = []  # (queue, size)
        self._job, self._admitted, self._stop = job, {}, threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    def _run(self):
        while not self._stop.wait(0.2):
            # After a conflict or an outage, it looks again.
            with contextlib.suppress(ApiError, HTTPError):
                for job in self._job.labelled("Job"):
                    self._reconcile(job)

    def _reconcile(self, job):
        if conditions_of(job).keys() & {"Complete", "Failed"}:
            return
        spec, uid = job["spec"], job["metadata"]["uid"]
        size = min(spec["parallelism"], spec.get("completions", spec["parallelism"]))
        workload, has_room = (queue_of(job), size), queue_of(job) in self.open
        if not spec["suspend"]:
            if not has_room or self._admitted.get(uid) != workload:
                self._suspend(job, True)
        elif has_room and not job["status"].get("active"):
            self._suspend(job, False)
            self._admitted[uid] = workload
            self.admissions.append(workload)

    def _suspend(self, job, suspend):
        metadata = job["metadata"]
        patch = {"metadata": {"resourceVersion": metadata["resourceVersion"]}}
        patch |= {"spec": {"suspend": suspend}}
        self._job.kube.patch("Job", metadata["namespace"], metadata["name"], patch)


@contextlib.contextmanager
def default_queue(kube, namespace, directory):
    """Kueue's webhook, for an API server on this machine. It takes a moment to come into force."""
    authority, context = old_style_authority(directory / "kueue")
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Webhook)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    rule = {"apiGroups": ["batch"], "apiVersions": ["v1"], "resources": ["jobs"]}
    webhook = {
        "name": "jobs.kueue.test",
        "clientConfig": {
            "url": f"https://127.0.0.1:{server.server_port}",
            "caBundle": base64.b64encode(authority.encode()).decode(),
        },
        "rules": [rule | {"operations": ["CREATE", "UPDATE"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    kube.request("POST", _WEBHOOKS, {"metadata": {"name": namespace}, "webhooks": [webhook]})
    try:
        yield
    finally:
        kube.request("DELETE", f"{_WEBHOOKS}/{namespace}")
        server.shutdown()
        server.server_close()


class _Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        old, new = request["oldObject"], request["object"]
        allowed = not old or new["spec"]["suspend"] or queue_of(old) == queue_of(new)
        response = {"uid": request["uid"], "allowed": allowed}
        if not old and not queue_of(new):
            labels = new["metadata"].get("labels", {}) | {QUEUE: "default"}
            patch = json.dumps([{"op": "add", "path": "/metadata/labels", "value": labels}])
            response["patchType"] = "JSONPatch"
            response["patch"] = base64.b64encode(patch.encode()).decode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review | {"response": response}).encode())

    def log_message(self, *_):
        pass
