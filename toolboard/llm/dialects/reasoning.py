"""Thinking is split off before anything else is read, so a call that is drafted there never runs."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Style:
    opening: str
    closing: str
    answer: str = ""
    """What stands before a plain answer."""


STYLES = (
    Style("<think>", "</think>"),
    Style("[THINK]", "[/THINK]"),
    Style("<|channel>thought", "<channel|>"),
    Style("<|channel|>analysis<|message|>", "<|end|><|start|>assistant", "<|channel|>final<|message|>"),
)
_OTHER_STYLES = (
    Style("<thinking>", "</thinking>"),
    Style("<thought>", "</thought>"),
    Style("<reasoning>", "</reasoning>"),
    Style("<scratchpad>", "</scratchpad>"),
    Style("<|START_THINKING|>", "<|END_THINKING|>"),
    Style("Thinking...\n", "...done thinking."),  # as Ollama prints it
    Style("<seed:think>", "</seed:think>"),
    Style("◁think▷", "◁/think▷"),
    Style("<|begin_of_thought|>", "<|end_of_thought|>"),
)
"""Read where a reply opens with one, as a log's may. No template is taken to think because it has one."""

_HARMONY_HEADER = re.compile(r"\A\s*+(?:<\|start\|>assistant)?<\|channel\|>(?:final|commentary)<\|message\|>")
_BARE_HARMONY = re.compile(r"analysis(.*?)assistantfinal", re.DOTALL)
"""As a log has it that was decoded without special tokens."""
_AROUND_THE_REPLY = (
    ("<response>", "</response>"),
    ("<|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|begin_of_solution|>", "<|end_of_solution|>"),
)
_END_OF_TURN = ("<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|return|>", "<|call|>", "<|end|>", "<end_of_turn>", "</s>")


def split_reasoning(text: str, opened_by_prompt: bool = False) -> tuple[str, str | None]:
    """The reasoning and the reply. The reply is None where the reasoning never ends."""
    thoughts = []
    position = 0
    if opened_by_prompt and (found := re.search(r"</think>|\[/THINK\]", text)):
        thoughts.append(text[: found.start()])
        position = found.end()
    elif found := _BARE_HARMONY.match(text):
        thoughts.append(found[1])
        position = found.end()
    while opened := _opening_at(text, position):
        style, start = opened
        end = text.find(style.closing, start)
        thoughts.append(text[start:] if end < 0 else text[start:end])
        if end < 0:
            return "\n".join(thoughts).strip(), None
        position = end + len(style.closing)
    reply = _HARMONY_HEADER.sub("", text[position:])
    for token in _END_OF_TURN:
        if reply.rstrip().endswith(token):
            reply = reply.rstrip().removesuffix(token)
    for opening, closing in _AROUND_THE_REPLY if thoughts else ():
        if reply.lstrip().startswith(opening):
            reply = reply.strip().removeprefix(opening).removesuffix(closing)
    return "\n".join(thoughts).strip(), reply


def closing_tags(text: str) -> int:
    """How many tags could be the end of reasoning that the prompt opened."""
    return text.count("</think>") + text.count("[/THINK]")


def _opening_at(text: str, position: int) -> tuple[Style, int] | None:
    for style in (*STYLES, *_OTHER_STYLES):
        if found := re.compile(rf"\s*+{re.escape(style.opening)}").match(text, position):
            return style, found.end()
    return None
