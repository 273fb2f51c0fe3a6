"""Which cases a run gets. The same settings give the same cases for every entrant."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from toolboard.errors import InputError
from toolboard.records import LOG, Case, Settings, Split
from toolboard.records.identity import set_hash
from toolboard.records.image_paths import named_by
from toolboard.tasks.case_files import Player, Reading, read_file
from toolboard.tasks.task import Task, with_ids

GENERATED_CASES = 100


@dataclass(frozen=True)
class CaseSet:
    label: str
    cases: Sequence[Case]
    material: str = ""
    """A hash of the documents or the schema that the cases are about."""
    reading: Reading | None = None
    """How their file was read."""

    @cached_property
    def hash(self) -> str:
        return set_hash(self.material, self.cases)


def select_cases(
    task: Task,
    split: Split | None = None,
    file: str | None = None,
    limit: int | None = None,
    seed: int = 0,
    player: Player = "model",
    columns: Sequence[str] = (),
    lists: str | None = None,
) -> CaseSet:
    reading = None
    if file:
        path = Path(file).expanduser()
        if task.read_cases:
            with named_by(path):
                reading = Reading(list(task.read_cases(path)), {}, [], [])
        else:
            reading = read_file(path, task.schema, player, columns, lists)
        label, cases = path.name, with_ids(reading.cases)
    elif split == "generated" or (split is None and not task.cases and task.generate):
        return CaseSet(f"generated, seed {seed}", list(islice(task.generated_cases(seed), limit or GENERATED_CASES)))
    else:
        label, cases = "classic", tuple(task.cases)
    if not cases:
        lacking = f"{task.name} has no cases of its own; give it a file of them with --cases."
        raise InputError(f"{label} holds no cases." if file else lacking)
    return CaseSet(label, spread(cases, limit), reading=reading)


def player_of(settings: Settings, family: str) -> Player:
    """Who answers decides how a file is read: whether its context is shown, and what its output column is."""
    if settings.target or settings.model.startswith(LOG):
        return "target" if settings.target else "log"
    return "rag" if family == "RAG" else "model"


def spread(cases: Sequence[Case], limit: int | None) -> list[Case]:
    """The first of each difficulty, then the second of each, and so on; returned in their own order."""
    seen: Counter[int | None] = Counter()
    turns = []
    for place, case in enumerate(cases):
        seen[case.difficulty] += 1
        turns.append((seen[case.difficulty], case.difficulty or 0, place))
    return [cases[place] for place in sorted(place for *_, place in sorted(turns)[:limit])]
