"""`run`, `resume`, `extend` and `rescore`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from toolboard.cli.mcp import settle_tools
from toolboard.cli.options import read_options, with_options
from toolboard.cli.terminal import JsonOption, RayOption, ResultsOption, RunArgument, say
from toolboard.errors import InputError
from toolboard.files import read_text
from toolboard.records.fields import SETTINGS, names_in

Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Print the live log.")]
PromptFiles = Annotated[
    list[Path] | None,
    typer.Option("--system-prompt", help="As --system-text, from a file. Repeats.", rich_help_panel="Agent"),
]


@with_options(SETTINGS)
def run(
    prompt_files: PromptFiles = None,
    ray: RayOption = None,
    verbose: Verbose = False,
    as_json: JsonOption = False,
    results: ResultsOption = None,
    **given: Any,
) -> None:
    """Run models, or your own function or service, on tasks. Every combination of the repeated options runs."""
    from toolboard.cli.leaderboard import show_verdict_among
    from toolboard.cli.progress import follow
    from toolboard.planning.sweeps import plan_sweep

    options = read_options(given)
    options["system_prompt"] = [*map(read_text, prompt_files or ()), *options.get("system_prompt", ())]
    if options.get("mcp"):
        settle_tools(options)
    show_verdict_among(follow(plan_sweep(options), results, as_json, verbose, ray), results, as_json)


def resume(
    run_id: Annotated[str | None, typer.Argument(metavar="RUN", help="A run's id: the name of its folder.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every run that is unfinished or has not begun.")] = False,
    ray: RayOption = None,
    verbose: Verbose = False,
    as_json: JsonOption = False,
    results: ResultsOption = None,
) -> None:
    """Finish a run: play the episodes that are missing or unscored."""
    from toolboard.cli.progress import follow, report
    from toolboard.cli.suggestions import show_suggestions
    from toolboard.planning.resuming import plan_resume, plan_resuming_all
    from toolboard.store.results import Results

    if everything == bool(run_id):
        raise InputError("Give a run's id, or --all.")
    if run_id:
        found = Results(results).find(run_id)
        if found.complete:
            report(found, as_json)
            if not as_json:
                show_suggestions(found, Results(results))
        else:
            follow([plan_resume(found)], results, as_json, verbose, ray)
        return
    plans, refusals = plan_resuming_all(Results(results).scan()[0])
    for line in refusals if plans or refusals else ["There is nothing to resume."]:
        say(line, "yellow")
    follow(plans, results, as_json, verbose, ray)
    raise typer.Exit(1 if refusals else 0)


def extend(
    run_id: RunArgument,
    limit: Annotated[int, typer.Option(help="How many cases it is to have in all.")],
    ray: RayOption = None,
    verbose: Verbose = False,
    as_json: JsonOption = False,
    results: ResultsOption = None,
) -> None:
    """Give a run more cases, and play only the new ones."""
    from toolboard.cli.progress import follow
    from toolboard.planning.resuming import plan_extension
    from toolboard.store.results import Results

    follow([plan_extension(Results(results).find(run_id), limit)], results, as_json, verbose, ray)


@with_options(names_in("Grading"))
def rescore(run_id: RunArgument, as_json: JsonOption = False, results: ResultsOption = None, **given: Any) -> None:
    """Score a run's saved episodes with evaluators or a judge; with neither, with its own scorers as they are now."""
    from toolboard.cli.progress import follow
    from toolboard.planning.resuming import plan_rescoring
    from toolboard.store.results import Results

    follow([plan_rescoring(Results(results).find(run_id), **read_options(given))], results, as_json)
