"""The leaderboard. Only an entrant with a complete run on the chosen cases of every chosen task is ranked."""

import statistics
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, get_args

import numpy as np

from toolboard.analysis.case_sets import CaseGroup, case_groups
from toolboard.analysis.costs import Cost, cost_of
from toolboard.analysis.entrants import Badge, badges
from toolboard.analysis.intervals import Estimate, estimate, mean_of
from toolboard.analysis.judges import doubts_about, has_mixed_scorers, mixed_warning
from toolboard.analysis.machines import is_hosted, machine_of, main_machine
from toolboard.analysis.metrics import HARM, Metric, added_metrics, case_values, metric_of, metrics_of
from toolboard.analysis.paired import beats
from toolboard.analysis.query import SIZES, Query
from toolboard.analysis.ungraded import by_case, graded_of
from toolboard.records import Precision
from toolboard.store.run import Run

MOST_ADDED = 8
FILTERED_OUT = "hidden by the filters"
ON_OTHER_CASES = "a reference entrant that played other cases"


@dataclass(frozen=True)
class Cell:
    run: Run
    estimate: Estimate | None = None
    """None where the run cannot be compared; `note` says why."""
    note: str = ""
    warning: str = ""
    graded: tuple[int, int] = (0, 0)
    """How many episodes have the score, and how many should."""

    @property
    def remark(self) -> str:
        return "; ".join(filter(None, (self.note, self.warning)))


@dataclass(frozen=True)
class Row:
    badge: Badge
    cells: dict[str, Cell]
    overall: Estimate | None
    parameters: int | None
    hardware: str
    cost: Cost
    file_size: int | None
    rank: tuple[int, int] | None = None
    """The best and the worst place that the data allows."""
    added: dict[str, Cell] = field(default_factory=dict)

    @property
    def graded(self) -> tuple[int, int]:
        counts = [cell.graded for cell in self.cells.values()]
        return sum(graded for graded, _ in counts), sum(total for _, total in counts)

    @property
    def is_reference(self) -> bool:
        return all(cell.run.is_reference for cell in self.cells.values())

    @cached_property
    def runs(self) -> list[Run]:
        return [cell.run for cell in self.cells.values() if cell.estimate]


@dataclass(frozen=True)
class Board:
    measure: Metric
    columns: dict[str, CaseGroup]
    rows: list[Row]
    hardware: str
    """The machine whose times count. See `machines`."""
    absent: Sequence[tuple[Badge, str]] = ()
    """The entrants that have no row, and why."""
    added: dict[str, bool] = field(default_factory=dict)
    """The rate of harm and the scores of evaluators and judges that have a column, and whether each is a share."""

    @property
    def metric(self) -> str:
        return self.measure.name

    @property
    def is_share(self) -> bool:
        return self.measure.is_share

    def is_elsewhere(self, row: Row) -> bool:
        """Its times are another machine's, and say little of this one."""
        return row.hardware != self.hardware and any(map(is_hosted, row.runs))

    @cached_property
    def mixed(self) -> list[str]:
        """The scores on it that did not come from the same scorer for everyone, and so are not comparable."""
        runs = [run for row in self.rows for run in row.runs]
        return [name for name in (self.metric, *self.added) if has_mixed_scorers(runs, name)]

    @cached_property
    def ranked(self) -> list[Row]:
        return [row for row in self.rows if row.overall]

    @property
    def warnings(self) -> list[str]:
        cells = (cell for row in self.rows for cell in (*row.cells.values(), *row.added.values()))
        return list(dict.fromkeys([*(cell.warning for cell in cells if cell.warning), *map(mixed_warning, self.mixed)]))

    def records(self) -> list[dict[str, Any]]:
        """A plain record for each row."""

        def plain(value: Estimate | None) -> dict[str, Any]:
            bounds = value and [each if np.isfinite(each) else None for each in (value.low, value.high)]
            return {"score": value and value.value, "interval": bounds, "cases": value and value.cases}

        return [
            {
                "rank": row.rank,
                "entrant": row.badge.label,
                "model": row.badge.entrant.model,
                "metric": self.metric,
                "overall": row.overall and row.overall.value,
                "interval": plain(row.overall)["interval"],
                "tasks": {
                    name: {**plain(cell.estimate), "run_id": cell.run.id, "note": cell.remark}
                    for name, cell in row.cells.items()
                },
                "added": {name: plain(cell.estimate) | {"note": cell.remark} for name, cell in row.added.items()},
                "parameters": row.parameters,
                **{name: getattr(row.cost, name) for name in ("tokens_per_second", "latency", "memory")},
                "hardware": row.hardware,
                **{name: getattr(row.cost, name) for name in ("latency_p95", "first_token", "under_load")},
                "timed_alone": row.cost.measured,
                "quantisation": row.badge.entrant.quantisation,
                "file_size": row.file_size,
                "graded": row.graded[0],
                "total": row.graded[1],
            }
            for row in self.rows
        ]


def available_metrics(runs: Sequence[Run]) -> list[str]:
    return list(dict.fromkeys(["correct", *(metric for run in runs for metric in metrics_of(run))]))


def available_weights(runs: Sequence[Run]) -> list[str]:
    """The precisions, and the quantisations that have been run."""
    return [*get_args(Precision)[1:], *sorted({name for run in runs if (name := run.info.entrant.quantisation)})]


def build_board(runs: Sequence[Run], query: Query = Query()) -> Board:  # noqa: B008
    """`runs` come newest first."""
    names = badges(runs)
    runs = [run for run in runs if run.info.began and (query.reference or not run.is_reference)]
    # A log may have joined another file's column.
    asked = {*query.tasks, *(run.column for run in runs if run.info.column in query.tasks)} if query.tasks else ()
    if missing := set(query.tasks) - {run.column for run in runs}:  # played only on files, or with a model as the user
        asked = {*asked, *(run.column for run in runs if run.info.task in missing)}
    tasks, columns = asked or (() if query.families else default_tasks(runs)), {}
    for name, groups in case_groups(runs).items():
        group = next((group for group in groups if group.key in query.case_sets), groups[0])
        has_metric = any(query.metric in metrics_of(run) or not run.played for run in group.holders)
        if has_metric and _allows(tasks, name) and _allows(query.families, group.holders[0].info.family):
            columns[name] = group
    by_entrant: dict[str, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        if run.column in columns:
            by_entrant[run.entrant_id][run.column].append(run)
    measure = metric_of(query.metric, [run for group in columns.values() for run in group.runs])
    share = measure.is_share
    passing = {
        key
        for key, own in by_entrant.items()
        if _passes(query, names[key], next(iter(own.values()))[0].info.parameters)
    }
    rows = [
        _row(
            names[key],
            {name: _cell(own[name], columns[name], query.metric, share) for name in columns if name in own},
            len(columns),
        )
        for key, own in by_entrant.items()
        if key in passing
    ]
    absent = [
        (names[key], FILTERED_OUT if key in by_entrant else "has run none of these tasks")
        for key in dict.fromkeys(run.entrant_id for run in runs)
        if key not in passing
    ]
    if any(row.runs for row in rows):
        absent += [(row.badge, ON_OTHER_CASES) for row in rows if row.is_reference and not row.runs]
        rows = [row for row in rows if row.runs or not row.is_reference]
    rows.sort(key=lambda row: (-len(row.runs), -_merit_so_far(row, measure), row.badge.label))
    return _with_ranks(_with_added(Board(measure, columns, rows, main_machine(runs, columns), absent)))


def default_tasks(runs: Sequence[Run]) -> set[str]:
    """Those that the user has run; until there are any, those that every reference model has."""
    by_model = defaultdict(set)
    for run in runs:
        by_model[run.info.entrant.model].add(run.column)
    own = {run.column for run in runs if not (run.is_reference or run.info.is_rematch)}
    return own or set.intersection(*by_model.values() or [set()])


def shared_scores(rows: Sequence[Row], metric: str) -> list[Any]:
    """For each column, the scores (entrants × cases) on the cases that were graded for all of them."""
    tables = []
    for column in rows[0].cells:
        table = np.array([by_case(row.cells[column].run, metric) for row in rows])
        tables.append(table[:, ~np.isnan(table).any(axis=0)])
    return [table for table in tables if table.size]


def matches(search: str, badge: Badge) -> bool:
    text = f"{badge.label} {badge.entrant.model}".lower()
    return all(word in text for word in search.lower().split())


def _allows(chosen: Collection[str], value: str | None) -> bool:
    return not chosen or value in chosen


def _passes(query: Query, badge: Badge, parameters: int | None) -> bool:
    size = next((name for name, (low, high) in SIZES.items() if parameters and low <= parameters < high), None)
    return (
        matches(query.search, badge)
        and _allows(query.sizes, size)
        and _allows(query.precisions, badge.entrant.quantisation or badge.entrant.precision)
        and _allows(query.strategies, badge.entrant.strategy)
    )


def _cell(own: list[Run], group: CaseGroup, metric: str, share: bool) -> Cell:
    run = group.run_of(own[0].entrant_id)
    if run is None:
        other = next(filter(group.has_its_variant, own), own[0])
        mean = other.metrics.get(metric) if other.played else None
        shown = "" if mean is None else f"{mean:.0%} on " if share else f"{mean:.3g} on "
        return Cell(other, note=shown + ("other cases" if group.has_its_variant(other) else "another variant"))
    if not run.played:
        return Cell(run, note=f"incomplete, {len(run.summary.case_ids)}/{run.total}")
    return _scored(run, metric, share)


@lru_cache(maxsize=4096)
def _scored(run: Run, metric: str, share: bool) -> Cell:
    values = case_values(run, metric)
    if not values:
        return Cell(run, note="not graded")
    graded, due = graded_of(run, metric)
    notes = [
        graded < run.total and f"{graded}/{run.total} graded",
        run.whole and f"on {run.case_count} of its {run.whole.case_count} cases",
    ]
    note = "; ".join(str(each) for each in notes if each)
    return Cell(run, estimate(list(values.values()), share), note, doubts_about(run, metric), (graded, due))


def _row(badge: Badge, cells: dict[str, Cell], columns: int) -> Row:
    estimates = [cell.estimate for cell in cells.values() if cell.estimate]
    runs = tuple(cell.run for cell in cells.values() if cell.estimate)
    info = next(iter(cells.values())).run.info
    overall = mean_of(estimates) if len(estimates) == columns else None
    file_size = max(cell.run.info.file_size or 0 for cell in cells.values()) or None  # with its projector, if any
    return Row(badge, cells, overall, info.parameters, machine_of(runs), _cost_of(runs), file_size)


_cost_of = lru_cache(maxsize=2048)(cost_of)


def _merit_so_far(row: Row, measure: Metric) -> float:
    if measure.ideal is None:
        means = [measure.merit(cell.estimate.value) for cell in row.cells.values() if cell.estimate]
    else:  # case by case, since 0.5 and 1.5 do not make an ideal 1
        means = [statistics.fmean(map(measure.merit, case_values(run, measure.name).values())) for run in row.runs]
    return statistics.fmean(means or [0])


def _with_added(board: Board) -> Board:
    """Each is a mean over the tasks on which anyone has it. An entrant that lacks it on one gets no figure."""
    holders: dict[str, list[Run]] = defaultdict(list)
    for run in (run for row in board.rows for run in row.runs):
        for name in added_metrics(run):
            holders[name].append(run)
    holders.pop(board.metric, None)
    added = {name: metric_of(name, holders[name]).is_share for name in sorted(holders, key=HARM.__ne__)[:MOST_ADDED]}
    tasks = {name: {run.column for run in holders[name]} for name in added}

    def cells(row: Row) -> Iterator[tuple[str, Cell]]:
        for name, share in added.items():
            runs = [run for run in row.runs if run.column in tasks[name] and case_values(run, name)]
            if len(runs) == len(tasks[name]):
                mean = mean_of([estimate(list(case_values(run, name).values()), share) for run in runs])
                graded, total = sum(graded_of(run, name)[0] for run in runs), sum(run.total for run in runs)
                warning = max(doubts_about(run, name) for run in runs)
                yield name, Cell(runs[0], mean, f"{graded}/{total} graded" * (graded < total), warning)
            elif runs:
                yield name, Cell(runs[0], note=f"on {len(runs)} of {len(tasks[name])} tasks")

    return replace(board, added=added, rows=[replace(row, added=dict(cells(row))) for row in board.rows])


def _with_ranks(board: Board) -> Board:
    ranked = board.ranked
    if not ranked or not (tables := shared_scores(ranked, board.metric)):
        return board
    weights = np.concatenate([np.full(table.shape[1], 1 / table.shape[1]) for table in tables])
    scores = np.concatenate(tables, axis=1)
    wins = beats(board.measure.merit(scores), weights)
    ranks = [(1 + int(wins[:, index].sum()), len(ranked) - int(wins[index].sum())) for index in range(len(ranked))]
    rows = [replace(row, rank=rank) for row, rank in zip(ranked, ranks, strict=True)]
    return replace(board, rows=rows + board.rows[len(ranked) :])
