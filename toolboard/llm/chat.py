"""What it is to ask a model something, whether it runs here or behind a server."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import Any, Literal, Protocol

from toolboard.llm.vision.viewing import Viewing
from toolboard.records import Precision, Sampling, Step, ToolCall, ToolSpec
from toolboard.records.images import with_images

Message = dict[str, Any]
"""`role` and `content`; an assistant's may hold `tool_calls`, and a tool's holds `tool_call_id` and `name`.

A user's or a tool's may hold `images`, a list of `Image`, which the model sees before that turn's text.
"""

Channel = Literal["reasoning", "text"]
Finish = Literal["stop", "length", "context_full"]

UNBUDGETED_THINKING_TOKENS = 4096
"""With no budget, reasoning that is longer than this is cut off."""


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    max_tokens: int = 512
    """For the reply; reasoning is counted apart."""
    thinking: int | None = None
    """None leaves reasoning to the model, 0 turns it off, and more is a budget in tokens."""
    sampling: Sampling = Sampling(temperature=0)  # noqa: RUF009  (frozen)
    seed: int = 0
    stop: Sequence[str] = ()
    """The reply ends before any of these. They never fire inside reasoning."""
    is_complete: Callable[[str], bool] | None = None
    """Ends a local reply as soon as it holds for the text so far."""
    grammar: str | None = None
    """A Lark grammar that the reply must follow."""
    constrain_calls: bool = False
    """Holds calls to the names and schemas of `tools`, in the model's own dialect."""
    on_text: Callable[[Channel, str], None] = lambda channel, piece: None
    cancel: Event = field(default_factory=Event)
    viewing: Viewing = field(default_factory=Viewing)


@dataclass(frozen=True)
class Completion:
    text: str
    finish: Finish = "stop"
    reasoning: str = ""
    calls: Sequence[tuple[str, Any]] = ()
    """Names and arguments that a server or the tokenizer's response template has read already."""
    prompt: str = ""
    prompt_tokens: int | None = None
    cached_tokens: int | None = None
    completion_tokens: int | None = None
    reasoning_tokens: int | None = None
    passes: int | None = None
    drafted: int | None = None
    malformed: bool = False
    """A server could not read the call that the model wrote. `text` is as much as it showed of that."""


@dataclass(frozen=True)
class ModelInfo:
    name: str
    engine: str
    hardware: str
    concurrency: int
    """How many episodes it is worth running side by side."""
    revision: str | None = None
    endpoint: str | None = None
    precision: Precision | None = None
    parameters: int | None = None
    quantisation: str | None = None
    file_size: int | None = None
    projector: str | None = None
    recommended: Sampling | None = None
    """By the checkpoint's authors."""
    fixed: Mapping[str, float | None] = field(default_factory=dict)
    """The sampling values that a server sets by itself, each with what it uses, or None if that is not known."""


class ChatModel(Protocol):
    info: ModelInfo

    def prepare(self, uses_tools: bool) -> list[str]:
        """Readies the model for a run, and says what had to be adapted or is worth a warning."""

    def chat(self, request: Request) -> Completion:
        """Blocks until the reply is whole. Safe to call from many threads. Raises `Cancelled` or `ModelError`."""

    def peak_memory(self) -> int | None:
        """The most bytes in use since `prepare`."""

    def close(self) -> None: ...


def check_sight(model: ChatModel, viewing: Viewing) -> None:
    """Raises `InputError` for a model that cannot see images, or not in that way."""
    if check := getattr(model, "check_sight", None):
        check(viewing)


def call_messages(text: str, results: Sequence[tuple[ToolCall, str]], position: int) -> list[Message]:
    """An assistant turn that makes calls, then their results. `position` keeps the ids unique in a conversation."""
    # Mistral's templates accept only ids of nine letters and digits.
    ids = [f"c{position:04d}{index:04d}" for index in range(len(results))]
    calls = [
        {"id": call_id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call_id, (call, _) in zip(ids, results, strict=True)
    ]
    return [
        {"role": "assistant", "content": text, "tool_calls": calls},
        *(
            with_images(
                {"role": "tool", "tool_call_id": call_id, "name": call.name, "content": result},
                getattr(call, "images", ()),
            )
            for call_id, (call, result) in zip(ids, results, strict=True)
        ),
    ]


def turn_messages(steps: Sequence[Step], answer: str | None, position: int) -> list[Message]:
    """What an agent did in one turn, whatever its strategy: its calls with their results, then its answer."""
    messages: list[Message] = []
    for step in (step for step in steps if step.calls):
        results = [(call, call.observation) for call in step.calls]
        messages += call_messages(step.thought, results, position + len(messages))
    return [*messages, {"role": "assistant", "content": answer or "(empty)"}]


def cut_at_stop(text: str, stop: Sequence[str]) -> str:
    return text[: min((text.index(string) for string in stop if string in text), default=len(text))]
