"""The one path from messages to token ids: a tokenizer's own chat template, adapted where it must be."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Protocol

from toolboard.errors import InputError, ModelError, describe
from toolboard.llm import adaptation
from toolboard.llm.adaptation import PROBE_QUESTION, PROBE_TOOL
from toolboard.llm.chat import Message, Request
from toolboard.llm.dialects.reasoning import STYLES
from toolboard.llm.dialects.table import DIALECTS, dialect_of
from toolboard.llm.template_gaps import gap_of
from toolboard.llm.vision.parts import Part, images_in, parts_of, with_images_as
from toolboard.records import ToolSpec
from toolboard.records.images import Image

if TYPE_CHECKING:
    from toolboard.llm.vision.processor import Processor

PINNED_DATE = datetime(2026, 1, 1)
"""Some templates write today's date into the prompt, which would make scores change from day to day."""
# In the template's own language, because transformers lets only plain data be passed in.
_PINNED_CLOCK = "{%- macro strftime_now(form) -%}{{ form PINS }}{%- endmacro -%}".replace(
    "PINS",
    "".join(f"|replace('%{code}', '{PINNED_DATE.strftime(f'%{code}')}')" for code in "aAbBdHIjmMpSyY")
    + f"|replace('%-d', '{PINNED_DATE.day}')",
)


@dataclass(frozen=True)
class Prompt:
    text: str
    tokens: list[int]


class Marker(Protocol):
    def marked(self, value: Any) -> Any:
        """Messages or tools in which no text can pass for a control token or for an image."""

    def around_images(self, marked_prompt: str) -> list[str]: ...


class Template:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self._lock = threading.Lock()  # encoding changes the tokenizer's settings
        self._preamble = ""
        self._only_parts = False
        self._only_parts = not self._carries_text()  # some vision models' templates read nothing but lists of parts
        if not self._carries_text():
            raise InputError("This model's chat template drops or rejects plain text; choose a text chat model.")
        self._plain = adaptation.probe(self._measure, uses_tools=False)
        self.adaptations = adaptation.probe(self._measure, uses_tools=True)
        self.dialect, self.has_response_template = DIALECTS["SmolLM2"], False
        source = str(tokenizer.chat_template)
        added = "".join(token.content for token in tokenizer.added_tokens_decoder.values())
        if self.adaptations.calls_as_text and (gap := gap_of(source + added)):
            self._fill(gap.preamble)
        if not self.adaptations.describe_tools:
            self._choose_dialect(source)
        self.reasoning = next((style for style in STYLES if style.opening in source + added), None)
        self.expects_reasoning = bool(self.reasoning and self.reasoning.opening in source)
        """Otherwise at most its vocabulary has the tag, as Granite 4.0's does, and it may never reason."""

    def notes(self, uses_tools: bool) -> list[str]:
        notes = (self.adaptations if uses_tools else self._plain).notes()
        if uses_tools and self._preamble:
            notes.append(f"The chat template cannot write past calls, so they are added in {self.dialect.name}'s form.")
        return notes

    def prompt(self, request: Request) -> Prompt:
        messages, tools = self.adaptations.apply(request.messages, request.tools)
        options = _switches(request)
        try:
            text = self._render(messages, tools, **options)
            # A control token in a question or an observation is text, and must not end a turn.
            tokens = self._render(messages, tools, tokenize=True, sanitize_control_tokens=True, **options)
        except Exception as error:
            raise ModelError(f"The chat template rejected the conversation: {describe(error)}") from error
        return Prompt(text, tokens)

    def prompt_with_images(self, request: Request, processor: "Processor") -> Prompt:
        looks = [processor.look(image, request.viewing) for image in images_in(request.messages)]
        text, around = self.around_images(request, processor, lambda image: {"type": "image"})
        with self._lock:
            return Prompt(text, processor.tokens(around, looks))

    def around_images(self, request: Request, marker: Marker, write: Callable[[Image], Part]) -> tuple[str, list[str]]:
        """The prompt to show, and the marked text before, between and after its images.

        Few templates take an image in a tool's turn, and some take no user turn after that one either.
        """
        found, why = self.adaptations, "it leaves out an image"
        as_text = replace(found, calls_as_text=True, results_as_user=True)
        for adaptations in (found, replace(found, images_as_user=True), as_text):
            messages, tools = adaptations.apply(request.messages, request.tools)
            marked, marked_tools = marker.marked(messages), [ToolSpec(**marker.marked(t.model_dump())) for t in tools]
            try:
                text = self._render([with_images_as(write, turn) for turn in messages], tools, **_switches(request))
                marked = [with_images_as(write, turn) for turn in marked]
                around = marker.around_images(self._render(marked, marked_tools, **_switches(request)))
            except Exception as error:
                why = describe(error)
                continue
            if len(around) == len(images_in(messages)) + 1:
                return text, around
        raise ModelError(f"The chat template rejected the conversation: {why}")

    def encode(self, text: str) -> list[int]:
        with self._lock:
            return list(self.tokenizer.encode(text, add_special_tokens=False))

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=False, clean_up_tokenization_spaces=False))

    def end_of_turn(self) -> set[int]:
        """The special token with which the template ends a reply. Some checkpoints fail to list it as an end."""
        turns = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Goodbye"}]
        after = self._render(turns, (), add_generation_prompt=False).rpartition("Goodbye")[2].strip()
        added = self.tokenizer.added_tokens_decoder
        return {token for token in self.encode(after)[:1] if token in added and added[token].special}

    def read_calls(self, reply: str, prompt: str, tools: Sequence[ToolSpec]) -> list[tuple[str, Any]]:
        """By the tokenizer's response template. Whatever that cannot read is left to the dialects."""
        if not (self.has_response_template and tools):
            return []
        try:
            message = self.tokenizer.parse_response(reply, prefix=prompt, tools=[tool.as_function() for tool in tools])
            return [
                (str(call["function"]["name"]), call["function"].get("arguments")) for call in message["tool_calls"]
            ]
        except (ValueError, LookupError, TypeError):
            return []

    def _carries_text(self) -> bool:
        short, long = (self._measure([{"role": "user", "content": text}], ()) for text in ("a", "ab"))
        return short != long

    def _fill(self, preamble: str) -> None:
        """Keeps the preamble only if tools, calls and results then all reach the prompt."""
        self._preamble = preamble
        found = adaptation.probe(self._measure, uses_tools=True)
        if found.calls_as_text:
            self._preamble = ""
        else:
            self.adaptations = found

    def _choose_dialect(self, source: str) -> None:
        self.has_response_template = bool(getattr(self.tokenizer, "response_template", None))
        if self.adaptations.calls_as_text:
            # The template shows no call of its own, but its instructions name the markers.
            found = next(
                (each for each in DIALECTS.values() if each.opening and each.opening.rstrip("[") in source), None
            )
            found = DIALECTS["SmolLM2"] if found and found.opening == "<tool_call>" else found
        else:
            sample = self._render(*self.adaptations.apply(*adaptation.probe_conversation({}, with_tools=True)))
            found = dialect_of(sample.rpartition(PROBE_QUESTION)[2], PROBE_TOOL)
        if found:
            self.dialect = found
        elif not self.has_response_template:
            # Calls that we could not read would be scored as the model's mistakes, so ask for a form that we can.
            self.adaptations = replace(self._plain, **adaptation.PLAIN_TEXT_TOOLS)

    def _measure(self, messages: list[Message], tools: Sequence[ToolSpec]) -> int | None:
        try:
            return len(self._render(messages, tools))
        except Exception:  # a template is a program, and may raise anything
            return None

    def _render(self, messages: list[Message], tools: Sequence[ToolSpec], **options: Any) -> Any:
        functions = [tool.as_function() for tool in tools] or None
        source = self._preamble + self.tokenizer.get_chat_template(tools=functions)
        if self._only_parts:
            messages = [{**turn, "content": parts_of(turn)} for turn in messages]
        with self._lock:
            return self.tokenizer.apply_chat_template(
                messages,
                tools=functions,
                chat_template=_PINNED_CLOCK + source if "strftime_now" in source else source,
                return_dict=False,
                **{"tokenize": False, "add_generation_prompt": True, **options},
            )


def _switches(request: Request) -> dict[str, bool]:
    return {} if request.thinking is None else dict.fromkeys(("enable_thinking", "thinking"), request.thinking > 0)


class TextStream:
    """Turns tokens into text as they come, holding back a character until all its bytes are there."""

    def __init__(self, template: Template) -> None:
        self.text = ""
        self._decode = template.decode
        self._window: list[int] = []
        self._known = 0

    def add(self, token: int) -> str:
        # Decoded after the token before it, because a token's leading space depends on that.
        self._window.append(token)
        text = self._decode(self._window)
        if text.endswith("\ufffd") and len(self._window) - self._known < 8:
            return ""
        piece = text[len(self._decode(self._window[: self._known])) :]
        del self._window[: self._known]
        self._known = len(self._window)
        self.text += piece
        return piece
