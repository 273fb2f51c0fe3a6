"""`board`, `compare` and `gate`."""

from pathlib import Path
from typing import Annotated

import typer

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
from toolboard.errors import InputError


def board(
    task: Annotated[list[str] | None, typer.Option("-t", "--task", help="Only these tasks. Repeats.")] = None,
    metric: MetricOption = "correct",
    cases_of: Annotated[
        list[str] | None, typer.Option(metavar="RUN", help="Rank on the cases that this run had.")
    ] = None,
    margin: Annotated[float, typer.Option(help="For the verdict: the points that you would give up.")] = 10,
    max_memory: Annotated[float | None, typer.Option(help="For the verdict, in GB.")] = None,
    max_latency: Annotated[float | None, typer.Option(help="For the verdict, in seconds an episode.")] = None,
    reference: Annotated[bool, typer.Option(help="Show the reference runs.")] = True,
    as_json: JsonOption = False,
    results: ResultsOption = None,
) -> None:
    """Show the leaderboard, and which entrant to ship."""
    from toolboard.analysis.board import Query, available_metrics, build_board
    from toolboard.analysis.case_sets import group_key
    from toolboard.analysis.verdict import decide
    from toolboard.store.results import Results
    from toolboard.views.leaderboard import board_lines

    folder = Results(results)
    runs, problems = folder.scan()
    for problem in problems:
        say(problem, "yellow")
    if not runs:
        return say(
            f"There are no runs in {folder.path}; make one with: toolboard run -m smollm2-360m -t multiverse-math"
        )
    for wanted, known in (
        (task or (), sorted({name for run in runs for name in (run.column, run.info.column)})),
        ([metric], available_metrics(runs)),
    ):
        if unknown := [each for each in wanted if each not in known]:
            raise InputError(f"No run has {unknown[0]!r}; choose from {', '.join(known)}.")
    case_sets = [group_key(folder.find(each)) for each in cases_of or ()]
    built = build_board(runs, Query(metric, task or (), case_sets, reference=reference))
    verdict = decide(built, margin, max_memory, max_latency)
    if as_json:
        for record in built.records():
            show_json({**record, "recommended": record["entrant"] == verdict.entrant})
        return say(verdict.sentence)
    heads, *rows = board_lines(built)
    show_table(heads, rows)
    return show("\n".join(["", *built.warnings, verdict.sentence]))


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
    show(f"{found.sentence}\n{found.gap.cases} cases, paired; p = {found.gap.p_value:.2g}")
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
        for name, reason in found.checks.items():
            show(f"FAILED {name}: {reason}" if reason else f"passed {name}")
        for case, reason in found.regressed.items():
            show(f"regressed: case {case}: {reason}")
    raise typer.Exit(0 if found.passed else 1)
