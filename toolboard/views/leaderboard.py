"""The leaderboard's tables."""

from collections.abc import Collection
from functools import lru_cache

from toolboard.analysis.board import Board, Cell, Row
from toolboard.analysis.case_sets import CaseGroup
from toolboard.analysis.intervals import Estimate, estimate
from toolboard.analysis.metrics import case_values, meaning
from toolboard.analysis.variants import variant_rows
from toolboard.text import count_of, gigabytes, rate
from toolboard.views.markup import Html, empty, entrant, head, join, notices, number, pick, score, table, tag

ADDED = "Evaluators and judges"
FIGURES = {
    "Parameters": "The size of the model.",
    "Tokens/s": "Tokens written a second, over all the episodes that ran side by side.",
    "Latency": "The median seconds of an episode. It grows with the number that ran side by side.",
    "Memory": "The peak, with the weights and the cache.",
}
EXTRAS = (ADDED, *FIGURES)
"""The columns that can be hidden."""


def board_table(board: Board, extras: Collection[str] = EXTRAS) -> Html:
    if not board.rows:
        return empty("No results to show", "Start a run on the Run tab, or clear the filters.")
    added = board.added if ADDED in extras else {}
    heads = [
        head(
            "Rank",
            "The best and worst place that the data allows. Entrants that cannot be told apart share a range.",
            "rank",
        ),
        head("Entrant", "A model with its precision, strategy and prompt.", "text"),
        head("Overall", f"The mean over the tasks, with its 95% interval. {meaning(board.metric)}"),
        *(head(name, meaning(board.metric), below=_cases_of(name, group)) for name, group in board.columns.items()),
        *(head(name, f"{meaning(name)} Choose it as the metric to rank by it.") for name in added),
        *(head(name, FIGURES[name]) for name in FIGURES if name in extras),
    ]
    unranked = len(board.rows) - len(board.ranked)
    return join(
        table("board", heads, (_row(board, row, place, extras) for place, row in enumerate(board.rows))),
        notices((f"⚠ {warning}" for warning in board.warnings), "warning"),
        tag(
            "p.tb-caption",
            "Small figures are 95% intervals. Click a score to see its episodes. ",
            f"{unranked} not ranked, for want of a complete run on every task shown. " if unranked else None,
            f"Speed and memory are from {board.hardware}. " if board.hardware else None,
            any(row.runs and row.hardware != board.hardware for row in board.rows)
            and "Figures in brackets are from elsewhere.",
        ),
    )


def variants_table(board: Board) -> Html:
    rows = []
    for column, row, run in variant_rows(board):
        values = list(case_values(run, board.metric).values())
        recall = run.metrics.get("recall")
        rows.append(
            tag(
                "tr",
                tag("td", column),
                tag("td", entrant(row.badge)),
                tag("td", run.info.variant and run.info.variant.label),
                _cell(Cell(run, estimate(values, board.is_share) if values else None), board.is_share),
                tag("td.number", "–" if recall is None else number(recall), data_sort=recall),
            )
        )
    heads = [
        *(head(name, kind="text") for name in ("Task", "Entrant", "Variant")),
        head("Score", meaning(board.metric)),
        head("Recall", meaning("recall")),
    ]
    return join(tag("h3", "Retrieval settings"), table("variants", heads, rows)) if rows else Html()


def board_lines(board: Board) -> list[list[str]]:
    """The same table as plain text, headings first."""

    def plain(value: Estimate | None, is_share: bool) -> str:
        if value is None:
            return "–"
        return "{} ({} to {})".format(*(number(each, is_share) for each in (value.value, value.low, value.high)))

    def text(cell: Cell | None, is_share: bool) -> str:
        if cell is None:
            return "not run"
        figures = plain(cell.estimate, is_share) if cell.estimate else None
        return " ".join(filter(None, [figures, cell.warning and "⚠", cell.note]))

    lines = [
        [
            "Rank",
            "Entrant",
            "Overall",
            *(f"{name}\n{group.label}" for name, group in board.columns.items()),
            *board.added,
            "Tokens/s",
            "Memory",
        ]
    ]
    for row in board.rows:
        cells = [text(row.cells.get(name), board.is_share) for name in board.columns]
        cells += [text(row.added.get(name), share) for name, share in board.added.items()]
        form = "{}" if row.hardware == board.hardware else "({})"
        figures = [row.tokens_per_second and rate(row.tokens_per_second), row.memory and gigabytes(row.memory)]
        lines.append(
            [
                rank_text(row),
                row.badge.label,
                plain(row.overall, board.is_share),
                *cells,
                *(form.format(each) if each else "–" for each in figures),
            ]
        )
    return lines


def rank_text(row: Row) -> str:
    return "–" if row.rank is None else "–".join(map(str, dict.fromkeys(row.rank)))


def _cases_of(column: str, group: CaseGroup) -> str:
    """Without a file's name, which the heading has already, and with no line break after the count."""
    return group.label.removeprefix(f"{column.partition(': ')[2]}, ").replace(" cases", "\N{NO-BREAK SPACE}cases")


def _row(board: Board, row: Row, place: int, extras: Collection[str]) -> Html:
    elsewhere = row.hardware != board.hardware
    measured = f"{row.hardware}; {'/'.join(sorted({str(run.info.concurrency) for run in row.runs}))} side by side"

    def figure(value: float | None, text: str, local: bool = True) -> Html:
        if not value:
            return tag("td.number.muted", "–")
        if local and elsewhere:
            return tag("td.number.muted", f"({text})", title=measured)
        return tag("td.number", text, data_sort=value, title=measured if local else None)

    figures = {
        "Parameters": figure(row.parameters, count_of(row.parameters or 0), local=False),
        "Tokens/s": figure(row.tokens_per_second, rate(row.tokens_per_second or 0)),
        "Latency": figure(row.latency, f"{row.latency or 0:.1f} s"),
        "Memory": figure(row.memory, gigabytes(row.memory or 0)),
    }
    reference = all(cell.run.is_reference for cell in row.cells.values())
    return tag(
        "tr",
        tag("td.rank", rank_text(row), data_sort=place if row.overall else None),
        tag(
            "td.name",
            entrant(row.badge),
            reference and tag("span.tb-tag", "reference", title="From a reference folder"),
        ),
        tag(
            "td.number.overall",
            score(row.overall, board.is_share) if row.overall else "–",
            data_sort=row.overall and row.overall.value,
        ),
        (_cell(row.cells.get(column), board.is_share) for column in board.columns),
        ADDED in extras and (_cell(row.added.get(name), share) for name, share in board.added.items()),
        (figures[name] for name in FIGURES if name in extras),
    )


@lru_cache(maxsize=4096)
def _cell(cell: Cell | None, is_share: bool) -> Html:
    if cell is None:
        return tag("td.number.muted", "not run")
    shown = join(
        cell.estimate and score(cell.estimate, is_share), cell.warning and " ⚠", cell.note and tag("em", cell.note)
    )
    return tag(
        "td.number",
        pick("tb-link", shown, run=cell.run.id),
        data_sort=cell.estimate and cell.estimate.value,
        title=cell.warning or None,
    )
