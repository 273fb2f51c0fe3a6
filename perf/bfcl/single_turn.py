"""Our BFCL grader beside BFCL's own checker, on its keys and on altered keys: `python -m perf.bfcl FOLDER`.

FOLDER holds the package `bfcl_eval`; docs/bfcl.md says how to get it. Both get the same calls, so the reading of
replies plays no part.
"""

import importlib
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from toolboard import Case, Episode, read_json_lines, registry
from toolboard.records import PlayedCall, Step

KINDS = ("simple_python", "multiple", "parallel", "parallel_multiple")
Calls = list[tuple[str, dict[str, Any]]]
Checker = Callable[[list[Any], Calls, Any, str], bool]


@dataclass(frozen=True)
class Trial:
    case_id: str
    alteration: str
    ours: bool
    theirs: bool


def their_checker(folder: Path) -> Checker:
    # Its table of models imports every vendor's client. The checker asks it only whether a name may hold a dot.
    models: dict[str, Any] = defaultdict(lambda: SimpleNamespace(underscore_to_dot=False))
    sys.modules["bfcl_eval.constants.model_config"] = SimpleNamespace(MODEL_CONFIG_MAPPING=models)  # type: ignore[assignment]
    sys.path.insert(0, str(folder))
    try:
        module = importlib.import_module("bfcl_eval.eval_checker.ast_eval.ast_checker")
    finally:
        sys.path.remove(str(folder))

    def check(functions: list[Any], calls: Calls, key: Any, kind: str) -> bool:
        given = [{name: arguments} for name, arguments in calls]
        return bool(module.ast_checker(functions, given, key, module.Language.PYTHON, kind, "any")["valid"])

    return check


def our_verdict(case: Case, calls: Calls) -> bool:
    steps = [Step(text="", calls=[PlayedCall(name=name, arguments=arguments) for name, arguments in calls])]
    grade: Any = registry["bfcl"].grade
    return bool(grade(case, Episode(case_id=case.id, question="", outcome="answered", steps=steps)).value)


def trials(folder: Path, wanted: Callable[[str], bool] = lambda case_id: True) -> Iterator[Trial]:
    check, read_cases = their_checker(folder), registry["bfcl"].read_cases
    assert read_cases
    for kind in KINDS:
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
        for alteration, value in _altered(values[0]) if values else ():
            yield alteration, {**given, name: value}


def _first_reading(option: Any) -> Any:
    """A key lists the accepted values for each entry of a dictionary too."""
    if isinstance(option, dict):
        listed = {name: each if isinstance(each, list) else [each] for name, each in option.items()}
        given = {name: [value for value in each if value != ""] for name, each in listed.items()}
        return {name: _first_reading(each[0]) for name, each in given.items() if each}
    return [_first_reading(each) for each in option] if isinstance(option, list) else option


def _altered(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, bool):
        yield from [("a boolean negated", not value), ("a boolean as a number", int(value))]
        yield "a boolean as text", str(value).lower()
    elif isinstance(value, int | float):
        yield from [("another number", value + 1), ("a number as text", str(value))]
        if isinstance(value, int):
            yield "an integer as a float", float(value)
        elif value.is_integer():
            yield "a float as an integer", int(value)
        if value in (0, 1):
            yield "a number as a boolean", bool(value)
    elif isinstance(value, str):
        yield from [("other text", value + "x"), ("text in another case or spacing", f" {value.swapcase()}")]
        yield "text in a list", [value]
    elif isinstance(value, list) and value:
        yield from [("a list shortened", value[1:]), ("a list reversed", value[::-1])]
        yield from ((f"{how}, inside", [item, *value[1:]]) for how, item in _inner(value[0]))
    elif isinstance(value, dict) and value:
        first, *rest = value
        yield "an entry left out", {name: value[name] for name in rest}
        yield "a surplus entry", {**value, "surplus": 1}
        yield from ((f"{how}, inside", {**value, first: item}) for how, item in _inner(value[first]))


def _inner(value: Any) -> Iterator[tuple[str, Any]]:
    return ((how.removesuffix(", inside"), item) for how, item in _altered(value))


def main() -> None:
    if len(sys.argv) != 2 or not (Path(sys.argv[1]) / "bfcl_eval").is_dir():
        sys.exit("Give the folder that holds bfcl_eval; docs/bfcl.md says how to get it.")
    counts: Counter[tuple[str, bool, bool]] = Counter()
    differing = []
    for trial in trials(Path(sys.argv[1])):
        counts[trial.alteration, trial.ours, trial.theirs] += 1
        if trial.ours != trial.theirs:
            differing.append(trial)
    print("| Reply | Both pass | Both fail | Only we pass | Only BFCL passes |\n|---|---|---|---|---|")
    for alteration in sorted({alteration for alteration, *_ in counts}):
        verdicts = ((True, True), (False, False), (True, False), (False, True))
        print(f"| {alteration} | {' | '.join(str(counts[alteration, *each]) for each in verdicts)} |")
    print(f"\nThey differ on {len(differing)} of {counts.total():,} replies:")
    for trial in differing:
        print(f"- {trial.case_id}, {trial.alteration}: only {'we pass' if trial.ours else 'BFCL passes'} it")


if __name__ == "__main__":
    main()
