"""JSON Schema validation that always ends."""

import contextlib
import re
import time
from collections.abc import Hashable, Iterator
from contextvars import ContextVar
from typing import Any

import attrs
from jsonschema import Draft202012Validator, FormatChecker, ValidationError, _keywords, _utils, validators
from referencing import Registry

from toolboard.errors import InputError
from toolboard.tasks import patterns

_deadline: ContextVar[tuple[float, float] | None] = ContextVar("deadline", default=None)


@contextlib.contextmanager
def validator_of(schema: dict[str, Any], seconds: float, check_patterns: bool = False) -> Iterator[Any]:
    """Its work raises `InputError` after `seconds` of this thread's own time, which a busy machine does not use up."""
    token = _deadline.set((time.thread_time() + seconds, seconds))
    try:
        # An empty registry, or a `$ref` to a URL would be fetched.
        yield _Validator(schema, registry=Registry(), format_checker=_PATTERNS if check_patterns else None)
    finally:
        _deadline.reset(token)


def _check_time() -> None:
    deadline, seconds = _deadline.get() or (float("inf"), 0)
    if time.thread_time() > deadline:
        raise InputError(f"Checking the JSON Schema took over {seconds:g} s; simplify its references and patterns.")


def _evolve(validator: Any, **changes: Any) -> Any:
    """Called for every subschema. The library's own would change to a class with no deadline at a `$schema`."""
    _check_time()
    return attrs.evolve(validator, **changes)


class _LimitedRe:
    """jsonschema has no setting for its regular expressions, and `re` can be neither timed out nor interrupted.

    So this stands in for `re` there. Anyone else who uses jsonschema in this process still gets `re`.
    """

    def __getattr__(self, name: str) -> Any:
        return getattr(re, name)

    def search(self, pattern: str, text: str) -> object:
        if _deadline.get() is None:
            return re.search(pattern, text)
        _check_time()
        return patterns.search(pattern, text)


def _is_pattern(value: object) -> bool:
    _check_time()
    return not isinstance(value, str) or bool(patterns.compile_pattern(value))


def _unique_items(validator: Any, wanted: bool, value: Any, schema: object) -> Iterator[ValidationError]:
    """The library's own compares every object with every other, and cannot be timed out."""
    if wanted and validator.is_type(value, "array") and len(set(map(_hashable, value))) < len(value):
        yield ValidationError(f"{value!r} has non-unique elements")


def _hashable(value: Any) -> Hashable:
    """Equal where JSON Schema says so: 1 is 1.0, and is not true."""
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    if isinstance(value, list):
        return "array", *map(_hashable, value)
    return isinstance(value, bool), value


_Validator = validators.extend(Draft202012Validator, {"uniqueItems": _unique_items})
_Validator.evolve = _evolve
_keywords.re = _utils.re = _LimitedRe()
_PATTERNS = FormatChecker(formats=())
_PATTERNS.checks("regex")(_is_pattern)
