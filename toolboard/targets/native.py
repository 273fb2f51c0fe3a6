"""The `native` strategy: tools go through the model's own chat template, and a reply may make several calls."""

from collections.abc import Sequence

from toolboard.llm.chat import Message, call_messages
from toolboard.targets.agent import AgentSession
from toolboard.targets.briefing import Briefing


def solve(session: AgentSession, asked: Sequence[Message]) -> str:
    briefing = session.briefing
    messages = [{"role": "system", "content": briefing.instructions}] if briefing.instructions else []
    messages += conversation(briefing, asked)
    tools = session.toolbox.specs
    while True:
        reply = session.ask(messages, "native", tools=tools, constrain_calls=session.entrant.constrained)
        if reply.final is not None:
            return reply.final
        if calls := session.carry_out(reply):
            messages += call_messages(reply.thought, [(call, call.observation) for call in calls], len(messages))
        else:
            messages += [
                {"role": "assistant", "content": reply.text or "(empty)"},
                {"role": "user", "content": f"Error: {reply.error} Call a tool properly, or give your final answer."},
            ]


def conversation(briefing: Briefing, asked: Sequence[Message]) -> list[Message]:
    """The case's own system turns, the worked examples, then the rest of what is asked."""
    messages = [turn for turn in asked if turn["role"] == "system"]
    for example in briefing.examples:
        messages.append({"role": "user", "content": example.question})
        for call in example.calls:
            messages += call_messages("", [(call, call.observation)], len(messages))
        messages.append({"role": "assistant", "content": example.answer})
    return [*messages, *(turn for turn in asked if turn["role"] != "system")]
