"""The least that any claim-first scheduler must do: wake, write one resource, start a shell."""

import http.client
import json
import os
import ssl
import sys
import time
from pathlib import Path

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
path, seconds, *command = sys.argv[1:]
headers = {
    "Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}",
    "Content-Type": "application/json",
}
connection = http.client.HTTPSConnection(
    os.environ["KUBERNETES_SERVICE_HOST"],
    context=ssl.create_default_context(cafile=ACCOUNT / "ca.crt"),
)
connection.request("GET", path, headers=headers)
resource = json.load(connection.getresponse())
print("ready", flush=True)

while True:
    slot = int(time.time()) + 1
    while str(slot % 60) not in seconds.split(","):
        slot += 1
    time.sleep(max(slot - time.time(), 0))
    resource.setdefault("state", {})["slot"] = slot
    connection.request("PUT", path, json.dumps(resource), headers)
    reply = connection.getresponse()
    resource = json.load(reply)
    if reply.status != 200:
        sys.exit(str(resource))
    os.waitpid(os.posix_spawn(command[0], command, os.environ), 0)
