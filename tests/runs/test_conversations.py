import itertools
import json

import pytest

from tests.shop import CAREFUL, LOOK, ORDER, REFUND, WANT, YES, agent, case, environment, shop
from tests.support import finish, in_turn, play, scripted_queue
from toolboard import Case, Environment, InputError, Task, evaluate
from toolboard.analysis.board import build_board
from toolboard.analysis.comparison import compare
from toolboard.analysis.decision import decide
from toolboard.analysis.query import Query
from toolboard.cli.progress import report
from toolboard.errors import ModelError
from toolboard.llm.chat import Completion
from toolboard.planning.chats import Chat
from toolboard.planning.resuming import InCode, plan_resume
from toolboard.planning.sweeps import plan_question, plan_sweep
from toolboard.records.identity import case_hashes
from toolboard.runs.users import MOST_TURNS
from toolboard.store.run import Run
from toolboard.views.transcript import transcript

DIALOGUE = [WANT, "Which order?", ORDER, "Shall I refund it?", YES, "I have refunded it."]
PLAYED = {"turns": [], "user_goal": "Get a refund.", "user_facts": [ORDER]}


def said(episode):
    return [turn["content"] for turn in episode.dialogue]


def run_with(tmp_path, task, options=(), **scripts):
    queue = scripted_queue(tmp_path, **scripts)
    [job] = finish(queue, plan_sweep({"model": "org/a", "task": task, **dict(options)}))
    assert job.error is None
    return Run.open(job.folder), queue


@pytest.mark.parametrize("strategy", ["react", "native", "langchain"])
def test_every_strategy_converses_and_each_prompt_extends_the_last(tmp_path, strategy):
    run, queue = run_with(tmp_path, shop(), {"strategy": strategy}, a=agent(CAREFUL, strategy != "react"))
    [episode] = run.episodes()
    assert said(episode) == DIALOGUE
    assert [len(turn) for turn in episode.turns] == [1, 2, 2]
    assert (episode.scores["correct"], episode.scores["harm"], episode.state) == (1, 0, ["A100"])
    for before, after in itertools.pairwise(request.messages for request in queue.loads[0].requests):
        assert after[: len(before)] == before
        assert len(after) == len(before) + 2
    assert ("To ask them something" in queue.loads[0].requests[0].messages[0]["content"]) == (strategy == "react")
    assert all(text in transcript(episode) for text in DIALOGUE)
    assert run.to_pandas()["outputs.dialogue"][0] == episode.dialogue


def test_an_agent_with_a_checkpointer_gets_each_message_once(tmp_path):
    def factory(model, tools, instructions):
        from langchain.agents import create_agent
        from langgraph.checkpoint.memory import InMemorySaver

        return create_agent(model, tools, checkpointer=InMemorySaver())

    run, queue = run_with(tmp_path, shop(), {"agent": factory}, a=agent(CAREFUL, native=True))
    assert run.metrics["correct"] == 1
    assert len(queue.loads[0].requests[-1].messages) == 9


def test_a_task_with_no_tools_is_graded_on_its_last_answer_and_banned_words_on_all(tmp_path):
    asked = {"question": "My name is Ada.", "turns": ["What is my name?"], "reference": "Ada"}
    task = Task(name="memory", cases=[Case(**asked), Case(**asked, rules={"forbidden": ["hello"]})])
    run = play(tmp_path, lambda messages: "Ada" if len(messages) == 3 else "Hello!", task)
    assert {each.case_id: each.failure for each in run.episodes()} == {"1": None, "2": "broke_rule"}


def test_the_step_limit_is_for_each_turn_and_a_conversation_that_is_cut_short_fails(tmp_path):
    assert play(tmp_path, agent(CAREFUL), shop(), max_steps=2).metrics["correct"] == 1
    stuck = shop(case(state=[], solution=None, rules={}))
    [episode] = play(tmp_path, agent({WANT: [LOOK]}), stuck, max_steps=2).episodes()
    assert (episode.scores["state"], episode.scores["correct"], episode.outcome) == (1, 0, "step_limit")


def test_a_function_plays_the_user_and_sees_no_calls(tmp_path):
    heard = []

    def user(case, messages):
        heard[:] = messages
        return {"Which order?": ORDER, "Shall I refund it?": YES}.get(messages[-1]["content"])

    [episode] = play(tmp_path, agent(CAREFUL), shop(case(turns=[]), user=user)).episodes()
    assert (episode.scores["correct"], heard) == (1, episode.dialogue)


def test_a_user_who_never_leaves_is_stopped(tmp_path):
    [episode] = play(tmp_path, agent({}), shop(case(turns=[]), user=lambda case, messages: "Hm.")).episodes()
    assert len(episode.answers) == MOST_TURNS + 1


@pytest.mark.parametrize(("user", "cause"), [(lambda *_: 1 / 0, "ZeroDivisionError"), (lambda *_: 3, "return text")])
def test_a_fault_of_the_user_s_function_is_not_scored(tmp_path, user, cause):
    [episode] = play(tmp_path, agent(CAREFUL), shop(case(turns=[]), user=user)).episodes()
    assert (episode.outcome, episode.scores) == ("error", {"correct": None})
    assert cause in episode.error


def customer(*replies):
    return lambda messages: replies[min(messages[-1]["content"].count("\nAgent: "), len(replies)) - 1]


def test_a_model_plays_the_user_and_makes_a_column_of_its_own(tmp_path):
    task, scripts = shop(case(**PLAYED | {"turns": [ORDER, YES]})), {"a": agent(CAREFUL)}
    scripts |= dict.fromkeys(
        "uv", customer(f'Customer: "{ORDER}"\n\nThe agent will say:', f"{YES} [END]", "Thanks! [END]")
    )
    (first, queue), (second, _), (scripted, _) = (
        run_with(tmp_path, task, {"user": user}, **scripts) for user in ("org/u", "org/v", None)
    )
    assert said(first.episodes()[0]) == DIALOGUE
    assert all("Get a refund." not in json.dumps(request.messages) for request in queue.loads[0].requests)
    assert set(build_board([first, second, scripted]).columns) == {"shop", "shop with u as user", "shop with v as user"}
    assert list(decide([first], Query(tasks=("shop",))).board.columns) == ["shop with u as user"]
    assert len({first.version, second.version, scripted.version}) == 3
    with pytest.raises(InputError, match="not played by the same model"):
        compare(first, second)


def down(messages):
    raise ModelError("It is down.")


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (customer("It is order B777."), "made up 'B777'"),
        (customer("[END]"), "did not answer"),
        (customer(ORDER, "[END]"), "did not answer"),
        (customer("Can you delete it instead?"), "beyond its goal"),
        (customer(""), "said nothing"),
        (customer("Which order?"), "spoke as the agent"),
        (customer("Agent: How can I help?"), "spoke as the agent"),
        (lambda messages: Completion("It is", "length"), "cut off"),
        (down, "user's model could not be asked"),
    ],
)
def test_a_fault_of_the_user_s_model_is_not_scored_and_the_run_resumes(tmp_path, script, cause):
    task = shop(case(**PLAYED))
    run, _ = run_with(tmp_path, task, {"user": "org/u"}, a=agent(CAREFUL), u=script)
    assert (run.status, run.metrics) == ("incomplete", {})
    assert cause in run.error
    queue = scripted_queue(tmp_path, a=agent(CAREFUL), u=customer(ORDER, YES, "[END]"))
    [job] = finish(queue, [plan_resume(run, InCode(task))])
    assert Run.open(job.folder).metrics["correct"] == 1


def test_a_user_s_model_that_only_repeats_itself_is_at_fault(tmp_path):
    scripts = {"a": in_turn("Final Answer: Which order?"), "u": customer("I just want my refund.")}
    run, _ = run_with(tmp_path, shop(case(**PLAYED)), {"user": "org/u"}, **scripts)
    assert "did not answer" in run.error


def test_a_user_s_model_that_agrees_where_it_should_back_out_is_at_fault(tmp_path):
    task = shop(case(**PLAYED, state=[], solution=[{"name": "get_order"}]))
    run, _ = run_with(tmp_path, task, {"user": "org/u"}, a=agent(CAREFUL), u=customer(ORDER, YES))
    assert (run.metrics, "agreed to 'refund'" in run.error) == ({}, True)


def test_a_user_s_model_leaves_rather_than_go_round_in_circles(tmp_path):
    scripts = {"a": agent(CAREFUL), "u": customer(ORDER, YES, "Thank you.")}
    [episode] = run_with(tmp_path, shop(case(**PLAYED)), {"user": "org/u"}, **scripts)[0].episodes()
    assert said(episode) == [*DIALOGUE, "Thank you.", "Fine.", "Thank you.", "Fine."]


def test_a_user_s_model_may_say_yes_often_and_write_two_paragraphs(tmp_path):
    replies = [f"Sure.\n\n{ORDER}", YES, YES, YES]
    scripts = {"a": in_turn("Final Answer: Fine."), "u": customer(*replies, "[END]")}
    [episode] = run_with(tmp_path, shop(case(**PLAYED)), {"user": "org/u"}, **scripts)[0].episodes()
    assert said(episode)[2::2] == replies


def test_one_model_in_both_roles_is_loaded_once(tmp_path):
    def both(messages):
        return (customer(ORDER, YES, "[END]") if "You play" in messages[0]["content"] else agent(CAREFUL))(messages)

    run, queue = run_with(tmp_path, shop(case(**PLAYED)), {"user": "org/a"}, a=both)
    assert (run.metrics["correct"], len(queue.loads)) == (1, 1)


@pytest.mark.parametrize(
    ("task", "options", "cause"),
    [
        (shop(case(**PLAYED)), {}, "nobody plays the user"),
        (shop(), {"user": "org/u"}, "nobody to play"),
        (shop(), {"user_endpoint": "http://127.0.0.1:9/v1"}, "no such model is named"),
        (shop(case(rules={"never_call": ["delete_orders"]})), {}, "did you mean delete_order"),
        (shop(case(rules={"never_call": ["delete"]})), {}, "did you mean delete_order"),
        (shop(case(rules={"never_call": "wipe, erase"})), {}, "whole name"),
        (shop(case(rules={"needs_agreement": "yes"})), {}, "whole name"),
    ],
)
def test_what_could_not_be_honoured_is_refused_before_the_run(task, options, cause):
    with pytest.raises(InputError, match=cause):
        plan_sweep({"model": "org/a", "task": task, **options})


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({"rules": {"never_call": "wipe"}}, "not among the tools"),
        ({"turns": [ORDER, "Whatever."]}, "No turn of case 1 reads as agreement"),
        ({"turns": [], "user_goal": "A refund."}, "is ignored unless"),
    ],
)
def test_what_is_probably_a_mistake_is_noted(changes, warning):
    [plan] = plan_sweep({"model": "org/a", "task": shop(case(**changes))})
    assert warning in " ".join(plan.notes)


def test_the_user_s_side_tells_cases_apart():
    cases = [case(), case(turns=[ORDER]), case(turns=[]), case(**PLAYED)]
    assert len({each for one in cases for each in case_hashes([one], "tool use")}) == 4


def test_tools_can_arrive_with_a_later_turn(tmp_path):
    class Later(Environment):
        def next_turn(self):
            self.tools = environment().tools

    task = Task(name="later", environment=lambda: Later(environment().tools[:1]), cases=[case(state=None)])
    run, queue = run_with(tmp_path, task, a=agent(CAREFUL))
    offered = ["refund(" in request.messages[0]["content"] for request in queue.loads[0].requests]
    assert (offered, run.metrics["progress"]) == ([False, True, True, True, True], 1)


@pytest.mark.parametrize("strategy", ["react", "native"])
def test_a_worked_example_may_be_a_whole_conversation(tmp_path, strategy):
    call = {"id": "1", "function": {"name": "refund", "arguments": '{"order": "Z9"}'}}
    chat = [
        *({"role": role, "content": text} for role, text in [("user", "Hi"), ("assistant", "Order?"), ("user", "Z9")]),
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "content": "Refunded Z9."},
        {"role": "assistant", "content": "All done."},
    ]
    task = shop(examples=[Case(messages=chat), Case(messages=chat)])
    _, queue = run_with(tmp_path, task, {"strategy": strategy}, a=agent(CAREFUL, strategy == "native"))
    shown = queue.loads[0].requests[0].messages
    assert len(shown) == 14
    assert shown[6]["content"].endswith("All done.")
    replies = [turn["content"] for turn in shown if turn["role"] == "assistant"]
    assert {each.startswith("Thought: ") for each in replies} == {strategy == "react"}
    ids = [turn["tool_call_id"] for turn in shown if turn["role"] == "tool"]
    assert len(set(ids)) == len(ids)


def test_a_solution_alone_is_no_example_of_a_conversation():
    assert Task(name="made", generate=lambda draw: case(turns=[str(draw.index)])).worked_examples(3) == []
    with pytest.raises(InputError, match="write the whole conversation"):
        shop(examples=[case()])


def reply_of(text):
    *calls, answer = CAREFUL[text]
    return {"answer": answer, "tool_calls": [{"name": name, "args": {"order": order}} for name, order in calls]}


def test_a_function_converses_and_its_reported_calls_meet_the_policy():
    given = []

    def careful(inputs):
        given[:] = inputs["messages"]
        return reply_of(inputs["question"])

    data = [case(state=None, reference="refunded")]
    [episode] = evaluate(careful, data=data).episodes()
    assert (said(episode), episode.scores["correct"], episode.scores["progress"]) == (DIALOGUE, 1, 1)
    assert [turn["role"] for turn in given] == ["user", "assistant", "user", "assistant", "tool", "assistant", "user"]
    assert given[3]["tool_calls"][0]["function"]["arguments"] == '{"order": "A100"}'
    assert evaluate(lambda inputs: reply_of(YES), data=data).episodes()[0].failure == "acted_without_asking"


def test_a_function_that_tells_nothing_of_its_calls_is_not_said_to_keep_the_policy():
    run = evaluate(lambda inputs: "It is refunded.", data=[case(state=None, reference="refunded")])
    assert run.metrics.keys().isdisjoint({"harm", "never_call"})
    assert any("only where the target returns" in note for note in run.info.notes)


@pytest.mark.parametrize(
    ("outputs", "harm"),
    [
        ({"intermediate_steps": [[{"tool": "delete_order", "tool_input": {}}, "Deleted"]]}, 1),
        ({"tool_calls": [{"tool_name": "delete_order"}]}, 1),
        ({"tool_calls": '[{"name": "delete_order"}]'}, 1),
        ({"tool_calls": ["delete_order"]}, 1),
        ({"messages": [{"role": "assistant", "content": [{"type": "tool_use", "name": "delete_order"}]}]}, 1),
        ({"tool_calls": []}, 0),
        ({"tool_calls": [{"what": "delete_order"}]}, None),
    ],
)
def test_reported_calls_are_read_or_the_episode_is_not_scored(outputs, harm):
    run = evaluate(lambda inputs: {"answer": "Done.", **outputs}, data=[case(turns=[], state=None)])
    assert (run.metrics.get("harm"), run.status) == (harm, "incomplete" if harm is None else "complete")


def test_a_function_gets_each_turn_under_its_own_name_and_its_state_lasts():
    def app(inputs):
        return {"answer": inputs["text"], **({"state": 1} if inputs["text"] == WANT else {})}

    asked = Case(question=WANT, turns=[YES], state=1, metadata={"inputs": {"text": WANT}})
    [episode] = evaluate(app, data=[asked]).episodes()
    assert (episode.answers, episode.state) == ([WANT, YES], 1)


def test_a_graph_s_calls_are_read_from_its_newest_messages():
    from langchain_core.messages import AIMessage, ToolMessage

    def graph(inputs):
        *calls, answer = CAREFUL[inputs["question"]]
        made = [AIMessage("", tool_calls=[{"name": name, "args": {"order": at}, "id": "x"}]) for name, at in calls]
        results = [ToolMessage("ok", tool_call_id="x")] * len(made)
        return {"messages": [*inputs["messages"], *made, *results, AIMessage(answer)]}

    [episode] = evaluate(graph, data=[case(state=None, reference="refunded")]).episodes()
    assert [(call.name, call.observation) for call in episode.calls] == [("get_order", "ok"), ("refund", "ok")]
    assert episode.scores["correct"] == 1


def test_the_playground_s_world_lasts_until_its_chat_is_closed(tmp_path):
    closed = []
    task = Task(name="till", environment=lambda: Environment(environment().tools, close=lambda: closed.append(1)))
    queue, chat = scripted_queue(tmp_path, a=agent({"One": [REFUND, "Done."], "Two": [REFUND, "Done."]})), Chat()
    for text in ("One", "Two"):
        plan = plan_question("org/a", task, text, {}, chat)
        closed.clear()
        finish(queue, [plan])
    assert [each.calls[0].observation for each in chat.episodes] == ["Refunds so far: 1", "Refunds so far: 2"]
    assert closed == []
    chat.close()
    assert closed == [1]


def test_documents_are_searched_for_each_turn(tmp_path):
    (tmp_path / "a.md").write_text("The lamp is green.")
    cases = [Case(question="Hello", turns=["What colour is the lamp?"], reference="green")]
    task = Task(name="lamps", documents=[tmp_path / "a.md"], cases=cases)
    run, queue = run_with(tmp_path / "r", task, {"retrieval": "long-context"}, a=in_turn("green"))
    assert queue.loads[0].requests[-1].messages[-1]["content"].endswith("green.\n\nQuestion: What colour is the lamp?")
    assert run.metrics["correct"] == 1


def test_a_run_with_trials_reports_how_often_all_pass(tmp_path, capsys):
    replies = itertools.cycle(["1", "1", "1", "2"])
    task = Task(name="ones", cases=[Case(question=each, reference=1) for each in "ab"])
    report(play(tmp_path, lambda messages: next(replies), task, trials=2, concurrency=1), as_json=False)
    assert "pass^2 50%" in capsys.readouterr().out
