"""Fills the gaps of chat templates whose models are trained on a form of call that the template cannot write.

LFM2's first templates and Granite 3's drop past calls, and Phi-4-mini's also ignores the `tools` argument. A preamble
puts those parts where the template looks for them. It is in the template's own language, because a marker in a
message would be encoded as text, and the model knows it as one token.
"""

from dataclasses import dataclass

from toolboard.llm.dialects.table import DIALECTS, Dialect

_CALLS = {
    "json": """{"name": {{ call.name|tojson }}, "arguments": {{ call.arguments|tojson }}}""",
    "python": (
        "{{ call.name }}({% for key, value in call.arguments|items %}{{ key }}="
        "{{ value if value is boolean or value is none else value|tojson }}{{ ', ' if not loop.last }}{% endfor %})"
    ),
}
_CALLS_IN_CONTENT = (
    "{% set filled = namespace(turns=[]) %}"
    "{% for turn in messages %}"
    "{% set content %}{{ turn.content }}{% if turn.tool_calls %}"
    "OPENING{% for call in turn.tool_calls|map(attribute='function') %}CALL{{ ', ' if not loop.last }}{% endfor %}"
    "CLOSING{% endif %}{% endset %}"
    "{% set filled.turns = filled.turns + [dict(turn, content=content) if turn.tool_calls else turn] %}"
    "{% endfor %}"
    "{% set messages = filled.turns %}"
)
_TOOLS_IN_SYSTEM_TURN = (
    "{% if tools %}"
    "{% set turns = messages if messages[0].role == 'system' else [{'role': 'system', 'content': ''}] + messages %}"
    "{% set messages = [dict(turns[0], tools=tools|map(attribute='function')|list|tojson)] + turns[1:] %}"
    "{% endif %}"
)


@dataclass(frozen=True)
class Gap:
    signs: tuple[str, ...]
    """One of these stands in the template, or is an added token."""
    dialect: Dialect
    tools: str = ""

    @property
    def preamble(self) -> str:
        calls = _CALLS_IN_CONTENT.replace("CALL", _CALLS[self.dialect.arguments])
        return calls.replace("OPENING", self.dialect.opening).replace("CLOSING", self.dialect.closing) + self.tools


# Phi comes before Granite, whose one marker it has too.
_GAPS = (
    Gap(("<|tool_list_start|>", "<|tool_call_start|>"), DIALECTS["LFM"]),
    Gap(("<|/tool|>",), DIALECTS["Phi"], _TOOLS_IN_SYSTEM_TURN),
    Gap(("<|tool_call|>",), DIALECTS["Granite"]),
)


def gap_of(template_and_tokens: str) -> Gap | None:
    return next((gap for gap in _GAPS if any(sign in template_and_tokens for sign in gap.signs)), None)
