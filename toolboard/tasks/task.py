"""A task: instructions, tools, cases and a grader."""

import contextlib
import inspect
import itertools
import random
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel

from toolboard.errors import InputError
from toolboard.records import Case, Episode, Mode, Score, ToolCall
from toolboard.tasks.environment import Environment, Tool
from toolboard.tasks.schemas import plain_schema

EXAMPLE_SEED = -1
"""Users' seeds are never negative, so worked examples come from worlds that no case uses."""

_EXAMPLE_LEVELS = 3
_TRIES_PER_LEVEL = 30

T = TypeVar("T")


@dataclass(frozen=True)
class Draw:
    """What a generator makes one case from. All its chance must come from `rng` or `seed`."""

    rng: random.Random
    difficulty: int
    seed: int
    index: int


@dataclass(frozen=True, kw_only=True, eq=False)
class Task:
    """A named benchmark. Assign one at the top level of a file, and run it with `toolboard run -t FILE.py`.

    name, description: How it is found and shown.
    aliases: Other names that find it, if it is a built-in task.
    instructions: The system prompt.
    tools: Typed functions or LangChain tools, which all episodes share.
    environment: In place of `tools`, a function that makes a new `Environment` for each episode. It may take the case.
    cases: The fixed cases, which are the `classic` split.
    generate, levels: The `generated` split: a function from a `Draw` to a `Case`, and how many difficulties it has.
    examples: Solved cases, to show the model as worked examples. By default they come from `generate`, if any.
    grade: From a case and an episode to a bool or a `Score`, in place of checking the reference and the state.
    same_call: From a case, an expected call and a given call to whether the two are equivalent.
    read_cases: From a path to cases, where `--cases` has a format of the task's own.
    output_schema: A JSON Schema or a pydantic model. It makes this an extraction task.
    documents: Files or folders. They make this a RAG task.
    retrieval: How those reach the model by default. Without it, as chunks, or for scans as images of pages.
    tool_timeout: The seconds that a tool may take. After that its episode is left unscored.
    max_observation: How many characters of a tool's result the model is shown.
    user: From a case and the messages so far to the user's next message, or None to end the conversation.
    """

    name: str
    instructions: str = ""
    description: str = ""
    aliases: Sequence[str] = ()
    tools: Sequence[Tool] = ()
    environment: Callable[[], Environment] | Callable[[Case], Environment] | None = None
    cases: Sequence[Case] = ()
    generate: Callable[[Draw], Case] | None = None
    levels: int = 1
    examples: Sequence[Case] = ()
    grade: Callable[[Case, Episode], Score | bool] | None = None
    same_call: Callable[[Case, ToolCall, ToolCall], bool] | None = None
    read_cases: Callable[[Path], Sequence[Case]] | None = None
    output_schema: dict[str, Any] | type[BaseModel] | None = None
    documents: Sequence[str | Path] = ()
    tool_timeout: float = 30
    max_observation: int = 4000
    user: Callable[[Case, list[dict[str, Any]]], str | None] | None = None
    retrieval: Mode | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w .()-]{0,79}", self.name):
            raise InputError(f"{self.name!r} cannot name a task; use up to 80 letters, digits, spaces and dashes.")
        if self.tools and self.environment:
            raise InputError(f"{self.name} has both tools and an environment; put the tools in the environment.")
        if self.retrieval not in (None, *get_args(Mode)):
            raise InputError(f"{self.name} has no retrieval {self.retrieval!r}; use {', '.join(get_args(Mode))}.")
        if isinstance(self.documents, str | Path):
            object.__setattr__(self, "documents", [self.documents])
        object.__setattr__(self, "cases", with_ids([Case.model_validate(case) for case in self.cases]))
        object.__setattr__(self, "examples", tuple(map(Case.model_validate, self.examples)))
        if not all(map(self._can_show, self.examples)):
            raise InputError(f"An example of {self.name} has turns; write the whole conversation as its messages.")

    @property
    def family(self) -> str:
        if self.documents or self.output_schema:
            return "RAG" if self.documents else "extraction"
        return "tool use" if self.tools or self.environment or self.read_cases else "answers"

    @cached_property
    def schema(self) -> dict[str, Any] | None:
        """`output_schema` as JSON Schema, with no references."""
        return None if self.output_schema is None else plain_schema(self.output_schema)

    def create_environment(self, case: Case | None = None) -> Environment:
        """A fresh world for `case`; with no case, that of the task's first."""
        if self.environment is None:
            return Environment(self.tools)
        factory: Callable[..., Environment] = self.environment
        return factory(case or self.first_case or Case(question="?")) if self.has_world_per_case else factory()

    @property
    def has_world_per_case(self) -> bool:
        return self.environment is not None and bool(inspect.signature(self.environment).parameters)

    @cached_property
    def first_case(self) -> Case | None:
        return next(itertools.chain(self.cases, self.examples, self.generated_cases(0) if self.generate else ()), None)

    def generated_cases(self, seed: int, levels: int | None = None) -> Iterator[Case]:
        """Distinct cases that cycle through the levels. A level that has run out gives way to a harder one."""
        if self.generate is None:
            raise InputError(f"{self.name} has no generator; use --split classic or --cases.")
        seen: set[str] = set()
        for index in itertools.count():
            rng = random.Random(f"{seed}/{index}")
            first = index % (levels or self.levels)
            for attempt in range(_TRIES_PER_LEVEL * self.levels):
                level = (first + attempt // _TRIES_PER_LEVEL) % self.levels + 1
                case = self.generate(Draw(rng, level, seed, index))
                if (asked := repr([case.asks, *case.user_side])) not in seen:
                    break
            else:
                raise InputError(f"{self.name} can make only about {index} distinct cases; lower --limit.")
            seen.add(asked)
            yield case.model_copy(update={"id": f"s{seed}-{index + 1}", "difficulty": level})

    def worked_examples(self, count: int, avoid: Collection[str] | None = None, seed: int = 0) -> list[Case]:
        """Solved cases, none of which asks a question in `avoid`: by default, those of the classic cases."""
        avoid = {case.asks for case in self.cases} if avoid is None else avoid
        source = in_order(self.examples, seed) or self._generated_examples(seed)
        examples: list[Case] = []
        with contextlib.suppress(InputError):  # a generator that runs out gives what it has
            fit = (case for case in itertools.takewhile(self._can_show, source) if case.asks not in avoid)
            examples.extend(itertools.islice(fit, count))
        return examples

    def _generated_examples(self, seed: int) -> Iterator[Case]:
        """Longer examples help where thoughts explain them, so by default those with none are of the easiest level."""
        if self.generate:
            varied = seed or next(self.generated_cases(EXAMPLE_SEED)).thoughts
            yield from self.generated_cases(EXAMPLE_SEED - seed, min(self.levels, _EXAMPLE_LEVELS) if varied else 1)

    def _can_show(self, case: Case) -> bool:
        """A conversation must be written out: its solution alone would teach an agent to act without asking.

        Pictures are dear, and a model takes an example's for the case's. So only examples that were chosen have them.
        """
        if case.images and not self.examples:
            return False
        return bool(case.messages) or not (case.user_side or (self.user and not self.examples))


def in_order(examples: Sequence[T], seed: int) -> list[T]:
    """As they were written, or shuffled by any seed but 0."""
    chance = random.Random(f"examples/{seed}")
    return sorted(examples, key=lambda _: chance.random()) if seed else list(examples)


def with_ids(cases: Sequence[Case]) -> tuple[Case, ...]:
    """Numbers the cases that have no id."""
    named = [case if case.id else case.model_copy(update={"id": str(place)}) for place, case in enumerate(cases, 1)]
    places: dict[str, int] = {}
    for place, case in enumerate(named, 1):
        if (first := places.setdefault(case.id, place)) != place:
            raise InputError(f"Cases {first} and {place} both have the id {case.id!r}; make each id unique.")
    return tuple(named)
