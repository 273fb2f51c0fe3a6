"""The options with which the app's leaderboard opens. Whoever publishes a Space sets them."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from toolboard.analysis.decision import case_set_keys, decide
from toolboard.analysis.query import Query
from toolboard.errors import InputError, describe
from toolboard.files import read_text
from toolboard.sharing.redaction import redacted
from toolboard.store.run import Run

VIEW = "view.json"
"""In a results folder."""


def opening_view(runs: Sequence[Run], query: Query) -> str:
    """The text of that file, for a folder of just these runs."""
    query = replace(query, runs=(), case_sets=case_set_keys(runs, query))
    rows = decide(runs, query).board.rows
    if query.search and (not rows or len(decide(list(map(redacted, runs)), query).board.rows) != len(rows)):
        raise InputError(
            "--search must match an entrant, and not by a path or a server's address, as those are not published; "
            "search for other words, or choose runs with --run."
        )
    return json.dumps(query.given(), ensure_ascii=False, indent=1) + "\n"


def read_view(results: Path) -> Query:
    if not (path := results / VIEW).is_file():
        return Query()
    try:
        return Query.of(**json.loads(read_text(path)))
    except (ValueError, TypeError, InputError) as error:
        raise InputError(f"{path} does not hold a board's options ({describe(error)}); mend or delete it.") from error
