"""Which strategy plays an episode."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from toolboard.llm.chat import Message
from toolboard.records import Settings
from toolboard.targets import direct, native, react
from toolboard.targets.agent import AgentSession, Strategy


def strategy_of(settings: Settings, factory: Callable[..., Any] | None = None) -> Strategy:
    """`factory` makes a user's own agent. Ours all do the same where there are no tools."""
    chosen: Strategy = react.solve if settings.strategy == "react" else native.solve
    if settings.strategy == "langchain":
        from toolboard.targets import langchain

        chosen = partial(langchain.solve, factory=factory or langchain.default_agent, trace=settings.trace)

    def solve(session: AgentSession, asked: Sequence[Message]) -> str:
        return (chosen if session.toolbox.specs or factory else direct.solve)(session, asked)

    return solve
