import json
import re

import pytest

from perf.bfcl.single_turn import KINDS, LIVE_KINDS, trials
from tests.support import ROOT, in_turn, play, tool_call
from toolboard import Episode, InputError, read_json_lines, registry
from toolboard.records import PlayedCall, Step, fingerprint
from toolboard.records.identity import case_hashes

TASK = registry["bfcl"]
WHEEL = "bfcl-eval==2026.3.23"
SIZES = {"simple_python": 400, "multiple": 200, "parallel": 200, "parallel_multiple": 200}
LIVE_SIZES = {"live_simple": 258, "live_multiple": 1053, "live_parallel": 16, "live_parallel_multiple": 24}


@pytest.fixture(scope="module")
def file_of(unpack_wheel):
    folder = unpack_wheel(WHEEL, "bfcl_eval/data")
    return lambda kind: folder / f"BFCL_v4_{kind}.json"


def cases_named_under(heading):
    section = (ROOT / "docs/bfcl.md").read_text().partition(f"## {heading}")[2].partition("\n#")[0]
    return set(re.findall(r"`((?:simple|parallel|live)\w*_[\d-]+)`", section))


def grade(case, calls):
    steps = [Step(text="", calls=[PlayedCall(name=name, arguments=arguments) for name, arguments in calls])]
    return TASK.grade(case, Episode(case_id=case.id, question="", outcome="answered", steps=steps)).value


@pytest.mark.parametrize("kind", SIZES | LIVE_SIZES)
def test_the_answer_keys_get_full_marks_through_the_agent_loop(tmp_path, file_of, kind):
    cases = TASK.read_cases(file_of(kind))
    replies = iter("".join(tool_call(call.name, **call.arguments) for call in case.solution[::-1]) for case in cases)
    run = play(tmp_path, lambda messages: next(replies), "bfcl", cases=file_of(kind), strategy="native", concurrency=1)
    episodes = run.episodes()
    wrong = {each.case_id: each.explanations["correct"] for each in episodes if not each.scores["correct"]}
    assert len(episodes) == (SIZES | LIVE_SIZES)[kind]
    assert wrong.keys() == cases_named_under("Cases that no reply") & {case.id for case in cases}, wrong


def test_the_cases_of_stored_runs_keep_their_hashes(file_of):
    kept = {
        "simple_python": "07e470515c68",
        "multiple": "2d76349496c1",
        "parallel": "91e833174eb8",
        "parallel_multiple": "25ae6a807701",
        "irrelevance": "5a4c71649ce7",
    }
    assert {kind: fingerprint(case_hashes(TASK.read_cases(file_of(kind)), TASK.family)) for kind in kept} == kept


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

    cases = [case for kind in SIZES | LIVE_SIZES for case in TASK.read_cases(file_of(kind))]
    broken = {case.id for case in cases for full in (False, True) if not grade(case, list(reading(case, full)))}
    assert broken == cases_named_under("Keys that break") | cases_named_under("Cases that no reply")


def test_we_differ_from_bfcl_s_checker_only_where_the_manual_says(unpack_wheel, file_of):
    """On those cases and a few of the rest. `python -m perf.bfcl` tries all."""
    named = cases_named_under("Beside BFCL's checker")
    unpack_wheel(WHEEL, "bfcl_eval/constants")
    folder = unpack_wheel(WHEEL, "bfcl_eval/eval_checker").parent.parent
    tried = list(trials(folder, KINDS + LIVE_KINDS, lambda case_id: case_id in named or case_id.endswith("25")))
    differing = [trial.case_id for trial in tried if trial.ours != trial.theirs]
    assert (set(differing), len(differing)) == (named, 25)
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


@pytest.mark.parametrize(("calls", "score"), [(0, 0), (1, 1), (2, 1)])
def test_relevance_passes_any_call_to_a_tool_on_offer(tmp_path, file_of, calls, score):
    cases = TASK.read_cases(file_of("live_relevance"))
    replies = (tool_call(case.tools[-1].name) * calls or "I cannot." for case in cases)
    file = file_of("live_relevance")
    run = play(tmp_path, lambda messages: next(replies), "bfcl", cases=file, strategy="native", concurrency=1)
    assert (len(run.episodes()), run.metrics["correct"]) == (16, score)


@pytest.mark.parametrize("strategy", ["native", "react", "langchain"])
def test_live_cases_keep_their_roles_and_may_have_no_tools(tmp_path, file_of, strategy):
    def roles(row):
        return [message["role"] for message in row["question"][0]]

    rows = read_json_lines(file_of("live_irrelevance"))
    history = next(row for row in rows if roles(row) == ["system", "user", "assistant", "user"])
    chosen = [history, *(row for row in rows if not row["function"])]
    (tmp_path / "some.json").write_text("\n".join(map(json.dumps, chosen)))
    seen = []

    def decline(messages):
        seen.append(list(messages))
        return "Final Answer: No tool fits."

    run = play(tmp_path / "results", decline, "bfcl", cases=tmp_path / "some.json", strategy=strategy, concurrency=1)
    assert (len(run.episodes()), run.metrics["correct"]) == (5, 1)
    for given, shown in zip(history["question"][0], seen[0][-4:], strict=True):
        assert shown["role"] == given["role"]
        assert shown["content"].endswith(given["content"])
    assert len(TASK.read_cases(file_of("live_irrelevance"))) == 884


def test_missing_answers_are_named(tmp_path, file_of):
    (tmp_path / "questions.json").write_bytes(file_of("multiple").read_bytes())
    with pytest.raises(InputError, match="possible_answer"):
        TASK.read_cases(tmp_path / "questions.json")
