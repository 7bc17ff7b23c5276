"""Remembers what was decoded from ledgers, because each version repeats the whole history."""

from collections import OrderedDict

from msgspec import json

from tickwarden.ledger.format.state import Run, State, decode_run, decode_state

# Enough for a thousand jobs that are due together, with their default histories.
MAX_STATES = 1200
MAX_RUNS = 24_000
# The job can write its ledger, so both can have any size.
MAX_STATE_BYTES = 16 * 1024
MAX_RUN_BYTES = 800

_states: OrderedDict[str, tuple[bytes, State]] = OrderedDict()
_runs: OrderedDict[bytes, Run] = OrderedDict()


def read_state(ledger_uid: str, data: object) -> State:
    """Raises LedgerError."""
    text, known = _text(data), _states.pop(ledger_uid, None)
    state = known[1] if known and known[0] == text else decode_state(data, _read_run)
    if 0 < len(text) <= MAX_STATE_BYTES:
        _states[ledger_uid] = text, state
        if len(_states) > MAX_STATES:
            _states.popitem(last=False)
    return state


def _read_run(data: object, path: str) -> Run:
    if not 0 < len(text := _text(data)) <= MAX_RUN_BYTES:
        return decode_run(data, path)
    if text not in _runs:
        _runs[text] = decode_run(data, path)
        if len(_runs) > MAX_RUNS:
            _runs.popitem(last=False)
    return _runs[text]


def _text(data: object) -> bytes:
    """Empty for data that is nested too deeply, or is not Unicode."""
    try:
        return json.encode(data)
    except (RecursionError, ValueError):
        return b""
