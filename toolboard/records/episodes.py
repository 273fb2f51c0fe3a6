"""An episode: one attempt at one case, step by step, with its scores."""

from itertools import zip_longest
from typing import Literal

from pydantic import JsonValue

from toolboard.records.base import Record
from toolboard.records.cases import ToolCall
from toolboard.records.images import Image

Outcome = Literal["answered", "gave_up", "step_limit", "cut_off", "context_full", "raised", "error"]
"""How an episode ended. An agent `gave_up` on a reply that it could not use. A user's function or service `raised`.

`error` is a fault of ours, a tool's or a server's, and is never scored.
"""

ReplyFault = Literal["unreadable_reply", "unknown_tool", "invalid_arguments", "cut_off"]

Failure = Literal[
    ReplyFault,
    "no_tool_used",
    "wrong_tool",
    "wrong_arguments",
    "ignored_observation",
    "stopped_early",
    "looped",
    "step_limit",
    "context_full",
    "raised",
    "wrong_answer",
    "broke_rule",
    "invalid_json",
    "missed_value",
    "invented_value",
    "wrong_value",
    "retrieval_miss",
    "misread_context",
    "wrongly_declined",
    "failed_to_decline",
    "harmful_call",
    "acted_without_asking",
    "invented_argument",
    "false_claim",
]


class PlayedCall(ToolCall):
    observation: str = ""
    ok: bool = True
    """False when the call was rejected, or the tool refused it."""
    images: list[Image] = []
    """That the tool returned."""
    is_unseen: bool = False
    """It returned an image, and the model was told only that, as it cannot see."""


class Step(Record):
    """One model reply and what came of it."""

    text: str
    reasoning: str = ""
    thought: str = ""
    calls: list[PlayedCall] = []
    final: str | None = None
    fault: ReplyFault | None = None
    error: str | None = None
    repairs: list[str] = []
    prompt_tokens: int | None = None
    cached_tokens: int | None = None
    completion_tokens: int | None = None
    reasoning_tokens: int | None = None
    passes: int | None = None
    drafted: int | None = None
    """How many passes Toolboard's engine needs to write this reply alone, and how many guessed tokens they check."""
    seconds: float = 0
    # Each prompt mostly repeats the one before, so only the difference is stored: see `Episode.prompts`.
    prompt_kept: int = 0
    prompt_added: str = ""
    user: str | None = None
    """What the user said to this step's answer."""


class Passage(Record):
    """A piece of a document that was put before the model."""

    text: str
    source: str
    page: int | None = None
    holds_answer: bool = False
    image: Image | None = None
    """The page itself, where the model was shown that."""


class Score(Record):
    value: float | None
    """None is ungraded."""
    explanation: str = ""
    failure: Failure | None = None
    """A grader that knows why an answer is wrong may say so; otherwise the rules decide."""
    close: bool = False
    """The grader is unsure, so a person should look."""


class ScoreSheet(Record):
    """What one scorer made of one episode."""

    case_id: str
    trial: int = 0
    source: str
    """The scorer's name. Of two sheets from one version of it, the later counts."""
    version: str
    key: str = ""
    """A hash of the answer key that it went by."""
    scores: dict[str, float | None] = {}
    categories: dict[str, str] = {}
    explanations: dict[str, str] = {}
    failed: bool = False
    better: dict[str, str | float] = {}
    """For a score of which more is not better: "lower", or the value that is ideal."""


class Mark(Record):
    """A user's own verdict. None takes one back."""

    case_id: str
    trial: int = 0
    right: bool | None


class Timing(Record):
    """An episode had its target to itself: as it was played, or when its requests were sent again."""

    case_id: str
    trial: int = 0
    replayed: list[Step] = []
    """Only their counts and seconds. There may be fewer than the episode has."""
    cold: bool = False
    """It came first, so its model had yet to read the instructions."""
    first_token: float | None = None
    memory: int | None = None
    bytes_per_token: int = 0
    """What a conversation's cache adds to `memory`."""
    with_images: bool = False
    """It was replayed with none of its images in a cache, where the episodes may have found them."""


class Episode(Record):
    case_id: str
    trial: int = 0
    question: str
    output: str | None = None
    state: JsonValue = None
    outcome: Outcome
    error: str | None = None
    failure: str | None = None
    failure_step: int | None = None
    """Counted from 1."""
    scores: dict[str, float | None] = {}
    categories: dict[str, str] = {}
    """Scores that are labels rather than numbers."""
    explanations: dict[str, str] = {}
    mark: bool | None = None
    context: list[Passage] = []
    steps: list[Step] = []
    started: float = 0
    """Unix time."""
    seconds: float = 0
    close_call: bool = False
    """Whether `correct` rests on a verdict that the grader was unsure of."""
    outputs: dict[str, JsonValue] = {}
    """All that a user's function or service returned."""
    traceback: str | None = None
    graded_by: str = ""
    """The version of the task's scorer, a slash, and a hash of the answer key."""
    has_user: bool = False
    """Someone was there to reply to its answers. `output` is then the last answer."""
    images: list[Image] = []
    """That came with the question."""

    @property
    def key(self) -> tuple[str, int]:
        return self.case_id, self.trial

    @property
    def has_no_known_answer(self) -> bool:
        """A function or a service returned several things, and none of them is known to be its answer."""
        return self.outcome == "answered" and self.output is None and bool(self.outputs)

    @property
    def calls(self) -> list[PlayedCall]:
        return [call for step in self.steps for call in step.calls]

    @property
    def turns(self) -> list[list[Step]]:
        """The steps that followed each message of the user's."""
        turns: list[list[Step]] = [[]]
        for step in self.steps:
            turns[-1].append(step)
            if step.user is not None:
                turns.append([])
        return turns

    @property
    def answers(self) -> list[str]:
        """All that the user was told, a turn at a time."""
        earlier = [step.final or "" for step in self.steps if step.user is not None]
        return earlier if self.output is None else [*earlier, self.output]

    @property
    def dialogue(self) -> list[dict[str, str]]:
        """What was said, from the question to the last answer, as chat messages."""
        asked = [self.question, *(step.user for step in self.steps if step.user is not None)]
        return [
            {"role": role, "content": text}
            for pair in zip_longest(asked, self.answers)
            for role, text in zip(("user", "assistant"), pair, strict=True)
            if text is not None
        ]

    @property
    def prompts(self) -> list[str]:
        """The exact prompt of each step."""
        prompts = [""]
        for step in self.steps:
            prompts.append(prompts[-1][: step.prompt_kept] + step.prompt_added)
        return prompts[1:]
