"""The leaderboard. Only an entrant with a complete run on the chosen cases of every chosen task is ranked."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from toolboard.analysis.case_sets import CaseGroup, case_groups, is_default_variant
from toolboard.analysis.entrants import Badge, badges
from toolboard.analysis.intervals import Estimate, estimate, mean_of
from toolboard.analysis.judges import doubts_about, has_mixed_scorers, mixed_warning
from toolboard.analysis.metrics import Metric, added_metrics, case_values, metric_of, metrics_of
from toolboard.analysis.paired import beats
from toolboard.store.run import Run

SIZES = {"under 1B": (0, 1e9), "1B to 4B": (1e9, 4.5e9), "4B to 10B": (4.5e9, 10e9), "over 10B": (10e9, float("inf"))}
MOST_ADDED = 8


@dataclass(frozen=True)
class Query:
    """An empty filter lets everything through; for tasks, see `default_tasks`."""

    metric: str = "correct"
    tasks: Collection[str] = ()
    case_sets: Collection[str] = ()
    """Keys of groups, to be used in place of their columns' defaults."""
    search: str = ""
    families: Collection[str] = ()
    sizes: Collection[str] = ()
    precisions: Collection[str] = ()
    strategies: Collection[str] = ()
    reference: bool = True


@dataclass(frozen=True)
class Cell:
    run: Run
    estimate: Estimate | None = None
    """None where the run cannot be compared; `note` says why."""
    note: str = ""
    warning: str = ""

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
    tokens_per_second: float | None
    latency: float | None
    memory: int | None
    rank: tuple[int, int] | None = None
    """The best and the worst place that the data allows."""
    added: dict[str, Cell] = field(default_factory=dict)

    @property
    def runs(self) -> list[Run]:
        return [cell.run for cell in self.cells.values() if cell.estimate]


@dataclass(frozen=True)
class Board:
    measure: Metric
    columns: dict[str, CaseGroup]
    rows: list[Row]
    hardware: str
    """The most common. Speed and memory from any other are not compared."""
    added: dict[str, bool] = field(default_factory=dict)
    """The scores of evaluators and judges that have a column, and whether each is a share."""

    @property
    def metric(self) -> str:
        return self.measure.name

    @property
    def is_share(self) -> bool:
        return self.measure.is_share

    @property
    def mixed(self) -> list[str]:
        """The scores on it that did not come from the same scorer for everyone, and so are not comparable."""
        runs = [run for row in self.rows for run in row.runs]
        return [name for name in (self.metric, *self.added) if has_mixed_scorers(runs, name)]

    @property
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
                **{
                    name: getattr(row, name)
                    for name in ("parameters", "tokens_per_second", "latency", "memory", "hardware")
                },
            }
            for row in self.rows
        ]


def available_metrics(runs: Sequence[Run]) -> list[str]:
    return list(dict.fromkeys(["correct", *(metric for run in runs for metric in metrics_of(run))]))


def build_board(runs: Sequence[Run], query: Query = Query()) -> Board:
    """`runs` come newest first."""
    names = badges(runs)
    runs = [run for run in runs if run.info.began and (query.reference or not run.is_reference)]
    # A log may have joined another file's column.
    asked = {*query.tasks, *(run.column for run in runs if run.info.column in query.tasks)} if query.tasks else ()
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
    rows = [
        _row(
            names[key],
            {name: _cell(own[name], columns[name], query.metric, share) for name in columns if name in own},
            len(columns),
        )
        for key, own in by_entrant.items()
        if _passes(query, names[key], next(iter(own.values()))[0].info.parameters)
    ]
    rows.sort(key=lambda row: (-len(row.runs), -_merit_so_far(row, measure), row.badge.label))
    hardware = Counter(row.hardware for row in rows if row.hardware).most_common(1)
    board = _with_added(Board(measure, columns, rows, hardware[0][0] if hardware else ""))
    return _with_ranks(board)


def default_tasks(runs: Sequence[Run]) -> set[str]:
    """Those that the user has run; until there are any, those that every reference model has."""
    by_model = defaultdict(set)
    for run in runs:
        by_model[run.info.entrant.model].add(run.column)
    own = {run.column for run in runs if not run.is_reference}
    return own or set.intersection(*by_model.values() or [set()])


def shared_scores(rows: Sequence[Row], metric: str) -> list[Any]:
    """For each column, the scores (entrants × cases) on the cases that were graded for all of them."""
    tables = []
    for column in rows[0].cells:
        values = [case_values(row.cells[column].run, metric) for row in rows]
        common = sorted(set(values[0]).intersection(*values[1:]))
        tables.append(np.array([np.fromiter(map(each.__getitem__, common), float, len(common)) for each in values]))
    return [table for table in tables if table.size]


def _allows(chosen: Collection[str], value: str | None) -> bool:
    return not chosen or value in chosen


def _passes(query: Query, badge: Badge, parameters: int | None) -> bool:
    size = next((name for name, (low, high) in SIZES.items() if parameters and low <= parameters < high), None)
    text = f"{badge.label} {badge.entrant.model}".lower()
    return (
        all(word in text for word in query.search.lower().split())
        and _allows(query.sizes, size)
        and _allows(query.precisions, badge.entrant.precision)
        and _allows(query.strategies, badge.entrant.strategy)
    )


def _cell(own: list[Run], group: CaseGroup, metric: str, share: bool) -> Cell:
    run = group.run_of(own[0].entrant_id)
    if run is None:
        other = next(filter(is_default_variant, own), own[0])
        mean = other.metrics.get(metric) if other.played else None
        shown = "" if mean is None else f"{mean:.0%} on " if share else f"{mean:.3g} on "
        return Cell(other, note=shown + ("other cases" if is_default_variant(other) else "another variant"))
    if not run.played:
        return Cell(run, note=f"incomplete, {len(run.summary.case_ids)}/{run.total}")
    values = case_values(run, metric)
    if not values:
        return Cell(run, note="not graded")
    notes = [
        len(values) < run.case_count and f"{len(values)}/{run.case_count} graded",
        run.whole and f"on {run.case_count} of its {run.whole.case_count} cases",
    ]
    note = "; ".join(str(each) for each in notes if each)
    return Cell(run, estimate(list(values.values()), share), note, doubts_about(run, metric))


def _row(badge: Badge, cells: dict[str, Cell], columns: int) -> Row:
    estimates = [cell.estimate for cell in cells.values() if cell.estimate]
    runs = [cell.run for cell in cells.values() if cell.estimate]
    hardware = {run.hardware for run in runs}
    timed = [run.summary for run in runs if run.summary.tokens_per_second]
    seconds = sum(each.seconds for each in timed)
    latencies = [run.summary.latency for run in runs if run.summary.latency]
    return Row(
        badge=badge,
        cells=cells,
        overall=mean_of(estimates) if len(estimates) == columns else None,
        parameters=next(iter(cells.values())).run.info.parameters,
        hardware="several machines" if len(hardware) > 1 else next(iter(hardware), ""),
        tokens_per_second=sum(each.completion_tokens or 0 for each in timed) / seconds if timed else None,
        latency=statistics.fmean(latencies) if latencies else None,
        memory=max((run.info.peak_memory or 0 for run in runs), default=0) or None,
    )


def _merit_so_far(row: Row, measure: Metric) -> float:
    if measure.ideal is None:
        means = [measure.merit(cell.estimate.value) for cell in row.cells.values() if cell.estimate]
    else:  # case by case, since 0.5 and 1.5 do not make an ideal 1
        means = [statistics.fmean(map(measure.merit, case_values(run, measure.name).values())) for run in row.runs]
    return statistics.fmean(means or [0])


def _with_added(board: Board) -> Board:
    """Each is a mean over the tasks on which anyone has it. An entrant that lacks it on one of those gets none."""
    holders: dict[str, list[Run]] = defaultdict(list)
    for run in (run for row in board.rows for run in row.runs):
        for name in added_metrics(run):
            holders[name].append(run)
    holders.pop(board.metric, None)
    added = {name: metric_of(name, holders[name]).is_share for name in list(holders)[:MOST_ADDED]}
    tasks = {name: {run.column for run in holders[name]} for name in added}

    def cells(row: Row) -> Iterator[tuple[str, Cell]]:
        for name, share in added.items():
            runs = [run for run in row.runs if run.column in tasks[name] and case_values(run, name)]
            if len(runs) == len(tasks[name]):
                mean = mean_of([estimate(list(case_values(run, name).values()), share) for run in runs])
                graded, total = mean.cases, sum(run.case_count for run in runs)
                warning = max(doubts_about(run, name) for run in runs)
                yield name, Cell(runs[0], mean, f"{graded}/{total} graded" * (graded < total), warning)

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
