"""The leaderboard's plots. Their backgrounds are clear and their text is a mid-grey, so they suit light and dark."""

import html
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from toolboard.analysis.board import Board, Row
from toolboard.analysis.entrants import PALETTE
from toolboard.analysis.figures import number
from toolboard.analysis.intervals import Estimate, estimate
from toolboard.analysis.metrics import FAILURES, case_values
from toolboard.analysis.variants import variant_rows

Figure = dict[str, Any]
"""Plotly's own JSON, which is far quicker to make than its objects."""

MOST_ENTRANTS = 30
_MOST_LINES = 8
_MOST_KINDS = 8
_MOST_LEGEND_LINES = 10
_INK, _GRID = "#7d8594", "rgba(125,133,148,.22)"
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "x", "star")
_PATTERNS = ("", "/", ".", "-", "\\")  # five, against the palette's twelve, so that no pair comes twice


def plots(board: Board) -> dict[str, Figure]:
    """By name, the ones that there is data for."""
    rows = [row for row in board.rows if row.runs][:MOST_ENTRANTS]
    ranked = [row for row in rows if row.overall]
    drawn = {
        "scores": _scores(board, ranked),
        "tasks": _heat_map(board, rows),
        "latency": _trade_off(board, ranked, "latency", "One user's median episode (s)", lambda row: row.cost.latency),
        "memory": _trade_off(
            board, ranked, "memory", "One user's memory (GB)", lambda row: row.cost.memory and row.cost.memory / 1e9
        ),
        "speed": _trade_off(
            board, ranked, "speed", "Throughput (tokens a second)", lambda row: row.cost.tokens_per_second
        ),
        # These pool the tasks, so an entrant that lacks one would be drawn on easier or harder cases than the rest.
        "difficulty": _difficulty(ranked),
        "failures": _failures(ranked),
        "chunks": _chunk_sizes(board),
    }
    return {name: figure for name, figure in drawn.items() if figure["data"]}


def _figure(
    title: str, data: list[dict[str, Any]], x: dict[str, Any], y: dict[str, Any], rows: int = 0, **layout: Any
) -> Figure:
    axis = {
        "gridcolor": _GRID,
        "zeroline": False,
        "automargin": True,
        "fixedrange": True,
        "ticks": "",
        "ticklabelstandoff": 5,
    }
    # The legend is below, where on a phone the entries stand under one another.
    entries = data[:_MOST_LEGEND_LINES] if layout.get("showlegend", len(data) > 1) else []
    lines = sum(1 + each["name"].count("<br>") for each in entries)
    return {
        "data": data,
        "layout": {
            "template": {},
            "title": {"text": title, "x": 0.01, "font": {"size": 14}},
            "height": max(300, 130 + 32 * rows) + 19 * lines,
            "margin": {"l": 10, "r": 16, "t": 44, "b": 10},
            "paper_bgcolor": "rgba(0,0,0,0)",
            "plot_bgcolor": "rgba(0,0,0,0)",
            "font": {"color": _INK, "size": 12, "family": "system-ui, sans-serif"},
            "modebar": {"bgcolor": "rgba(0,0,0,0)", "color": _INK, "remove": ["lasso", "select"]},
            "legend": {
                "font": {"size": 11},
                "traceorder": "normal",
                "orientation": "h",
                "xref": "container",
                "x": 0,
                "yref": "container",
                "y": 0,
                "yanchor": "bottom",
            },
            "xaxis": axis | x,
            "yaxis": axis | y,
            **layout,
        },
    }


def _text(text: str, length: int = 200) -> str:
    """Plotly reads tags in any text, and `%{...}` in a template. A long name loses its middle."""
    short = text if len(text) <= length else f"{text[: length // 2 - 1]}…{text[-(length // 2) :]}"
    return html.escape(short, quote=False).replace("%{", "% {")


def _on_two_lines(name: str, width: int = 18) -> str:
    """So that a phone has room left for the plot."""
    first = next(iter(textwrap.wrap(name, width)), "")
    rest = name.removeprefix(first).strip()
    return "<br>".join(_text(line, width) for line in (first, rest) if line)


def _score_axis(board: Board | None) -> dict[str, Any]:
    return {"tickformat": ".0%", "range": [-0.04, 1.04]} if board is None or board.is_share else {}


def _named_axis(rows: Sequence[Row]) -> dict[str, Any]:
    """By position, because two shortened names may be alike."""
    labels = [_on_two_lines(row.badge.label) for row in rows]
    return {"tickvals": list(range(len(rows))), "ticktext": labels, "range": [len(rows) - 0.5, -0.5], "showgrid": False}


def _series(row: Row, x: list[Any], y: list[Any], mode: str = "markers", **options: Any) -> dict[str, Any]:
    symbol = _SYMBOLS[int(row.badge.id, 16) % len(_SYMBOLS)]
    return {
        "type": "scatter",
        "mode": mode,
        "x": x,
        "y": y,
        "name": _on_two_lines(row.badge.label, 28),
        "marker": {"color": row.badge.colour, "size": 10, "symbol": symbol},
        "line": {"color": row.badge.colour},
        "hovertemplate": f"{_text(row.badge.label)}<br>%{{x}}, %{{y}}<extra></extra>",
        **options,
    }


def _bars(estimates: Sequence[Estimate], colour: str) -> dict[str, Any]:
    above, below = ([min(abs(getattr(each, side) - each.value), 1e9) for each in estimates] for side in ("high", "low"))
    return {"array": above, "arrayminus": below, "color": colour, "thickness": 1.5, "width": 4}


def _scores(board: Board, rows: Sequence[Row]) -> Figure:
    data = [
        _series(
            row,
            [row.overall.value],
            [index],
            error_x=_bars([row.overall], row.badge.colour),
            hovertemplate=f"{_text(row.badge.label)}: %{{x}}<extra></extra>",
        )
        for index, row in enumerate(rows)
        if row.overall
    ]
    return _figure(
        f"Overall {_text(board.metric)}, with 95% intervals",
        data,
        _score_axis(board),
        _named_axis(rows),
        len(rows),
        showlegend=False,
    )


def _heat_map(board: Board, rows: Sequence[Row]) -> Figure:
    cells = [[row.cells.get(column) for column in board.columns] for row in rows]
    values = [[cell.estimate.value if cell and cell.estimate else None for cell in line] for line in cells]
    trace = {
        "type": "heatmap",
        "z": values,
        # As the table writes them: Plotly would round 12.5% the other way, and 99.6% to 100%.
        "text": [["" if value is None else number(value, board.is_share) for value in line] for line in values],
        "colorscale": [[0, "#e4ecfb"], [1, "#5b8def"]],
        "textfont": {"color": "#101828"},
        "texttemplate": "%{text}",
        "hovertemplate": "%{y}<br>%{x}: %{text}<extra></extra>",
        "hoverongaps": False,
        "showscale": False,
        "xgap": 3,
        "ygap": 3,
        **({"zmin": 0, "zmax": 1} if board.is_share else {}),
    }
    x = {
        "tickvals": list(range(len(board.columns))),
        "ticktext": [_text(name, 22) for name in board.columns],
        "ticklabeloverflow": "allow",
        "autotickangles": [0, -30, -90],
        "showgrid": False,
    }
    return _figure("Entrants by task", [trace] if rows else [], x, _named_axis(rows), len(rows))


def _trade_off(board: Board, rows: Sequence[Row], name: str, title: str, cost: Callable[[Row], float | None]) -> Figure:
    """A figure from other hardware is drawn hollow, and is no part of the front."""
    points = [(float(f"{x:.4g}"), row.overall.value, row) for row in rows if (x := cost(row)) and row.overall]
    here, more_is_better = [point for point in points if not board.is_elsewhere(point[2])], name == "speed"
    merit = board.measure.merit
    front: list[tuple[float, float]] = []
    for x, y, _ in sorted(here, key=lambda point: (-point[0] if more_is_better else point[0], -merit(point[1]))):
        if not front or merit(y) > merit(front[-1][1]):
            front.append((x, y))
    line = {
        "type": "scatter",
        "mode": "lines+markers",
        "x": [x for x, _ in front],
        "y": [y for _, y in front],
        "name": "Pareto front",
        "line": {"color": _INK, "dash": "dot", "width": 1.5},
        "marker": {"symbol": "circle-open", "size": 19, "color": _INK},
        "hoverinfo": "skip",
    }
    data, marks = [line] if points else [], {}
    for x, y, row in points:
        series = _series(row, [x], [y])
        if row.cost.under_load and not more_is_better:
            series["name"] += " *"
            marks["* under load"] = True
        if board.is_elsewhere(row):
            series["marker"]["symbol"] += "-open"
            marks["hollow: other hardware"] = True
        data.append(series)
    axis = {"title": {"text": "; ".join([title, *marks])}, "rangemode": "tozero"}
    return _figure(f"Score against {name}", data, axis, _score_axis(board))


def _difficulty(rows: Sequence[Row]) -> Figure:
    data = []
    for row in rows[:_MOST_LINES]:
        levels = defaultdict(list)
        for run in row.runs:
            for level, value in zip(run.summary.difficulties, run.summary.scores.get("correct", ()), strict=False):
                if level is not None and value is not None:
                    levels[level].append(value)
        if levels:
            rates = [sum(levels[level]) / len(levels[level]) for level in sorted(levels)]
            data.append(_series(row, sorted(levels), rates, "lines+markers"))
    return _figure(
        "Success against difficulty" + f", top {_MOST_LINES}" * (len(rows) > _MOST_LINES),
        data,
        {"title": {"text": "Difficulty"}, "dtick": 1},
        _score_axis(None),
        showlegend=True,
    )


def _failures(rows: Sequence[Row]) -> Figure:
    counts = [Counter(label for run in row.runs for label in run.summary.failures) for row in rows]
    labels = [label for label, _ in sum(counts, Counter()).most_common() if label]
    kinds = {label: [label] for label in labels[:_MOST_KINDS]}
    if rare := labels[_MOST_KINDS:]:
        kinds[rare[0] if len(rare) == 1 else f"{len(rare)} rarer kinds"] = rare
    data = [
        {
            "type": "bar",
            "orientation": "h",
            "name": _text(label.replace("_", " ")),
            "x": [sum(count[each] for each in kinds[label]) / count.total() for count in counts],
            "marker": {
                "color": PALETTE[place % len(PALETTE)],
                "opacity": 0.85,
                "pattern": {"shape": _PATTERNS[place % len(_PATTERNS)], "fillmode": "overlay", "solidity": 0.15},
            },
            "hovertemplate": f"%{{x:.0%}}: {FAILURES.get(label) or _text(label)}<extra></extra>",
        }
        for place, label in enumerate(kinds)
    ]
    x = {"tickformat": ".0%", "title": {"text": "Share of episodes"}}
    return _figure(
        "Failures by kind",
        data,
        x,
        _named_axis(rows),
        len(rows),
        barmode="stack",
        showlegend=True,
    )


def _chunk_sizes(board: Board) -> Figure:
    lines = defaultdict(list)
    for column, row, run in variant_rows(board):
        if run.info.variant and run.info.variant.searches and (values := case_values(run, board.metric)):
            others = run.info.variant.model_copy(update={"chunk_size": 500}).label
            lines[column, row.badge.id, others].append(
                (run.info.variant.chunk_size, estimate(list(values.values()), board.is_share), row)
            )
    data: list[dict[str, Any]] = []
    for (column, _, others), points in lines.items():
        sizes, scores, (row, *_) = zip(*sorted(points, key=lambda point: point[0]), strict=True)
        if len(sizes) > 1:
            series = _series(
                row,
                list(sizes),
                [each.value for each in scores],
                "lines+markers",
                error_y=_bars(scores, row.badge.colour),
            )
            series["line"]["dash"] = ("solid", "dash", "dot")[len(data) % 3]
            data.append(series | {"name": f"{series['name']}<br>{_text(f'{column}, {others}', 34)}"})
    return _figure(
        "Score against chunk size",
        data,
        {"title": {"text": "Chunk size (characters)"}},
        _score_axis(board),
        showlegend=True,
    )
