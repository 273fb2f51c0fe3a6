"""The single-turn graders. Both get the same calls, so the reading of replies plays no part."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from perf.bfcl.trials import Trial, altered, import_theirs
from toolboard import Case, Episode, read_json_lines, registry
from toolboard.records import PlayedCall, Step

KINDS = ("simple_python", "multiple", "parallel", "parallel_multiple")
LIVE_KINDS = ("live_simple", "live_multiple", "live_parallel", "live_parallel_multiple")
Calls = list[tuple[str, dict[str, Any]]]
Checker = Callable[[list[Any], Calls, Any, str], bool]


def their_checker(folder: Path) -> Checker:
    # Its table of models imports every vendor's client. The checker asks it only whether a name may hold a dot.
    models: dict[str, Any] = defaultdict(lambda: SimpleNamespace(underscore_to_dot=False))
    sys.modules["bfcl_eval.constants.model_config"] = SimpleNamespace(MODEL_CONFIG_MAPPING=models)  # type: ignore[assignment]
    module = import_theirs(folder, "eval_checker.ast_eval.ast_checker")

    def check(functions: list[Any], calls: Calls, key: Any, kind: str) -> bool:
        given = [{name: arguments} for name, arguments in calls]
        return bool(module.ast_checker(functions, given, key, module.Language.PYTHON, kind, "any")["valid"])

    return check


def our_verdict(case: Case, calls: Calls) -> bool:
    steps = [Step(text="", calls=[PlayedCall(name=name, arguments=arguments) for name, arguments in calls])]
    grade: Any = registry["bfcl"].grade
    return bool(grade(case, Episode(case_id=case.id, question="", outcome="answered", steps=steps)).value)


def trials(folder: Path, kinds: Sequence[str], wanted: Callable[[str], bool] = lambda case_id: True) -> Iterator[Trial]:
    check, read_cases = their_checker(folder), registry["bfcl"].read_cases
    assert read_cases
    for kind in kinds:
        file = folder / "bfcl_eval" / "data" / f"BFCL_v4_{kind}.json"
        for row, case in zip(read_json_lines(file), read_cases(file), strict=True):
            for alteration, calls in replies_to(case) if wanted(case.id) else ():
                theirs = check(row["function"], calls, case.reference, kind)
                yield Trial(case.id, alteration, our_verdict(case, calls), theirs)


def replies_to(case: Case) -> Iterator[tuple[str, Calls]]:
    """The key's own calls, and those calls with one thing changed."""
    key: Any = case.reference
    calls = [(call.name, call.arguments) for call in case.solution or ()]
    yield "the key", calls
    yield "a call left out", calls[1:]
    yield "a call made twice", [calls[0], *calls]
    if len(calls) > 1:
        yield "the calls reversed", calls[::-1]
    for place, (name, arguments) in enumerate(calls):
        for alteration, changed in _altered_arguments(arguments, key[place][name]):
            yield alteration, [*calls[:place], (name, changed), *calls[place + 1 :]]
        for other in sorted({tool.name for tool in case.tools or ()} - {name}):
            yield "another tool", [*calls[:place], (other, arguments), *calls[place + 1 :]]


def _altered_arguments(given: dict[str, Any], accepted: dict[str, list[Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    yield "a surplus argument", {**given, "surplus": 1}
    for name, options in accepted.items():
        if name in given:
            yield "an argument left out", {each: value for each, value in given.items() if each != name}
        values = [_first_reading(option) for option in options if option != ""]
        for value in values:
            if name not in given or value != given[name]:
                yield "another accepted value", {**given, name: value}
        for alteration, value in (("null", None), ("empty text", ""), ("an empty list", [])):
            yield f"a value as {alteration}", {**given, name: value}
        for alteration, value in altered(values[0]) if values else ():
            yield alteration, {**given, name: value}


def _first_reading(option: Any) -> Any:
    """A key lists the accepted values for each entry of a dictionary too."""
    if isinstance(option, dict):
        listed = {name: each if isinstance(each, list) else [each] for name, each in option.items()}
        given = {name: [value for value in each if value != ""] for name, each in listed.items()}
        return {name: _first_reading(each[0]) for name, each in given.items() if each}
    return [_first_reading(each) for each in option] if isinstance(option, list) else option
