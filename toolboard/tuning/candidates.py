"""The settings that are worth trying. Each list has the likeliest gain first, as a small budget tries only a few."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toolboard.planning.plan import Plan
from toolboard.records import Record, Retrieval, Settings, fingerprint
from toolboard.records.fields import SETTINGS
from toolboard.targets.passages import examples_for

USUAL_SHOTS = 3
MOST_CANDIDATES = 14
"""About how many the lists below give one task."""
_MOST_SHOTS = 12
_TEXT_MODES = ("chunks", "multi-vector", "agentic")

_HINTS = {
    "tools": {
        "one call at a time": "Call one tool at a time, and wait for its result. Use each result exactly as it is "
        "given. Answer only when every part of the request is done.",
        "always use the tools": "Never guess what a tool could tell you. If a call fails, correct it and try again.",
    },
    "RAG": {
        "match every name": "Find the passage that names exactly what the question names, and ignore those about "
        "other things. Copy the answer from that passage.",
    },
    "extraction": {"copy the values": "Copy each value from the text. Leave out whatever the text does not give."},
    "answers": {
        "the answer alone": "Reply with the answer alone, in the form that is asked for, and with no explanation.",
        "think first": "First think it through in one or two sentences. Then end with a line: Answer: ...",
    },
}


class Candidate(Record):
    """The baseline with some of its options changed."""

    changes: dict[str, Any] = {}
    names: dict[str, str] = {}
    """For a change whose value is too long to show."""

    @property
    def id(self) -> str:
        """A file of examples is in the tuning's folder, which may be moved, so it goes by its name."""
        return fingerprint(self.beside(Path()).changes)

    def beside(self, folder: Path) -> "Candidate":
        """With its file of examples in that folder."""
        if "examples" not in self.changes:
            return self
        file = folder / Path(self.changes["examples"]).name
        return Candidate(changes=self.changes | {"examples": str(file)}, names=self.names)

    def __hash__(self) -> int:
        return hash(self.id)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Candidate) and self.id == other.id

    @property
    def label(self) -> str:
        shown = (self.names.get(name) or _in_words(name, value) for name, value in self.changes.items())
        return ", ".join(shown) or "the baseline"

    def plus(self, other: "Candidate", baseline: Settings) -> "Candidate":
        merged = self.changes | other.changes
        changes = {name: value for name, value in merged.items() if value != getattr(baseline, name)}
        names = {name: text for name, text in (self.names | other.names).items() if name in changes}
        return Candidate(changes=changes, names=names)


BASELINE = Candidate()


def change(**changes: Any) -> Candidate:
    return Candidate(changes=changes)


def instructions(text: str, name: str) -> Candidate:
    return Candidate(changes={"system_prompt": text}, names={"system_prompt": name})


def examples(file: Path, count: int, name: str) -> Candidate:
    changes = {"shots": min(count, USUAL_SHOTS), "examples": str(file), "example_seed": 0}
    return Candidate(changes=changes, names={"examples": name})


def forms(plan: Plan, answered: Candidate | None) -> Iterator[Candidate]:
    """The large changes to the baseline. `answered` shows development cases, with their answer keys, as examples."""
    settings = plan.settings
    shown = [change(shots=settings.shots or USUAL_SHOTS)] if _examples_in(plan) else []
    strategies = [change(strategy=each) for each in _strategies(plan)] or [change()]
    if plan.variant:
        yield from _retrieval(plan.variant)
    for example in filter(None, [answered, *shown, change(shots=0) if shown else change()]):
        yield from (Candidate(changes=each.changes | example.changes, names=example.names) for each in strategies)


def refinements(plan: Plan, own: Candidate | None) -> Iterator[Candidate]:
    """Small changes to the leader, whose plan this is. `own` shows its solved episodes as examples."""
    settings, available = plan.settings, _examples_in(plan)
    shots = settings.shots or USUAL_SHOTS
    kind = "RAG" if plan.task.documents else "tools" if plan.has_tools else plan.task.family
    hints = [
        instructions(f"{settings.system_prompt or '{instructions}'} {text}", f"told “{name}”")
        for name, text in _HINTS[kind].items()
    ]
    if own:
        yield own
    if available > shots:
        yield change(shots=shots, example_seed=settings.example_seed + 1)
    yield hints[0]
    if plan.has_tools or plan.task.schema:
        yield change(constrained=not settings.constrained)
    if plan.variant:
        yield from _retrieval(plan.variant)
    if available > shots and shots < _MOST_SHOTS:
        yield change(shots=min(2 * shots, available, _MOST_SHOTS))
    if plan.variant:
        yield from (change(strategy=each) for each in _strategies(plan))
    if available > shots:
        yield change(shots=shots, example_seed=settings.example_seed + 2)
    yield from hints[1:]
    if available and settings.shots > 1:
        yield change(shots=1)


def _strategies(plan: Plan) -> list[str]:
    """The one that it has not comes first."""
    if plan.settings.agent or not plan.has_tools:
        return []
    return sorted(["native", "react"], key=lambda each: each == plan.settings.strategy)


def _retrieval(variant: Retrieval) -> Iterator[Candidate]:
    """Whether the model gets text, pages or nothing is the user's choice, and stays."""
    if variant.searches:
        smaller, larger = max(variant.chunk_size // 2, 2 * variant.chunk_overlap, 100), 2 * variant.chunk_size
        changes = [change(k=2 * variant.k), change(chunk_size=smaller)]
        changes += [change(k=max(variant.k // 2, 1)), change(chunk_size=larger)]
        yield from changes[::2] if variant.shows_pages else changes
    if variant.mode in (*_TEXT_MODES, "long-context"):
        yield from (change(retrieval=each) for each in _TEXT_MODES if each != variant.mode)


def _examples_in(plan: Plan) -> int:
    if plan.examples:
        return len(plan.examples.cases)
    if plan.variant and plan.corpus:
        return len(examples_for(plan.variant.mode))
    return len(plan.task.worked_examples(_MOST_SHOTS + 1))


def _in_words(name: str, value: Any) -> str:
    if name == "constrained":
        return "constrained" if value else "not constrained"
    if name == "shots":
        return "1 example" if value == 1 else f"{value or 'no'} examples"
    return str(value) if name in ("strategy", "retrieval") else f"{SETTINGS[name].option.label.lower()} {value}"
