"""A session's model and tools in LangChain's types, so that any LangChain agent is batched, limited and recorded."""

from collections.abc import Sequence
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool

from toolboard.llm.chat import Message
from toolboard.llm.dialects.readers import WrittenCall
from toolboard.records import ToolSpec
from toolboard.records.images import with_images
from toolboard.targets.agent import AgentSession
from toolboard.targets.binding import bind
from toolboard.targets.langchain_images import AgentImages
from toolboard.tasks.environment import spec_of

_BARE_INPUT = "input without a name"


def images_of(session: AgentSession) -> AgentImages:
    images: AgentImages = session.memory.setdefault("images", AgentImages())
    return images


class SessionChatModel(BaseChatModel):
    session: Any

    @property
    def _llm_type(self) -> str:
        return "toolboard"

    def bind_tools(self, tools: Sequence[Any], *, tool_choice: str | None = None, **_: Any) -> Runnable[Any, AIMessage]:
        return self.bind(tools=[] if tool_choice == "none" else [spec_of(tool) for tool in tools])

    def _generate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        session: AgentSession = self.session
        tools: list[ToolSpec] = options.get("tools", [])
        images = images_of(session)
        turns = session.guard(lambda: [with_images(_as_message(each), images.found_in(each)) for each in messages])
        images.note_request(turns)
        reply = session.ask(
            turns,
            "native" if tools else "plain",
            tools=tools,
            stop=stop or (),
            constrain_calls=session.entrant.constrained,
        )
        if not tools:  # the agent reads this text itself, so it may not be the answer
            session.amend(final=None)
        for each in reply.bindings:
            if each.fault == "unknown_tool":  # the agent answers this one itself, so no tool of ours will see it
                session.reject(each.call, each.error or "")
        calls = [
            {"name": each.call.name, "args": each.call.arguments, "id": f"l{len(session.steps):04d}{index:04d}"}
            for index, each in enumerate(reply.bindings)
        ]
        message = AIMessage(reply.thought if calls else reply.text, tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=message)])


class SessionTool(BaseTool):
    """Its schema is plain JSON, so LangChain passes on whatever the model wrote, to be judged by our rules."""

    session: Any

    def run(self, tool_input: Any, *args: Any, **options: Any) -> Any:
        given = tool_input if isinstance(tool_input, dict) else {_BARE_INPUT: tool_input}
        result = super().run(given, *args, **options)
        # An agent that wants no message would write an image's bytes into its prompt as text.
        return result[-1].get("text", "") if isinstance(result, list) else result

    def _run(self, /, **arguments: Any) -> Any:
        session: AgentSession = self.session
        bound = bind(
            WrittenCall(self.name, arguments.get(_BARE_INPUT, arguments)), session.toolbox.specs, session.single_turn
        )
        if bound.error:
            session.amend(fault=bound.fault, error=bound.error)
        played = session.reject(bound.call, bound.error) if bound.error else session.call(bound.call)
        return images_of(session).blocks(played.images, played.observation) if played.images else played.observation


class ExecutorFaults(BaseCallbackHandler):
    """Records what a classic `AgentExecutor` handles without calling any tool of ours."""

    def __init__(self, session: AgentSession) -> None:
        self._session = session

    def on_agent_action(self, action: Any, **_: Any) -> None:
        session = self._session
        if action.tool == "_Exception":
            session.amend(fault="unreadable_reply", error="The agent could not read the reply.")
            return
        bound = bind(WrittenCall(action.tool, action.tool_input), session.toolbox.specs)
        if bound.fault == "unknown_tool" and not session.latest.fault:
            session.amend(fault=bound.fault, error=bound.error)
            session.reject(bound.call, bound.error or "")


def _as_message(message: BaseMessage) -> Message:
    if isinstance(message, ToolMessage):
        return {
            "role": "tool",
            "tool_call_id": message.tool_call_id,
            "name": message.name,
            "content": str(message.text),
        }
    if isinstance(message, AIMessage):
        calls = [
            {"id": call["id"], "type": "function", "function": {"name": call["name"], "arguments": call["args"]}}
            for call in message.tool_calls
        ]
        return {"role": "assistant", "content": str(message.text), **({"tool_calls": calls} if calls else {})}
    role = "system" if isinstance(message, SystemMessage) else getattr(message, "role", "user")
    return {"role": role, "content": str(message.text)}
