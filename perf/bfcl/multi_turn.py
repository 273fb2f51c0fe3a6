"""The multi-turn graders. BFCL runs each call as it is written. Here it is first bound to its tool, as in a run."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from perf.bfcl.trials import Trial, altered, import_theirs
from toolboard import Case, Episode, ToolSpec, read_json_lines, registry
from toolboard.llm.dialects.readers import WrittenCall
from toolboard.records import PlayedCall, Step
from toolboard.targets.binding import bind
from toolboard.tasks.environment import spec_of

KINDS = ("base", "miss_func", "miss_param", "long_context")
Call = tuple[str, dict[str, Any]]
Turns = list[list[Call]]
Checker = Callable[[dict[str, Any], Turns, list[list[str]]], bool]


def their_checker(folder: Path) -> Checker:
    checker = import_theirs(folder, "eval_checker.multi_turn_eval.multi_turn_checker")
    kept = vars(import_theirs(folder, "eval_checker.multi_turn_eval.multi_turn_utils"))

    def check(row: dict[str, Any], turns: Turns, key: list[list[str]]) -> bool:
        written = [[[_in_python(*call)] for call in turn] for turn in turns]
        try:
            return bool(checker.multi_turn_checker(written, key, row, "", "any")["valid"])
        finally:  # it keeps each case's services among its globals, and would go on with them
            for name in [name for name in kept if name.endswith("_instance")]:
                del kept[name]

    return check


def _in_python(name: str, arguments: dict[str, Any]) -> str:
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"


def tools_by_turn(case: Case) -> list[list[ToolSpec]]:
    environment = registry["bfcl-multi-turn"].create_environment(case)
    offered = []
    for _ in range(len(case.turns) + 1):
        offered.append([spec_of(tool) for tool in environment.tools])
        environment.next_turn()
    return offered


def our_verdict(case: Case, turns: Turns, tools: list[list[ToolSpec]]) -> tuple[bool, str]:
    """And whether a call was refused or repaired."""
    steps, handling = [], ""
    for turn, offered, said in zip(turns, tools, [*case.turns, None], strict=True):
        bindings = [bind(WrittenCall(name, arguments), offered) for name, arguments in turn]
        steps += [Step(text="", calls=[PlayedCall(**dict(each.call), ok=not each.fault)]) for each in bindings]
        steps.append(Step(text="", final="Done.", user=said))
        for each in bindings:
            handling = "refused" if each.fault else "repaired" if each.repairs else handling
    grade: Any = registry["bfcl-multi-turn"].grade
    return bool(grade(case, Episode(case_id=case.id, question="", outcome="answered", steps=steps)).value), handling


def trials(folder: Path, wanted: Callable[[str], bool] = lambda case_id: True) -> Iterator[Trial]:
    check, read_cases = their_checker(folder), registry["bfcl-multi-turn"].read_cases
    assert read_cases
    for kind in KINDS:
        file = folder / "bfcl_eval" / "data" / f"BFCL_v4_multi_turn_{kind}.json"
        keys = {row["id"]: row["ground_truth"] for row in read_json_lines(file.parent / "possible_answer" / file.name)}
        for row, case in zip(read_json_lines(file), read_cases(file), strict=True):
            if wanted(case.id):
                tools = tools_by_turn(case)
                for alteration, turns in replies_to(case):
                    ours, handling = our_verdict(case, turns, tools)
                    yield Trial(case.id, alteration, ours, check(row, turns, keys[case.id]), handling)


def key_of(case: Case) -> Turns:
    key: Any = case.reference
    return [[(call["name"], call["arguments"]) for call in turn] for turn in key]


def replies_to(case: Case) -> Iterator[tuple[str, Turns]]:
    """The key's own calls, and those calls with one thing changed."""
    key = key_of(case)

    def changed(turns: dict[int, list[Call]]) -> Turns:
        return [turns.get(at, turn) for at, turn in enumerate(key)]

    yield "the key", key
    yield "no calls at all", [[] for _ in key]
    for at, turn in enumerate(key):
        if len(turn) > 1:
            yield "a turn's calls reversed", changed({at: turn[::-1]})
        if turn and at + 1 < len(key):
            yield "a call put off to the next turn", changed({at: turn[:-1], at + 1: [turn[-1], *key[at + 1]]})
        if turn and at:
            before = "a turn" if key[at - 1] else "a turn with an empty key"
            yield f"a call brought forward to {before}", changed({at - 1: [*key[at - 1], turn[0]], at: turn[1:]})
            yield f"a call also made in {before} before", changed({at - 1: [*key[at - 1], turn[0]]})
        for place, (name, arguments) in enumerate(turn):
            yield "a call left out", changed({at: [*turn[:place], *turn[place + 1 :]]})
            yield "a call made twice", changed({at: [*turn[: place + 1], *turn[place:]]})
            for alteration, others in _altered_arguments(arguments):
                yield alteration, changed({at: [*turn[:place], (name, others), *turn[place + 1 :]]})


def _altered_arguments(given: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    yield "a surplus argument", {**given, "surplus": 1}
    for name, value in given.items():
        yield "an argument left out", {each: given[each] for each in given if each != name}
        yield "a value as null", {**given, name: None}
        yield from ((alteration, {**given, name: other}) for alteration, other in altered(value))
