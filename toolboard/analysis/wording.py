"""A verdict in words."""

import math
from collections.abc import Iterator

from toolboard.analysis.board import FILTERED_OUT, Board, Row
from toolboard.analysis.changes import Change, describe_change
from toolboard.analysis.figures import number, seconds, with_interval
from toolboard.analysis.judges import differing_keys
from toolboard.analysis.query import Query
from toolboard.analysis.verdict import Verdict, doubts_among, weights_size
from toolboard.text import gigabytes

_MAY_FIT = "under load and may fit for one user, so it is compared but cannot be chosen until it is run again"


def sentence(verdict: Verdict, board: Board, query: Query) -> str:
    if verdict.subject is None:
        return _without_a_subject(verdict, board)
    row = board.rows[verdict.subject]
    label, scores = row.badge.label, f"scores {_score(row)}"
    match verdict.outcome:
        case "ship":
            shown = f"shown {_conditions(verdict, board, query)}"
            if verdict.cheapest_by:
                shown = f"the cheapest by {verdict.cheapest_by} that is {shown}"
            return f"Ship {label}: it is {shown}. It {scores}."
        case "in doubt":
            doubts = doubts_among([board.rows[place] for place in verdict.weighed], board.metric)
            return " ".join(["These scores cannot carry a verdict.", *doubts])
        case "only one":
            only = "within the limits" if len(board.ranked) > 1 else "that is ranked"
            return (
                f"{label} is the only entrant {only}, so there is nothing to weigh it against. It {scores}; "
                "set a minimum score to learn whether that will do."
            )
        case "none is good enough":
            who = "that is known to meet the limits " if verdict.misfits else ""
            return f"None will do: every entrant {who}is shown to score under {_minimum(query)}. {label} {scores}."
    return _undecided(verdict, board, query, row)


def caveats(verdict: Verdict, board: Board, query: Query) -> list[str]:
    return list(_caveats(verdict, board, query))


def why_left_out(verdict: Verdict, board: Board, query: Query, place: int) -> str:
    """Empty for a row that could be chosen."""
    row = board.rows[place]
    if not row.overall:
        cells = {name: row.cells.get(name) for name in board.columns}
        lacking = [
            f"{name}: {cell.note if cell else 'not run'}"
            for name, cell in cells.items()
            if not (cell and cell.estimate)
        ]
        return f"not ranked ({'; '.join(lacking)})"
    load = " under load" if row.cost.under_load else ""
    match verdict.misfits.get(place):
        case "over memory":
            return f"takes {gigabytes(row.cost.memory or 0)}{load}, over the limit of {query.max_memory:g} GB"
        case "over latency":
            return f"takes {seconds(row.cost.latency or 0)}{load}, over the limit of {query.max_latency:g} s"
        case "memory under load":
            return f"takes {gigabytes(row.cost.memory or 0)} {_MAY_FIT}"
        case "latency under load":
            return f"takes {seconds(row.cost.latency or 0)} {_MAY_FIT}"
        case "memory unknown":
            return "its memory is not known, so it is compared but cannot be chosen"
        case "latency unknown":
            return "its latency is not known, so it is compared but cannot be chosen"
        case "latency from elsewhere":
            return f"its latency is from other hardware ({row.hardware}), so it is compared but cannot be chosen"
    return ""


def trade_off(change: Change, board: Board) -> str:
    new, old = board.rows[change.new], board.rows[change.old]
    return f"For {old.badge.label}, {describe_change(change.setting, change.gap, board.measure, new.runs, old.runs)}"


def limits(query: Query) -> str:
    parts = [
        f"a margin of {query.margin:g} points",
        f"a score of at least {_minimum(query)}" if query.min_score else "no minimum score",
        f"at most {query.max_memory:g} GB" if query.max_memory else "no memory limit",
        f"at most {query.max_latency:g} s an episode" if query.max_latency else "no latency limit",
    ]
    return f"With {', '.join(parts[:-1])} and {parts[-1]}."


def _without_a_subject(verdict: Verdict, board: Board) -> str:
    if verdict.outcome == "none fits":
        return "No entrant is known to meet those limits."
    if not board.rows:
        return "No entrant has results that pass these filters."
    if not board.is_share or board.measure.better != "higher":
        return (
            f"A verdict needs a score from 0 to 100% where higher is better, and {board.metric} is not one. "
            "Choose another, such as correct."
        )
    return "No entrant has run all the chosen tasks on the same cases. Choose fewer tasks, or run the rest."


def _undecided(verdict: Verdict, board: Board, query: Query, row: Row) -> str:
    closeness, label, score = verdict.closeness, row.badge.label, _score(row)
    if closeness and closeness.finding == "missed":
        return (
            f"None can be chosen yet. {label} scores {score}, and is shown to be more than {query.margin:g} points "
            f"behind {board.rows[closeness.rival].badge.label}, which is not known to meet the limits. Measure that "
            "one on your own hardware, or filter it out."
        )
    rivals = [board.rows[place] for place in verdict.weighed if place != verdict.subject]
    lead = _value(row) - max(map(_value, rivals), default=math.inf)
    stands = "shares the lead with" if abs(lead) < 1e-9 else "leads with" if lead > 0 else "scores"
    remedies = ["Run more cases"]
    if any(each.graded[0] < each.graded[1] for each in (row, *rivals)):
        remedies = ["Grade the rest"]
    if closeness and closeness.finding != "met":
        remedies.append("allow a wider margin")
    if verdict.adequacy and verdict.adequacy.finding != "met":
        remedies.append("lower the minimum")
    who = "no entrant that is known to meet the limits" if verdict.misfits else "no entrant"
    return (
        f"The data cannot tell yet. {label} {stands} {score}, but {who} is shown "
        f"{_conditions(verdict, board, query)}. {', or '.join(remedies)}."
    )


def _conditions(verdict: Verdict, board: Board, query: Query) -> str:
    """It says "every rival" without more only where that is everyone who has run these tasks."""
    provisos = {
        "ranked": len(board.ranked) < len(board.rows),
        "not over a limit": len(verdict.weighed) < len(board.ranked),
        "not filtered out": any(reason == FILTERED_OUT for _, reason in board.absent),
    }
    which = " and ".join(word for word, applies in provisos.items() if applies)
    rivals = f"every rival that is {which}" if which else "every rival"
    parts = [f"to be within {query.margin:g} points of {rivals}"] if len(verdict.weighed) > 1 else []
    if query.min_score:
        parts.append(f"to score at least {_minimum(query)}")
    return ", and ".join(parts)


def _caveats(verdict: Verdict, board: Board, query: Query) -> Iterator[str]:
    rows = {place: board.rows[place] for place in verdict.weighed}
    counts = [
        f"{row.badge.label}, {row.graded[0]}/{row.graded[1]}" for row in rows.values() if row.graded[0] < row.graded[1]
    ]
    if counts:
        yield (
            f"Not every episode is graded ({'; '.join(counts)}). "
            "An ungraded one counts as wrong for an entrant, and as right for its rivals."
        )
    if differing := sum(differing_keys([row.cells[name].run for row in rows.values()]) for name in board.columns):
        yield f"The answer keys differ on {differing} of the cases, and each entrant is graded by its own."
    if verdict.outcome != "ship" or verdict.subject is None:
        return
    winner = rows[verdict.subject]
    if not query.min_score:
        yield "No minimum score is set, so this does not say that it is good enough."
    if verdict.rests_on_close_calls:
        yield "The grader was unsure of some cases, which could turn this; check its close calls."
    if query.max_memory and board.is_elsewhere(winner):
        yield f"Its memory was measured on other hardware ({winner.hardware})."
    unpriced = [
        row.badge.label
        for place, row in rows.items()
        if place not in verdict.misfits and not row.cost.memory and weights_size(row) == math.inf
    ]
    if verdict.cheapest_by and unpriced:
        yield f"The {verdict.cheapest_by} of {', '.join(unpriced)} is not known, and counts as the largest."


def _score(row: Row) -> str:
    graded, total = row.graded
    text = with_interval(row.overall) if row.overall else number(math.nan)
    return text if graded == total else f"{text} on {graded}/{total} graded"


def _value(row: Row) -> float:
    return row.overall.value if row.overall else 0


def _minimum(query: Query) -> str:
    return f"{100 * (query.min_score or 0):g}%"
