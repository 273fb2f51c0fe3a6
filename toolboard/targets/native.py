"""The `native` strategy: tools go through the model's own chat template, and a reply may make several calls."""

import copy
from collections.abc import Sequence

from toolboard.llm.chat import Message, call_messages
from toolboard.targets.agent import AgentSession
from toolboard.targets.briefing import Briefing


def solve(session: AgentSession, asked: Sequence[Message]) -> str:
    messages = session.thread(instructed(session.briefing, asked), asked)
    tools = session.toolbox.specs
    while True:
        reply = session.ask(messages, "native", tools=tools, constrain_calls=session.entrant.constrained)
        if reply.final is not None:
            messages.append({"role": "assistant", "content": reply.final or "(empty)"})
            return reply.final
        if calls := session.carry_out(reply):
            messages += call_messages(reply.thought, [(call, call.observation) for call in calls], len(messages))
        else:
            messages += [
                {"role": "assistant", "content": reply.text or "(empty)"},
                {"role": "user", "content": f"Error: {reply.error} Call a tool properly, or give your final answer."},
            ]


def instructed(briefing: Briefing, asked: Sequence[Message]) -> list[Message]:
    instructions = [{"role": "system", "content": briefing.instructions}] if briefing.instructions else []
    return instructions + conversation(briefing, asked)


def conversation(briefing: Briefing, asked: Sequence[Message]) -> list[Message]:
    """The case's own system turns, the worked examples, then the rest of what is asked."""
    messages = [turn for turn in asked if turn["role"] == "system"]
    for example in briefing.examples:
        messages += _with_own_ids(example.asked, len(messages))
        for call in example.calls:
            messages += call_messages("", [(call, call.observation)], len(messages))
        messages.append({"role": "assistant", "content": example.answer})
    return [*messages, *(turn for turn in asked if turn["role"] != "system")]


def _with_own_ids(turns: Sequence[Message], position: int) -> list[Message]:
    """Every case numbers its calls from the start, and some servers refuse an id that comes twice."""

    def renamed(call_id: str) -> str:
        return f"e{position % 1000:03d}{call_id[2:5]}{call_id[-2:]}"

    own = copy.deepcopy(list(turns))
    for turn in own:
        for call in turn.get("tool_calls", ()):
            call["id"] = renamed(call["id"])
        if "tool_call_id" in turn:
            turn["tool_call_id"] = renamed(turn["tool_call_id"])
    return own
