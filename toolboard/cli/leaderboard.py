"""`board`, `compare` and `gate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from toolboard.analysis.query import Query
from toolboard.cli.board_options import with_board_options
from toolboard.cli.terminal import (
    JsonOption,
    MetricOption,
    ResultsOption,
    RunArgument,
    say,
    show,
    show_json,
    show_table,
)
from toolboard.text import counted

if TYPE_CHECKING:
    from toolboard.analysis.decision import Decision


@with_board_options
def board(as_json: JsonOption = False, results: ResultsOption = None, **given: Any) -> None:
    """Show the leaderboard, and which entrant to ship."""
    from toolboard.analysis.decision import decide
    from toolboard.store.results import Results
    from toolboard.views.verdict import verdict_lines

    folder, query = Results(results), Query.of(**given)
    runs, problems = folder.scan()
    for problem in problems:
        say(problem, "yellow")
    if not runs:
        return say(
            f"There are no runs in {folder.path}; make one with: toolboard run -m smollm2-360m -t multiverse-math"
        )
    decision = decide(runs, query)
    if as_json:
        for record in decision.records():
            show_json(record)
        return say("\n".join(verdict_lines(decision)))
    return _show_board(decision)


def show_verdict_among(run_ids: Sequence[str], results: Path | None, as_json: bool) -> None:
    """As `board --run` would for these runs, if several entrants have a `correct` score."""
    from toolboard.analysis.decision import decide
    from toolboard.store.results import Results
    from toolboard.views.verdict import verdict_lines

    runs = [run for run in Results(results).scan()[0] if run.id in run_ids] if len(run_ids) > 1 else []
    if len({run.entrant_id for run in runs if "correct" in run.metrics}) < 2:
        return None
    decision = decide(runs)
    if as_json:
        return say("\n".join(verdict_lines(decision)))
    show("")
    return _show_board(decision)


def _show_board(decision: "Decision") -> None:
    from toolboard.views.leaderboard import board_lines, board_notes
    from toolboard.views.verdict import verdict_lines

    heads, *rows = board_lines(decision.board)
    show_table(heads, rows)
    show("\n".join(["", *board_notes(decision.board), *decision.board.warnings, "", *verdict_lines(decision)]))


def compare(
    first: RunArgument,
    second: RunArgument,
    metric: MetricOption = "correct",
    as_json: JsonOption = False,
    results: ResultsOption = None,
) -> None:
    """Say whether one run really beats another on the same cases."""
    from toolboard.analysis import comparison
    from toolboard.store.results import Results

    folder = Results(results)
    found = comparison.compare(folder.find(first), folder.find(second), metric)
    if as_json:
        return show_json(found.report())
    show(f"{found.sentence}\n{counted(found.gap.cases)}, paired; p = {found.gap.p_value:.2g}")
    if found.trade_off:
        show(found.trade_off)
    for title, cases in zip(
        (*found.labels, "Neither"), (found.only_first, found.only_second, found.neither), strict=True
    ):
        show(f"{'Only ' * (title != 'Neither')}{title}: {', '.join(cases) or 'none'}")
    return show_table(("What differs", *found.labels), ((name, *values) for name, values in found.settings.items()))


def gate(
    run_id: RunArgument,
    baseline: Annotated[str | None, typer.Option(metavar="RUN", help="The run that it must not be worse than.")] = None,
    min_score: Annotated[float | None, typer.Option(help="The lowest score that passes, such as 0.8.")] = None,
    metric: MetricOption = "correct",
    junit: Annotated[Path | None, typer.Option(help="Also write JUnit XML here.")] = None,
    as_json: JsonOption = False,
    results: ResultsOption = None,
) -> None:
    """Exit with 1 if a run is incomplete, too low, or significantly worse than its baseline."""
    from toolboard.analysis import gate as analysis
    from toolboard.files import write_output
    from toolboard.store.results import Results

    folder = Results(results)
    found = analysis.gate(folder.find(run_id), folder.find(baseline) if baseline else None, metric, min_score)
    if junit:
        write_output(junit, found.junit())
    if as_json:
        show_json(found.report())
    else:
        for warning in found.warnings:
            say(warning, "yellow")
        show(f"{metric}: {found.graded[0]}/{found.graded[1]} graded")
        for name, reason in found.checks.items():
            show(f"FAILED {name}: {reason}" if reason else f"passed {name}")
        for case, reason in found.regressed.items():
            show(f"regressed: case {case}: {reason}")
    raise typer.Exit(0 if found.passed else 1)
