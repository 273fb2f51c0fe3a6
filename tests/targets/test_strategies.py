import json

import pytest

from tests.support import action, in_turn, play, position, solver, tool_call
from toolboard import Case, Task, registry
from toolboard.errors import ModelError
from toolboard.llm.chat import Completion

MATH = registry["multiverse-math"]


def add(a: float, b: float) -> float:
    """Add."""
    return a + b


SUM = Task(name="sum", tools=[add], cases=[Case(question="1 and 2?", reference=3, expected_steps=["add"])])


def episode(tmp_path, *replies, **settings):
    return play(tmp_path, in_turn(*replies), SUM, **settings).episodes()[0]


def test_an_unreadable_reply_goes_back_to_the_model(tmp_path):
    done = episode(tmp_path, "Hmm.", action("add", a=1, b=2), "Final Answer: 3")
    assert "Observation: Error: The reply could not be read" in done.prompts[1]
    assert (done.scores["correct"], done.scores["format"]) == (1, pytest.approx(2 / 3))


def test_an_invented_observation_is_cut_from_the_history(tmp_path):
    done = episode(tmp_path, action("add", a=1, b=2) + "\nObservation: 77\nFinal Answer: 77", "Final Answer: 3")
    assert "77" not in done.prompts[1]
    assert done.prompts[1].endswith("Observation: 3.0")


@pytest.mark.parametrize("strategy", ["native", "langchain"])
def test_parallel_calls_run_in_their_order(tmp_path, strategy):
    letters = "".join(tool_call("type_letter", letter=letter) for letter in "abcdefgh")
    task = Task(
        name="t", environment=registry["typewriter-1"].environment, cases=[Case(question="q", state="abcdefgh")]
    )
    run = play(tmp_path, in_turn(letters, "done"), task, strategy=strategy)
    assert run.episodes()[0].state == "abcdefgh"


@pytest.mark.parametrize("strategy", ["native", "langchain"])
def test_a_broken_call_is_not_an_answer(tmp_path, strategy):
    done = episode(tmp_path, '<tool_call>{"name": "add", "arguments": {"a": 3', strategy=strategy)
    assert (done.scores["correct"], done.output, done.failure) == (0, None, "unreadable_reply")


@pytest.mark.parametrize("strategy", ["native", "langchain"])
@pytest.mark.parametrize(
    ("reply", "label"), [(tool_call("sum", a=1, b=2), "unknown_tool"), (tool_call("add", a=1), "invalid_arguments")]
)
def test_native_strategies_label_a_faulty_call_alike(tmp_path, strategy, reply, label):
    assert episode(tmp_path, reply, "5", strategy=strategy).failure == label


@pytest.mark.parametrize("strategy", ["react", "native", "langchain"])
def test_the_step_limit_holds(tmp_path, strategy):
    reply = (action if strategy == "react" else tool_call)("add", a=1, b=2)
    done = episode(tmp_path, reply, strategy=strategy, max_steps=3)
    assert (done.outcome, len(done.steps), done.scores["correct"]) == ("step_limit", 3, 0)


@pytest.mark.parametrize("strategy", ["react", "native", "langchain"])
def test_a_fault_of_the_model_server_is_not_scored(tmp_path, strategy):
    def script(messages):
        raise ModelError("The server is gone.")

    run = play(tmp_path, script, SUM, strategy=strategy)
    assert (run.status, run.metrics, run.error) == ("incomplete", {}, "The server is gone.")


def test_unfinished_reasoning_is_cut_off_and_never_graded(tmp_path):
    done = episode(tmp_path, Completion("<think>Final Answer: 3", "length"))
    assert (done.outcome, done.failure, done.steps[0].reasoning) == ("cut_off", "cut_off", "Final Answer: 3")


@pytest.mark.parametrize("shots", [0, 3])
def test_worked_examples_are_chat_turns_and_never_a_scored_case(tmp_path, shots):
    seen = []
    play(tmp_path, lambda messages: seen.append(messages) or "Final Answer: 1", "typewriter-1", shots=shots)
    asked = {turn["content"] for turn in seen[0][:-1] if turn["role"] == "user"} - {"Observation: OK"}
    assert len(asked) == shots
    assert not asked & {case.question for case in registry["typewriter-1"].cases}


def test_a_system_prompt_makes_another_entrant_and_may_quote_the_instructions(tmp_path):
    plain, own = (
        play(tmp_path, in_turn("Final Answer: 1"), "multiverse-math", limit=1, system_prompt=text)
        for text in (None, "Take care. {instructions}")
    )
    assert own.episodes()[0].prompts[0].startswith(f"Take care. {MATH.instructions}")
    assert own.entrant_id != plain.entrant_id


def structured_chat(model, tools, instructions):
    from langchain_classic.agents import AgentExecutor, create_structured_chat_agent
    from langchain_core.prompts import ChatPromptTemplate

    prompt = ChatPromptTemplate([("system", "{tools} {tool_names}"), ("human", "{input}\n{agent_scratchpad}")])
    agent = create_structured_chat_agent(model, tools, prompt)
    return AgentExecutor(agent=agent, tools=tools, handle_parsing_errors=True, return_intermediate_steps=True)


def blob(name, value):
    return f"Action:\n```\n{json.dumps({'action': name, 'action_input': value})}\n```"


def test_a_classic_agent_executor_scores_like_our_own_agent(tmp_path):
    def script(messages):
        text = messages[-1]["content"]
        case = next(case for case in MATH.cases if text.startswith(case.question + "\n"))
        calls = case.solution[text.count("Observation:") :]
        return blob(calls[0].name, calls[0].arguments) if calls else blob("Final Answer", case.reference_text)

    theirs = play(tmp_path, script, "multiverse-math", agent=structured_chat)
    ours = play(tmp_path, solver(MATH.cases), "multiverse-math")
    assert theirs.metrics == ours.metrics
    assert theirs.metrics["correct"] == 1
    assert theirs.info.entrant.agent.startswith("structured_chat@")


def test_a_classic_agent_obeys_the_step_limit_and_shows_its_unreadable_replies(tmp_path):
    done = play(tmp_path, in_turn("```\n{oops\n```"), SUM, agent=structured_chat, max_steps=2).episodes()[0]
    assert (done.outcome, len(done.steps), done.failure) == ("step_limit", 2, "unreadable_reply")


def test_an_agent_comes_from_a_file_and_a_graph_is_given_messages(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from langchain.agents import create_agent\n"
        "def build(model, tools, instructions):\n"
        "    return create_agent(model, tools, system_prompt='Mine.')\n"
    )
    script = solver(MATH.cases, native=True)
    run = play(tmp_path / "results", script, "multiverse-math", agent=f"{tmp_path}/mine.py:build", limit=5)
    assert run.metrics["correct"] == run.metrics["trajectory"] == 1
    assert run.episodes()[0].prompts[0].startswith("Mine.")


def test_a_bug_in_an_agent_is_not_the_fault_of_the_model(tmp_path):
    run = play(tmp_path, in_turn("3"), SUM, agent=lambda model, tools, instructions: {}["key"])
    assert (run.status, run.error) == ("incomplete", "The agent raised KeyError: 'key'")


def test_tracing_stays_off_whatever_the_environment_says(tmp_path, monkeypatch, server):
    from langsmith import utils

    monkeypatch.setenv("LANGCHAIN_TRACING_V2", "true")
    monkeypatch.setenv("LANGSMITH_ENDPOINT", server.url)
    utils.get_env_var.cache_clear()
    seen = []

    def script(messages):
        seen.append(utils.tracing_is_enabled())
        return "3" if position(messages)[1] else tool_call("add", a=1, b=2)

    try:
        assert utils.tracing_is_enabled()
        play(tmp_path, script, SUM, strategy="langchain")
    finally:
        monkeypatch.undo()
        utils.get_env_var.cache_clear()
    assert seen == [False, False]
