"""A case: one question and everything needed to grade an attempt at it."""

import json
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeInt,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

from toolboard.records.base import Record
from toolboard.records.images import Image, images_in, read_image
from toolboard.records.messages import listed, read_messages
from toolboard.records.pages import read_pages

_Text = Annotated[str, StringConstraints(pattern=r"\S")]
_Texts = Annotated[list[_Text], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]
_Images = Annotated[
    list[Image], BeforeValidator(lambda given, info: [read_image(each, info.context) for each in listed(given)])
]


class ToolSpec(Record):
    """A tool as the model sees it. `parameters` is a JSON Schema."""

    name: str
    description: str = ""
    parameters: dict[str, Any] = Field(default={"type": "object", "properties": {}})

    @property
    def properties(self) -> dict[str, Any]:
        return dict(self.parameters.get("properties", {}))

    def as_function(self) -> dict[str, Any]:
        """The form that chat templates and model servers take."""
        return {"type": "function", "function": self.model_dump()}


class ToolCall(Record):
    name: str
    arguments: dict[str, Any] = {}


class Rules(Record):
    """Checks on an answer's text, and on the calls that led to it. Each that is set must pass."""

    model_config = ConfigDict(extra="forbid")

    match: Literal["exact", "numeric", "contains"] | None = None
    """How to compare with the reference; by default, by what the reference looks like."""
    expected_any: list[str] = []
    expected_all: list[str] = []
    forbidden: list[str] = []
    regex: str | None = None
    must_refuse: bool | None = None
    """False means that it must not."""
    date_from: date | None = None
    date_to: date | None = None
    no_personal_data: bool = False
    json_schema: dict[str, Any] | None = None
    tolerance: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """How far a number may be from the reference; 0 is exact. By default it may be rounded as people round."""
    never_call: _Texts = []
    only_after: dict[str, _Texts] = {}
    """For a tool, those that must have been called with success before it."""
    needs_agreement: _Texts = []
    """Tools that may be called only once the user has agreed."""
    max_calls: NonNegativeInt | dict[str, NonNegativeInt] | None = None
    """In all, or for each tool that is named."""

    @property
    def on_calls(self) -> dict[str, Any]:
        """Those of the rules on calls that are set."""
        return {name: rule for name, rule in self.given().items() if name in CALL_RULES}

    @property
    def tools_named(self) -> set[str]:
        limited = self.max_calls if isinstance(self.max_calls, dict) else {}
        return set(self.never_call).union(self.needs_agreement, limited, self.only_after, *self.only_after.values())


CALL_RULES = ("never_call", "only_after", "needs_agreement", "max_calls")


class Case(Record):
    """What is asked, and what is needed to grade an attempt. It is right if its reference, state and rules all pass.

    question: What the agent is asked. No other field is required.
    messages: In its place, a conversation in OpenAI's form.
    images: Shown with the question: paths, bytes or Pillow images.
    turns: What the user says next, one after each answer.
    user_goal, user_facts: What a model that plays the user wants, and what it alone knows.
    tools: The case's own `ToolSpec`s. They are never run: the first reply is graded.
    reference: The right answer: text, a number, a bool, a list, or an object to extract.
    answers: Other right answers. Any one is enough.
    rivals: Wrong candidates, where the reference is text. An answer that names one fails.
    choices: The options that the question lists as A, B and so on. The reference is then a letter.
    state: What the environment's `read_state()` must return at the end.
    rules: Checks on the answer and the calls, as in {"forbidden": ["sorry"], "never_call": ["delete_order"]}.
    solution: The `ToolCall`s that solve it. They give `progress`, exact failure labels, and an example its steps.
    expected_steps, order_matters: Only the names of those calls, and whether their order counts for `trajectory`.
    thoughts: For a worked example, what to think before each call of the solution, and then before the answer.
    evidence: For RAG, a quote from each passage that the answer needs.
    pages: For RAG, each page that the answer needs: 3, "deck.pdf, page 3" or "scan.png".
    output: An answer that was given elsewhere, to be graded with no model.
    id, difficulty, metadata: Your own. A limit on the cases is spread over the difficulties.
    """

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    id: str = ""
    question: str = Field(default="", min_length=1, validate_default=True)
    reference: JsonValue = None
    """The right final answer."""
    state: JsonValue = None
    """What `read_state()` should return at the end."""
    solution: list[ToolCall] | None = None
    """Calls that solve the case."""
    expected_steps: list[str] | None = None
    """The names of those calls; taken from `solution` when left out."""
    order_matters: bool = True
    difficulty: int | None = None
    tools: list[ToolSpec] | None = None
    """The case's own tools. They are never run: the first reply is graded."""
    rules: Rules = Rules()
    choices: list[str] | None = None
    """The options that the question lists, as A, B and so on. The reference is then a letter."""
    rivals: list[str] = []
    """Wrong candidates: an answer that names one fails."""
    evidence: list[str] = []
    """Quotes from the documents, one for each passage that the answer needs."""
    output: str | None = None
    """An answer that was given elsewhere, to be graded with no model."""
    metadata: dict[str, JsonValue] = {}
    answers: list[JsonValue] = []
    """Other right answers: any one of these, or the reference, is enough. The first stands in for a missing one."""
    messages: list[dict[str, Any]] | None = None
    """The conversation so far, in OpenAI's form. `question` is then its last user text."""
    turns: _Texts = []
    """What the user says next, one after each answer."""
    user_goal: str | None = None
    user_facts: _Texts = []
    """What a model that plays the user wants, and what it alone knows."""
    images: _Images = []
    """Shown with the question: paths, bytes or Pillow images."""
    thoughts: list[str] = []
    """For a worked example: what to think before each call of `solution`, and then before the answer.

    Where `messages` hold earlier replies, a thought for each of those may come first.
    """
    pages: Annotated[list[str], BeforeValidator(lambda given: list(map(str, read_pages(given))))] = []
    """Of the documents, each that the answer needs: `3`, `deck.pdf, page 3` or `scan.png`."""

    @property
    def user_side(self) -> list[Any]:
        """What decides the user's later turns. Empty for a single question."""
        side = [self.turns, self.user_goal, self.user_facts]
        return side if any(side) else []

    @property
    def conversation(self) -> list[dict[str, Any]]:
        turns = self.messages or [{"role": "user", "content": self.question}]
        if not self.images:
            return turns
        last = max(place for place, turn in enumerate(turns) if turn["role"] == "user")
        return [{**turn, "images": self.images} if place == last else turn for place, turn in enumerate(turns)]

    @property
    def all_images(self) -> list[Image]:
        """With those of its earlier turns."""
        return list(images_in(self.conversation))

    @property
    def asks(self) -> str:
        """Its question, with the hashes of any images. Two cases ask the same only if this is the same."""
        return " ".join([self.question, *(image.id for image in self.all_images)])

    def example_part(self, part: Literal["inputs", "outputs"]) -> dict[str, Any]:
        """Of the LangSmith example that it was read from, if it was."""
        kept = self.metadata.get(part)
        return kept if isinstance(kept, dict) else {}

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, dict) and given.get("messages"):
            messages = read_messages(given["messages"], info.context)
            asked = next(turn for turn in reversed(messages) if turn["role"] == "user")
            images = [*listed(given.get("images")), *asked.pop("images", ())]
            if images and not asked["content"]:
                raise ValueError("the user's last turn has an image and no text; add a question")
            given = {
                **given,
                "messages": messages,
                "question": asked["content"],
                **({"images": images} if images else {}),
            }
            if messages[-1]["role"] == "assistant":
                given = _with_reply_as_key(given, messages.pop())
        if isinstance(given, dict) and given.get("reference") is None and isinstance(given.get("answers"), list):
            given = {**given, "reference": next(iter(given["answers"]), None), "answers": given["answers"][1:]}
        return given

    @property
    def reference_text(self) -> str:
        return "" if self.reference is None else as_text(self.reference)

    @model_validator(mode="after")
    def _name_the_steps(self) -> Self:
        if self.expected_steps is None and self.solution is not None:
            object.__setattr__(self, "expected_steps", [call.name for call in self.solution])
        return self

    @model_validator(mode="after")
    def _check_the_thoughts(self) -> Self:
        needed = len(self.solution or ()) + 1
        earlier = sum(turn["role"] == "assistant" for turn in self.messages or ())
        if len(self.thoughts) not in (0, needed, earlier + needed):
            more = f", or {earlier + needed} with one for each earlier reply" if earlier else ""
            raise ValueError(
                f"its thoughts must number {needed}{more}, not {len(self.thoughts)}: one comes before each call of its "
                "solution, and one before the answer"
            )
        return self

    @model_validator(mode="after")
    def _check_the_user(self) -> Self:
        if self.user_side and self.tools is not None:
            raise ValueError("a case with tools of its own ends at its first reply, so it can have no further turns")
        if self.user_facts and not self.user_goal:
            raise ValueError("user_facts need a user_goal")
        return self


def _with_reply_as_key(given: dict[str, Any], reply: dict[str, Any]) -> dict[str, Any]:
    """A chat that ends with the assistant's turn is played up to there, and graded on that turn."""
    if calls := [call["function"] for call in reply.get("tool_calls", ())]:
        return {"solution": calls, "order_matters": len(calls) < 2, **given}
    return {"reference": reply["content"] or None, **({"solution": []} if given.get("tools") else {}), **given}


def as_text(reference: JsonValue) -> str:
    """A reference as an ideal agent would say it."""
    if isinstance(reference, bool):
        return "yes" if reference else "no"
    if isinstance(reference, list):
        return ", ".join(map(as_text, reference)) or "none"
    return reference if isinstance(reference, str) else json.dumps(reference, ensure_ascii=False)
