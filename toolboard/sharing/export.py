"""The leaderboard as a file: CSV, JSON, or one page that works offline."""

import csv
import io
import json
import re
from collections.abc import Sequence
from pathlib import Path

from toolboard.analysis.decision import Decision, decide
from toolboard.analysis.query import Query
from toolboard.errors import InputError
from toolboard.files import write_output
from toolboard.sharing.redaction import redacted_episodes
from toolboard.sharing.relabelling import relabelled
from toolboard.sharing.static_page import static_page
from toolboard.store.run import Run
from toolboard.views.leaderboard import rank_text

FORMATS = ("csv", "json", "html")
_LAST_COLUMNS = (
    *("parameters", "tokens_per_second", "latency", "memory", "hardware", "latency_p95", "first_token", "under_load"),
    *("timed_alone", "quantisation", "file_size", "graded", "total", "recommended", "left_out", "verdict"),
)


def export(runs: Sequence[Run], form: str, path: Path, query: Query = Query()) -> None:  # noqa: B008
    if form not in FORMATS:
        raise InputError(f"There is no format called {form!r}; use {', '.join(FORMATS)} or sft.")
    if not runs:
        raise InputError("There are no runs to export; make one with `toolboard run`, or check --results.")
    draw = {"csv": _csv, "json": _json, "html": static_page}[form]
    write_output(path, draw(relabelled(decide(runs, query), runs)))


def _csv(decision: Decision) -> str:
    """A line for each entrant. The byte-order mark makes Excel read it as UTF-8."""
    board, rows = decision.board, []
    for row, record in zip(board.rows, decision.records(), strict=True):
        cells = {
            "rank": rank_text(row) if row.rank else "",
            "entrant": record["entrant"],
            "model": record["model"],
            "metric": board.metric,
        }
        scores = [("overall", {"score": record["overall"], "interval": record["interval"]})]
        scores += [(name, record["tasks"].get(name)) for name in board.columns]
        scores += [(f"feedback.{name}", record["added"].get(name)) for name in board.added]
        for name, found in scores:
            found = found or {"note": "not run"}
            low, high = found.get("interval") or (None, None)
            cells |= {name: found.get("score"), f"{name} low": low, f"{name} high": high}
            cells |= {f"{name} note": found.get("note")} if name != "overall" else {}
        rows.append(cells | {name: record[name] for name in _LAST_COLUMNS})
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        map(_inert, line) for line in [*rows[:1], *(row.values() for row in rows)]
    )
    return "\ufeff" + text.getvalue()


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell) else cell


def _json(decision: Decision) -> str:
    runs = [
        {
            **cell.run.report(),
            "entrant": cell.run.info.entrant.model_dump(),
            "transcripts": [episode.model_dump(mode="json") for episode in redacted_episodes(cell.run)],
        }
        for row in decision.board.rows
        for cell in row.cells.values()
    ]
    return json.dumps(
        {"verdict": decision.report(), "board": decision.records(), "runs": runs}, ensure_ascii=False, indent=1
    )
