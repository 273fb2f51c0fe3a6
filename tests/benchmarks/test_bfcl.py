import re

import pytest

from perf.bfcl import trials
from tests.support import ROOT, in_turn, play, tool_call
from toolboard import Episode, InputError, registry
from toolboard.records import PlayedCall, Step

TASK = registry["bfcl"]
WHEEL = "bfcl-eval==2026.3.23"
SIZES = {"simple_python": 400, "multiple": 200, "parallel": 200, "parallel_multiple": 200}


@pytest.fixture(scope="module")
def file_of(unpack_wheel):
    folder = unpack_wheel(WHEEL, "bfcl_eval/data")
    return lambda kind: folder / f"BFCL_v4_{kind}.json"


def cases_named_under(heading):
    section = (ROOT / "docs/bfcl.md").read_text().partition(f"## {heading}")[2].partition("\n## ")[0]
    return set(re.findall(r"`((?:simple|parallel)\w*_\d+)`", section))


def grade(case, calls):
    steps = [Step(text="", calls=[PlayedCall(name=name, arguments=arguments) for name, arguments in calls])]
    return TASK.grade(case, Episode(case_id=case.id, question="", outcome="answered", steps=steps)).value


@pytest.mark.parametrize("kind", SIZES)
def test_the_answer_keys_get_full_marks_through_the_agent_loop(tmp_path, file_of, kind):
    cases = TASK.read_cases(file_of(kind))
    replies = iter("".join(tool_call(call.name, **call.arguments) for call in case.solution[::-1]) for case in cases)
    run = play(tmp_path, lambda messages: next(replies), "bfcl", cases=file_of(kind), strategy="native", concurrency=1)
    episodes = run.episodes()
    wrong = {each.case_id: each.explanations["correct"] for each in episodes if not each.scores["correct"]}
    assert len(episodes) == SIZES[kind]
    assert wrong == {}


def test_only_the_keys_that_the_manual_names_allow_what_the_rules_forbid(file_of):
    def reading(case, with_optional):
        for call, entry in zip(case.solution, case.reference, strict=True):
            optional = {key: options for key, options in entry[call.name].items() if "" in options}
            chosen = {
                key: each
                for key, options in optional.items()
                for each in options
                if type(each) is not dict and each != ""
            }
            yield (
                call.name,
                {key: value for key, value in call.arguments.items() if key not in optional}
                | (chosen if with_optional else {}),
            )

    cases = [case for kind in SIZES for case in TASK.read_cases(file_of(kind))]
    broken = {case.id for case in cases for full in (False, True) if not grade(case, list(reading(case, full)))}
    assert broken == cases_named_under("Keys that break")


def test_we_differ_from_bfcl_s_checker_only_where_the_manual_says(unpack_wheel, file_of):
    """On those cases and a few of the rest. `python -m perf.bfcl` tries all."""
    named = cases_named_under("Beside BFCL's checker")
    unpack_wheel(WHEEL, "bfcl_eval/constants")
    folder = unpack_wheel(WHEEL, "bfcl_eval/eval_checker").parent.parent
    tried = list(trials(folder, lambda case_id: case_id in named or case_id.endswith("25")))
    differing = [trial.case_id for trial in tried if trial.ours != trial.theirs]
    assert (set(differing), len(differing)) == (named, 13)
    assert {trial.ours for trial in tried} == {True, False}


@pytest.mark.parametrize("kind", SIZES)
def test_any_one_mistake_scores_nothing(file_of, kind):
    for case in TASK.read_cases(file_of(kind)):
        (name, arguments), *rest = [(call.name, call.arguments) for call in case.solution]
        other = next((tool.name for tool in case.tools if tool.name != name), None)
        mistakes = [rest, [(name, {**arguments, "surplus": 1}), *rest]]
        mistakes += [[(other, arguments), *rest]] if other else []
        if len(rest) < 4:  # all orders of many calls are slow to try
            mistakes.append([(name, arguments), (name, arguments), *rest])
            for key in list(arguments)[:1]:
                mistakes.append([(name, {**arguments, key: "quite wrong"}), *rest])
                mistakes.append([(name, {each: arguments[each] for each in arguments if each != key}), *rest])
        assert {grade(case, calls) for calls in mistakes} == {0}, case.id


@pytest.mark.parametrize(("value", "right"), [(10, 1), (10.0, 0), ("10", 0), (True, 0), (11, 0)])
def test_types_are_strict(file_of, value, right):
    case = TASK.read_cases(file_of("simple_python"))[0]
    [call] = case.solution
    assert grade(case, [(call.name, {**call.arguments, "base": value})]) == right


@pytest.mark.parametrize(
    ("reply", "score"),
    [("No tool fits.", 1), ('<tool_call>{"name": ', 0), (tool_call("x"), 0), ("", 0), ("```tool_code\nx(a=1)\n```", 0)],
)
def test_irrelevance_passes_only_a_readable_reply_with_no_call(tmp_path, file_of, reply, score):
    assert len(TASK.read_cases(file_of("irrelevance"))) == 240
    run = play(tmp_path, in_turn(reply), "bfcl", cases=file_of("irrelevance"), strategy="native", limit=10)
    assert run.metrics["correct"] == score


def test_missing_answers_are_named(tmp_path, file_of):
    (tmp_path / "questions.json").write_bytes(file_of("multiple").read_bytes())
    with pytest.raises(InputError, match="possible_answer"):
        TASK.read_cases(tmp_path / "questions.json")
