"""`tickwarden logs`: the output of one run."""

import codecs
import re
import sys
from collections.abc import Iterable, Iterator
from functools import partial

import click

from tickwarden.cli.messages import printable, warn
from tickwarden.cli.screen import Screen, state, text
from tickwarden.cli.target import Target, job_argument, with_target
from tickwarden.ledger.format.progress import last_states
from tickwarden.oncall.errors import NotStartedError
from tickwarden.oncall.logs import Output, Selection, when_started
from tickwarden.oncall.past_logs import find_first_failure, find_run, past_output, title_of
from tickwarden.oncall.requests import find_request
from tickwarden.oncall.runs import choose_run, require_no_waiting_request, require_start
from tickwarden.oncall.times import read_time

MAX_TERMINAL_LINE_BYTES = 64 * 1024

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# Control characters but for tab and newline, and those that reverse the text after them.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@click.command("logs")
@job_argument
@click.option("--failed", is_flag=True, help="The latest run that failed.")
@click.option("--first-failure", is_flag=True, help="The first of the latest failures in a row.")
@click.option("--slot", metavar="TIME", help="The run for this slot, as `history` shows it.")
@click.option("--request", metavar="NAME", help="The run for this RunRequest.")
@click.option("--attempt", type=click.IntRange(1), metavar="N", help="[default: the latest]")
@click.option("--check", metavar="NAME", help="The run of this check of a SelfScheduled job.")
@click.option(
    "--index",
    type=click.IntRange(0),
    metavar="N",
    help="The pod with this index in an Indexed Job.  [default: one that failed, or that runs]",
)
@click.option(
    "-c",
    "--container",
    metavar="NAME",
    help="Another container of the run's pod.  [default: the one that failed, or the job's]",
)
@click.option("-f", "--follow", is_flag=True, help="Follow the output until the run ends.")
@click.option("--raw", is_flag=True, help="Print the output unchanged, with terminal escapes.")
@with_target
def command(
    target: Target,
    name: str,
    failed: bool,
    first_failure: bool,
    slot: str | None,
    request: str | None,
    attempt: int | None,
    check: str | None,
    index: int | None,
    container: str | None,
    follow: bool,
    raw: bool,
) -> None:
    """Print the output of one run: the latest, unless an option picks another.

    For a CronJob, write cronjob/NAME.
    """
    if first_failure and (failed or slot or request or attempt or check):
        raise click.UsageError("--first-failure picks the run by itself; leave out the others.")
    cluster, key, screen = target.cluster, target.key(name), Screen(stderr=True)
    told, title = set[str](), ""

    def open_output() -> Output:
        nonlocal title
        asked = find_request(cluster, key, request) if request else None
        past, tell = target.past(name), partial(warn, name)
        observed = past.observed
        if asked:
            require_start(asked, past.live_runs)
        elif observed and follow and not (failed or first_failure or slot or attempt or check):
            require_no_waiting_request(observed.state)
        choose = partial(
            choose_run,
            slot=None if slot is None else read_time(slot, past.zone),
            request=asked.uid if asked else None,
            attempt=attempt,
            check=check,
            failed=failed,
            replaced_is_success=bool(
                observed and observed.plan and observed.plan.replaced_is_success
            ),
        )
        run = find_first_failure(past) if first_failure else find_run(past, choose, tell)
        title = title_of(past, run, asked)
        return past_output(past, run, Selection(follow, container, index), tell)

    def keep_waiting(cause: str) -> bool:
        if not follow:
            raise NotStartedError(f"{cause}; pass --follow to wait for it")
        if cause not in told:
            told.add(cause)
            screen.say(text(f"Waiting: {cause}", "dim"))
        return True

    run, source, lines = when_started(open_output, keep_waiting)
    about = f"{key}, {title}: "
    screen.say(text(about, "dim"), state(run.result), text(f", from {source}", "dim"))
    print_output(
        lines if raw or not sys.stdout.isatty() else shortened(last_states(lines)), raw=raw
    )


def shortened(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """A terminal can hang on a very long line. Such a line arrives in several pieces."""
    length = 0
    for piece in pieces:
        if length + len(piece) <= MAX_TERMINAL_LINE_BYTES:
            yield piece
        elif length <= MAX_TERMINAL_LINE_BYTES:
            yield piece[: MAX_TERMINAL_LINE_BYTES - length]
            yield b" [cut; redirect the output to a file to get the whole line]\n"
        length = 0 if piece.endswith(b"\n") else length + len(piece)


def print_output(lines: Iterable[bytes], *, raw: bool = False) -> None:
    decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
    stdout, last = sys.stdout.buffer, b"\n"
    for last in filter(None, lines):
        stdout.write(last if raw else _disarmed(decoder.decode(last)))
        stdout.flush()
    if not raw and not last.endswith(b"\n"):
        stdout.write(_disarmed(decoder.decode(b"\n", final=True)))
        stdout.flush()


def _disarmed(line: str) -> bytes:
    plain = _COLOUR.sub("", line).replace("\r\n", "\n").replace("\r", "\n")
    return _UNSAFE.sub(lambda found: printable(found[0]), plain).encode()
