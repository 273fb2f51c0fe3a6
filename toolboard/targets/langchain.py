"""The `langchain` strategy: LangChain's `create_agent`, or a user's own agent, on our model and tools."""

from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.exceptions import OutputParserException
from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.tools import BaseTool
from langsmith import tracing_context

from toolboard.errors import ToolboardError, describe
from toolboard.llm.chat import Message
from toolboard.records import PlayedCall
from toolboard.targets.agent import AgentSession
from toolboard.targets.langchain_parts import ExecutorFaults, SessionChatModel, SessionTool, images_of
from toolboard.targets.native import conversation
from toolboard.targets.session import Ended

Factory = Callable[[Any, list[BaseTool], str], Any]


def default_agent(model: Any, tools: list[BaseTool], instructions: str) -> Any:
    from langchain.agents import create_agent

    return create_agent(model, tools, system_prompt=instructions or None)


def solve(
    session: AgentSession, asked: Sequence[Message], factory: Factory = default_agent, trace: bool = False
) -> str:
    images = images_of(session)
    try:
        result = _invoke(session, asked, factory, trace)
    except Ended:
        images.check()
        raise
    images.check()
    return _answer(session, result)


def _invoke(session: AgentSession, asked: Sequence[Message], factory: Factory, trace: bool) -> Any:
    from langgraph.errors import GraphRecursionError
    from langgraph.pregel import Pregel

    last = max(place for place, turn in enumerate(asked) if turn["role"] == "user")
    question, kept = asked[last]["content"], session.memory
    images = images_of(session)
    # One call at a time: LangGraph would otherwise run parallel calls in any order, and order can decide a score.
    config = {"max_concurrency": 1, "callbacks": [ExecutorFaults(session)], "configurable": {"thread_id": session.seed}}
    with tracing_context(enabled=trace):
        try:
            agent = _agent(session, factory)
            if isinstance(getattr(agent, "bound", agent), Pregel):
                # Its own messages bear their ids, so an agent with a checkpointer does not get them twice.
                given = (
                    [*kept["messages"], asked[-1]] if kept.get("messages") else conversation(session.briefing, asked)
                )
                result = agent.invoke({"messages": images.messages(given)}, config)
                kept["messages"] = result.get("messages") if isinstance(result, dict) else None
            else:
                history = {"chat_history": images.messages(asked[:last])} if last or session.has_user else {}
                shown = {"images": images.blocks(asked[last]["images"])} if asked[last].get("images") else {}
                result = agent.invoke({"question": question, "input": question, **history, **shown}, config)
        except GraphRecursionError:
            raise Ended("step_limit") from None
        except ToolboardError:
            raise
        except Exception as error:
            if not any(isinstance(each, OutputParserException) for each in (error, error.__cause__, error.__context__)):
                raise ToolboardError(f"The agent raised {describe(error)}") from error
            session.amend(fault="unreadable_reply", error="The agent could not read the reply.")
            raise Ended("gave_up") from None
    return result


def _agent(session: AgentSession, factory: Factory) -> Any:
    """One for the whole conversation, as it may have a memory of its own, unless the tools change."""
    kept, specs = session.memory, session.toolbox.specs
    if kept.get("tools") != specs:
        tools: list[BaseTool] = [
            SessionTool(name=spec.name, description=spec.description, args_schema=spec.parameters, session=session)
            for spec in specs
        ]
        model = SessionChatModel(session=session, cache=False)
        kept.update(tools=specs, agent=factory(model, tools, session.briefing.instructions))
    return kept["agent"]


def _answer(session: AgentSession, result: Any) -> str:
    if isinstance(result, dict):
        if not any(step.calls for step in session.turn):  # an agent that brought tools of its own
            for action, observation in result.get("intermediate_steps", ()):
                _record_foreign_call(session, action, observation)
        if "output" not in result and not result.get("messages"):
            raise ToolboardError("The agent returned neither `messages` nor `output`; see docs/models.md.")
        result = result["output"] if "output" in result else convert_to_messages(result["messages"])[-1]
    answer = str(result.text if isinstance(result, BaseMessage) else result)
    if answer.startswith("Agent stopped due to"):  # AgentExecutor's own words, not the model's
        raise Ended("step_limit")
    if session.latest.fault:  # a broken call is not an answer
        raise Ended("gave_up")
    session.amend(final=answer)
    return answer


def _record_foreign_call(session: AgentSession, action: Any, observation: object) -> None:
    if action.tool != "_Exception":
        arguments = action.tool_input if isinstance(action.tool_input, dict) else {"input": action.tool_input}
        session.record(PlayedCall(name=action.tool, arguments=arguments, observation=str(observation)))
