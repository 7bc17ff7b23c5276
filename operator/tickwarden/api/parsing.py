"""Reads a resource as the API server would, and words its faults for the person who wrote it."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import cache
from itertools import count
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tickwarden.api.errors import FieldProblem, SpecError
from tickwarden.api.resource import Resource
from tickwarden.api.rules import BrokenRules
from tickwarden.api.schema import Schema, structural_schema

R = TypeVar("R", bound=Resource)
Path = Sequence[str | int]

MAX_DEPTH = 40
MAX_VALUES = 100_000
MAX_PROBLEMS = 20

# Fields of a CronJob or a Job that people bring along.
_REPLACED_FIELDS = {
    "activeDeadlineSeconds": "spec.timeout",
    "startingDeadlineSeconds": "spec.misfire",
}
_WORDING = {
    "string_type": "must be a string; if it looks like a number or a boolean, quote it",
    "bool_type": "must be true or false, without quotes",
    "int_type": "must be a whole number, without quotes",
    "list_type": "must be a list, such as [a, b]",
    "dict_type": "must be a mapping of names to values",
    "model_type": "must be a mapping of field names to values",
    "literal_error": "must be {expected}",
    "greater_than_equal": "must be at least {ge}",
    "less_than_equal": "must be at most {le}",
    "string_too_long": "must be at most {max_length} characters long",
    "too_long": "must have at most {max_length} entries",
    "too_short": "must have {min_length} or more entries",
    "value_error": "{error}",
}


def parse_resource(model: type[R], raw: object) -> R:
    """Raises SpecError for just what the CRD's schema and CEL rules refuse."""
    try:
        return model.model_validate(as_applied(raw), by_name=False)
    except ValidationError as invalid:
        errors = invalid.errors()[:MAX_PROBLEMS]
        raise SpecError(p for error in errors for p in _explain(error, schema_of(model))) from None


def as_applied(raw: object) -> Any:
    """A copy without `status`, which is left out when a user applies the object."""
    return _without_nulls(raw | {"status": None} if isinstance(raw, dict) else raw, (), count())


def _without_nulls(value: object, path: Path, seen: Iterator[int]) -> Any:
    """A copy in which `field:` with no value counts as absent; also where size is limited."""
    if len(path) > MAX_DEPTH:
        raise _refusal(path[:6], f"is nested over {MAX_DEPTH} levels deep; flatten it")
    if next(seen) > MAX_VALUES:
        raise _refusal(path[:2], f"holds over {MAX_VALUES} values; move data to a ConfigMap")
    if isinstance(value, list):
        return [_without_nulls(item, (*path, index), seen) for index, item in enumerate(value)]
    if isinstance(value, dict):
        return {
            str(key): _without_nulls(item, (*path, str(key)), seen)
            for key, item in value.items()
            if item is not None
        }
    if not isinstance(value, str | int | float | None):
        raise _refusal(path, "is not a JSON value; quote it")
    return value


def _refusal(path: Path, message: str) -> SpecError:
    return SpecError.at(_dotted(path), message)


def _explain(error: ErrorDetails, schema: Schema) -> list[FieldProblem]:
    path, context = error["loc"], error.get("ctx", {})
    if isinstance(broken := context.get("error"), BrokenRules):
        return [FieldProblem(_dotted((*path, p.field)), p.message) for p in broken.problems]
    if error["type"] == "missing":
        message = f"is required. {_schema_at(schema, path).get('description', '')}".rstrip(". ")
    elif error["type"] == "extra_forbidden":
        message = _unknown_field(str(path[-1]), _schema_at(schema, path[:-1]))
    elif error["type"] in _WORDING:
        message = _WORDING[error["type"]].format_map(context)
    else:
        message = error["msg"]
    return [FieldProblem(_dotted(path), message)]


def _unknown_field(name: str, parent: Schema) -> str:
    if name in _REPLACED_FIELDS:
        return f"unknown field; use {_REPLACED_FIELDS[name]} instead"
    known = sorted(parent.get("properties", {}))
    if likely := get_close_matches(name, known, n=1, cutoff=0.7):
        return f"unknown field; did you mean {likely[0]}?"
    return f"unknown field; remove it, or use one of {', '.join(known)}"


schema_of = cache(structural_schema)


def _schema_at(schema: Schema, path: Path) -> Schema:
    for step in path:
        schema = schema.get("items") or schema.get("properties", {}).get(step, {})
    return schema


def _dotted(path: Path) -> str:
    return "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in path).strip(".")
