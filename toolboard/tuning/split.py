"""Three sets of cases that share nothing: to learn from, to choose on, and to test on."""

import contextlib
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from rapidfuzz import fuzz

from toolboard.errors import InputError
from toolboard.records import Case, fingerprint
from toolboard.tasks.task import Task
from toolboard.text import words
from toolboard.tuning.budget import FEWEST_CASES, Budget

FIRST_SEED = 1_000_000
"""Far from the seeds that people type, so that nobody has looked at the held-out cases."""
_MOST_SKIPPED = 200
"""In a row. By then a generator has nothing new to give."""


@dataclass(frozen=True)
class Split:
    lessons: Sequence[Case]
    """Worked examples and rewritten instructions come from these, so no candidate is ranked on them."""
    development: Sequence[Case]
    held_out: Sequence[Case]
    seed: int | None = None
    """Of the held-out cases, where they are generated."""
    repeats: int = 0
    """How many cases were left out for being all but the same as another."""


def split_by_hash(cases: Sequence[Case], budget: Budget, limit: int | None, has_tools: bool, source: str) -> Split:
    """In the order of their hashes, held-out cases are taken from one end and the others from the other.

    So a case keeps its side whatever the budget, the seed and the order of the file.
    """
    ordered = sorted(cases, key=lambda case: (fingerprint([_asked(case), _images(case)]), case.question, _key(case)))
    ends = (ordered[place // 2] if place % 2 == 0 else ordered[-1 - place // 2] for place in range(len(ordered)))
    most = min(limit or len(cases), len(cases), budget.plays)
    seen, sides, repeats = Seen(cases, has_tools), (list[Case](), list[Case]()), 0
    for place, case in enumerate(ends):
        if len(sides[0]) + len(sides[1]) >= most:
            break
        if case in seen:
            repeats += 1
        else:
            seen.add(case)
            sides[place % 2].append(case)
    held_out, others = _evened(*sides)
    _require(len(held_out) + len(others), source, limit, repeats)
    lessons = min(budget.lessons, len(others) // 3)
    return Split(others[:lessons], others[lessons:], held_out[: budget.held_out], repeats=repeats)


def split_by_seed(task: Task, seed: int, budget: Budget, limit: int | None) -> Split:
    """Each set has a seed of its own, and so a world of its own. No question is in two of them."""
    first = FIRST_SEED + 3 * seed
    held_out = list(itertools.islice(_generated(task, first), min(budget.held_out, (limit or budget.plays) // 2)))
    wanted = min(budget.lessons + budget.for_search(len(held_out)) // 2, (limit or budget.plays) - len(held_out))

    def fresh(seed: int, used: Sequence[Case], count: int) -> list[Case]:
        return list(itertools.islice(_generated(task, seed, {(_asked(case), _images(case)) for case in used}), count))

    found = len(fresh(first + 1, held_out, wanted))
    if found < min(wanted, len(held_out)):  # the generator has few cases, so the two sides share them evenly
        held_out = held_out[: (len(held_out) + found) // 2]
        found = len(fresh(first + 1, held_out, wanted))
    _require(len(held_out) + found, task.name, limit)
    lessons = fresh(first + 2, held_out, min(budget.lessons, found // 3))
    return Split(lessons, fresh(first + 1, [*held_out, *lessons], found - len(lessons)), held_out, first)


def _generated(task: Task, seed: int, used: Collection[object] = ()) -> Iterator[Case]:
    skipped = 0
    with contextlib.suppress(InputError):  # a generator that runs out gives what it has
        for case in task.generated_cases(seed):
            skipped = skipped + 1 if (_asked(case), _images(case)) in used else 0
            if not skipped:
                yield case
            elif skipped > _MOST_SKIPPED:
                return


def _evened(held_out: list[Case], others: list[Case]) -> tuple[list[Case], list[Case]]:
    """Repeats may have left one side too small to use. It then takes the other's cases that lie nearest."""
    fewest = FEWEST_CASES // 2
    for short, long in ((held_out, others), (others, held_out)):
        while len(short) < fewest < len(long):
            short.append(long.pop())
    return held_out, others


def _require(count: int, source: str, limit: int | None, repeats: int = 0) -> None:
    if count >= FEWEST_CASES:
        return
    found = f"{source} has {count}" + (f", not counting {repeats} that repeat another" if repeats else "")
    if limit and limit < FEWEST_CASES:
        found = f"Cases (--limit) is {limit}"
    raise InputError(
        f"Tuning needs at least {FEWEST_CASES} different cases, half of them to hold out, and {found}. "
        "It takes about 200 to show a gain of 15 points."
    )


class Seen:
    """Knows a case again by its words, or by nearly the same words with the same numbers and the same answer.

    It starts empty: `cases` only tell it which words are a template's.
    """

    def __init__(self, cases: Sequence[Case], has_tools: bool) -> None:
        counts = Counter(word for case in cases for word in set(_asked(case).split()))
        self._template = {word for word, count in counts.items() if 2 * count > len(cases)}
        self._has_tools = has_tools
        self._exact: set[object] = set()
        self._alike: dict[object, list[tuple[str, str]]] = defaultdict(list)

    def __contains__(self, case: Case) -> bool:
        exact, kind, text, own = self._marks(case)
        return exact in self._exact or any(
            fuzz.token_set_ratio(own, other_own) >= 90 and fuzz.token_sort_ratio(text, other) >= 75
            for other, other_own in self._alike.get(kind, ())
        )

    def add(self, case: Case) -> None:
        exact, kind, text, own = self._marks(case)
        self._exact.add(exact)
        self._alike[kind].append((text, own))

    def _marks(self, case: Case) -> tuple[object, object, str, str]:
        text, images, key = _asked(case), _images(case), _key(case)
        own = " ".join(word for word in text.split() if word not in self._template)
        exact = text, images, self._has_tools and key  # with tools, one question may be asked of several worlds
        return exact, (images, key, *re.findall(r"\d+", text)), text, own


def _asked(case: Case) -> str:
    """Its words, and its operators, which alone tell 3 + 4 from 3 * 4."""
    said = [turn["content"] or "" for turn in case.conversation]
    text = " ".join([*said, *case.turns, case.user_goal or "", *case.user_facts])
    return " ".join([words(text), *re.findall(r"[+*/^<>=%×÷]|(?<= )-(?= )", text)]).strip() or text


def _images(case: Case) -> tuple[str, ...]:
    return tuple(image.id for turn in case.conversation for image in turn.get("images", ()))


def _key(case: Case) -> str:
    return fingerprint([words(case.reference_text), case.state, [call.given() for call in case.solution or ()]])
