import pytest

from tests.support import in_turn, scripted_queue
from toolboard import InputError
from toolboard.analysis.comparison import compare
from toolboard.analysis.decision import decide
from toolboard.analysis.query import Query
from toolboard.planning.rematches import rematch_seed
from toolboard.planning.resuming import plan_extension
from toolboard.ui.access import Access
from toolboard.ui.context import Context
from toolboard.ui.rematches import Rematch, rematch_of, start_rematch
from toolboard.views.verdict import report


def settled(context):
    assert all(job.done.wait(60) for job in context.queue.jobs)
    return context.scan(fresh=True)[0]


@pytest.mark.parametrize("source", ["generated", "file"])
def test_a_target_and_a_sampled_entrant_meet_once_more_on_cases_that_neither_has_played(tmp_path, source):
    (tmp_path / "mine.py").write_text("def answer(inputs):\n    return 'no'")
    (tmp_path / "cases.csv").write_text("question,answer\n" + "".join(f"Is it {n}?,yes\n" for n in range(30)))
    (tmp_path / "task.py").write_text(
        "from toolboard import Case, Task\n"
        "task = Task(name='few', generate=lambda draw: Case(question=str(draw.index % 12), reference='yes'))"
    )
    cases = {"cases": str(tmp_path / "cases.csv")} if source == "file" else {"task": str(tmp_path / "task.py")}
    context = Context(scripted_queue(tmp_path / "results", a=in_turn("no")), Access("owner"), {})
    entrants = [{"model": "org/a", "trials": 2}, {"target": f"{tmp_path}/mine.py:answer"}]
    context.start([{**each, **cases, "limit": 5} for each in entrants], "me")
    pair = compare(*settled(context))
    assert rematch_of(context, pair).cases == 200
    start_rematch(context, pair, "me")
    with pytest.raises(InputError, match="rematch already"):
        start_rematch(context, pair, "me")
    settled(context)
    again = rematch_of(context, pair).result
    assert [run.entrant_id for run in again.runs] == [run.entrant_id for run in pair.runs]
    assert again.runs[0].summary.cases.isdisjoint(pair.runs[0].summary.cases)
    assert again.gap.cases == (25 if source == "file" else 7)
    runs = settled(context)
    assert [group.cases for group in decide(runs).board.columns.values()] == [pair.runs[0].summary.cases]
    assert "rematch already" in rematch_of(context, again).note
    with pytest.raises(InputError, match="is a rematch"):
        plan_extension(again.runs[0], 28)
    page = report(decide(runs, Query(case_sets=[again.runs[0].id])), [])
    assert ("is a rematch from the Compare tab" in page, "--seed" in page) == (True, False)


@pytest.mark.parametrize(("limit", "offered"), [(None, False), (2, True)])
def test_no_rematch_is_offered_on_an_upload_that_has_no_case_left(tmp_path, limit, offered):
    (file := tmp_path / "cases.csv").write_text("question,answer\n1?,1\n2?,2\n3?,3")
    context = Context(scripted_queue(tmp_path / "results", a=in_turn("1"), b=in_turn("2")), Access("owner"), {})
    context.start([{"model": ["org/a", "org/b"], "cases": context.keep(str(file)), "limit": limit}], "me")
    rematch = rematch_of(context, compare(*settled(context)))
    assert (bool(rematch.cases), bool(rematch.note)) == (offered, not offered)


def test_a_visitor_s_run_changes_nobody_else_s_board(tmp_path):
    queue = scripted_queue(tmp_path, **{"SmolLM2-135M-Instruct": in_turn("Final Answer: a")})
    options = {"model": "smollm2-135m", "limit": 1}
    Context(queue, Access("owner"), {}).start([options | {"task": "typewriter-1"}], "owner")
    public = Context(queue, Access("public"), {})
    public.start([options | {"task": "multiverse-math"}], "ann")
    settled(public)
    asked = [("bob", False), ("bob", True), ("ann", False)]
    assert [len(decide(public.board_runs(*each)).board.columns) for each in asked] == [1, 2, 2]


def test_a_visitor_s_runs_with_its_seed_neither_pass_for_a_rematch_nor_use_it_up(tmp_path):
    queue = scripted_queue(tmp_path, **{"SmolLM2-135M-Instruct": in_turn("Final Answer: a")})
    options = {"model": "smollm2-135m", "task": "typewriter-1", "limit": 1, "shots": [0, 1]}
    owner, public = (Context(queue, Access(mode), {}) for mode in ("owner", "public"))
    owner.start([options], "owner")
    pair = compare(*settled(owner))
    public.start([options | {"seed": rematch_seed(pair.runs), "split": "generated", "shots": [2, 3]}], "ann")
    assert rematch_of(public, pair) == Rematch()
    assert len(settled(public)) == len(settled(owner)) == 4
    assert rematch_of(public, pair) == Rematch()
    assert rematch_of(owner, pair) == Rematch(cases=200)
