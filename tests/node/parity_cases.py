"""Pod templates whose exit code and output must be the same under a worker as in a plain Job."""

from typing import NamedTuple

from tests.support.jobs import IMAGE
from tests.support.record import EXIT_SLOWLY


class Case(NamedTuple):
    script: str
    shows: str  # a line of the right output, so that two equal failures do not pass
    container: dict | None = None
    pod: dict | None = None
    exit_code: int = 0


# What Tickwarden adds on purpose, and what differs between any two pods, is left out.
EVERYTHING_THAT_A_PROCESS_GETS = r"""
echo "user $(id)"; echo "umask $(umask)"; echo "folder $(pwd)"; ulimit -a
grep -E '^(SigBlk|Cap|NoNewPrivs|Seccomp|Cpus_allowed_list)' /proc/self/status
grep SigIgn /proc/self/status | cut -c18-  # Signals 32 and 33 belong to the C library.
echo "oom $(cat /proc/self/oom_score_adj)"
me=/proc/$$$$; set -- $(cat $me/stat)
echo "nice ${19}; leads its group $$(( $1 == $5 )) and session $$(( $1 == $6 ))"
ls /proc/self/fd; stat -Lc %F $me/fd/0 $me/fd/1 $me/fd/2
read -r line; echo "reading standard input gives $?"
echo reopened >/dev/stdout
[ "$(hostname)" = "$POD" ] && echo "the host name is the pod's"
env | grep -vE '^(TICKWARDEN_|DOTNET_SHUTDOWN|SPRING_LIFECYCLE|POD=|HOSTNAME=)' | sort
cut -d' ' -f2 /proc/mounts | grep -v tickwarden | sort
ls /var/run/secrets/kubernetes.io/serviceaccount; stat -c '%n %a %u %g' /data /tmp
"""
DATA = {"volumes": [{"name": "data", "emptyDir": {}}]}
MOUNTS_DATA = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
USER = {"runAsUser": 1000, "runAsGroup": 2000, "fsGroup": 3000, "supplementalGroups": [4000]}
LOCKED_DOWN = {
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
ODD_VARIABLES = [
    {"name": "EMPTY", "value": ""},
    {"name": "with.dot-and-dash", "value": "Tết"},
    {"name": "EXPANDED", "value": "$(with.dot-and-dash) $$(EMPTY) $(UNKNOWN)"},
    {"name": "TZ", "value": "Asia/Tokyo"},
]
ONLY_ONE_COPY = """
ps -o pid,ppid,args >/tmp/ps
others() { grep "$1" /tmp/ps | awk -v me=$$$$ '$1 != me && $2 != me' | wc -l; }
echo "$(others nightly-sync) other copies, $(others python) interpreters"
"""
SIDECAR = {
    "name": "proxy",
    "image": IMAGE,
    "restartPolicy": "Always",
    "command": ["sh", "-c", "trap exit TERM; httpd -f -p 8080 -h /etc & wait"],
    "startupProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1},
}

QUICK = {
    "root with defaults": Case(
        EVERYTHING_THAT_A_PROCESS_GETS, "reopened", MOUNTS_DATA | {"env": ODD_VARIABLES}, DATA
    ),
    "a user with groups, limits and a working directory": Case(
        EVERYTHING_THAT_A_PROCESS_GETS,
        "folder /data/new",
        MOUNTS_DATA
        | {
            "workingDir": "/data/new",
            "securityContext": LOCKED_DOWN,
            "resources": {"limits": {"memory": "128Mi", "cpu": "200m"}},
        },
        DATA | {"securityContext": USER},
    ),
    "a search for another copy of itself": Case(ONLY_ONE_COPY, "0 other copies, 0 interpreters"),
    "a long traceback on standard error": Case(
        EXIT_SLOWLY + "; { seq 3000; echo ROOT CAUSE; } >/tmp/e; cat /tmp/e >&2; exit 3",
        "ROOT CAUSE",
        exit_code=3,
    ),
    "a terminal": Case(
        "tty | tr -d 0-9; stty -a 2>&- | grep -o -e .icanon -e .onlcr; echo progress >/dev/tty",
        "progress",
        {"tty": True, "stdin": True},
    ),
}
MORE = {
    "standard input that stays open": Case(
        'exec 2>&1; timeout 1 cat; echo "cat ended with $?"', "cat ended with 143", {"stdin": True}
    ),
    "arguments that are empty, long or not ASCII": Case(
        'for each in "$0" "$@"; do echo "${#each} $(echo "$each" | tr -s x)"; done; echo "$# more"',
        "4 more",
        {"args": ["", "two\nlines", "Tết $(POD_NAME_IS_UNSET) $$(POD)", "--", "x" * 100_000]},
    ),
    "bytes that are not text, and a long line": Case(
        EXIT_SLOWLY
        + r"; printf '\377\000\033[2J\n'; head -c 100000 /dev/zero | tr '\0' x; echo; echo last",
        "last",
    ),
    "a process that is left behind": Case("sleep 600 & echo started", "started"),
    "a reader that stops early": Case('yes | head -n 1; echo "status $?"', "status 0"),
    "an exit code above 128": Case("echo ending; exit 200", "ending", exit_code=200),
    "a write to the first process's output": Case(
        "sleep 1; echo first; sleep 0.5; echo direct >/proc/1/fd/1", "direct"
    ),
    "a native sidecar": Case(
        "wget -qO /dev/null http://127.0.0.1:8080/hostname && echo answered",
        "answered",
        pod={"initContainers": [SIDECAR]},
    ),
    "a shared process namespace": Case(
        'sleep 0.1 & wait $!; echo "child ended with $?"',
        "child ended with 0",
        pod={"shareProcessNamespace": True},
    ),
    "a postStart hook": Case(
        "until [ -e /tmp/hook ]; do sleep 0.1; done; echo hooked",
        "hooked",
        {"lifecycle": {"postStart": {"exec": {"command": ["touch", "/tmp/hook"]}}}},
    ),
    "a termination log": Case(
        "echo the disk is full | tee /tmp/why; exit 1",
        "the disk is full",
        {"terminationMessagePath": "/tmp/why"},
        exit_code=1,
    ),
}
