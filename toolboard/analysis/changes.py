"""What changing one setting costs and saves, where two entrants differ in nothing else."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from toolboard.analysis.board import Board, shared_scores
from toolboard.analysis.costs import cost_of
from toolboard.analysis.figures import as_shown, seconds
from toolboard.analysis.judges import has_mixed_scorers
from toolboard.analysis.machines import machine_of
from toolboard.analysis.metrics import Metric
from toolboard.analysis.paired import Difference, difference
from toolboard.analysis.verdict import weights_size
from toolboard.records import Entrant
from toolboard.records.prompts import NEW_EXAMPLES_REVISION
from toolboard.store.run import Run
from toolboard.text import excerpt, gigabytes

MOST_CHANGES = 6
_WEIGHTS = "weights"
_NO_SETTING = {"model", "revision", "name", "precision", "quantisation"}
_NO_CHOICE = {"endpoint", "target", "prompt_revision", "disguise"}
"""A difference in one of these makes another entrant, but is no change that could be named."""


@dataclass(frozen=True)
class Change:
    new: int
    old: int
    """Rows' places."""
    setting: str
    gap: Difference


def find_changes(board: Board) -> list[Change]:
    """Best entrants first. Weights go against the next larger, and any other setting against its default."""
    if not board.is_share:
        return []
    changes = []
    for new, old, setting in itertools.islice(_pairs(board), MOST_CHANGES):
        rows = board.rows[new], board.rows[old]
        tables = shared_scores(rows, board.metric)
        if len(tables) == len(board.columns) and not has_mixed_scorers([*rows[0].runs, *rows[1].runs], board.metric):
            changes.append(Change(new, old, setting, difference([np.subtract(*table) for table in tables])))
    return changes


def only_difference(first: Run, second: Run) -> str | None:
    """The one setting in which their entrants differ, if they are the same model and there is just one."""
    a, b = first.info.entrant, second.info.entrant
    if a.quantisation or b.quantisation:  # a file has only the name in its metadata, and a revision of its own
        sizes = first.info.parameters, second.info.parameters
        same = a.lineage == b.lineage and math.isclose(sizes[0] or 0, sizes[1] or 0, rel_tol=0.02)
        same = same and (a.quantisation != b.quantisation or a.revision == b.revision)
    else:
        same = (a.model, a.revision) == (b.model, b.revision)
    ours, theirs = _settings(a), _settings(b)
    if not (first.info.depends_on_prompt_revision and second.info.depends_on_prompt_revision):
        ours["prompt_revision"], theirs["prompt_revision"] = (
            max(each.prompt_revision, NEW_EXAMPLES_REVISION) for each in (a, b)
        )
    differing = [name for name in ours if ours[name] != theirs[name]]
    return differing[0] if same and len(differing) == 1 and differing[0] not in _NO_CHOICE else None


def describe_change(setting: str, gap: Difference, measure: Metric, new: Sequence[Run], old: Sequence[Run]) -> str:
    """Such as "Q4_K_M in place of Q8_0: 12 points lower (4 to 20), 0.2 GB less". `gap` is new minus old."""
    sign = -100 if gap.value < 0 else 100
    low, high = sorted((sign * gap.low, sign * gap.high))
    form = "z.1f" if 0 < abs(gap.value) < 0.02 else "z.0f"
    size = f"{abs(gap.value) * 100:{form}} points {'lower' if gap.value < 0 else 'higher'}"
    score = f"{size if round(gap.value, 9) else 'the same score'} ({low:{form}} to {high:{form}})"
    if measure.name != "correct":
        score += f" in {measure.name}"
    names = [_value_name(setting, runs[0].info.entrant) for runs in (new, old)]
    return f"{names[0]} in place of {names[1]}: {', '.join([score, *_savings(new, old)])}."


def _savings(new: Sequence[Run], old: Sequence[Run]) -> Iterator[str]:
    """Only between figures that were measured alike, and between them as they are shown."""
    a, b = cost_of(new), cost_of(old)
    if machine_of(new) != machine_of(old) or a.under_load != b.under_load:
        return
    load = " under load" if a.under_load else ""
    if a.memory and b.memory and (more := as_shown(gigabytes(a.memory)) - as_shown(gigabytes(b.memory))):
        yield f"{abs(more):.1f} GB {'more' if more > 0 else 'less'}{load}"
    if _timed_cases(new) != _timed_cases(old):
        return
    if a.latency and b.latency and (more := as_shown(seconds(a.latency)) - as_shown(seconds(b.latency))):
        yield f"{seconds(abs(more))} {'slower' if more > 0 else 'faster'}{load}"


def _timed_cases(runs: Sequence[Run]) -> set[frozenset[str]]:
    """A run's times are from all its cases, even where it is compared on a few."""
    return {(run.whole or run).summary.cases for run in runs}


def _pairs(board: Board) -> Iterator[tuple[int, int, str]]:
    rows, kin = board.ranked, defaultdict(list)
    telling = [max(row.runs, key=lambda run: run.info.depends_on_prompt_revision) for row in rows]
    for place, row in enumerate(rows):
        kin[row.badge.entrant.lineage].append(place)
    for place, row in enumerate(rows):
        twins = defaultdict(list)
        for other in kin[row.badge.entrant.lineage]:
            if other != place and (setting := only_difference(telling[place], telling[other])):
                twins[setting].append(other)
        for setting, others in twins.items():
            if setting == _WEIGHTS:
                by_size = sorted([place, *others], key=lambda each: (weights_size(rows[each]), each))
                yield from ((place, larger, setting) for larger in by_size[by_size.index(place) + 1 :][:1])
            else:
                ages = {
                    each: (setting in rows[each].badge.entrant.given(), rows[each].runs[0].info.created)
                    for each in (place, *others)
                }
                if (base := min(ages, key=ages.__getitem__)) != place:
                    yield place, base, setting


def _settings(entrant: Entrant) -> dict[str, Any]:
    values = {name: value for name, value in vars(entrant).items() if name not in _NO_SETTING}
    return values | {_WEIGHTS: entrant.quantisation or entrant.precision}


def _value_name(setting: str, entrant: Entrant) -> str:
    value, name = _settings(entrant)[setting], setting.replace("_", " ")
    if setting in (_WEIGHTS, "strategy"):
        return str(value)
    if value is None:
        return f"the default {name}"
    if isinstance(value, bool):
        return name if value else f"not {name}"
    if isinstance(value, str):
        return f"the {name} {excerpt(value, 40)}"
    return f"{value}-shot" if setting == "shots" else f"{name} {value:g}"
