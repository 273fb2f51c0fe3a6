"""The `langchain` strategy: LangChain's `create_agent`, or a user's own agent, on our model and tools."""

from collections.abc import Callable
from typing import Any

from langchain_core.exceptions import OutputParserException
from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.tools import BaseTool
from langsmith import tracing_context

from toolboard.errors import ToolboardError, describe
from toolboard.records import PlayedCall
from toolboard.targets.attempt import Attempt, Ended
from toolboard.targets.briefing import Briefing
from toolboard.targets.langchain_parts import AttemptChatModel, AttemptTool, ExecutorFaults
from toolboard.targets.native import conversation

Factory = Callable[[Any, list[BaseTool], str], Any]


def default_agent(model: Any, tools: list[BaseTool], instructions: str) -> Any:
    from langchain.agents import create_agent

    return create_agent(model, tools, system_prompt=instructions or None)


def solve(attempt: Attempt, briefing: Briefing, factory: Factory = default_agent, trace: bool = False) -> str:
    from langgraph.errors import GraphRecursionError
    from langgraph.pregel import Pregel

    question = attempt.case.question
    tools: list[BaseTool] = [
        AttemptTool(name=spec.name, description=spec.description, args_schema=spec.parameters, attempt=attempt)
        for spec in attempt.toolbox.specs
    ]
    # One call at a time: LangGraph would otherwise run parallel calls in any order, and order can decide a score.
    config = {"max_concurrency": 1, "callbacks": [ExecutorFaults(attempt)], "configurable": {"thread_id": attempt.seed}}
    with tracing_context(enabled=trace):
        try:
            agent = factory(AttemptChatModel(attempt=attempt, cache=False), tools, briefing.instructions)
            if isinstance(getattr(agent, "bound", agent), Pregel):
                result = agent.invoke(
                    {"messages": convert_to_messages(conversation(briefing, attempt.case.conversation))}, config
                )
            else:
                result = agent.invoke({"question": question, "input": question}, config)
        except GraphRecursionError:
            raise Ended("step_limit") from None
        except ToolboardError:
            raise
        except Exception as error:
            if not any(isinstance(each, OutputParserException) for each in (error, error.__cause__, error.__context__)):
                raise ToolboardError(f"The agent raised {describe(error)}") from error
            attempt.amend(fault="unreadable_reply", error="The agent could not read the reply.")
            raise Ended("gave_up") from None
    return _answer(attempt, result)


def _answer(attempt: Attempt, result: Any) -> str:
    if isinstance(result, dict):
        if not any(step.calls for step in attempt.steps):  # an agent that brought tools of its own
            for action, observation in result.get("intermediate_steps", ()):
                _record_foreign_call(attempt, action, observation)
        if "output" not in result and not result.get("messages"):
            raise ToolboardError("The agent returned neither `messages` nor `output`; see docs/models.md.")
        result = result["output"] if "output" in result else convert_to_messages(result["messages"])[-1]
    answer = str(result.text if isinstance(result, BaseMessage) else result)
    if answer.startswith("Agent stopped due to"):  # AgentExecutor's own words, not the model's
        raise Ended("step_limit")
    if attempt.steps and attempt.steps[-1].fault:  # a broken call is not an answer
        raise Ended("gave_up")
    attempt.amend(final=answer)
    return answer


def _record_foreign_call(attempt: Attempt, action: Any, observation: object) -> None:
    if action.tool != "_Exception":
        arguments = action.tool_input if isinstance(action.tool_input, dict) else {"input": action.tool_input}
        call = PlayedCall(name=action.tool, arguments=arguments, observation=str(observation))
        attempt.amend(calls=[*(attempt.steps[-1].calls if attempt.steps else ()), call])
