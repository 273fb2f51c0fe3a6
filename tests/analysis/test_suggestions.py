import shlex
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import ROOT, action, finish, in_turn, play, position, scripted_queue
from toolboard.analysis.suggestions import repeats_itself, suggestions_for
from toolboard.llm.chat import Completion
from toolboard.planning.follow_ups import is_current, plan_follow_up
from toolboard.records import Passage, Retrieval
from toolboard.store.results import Results
from toolboard.store.run import Run

PROSE = (ROOT / "docs/statistics.md").read_text(encoding="utf-8")[:1500]
UNKNOWN_TOOL = in_turn(action("fly"), "Final Answer: none")
FULL = Completion("", "context_full")


def changes(run, *others):
    return [(each.option, each.value, each.count) for each in suggestions_for(run, *others)]


def altered(run, **info):
    return replace(run, info=run.info.model_copy(update=info))


def quiz(tmp_path, replies, size=None, **settings):
    """Case N gets `replies[N]`, and those beyond them are answered rightly."""
    rows = "".join(f"{n},yes\n" for n in range(size or len(replies)))
    (tmp_path / "cases.csv").write_text(f"question,answer\n{rows}")

    def script(messages):
        return dict(enumerate(replies)).get(int(position(messages)[0]), "yes")

    return play(tmp_path / "results", script, "qa", cases=str(tmp_path / "cases.csv"), grader="rules", **settings)


def test_faulty_calls_speak_for_examples_and_a_grammar_unless_they_are_on_or_cannot_be_had(tmp_path):
    run = play(tmp_path, UNKNOWN_TOOL, "multiverse-math", limit=3, shots=0)
    assert changes(run) == [("shots", 3, 3), ("constrained", True, 3)]
    assert suggestions_for(run)[1].evidence.startswith("3 of 3 episodes failed on an unreadable call")
    for change, left in [
        ({"shots": 1}, ["constrained"]),
        ({"constrained": True}, ["shots"]),
        ({"endpoint": "http://127.0.0.1:1/v1"}, ["shots"]),
        ({"agent": "mine@1"}, []),
        ({"target": "function"}, []),
        ({"model": "log: a.csv"}, []),
    ]:
        assert [each[0] for each in changes(altered(run, entrant=run.info.entrant.model_copy(update=change)))] == left
    assert changes(altered(run, examples=[])) == [("constrained", True, 3)]
    assert changes(run, [], lambda change: "shots" not in change) == [("constrained", True, 3)]


def test_an_unfinished_outdated_or_reserved_run_gets_none(tmp_path):
    run = play(tmp_path, UNKNOWN_TOOL, "multiverse-math", limit=3)
    assert changes(run)
    assert is_current(run)
    for info in ({"case_count": 4}, {"awaits_grading": True}, {"held_out": True}, {"is_rematch": True}):
        assert changes(altered(run, **info)) == []
    assert changes(replace(run, summary=run.summary.model_copy(update={"outdated": "So it is."}))) == []
    assert not is_current(altered(run, entrant=run.info.entrant.model_copy(update={"prompt_revision": 0})))
    assert not is_current(altered(run, task_version="older"))


@pytest.mark.parametrize("reply", ["", "Final Answer: <function=add>{}</function>"])
def test_a_grammar_is_no_cure_for_what_it_leaves_free(tmp_path, reply):
    run = play(tmp_path, in_turn(reply), "multiverse-math", limit=2, max_steps=1)
    assert run.summary.failures == ["unreadable_reply"] * 2
    assert changes(run) == []


def test_more_tokens_only_for_replies_that_were_getting_somewhere(tmp_path):
    going, looping = Completion(PROSE, "length"), Completion("I am sorry about that. " * 60, "length")
    assert changes(quiz(tmp_path, [going, going, looping, looping, looping])) == [("max_tokens", 1024, 2)]
    assert changes(quiz(tmp_path, [going, going], max_tokens=8)) == [("max_tokens", 512, 2)]
    assert changes(quiz(tmp_path, [looping] * 3)) == changes(quiz(tmp_path, [going, going, FULL])) == []


def test_endless_reasoning_gets_a_budget_and_on_a_server_more_tokens(tmp_path):
    run = quiz(tmp_path, [Completion(f"<think>{PROSE}", "length"), Completion("", "length", reasoning=PROSE)])
    assert changes(run) == [("thinking", 1024, 2)]
    served = altered(run, entrant=run.info.entrant.model_copy(update={"endpoint": "http://127.0.0.1:1/v1"}))
    assert changes(served) == [("max_tokens", 1024, 2)]


def test_a_stray_failure_is_no_evidence_and_nor_is_one_that_was_marked_right(tmp_path):
    cut = Completion(PROSE, "length")
    assert changes(quiz(tmp_path, [cut], 2, trials=3)) == []
    assert changes(quiz(tmp_path, [cut, cut], 101)) == []
    assert changes(quiz(tmp_path, [cut, cut, *["no"] * 19])) == []
    run = quiz(tmp_path, [cut, cut], 3)
    assert changes(run)
    Results(tmp_path / "results").mark(run.id, "1", 0, True)
    assert changes(Run.open(run.folder)) == []


def test_more_steps_only_for_an_agent_that_was_on_course(tmp_path):
    (tmp_path / "task.py").write_text(
        "from toolboard import Case, Task\ndef page(n: int) -> str:\n    return 'more'\n"
        "task = Task(name='book', tools=[page], cases=[Case(question=q, reference='end') for q in 'ab'])"
    )
    reading, stuck = (lambda messages: action("page", n=len(messages))), in_turn(action("page", n=1))
    runs = [play(tmp_path / "results", each, str(tmp_path / "task.py"), max_steps=3) for each in (reading, stuck)]
    assert list(map(changes, runs)) == [[("max_steps", 6, 2)], []]


def test_the_new_step_limit_cuts_no_episode_short_that_had_a_higher_one(tmp_path):
    (tmp_path / "task.py").write_text(
        "from toolboard import Case, Task\ndef page(n: int) -> str:\n    return 'more'\n"
        "steps = {'a': None, 'b': None, 'c': ['page'] * 24}\n"
        "cases = [Case(question=q, reference='end', expected_steps=steps[q]) for q in steps]\n"
        "task = Task(name='book', tools=[page], cases=cases)"
    )

    def script(messages):
        return action("page", n=len(messages)) if position(messages)[1] < 24 else "Final Answer: end"

    assert changes(play(tmp_path / "results", script, str(tmp_path / "task.py"))) == [("max_steps", 25, 2)]


def test_a_schema_is_held_to_where_replies_were_no_json(tmp_path):
    assert changes(play(tmp_path, in_turn("Sure."), "email-extraction", limit=2)) == [("constrained", True, 2)]
    looping = Completion('{"summary": "' + "I am not sure about that. " * 50, "length")
    assert changes(play(tmp_path, in_turn(looping), "chat-extraction", limit=2)) == []


@pytest.mark.parametrize(
    ("variant", "labels", "passages", "expected"),
    [
        ({}, "mmr", 3, [("k", 6, 2)]),
        ({"mode": "agentic", "k": 1}, "mmr", 1, [("k", 3, 2)]),
        ({}, "mmww", 3, []),  # it misreads what it does get
        ({}, "mmr", 2, []),  # there are no more passages
        ({"chunk_size": 1}, "mmr", 3, []),  # no chunk can hold the source
        ({"mode": "page-images", "chunk_size": 1}, "mmr", 3, [("k", 6, 2)]),
        ({"mode": "right-page"}, "ff", 3, []),
        ({"k": 100}, "mmr", 100, []),
        ({"mode": "long-context"}, "mmr", 3, []),
        ({"mode": "closed-book"}, "mmr", 3, []),
        ({}, "mmrf", 3, []),
        ({"k": 8}, "mmrff", 8, [("k", 4, 2)]),
        ({"mode": "long-context"}, "ff", 3, [("retrieval", "chunks", 2)]),
    ],
)
def test_retrieval(tmp_path, variant, labels, passages, expected):
    run = play(tmp_path, in_turn("no"), "docs-qa", limit=len(labels), retrieval="closed-book", grader="rules")
    failures = {"m": "retrieval_miss", "w": "misread_context", "f": "context_full", "r": None}
    for episode, label in zip(run.episodes(), labels, strict=True):
        scores = {"correct": float(label == "r"), "recall": float(label in "rw")}
        context = [Passage(text=str(n), source="a") for n in range(passages)]
        run.folder.append(episode.model_copy(update={"failure": failures[label], "scores": scores, "context": context}))
    assert changes(altered(Run.open(run.folder), variant=Retrieval(**variant))) == expected


def test_a_follow_up_changes_one_setting_keeps_the_cases_and_is_then_shown_as_tried(tmp_path):
    run = quiz(tmp_path, [Completion(PROSE, "length")] * 2, seed=4)
    (tmp_path / "cases.csv").write_text("question,answer\n0,yes\n1,yes\n2,yes\n")
    [job] = finish(
        scripted_queue(tmp_path / "results", scripted=in_turn("yes")), [plan_follow_up(run, {"max_tokens": 1024})]
    )
    sequel = Run.open(job.folder)
    assert sequel.info.entrant == run.info.entrant.model_copy(update={"max_tokens": 1024})
    assert (sequel.summary.cases, sequel.metrics["correct"]) == (run.summary.cases, 1)
    assert [each.tried for each in suggestions_for(run, [run, sequel])] == [sequel]
    assert [each.tried for each in suggestions_for(run, [sequel.on(frozenset(list(run.summary.cases)[:1]))])] == [None]


def test_the_terminal_gives_a_command_that_runs_it(cli, server, tmp_path):
    server.script = UNKNOWN_TOOL
    line = f"run -m scripted --endpoint {server.url} -t multiverse-math --limit 2 --shots 0 --results elsewhere"
    said = cli(line).out
    assert "2 of 2 episodes failed on the form of a reply, or called no tool. Show 3 worked examples:" in said
    [command] = [each for each in said.splitlines() if each.strip().startswith("toolboard run")]
    assert cli("", *shlex.split(command)[1:]).status == 0
    after, before = Results(tmp_path / "elsewhere").scan()[0]
    assert (after.info.entrant.shots, after.summary.cases) == (3, before.summary.cases)
    assert f"Tried in run {after.id}: 0% right, against 0% here." in cli(line).out
    assert f"Tried in run {after.id}" in cli(f"resume {before.id} --results elsewhere").out
    assert len(cli(f"{line} --json").rows) == 1


@given(st.text("abcdefg .\n", min_size=1, max_size=150), st.integers(0, 600), st.booleans())
def test_a_loop_is_known_whatever_leads_up_to_it(phrase, lead, numbered):
    loop = "".join(f"{n}. {phrase}" if numbered else phrase for n in range(1200 // len(phrase)))
    assert repeats_itself(PROSE[:lead] + loop)
    assert not repeats_itself(PROSE[: lead * 2])
