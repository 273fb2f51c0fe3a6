"""The leaderboard's tables."""

from collections.abc import Collection
from functools import lru_cache

from toolboard.analysis.board import ON_OTHER_CASES, Board, Cell, Row
from toolboard.analysis.case_sets import CaseGroup
from toolboard.analysis.figures import number, seconds, size_on_disk
from toolboard.analysis.intervals import Estimate, estimate
from toolboard.analysis.metrics import HARM, case_values, meaning
from toolboard.analysis.variants import variant_rows
from toolboard.text import count_of, counted, gigabytes, rate
from toolboard.views.markup import Html, empty, entrant, head, join, notices, pick, score, table, tag

ADDED = "Evaluators and judges"
FIGURES = {
    "Parameters": "The size of the model, and of its file where it is a GGUF.",
    "Tokens/s": "Throughput: tokens written a second, over all the episodes that ran side by side.",
    "Latency": "What one user waits for an episode: the median, and under it the 95th percentile.",
    "First token": "What one user waits until the reply begins: the median.",
    "Memory": "What one user needs: the weights, and the cache of one conversation.",
}
EXTRAS = (ADDED, *FIGURES)
"""The columns that can be hidden."""
_UNDER_LOAD = "*"
_IN_A_TERMINAL = ("Tokens/s", "Latency", "First token", "Memory")


def board_table(board: Board, extras: Collection[str] = EXTRAS) -> Html:
    if not board.rows:
        return empty("No results to show", "Start a run on the Run tab, or clear the filters.")
    added = _added(board, extras)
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
            " ".join(board_notes(board)),
        ),
    )


def board_notes(board: Board) -> list[str]:
    """Who is not shown, and where its speed and memory come from."""
    alone = [row.cost.measured for row in board.rows if row.cost.measured]
    counts = " to ".join(map(str, dict.fromkeys((min(alone), max(alone))))) if alone else ""
    episodes = "episode" if counts == "1" else "episodes"
    is_local = any(row.runs and row.hardware == board.hardware for row in board.rows)
    has_own = not all(row.is_reference for row in board.rows)
    notes = [
        has_own
        and any(reason == ON_OTHER_CASES for _, reason in board.absent)
        and "Reference entrants that played other cases are not shown.",
        is_local and f"Speed and memory are from {board.hardware}.",
        alone and f"One user's times are from {counts} {episodes} an entrant, played alone.",
        any(map(board.is_elsewhere, board.rows)) and "Figures in brackets are from other hardware than yours.",
        any(row.cost.under_load for row in board.rows)
        and f"{_UNDER_LOAD} Taken under load, with episodes side by side, so likely more than one user would meet.",
    ]
    return [str(note) for note in notes if note]


def figure_of(board: Board, row: Row, name: str) -> tuple[float | None, str, str | None]:
    """The value of one of `FIGURES`, its text, and a second line."""
    cost = row.cost
    if name == "Parameters":
        file = f"{size_on_disk(row.file_size)} file" if row.file_size else None
        return row.parameters, count_of(row.parameters) if row.parameters else "–", file
    value, text = {
        "Tokens/s": (cost.tokens_per_second, rate(cost.tokens_per_second or 0)),
        "Latency": (cost.latency, seconds(cost.latency or 0)),
        "First token": (cost.first_token, seconds(cost.first_token or 0)),
        "Memory": (cost.memory, gigabytes(cost.memory or 0)),
    }[name]
    if not value:
        return None, "–", None
    if cost.under_load and name != "Tokens/s":
        text += _UNDER_LOAD
    below = f"p95 {seconds(cost.latency_p95)}" if name == "Latency" and cost.latency_p95 else None
    return value, f"({text})" if board.is_elsewhere(row) else text, below


def variants_table(board: Board) -> Html:
    rows = []
    for column, row, run in variant_rows(board):
        values = list(case_values(run, board.metric).values())
        recall = run.metrics.get("recall")
        rows.append(
            tag(
                "tr",
                tag("td.long", column),
                tag("td.name", entrant(row.badge)),
                tag("td", run.info.variant_label),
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
            *(f"{name}\n{group.description}" for name, group in board.columns.items()),
            *board.added,
            *_IN_A_TERMINAL,
        ]
    ]
    for row in board.rows:
        cells = [text(row.cells.get(name), board.is_share) for name in board.columns]
        cells += [text(row.added.get(name), share) for name, share in board.added.items()]
        figures = ["\n".join(filter(None, figure_of(board, row, name)[1:])) for name in _IN_A_TERMINAL]
        file = figure_of(board, row, "Parameters")[2]
        lines.append(
            [
                rank_text(row),
                f"{row.badge.label}\n{file}" if file else row.badge.label,
                plain(row.overall, board.is_share),
                *cells,
                *figures,
            ]
        )
    return lines


def rank_text(row: Row) -> str:
    return "–" if row.rank is None else "–".join(map(str, dict.fromkeys(row.rank)))


def _added(board: Board, extras: Collection[str]) -> dict[str, bool]:
    return {name: share for name, share in board.added.items() if ADDED in extras or name == HARM}


def _cases_of(column: str, group: CaseGroup) -> str:
    """Without a file's name, which the heading has already, and with no line break after the count."""
    return group.description.removeprefix(f"{column.partition(': ')[2]}, ").replace(" case", "\N{NO-BREAK SPACE}case")


def _row(board: Board, row: Row, place: int, extras: Collection[str]) -> Html:
    how = f"{counted(row.cost.measured, 'episode')} timed alone"
    if row.cost.under_load:
        how = f"under load, {'/'.join(sorted({str(run.info.concurrency) for run in row.runs}))} side by side"

    def figure(name: str) -> Html:
        value, text, below = figure_of(board, row, name)
        is_measured = bool(value) and name != "Parameters"
        is_elsewhere = is_measured and board.is_elsewhere(row)
        return tag(
            "td.number.muted" if is_elsewhere or not value else "td.number",
            text,
            below and tag("em", below),
            data_sort=None if is_elsewhere else value,
            title=f"{row.hardware}; {how}" if is_measured else None,
        )

    return tag(
        "tr",
        tag("td.rank", rank_text(row), data_sort=place if row.overall else None),
        tag(
            "td.name",
            entrant(row.badge),
            row.is_reference and tag("span.tb-tag", "reference", title="From a reference folder"),
        ),
        tag(
            "td.number.overall",
            score(row.overall, board.is_share) if row.overall else "–",
            data_sort=row.overall and row.overall.value,
        ),
        (_cell(row.cells.get(column), board.is_share) for column in board.columns),
        (_cell(row.added.get(name), share) for name, share in _added(board, extras).items()),
        (figure(name) for name in FIGURES if name in extras),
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
