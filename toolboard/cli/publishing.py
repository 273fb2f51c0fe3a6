"""`export` and `publish`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from toolboard.analysis.query import Query
from toolboard.cli.board_options import with_board_options
from toolboard.cli.terminal import ResultsOption, RunArgument, say, show

if TYPE_CHECKING:
    from toolboard.sharing.space import Space
    from toolboard.store.run import Run

publish = typer.Typer(help="Put results on a Hugging Face Space or in LangSmith.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="OWNER/NAME")]
IncludeOwn = Annotated[bool, typer.Option("--include-own", help="Also publish runs on your own cases and tasks.")]
Private = Annotated[bool, typer.Option("--private", help="Make a new Space private.")]
DryRun = Annotated[Path | None, typer.Option(metavar="DIR", help="Write the folder here, and upload nothing.")]


@with_board_options
def export(
    out: Annotated[Path, typer.Option(help="The file to write.")],
    form: Annotated[
        str | None, typer.Option("--format", help="csv, json or html. Default: by the file's ending.")
    ] = None,
    results: ResultsOption = None,
    **given: Any,
) -> None:
    """Write the leaderboard to a file. The HTML page works offline, with its plots and transcripts."""
    from toolboard.sharing import export as sharing
    from toolboard.sharing.redaction import has_own_cases

    query = Query.of(**given)
    runs, form = _choose(results, query, include_own=True), form or out.suffix[1:].lower()
    sharing.export(runs, form, out, query)
    say(f"Wrote {out}." + " It holds your own cases." * (form != "csv" and any(map(has_own_cases, runs))))


@publish.command()
@with_board_options
def space(
    name: Name,
    runnable: Annotated[
        bool, typer.Option("--runnable/--read-only", help="Whether visitors can run the presets.")
    ] = False,
    hardware: Annotated[str | None, typer.Option(help="Such as t4-small. The Hub bills for it.")] = None,
    bucket: Annotated[str | None, typer.Option(metavar="OWNER/NAME", help="Keep new results in this bucket.")] = None,
    dataset: Annotated[str | None, typer.Option(metavar="OWNER/NAME", help="Or in this dataset repo.")] = None,
    include_own: IncludeOwn = False,
    private: Private = False,
    dry_run: DryRun = None,
    results: ResultsOption = None,
    **given: Any,
) -> None:
    """Publish the app with your results as a Gradio Space. The Hub asks for a paid plan."""
    from toolboard.sharing.space import Space

    query = Query.of(**given)
    target = Space(name, "runnable" if runnable else "read-only", private, hardware, bucket, dataset, query)
    _publish(target, _choose(results, query, include_own), dry_run)
    if dataset:
        say("Give the Space a secret called HF_TOKEN that may write to the dataset. Toolboard never uploads yours.")


@publish.command()
@with_board_options
def static(
    name: Name,
    include_own: IncludeOwn = False,
    private: Private = False,
    dry_run: DryRun = None,
    results: ResultsOption = None,
    **given: Any,
) -> None:
    """Publish the leaderboard as a static Space, which is free."""
    from toolboard.sharing.space import Space

    query = Query.of(**given)
    _publish(Space(name, "static", private, query=query), _choose(results, query, include_own), dry_run)


@publish.command()
def langsmith(run_id: RunArgument, results: ResultsOption = None) -> None:
    """Upload a run to LangSmith, with its dataset, traces and scores."""
    from toolboard.sharing.langsmith import publish_langsmith
    from toolboard.store.results import Results

    show(f"Uploaded as the experiment: {publish_langsmith(Results(results).find(run_id))}")


def _choose(results: Path | None, query: Query, include_own: bool) -> "list[Run]":
    from toolboard.sharing.space import choose_runs
    from toolboard.store.results import Results

    runs, problems = Results(results).scan()
    chosen, held_back = choose_runs(runs, list(query.runs), include_own)
    for note in problems + [f"Left out {held_back} runs on your own cases; --include-own adds them."] * bool(held_back):
        say(note, "yellow")
    return chosen


def _publish(target: "Space", runs: "list[Run]", dry_run: Path | None) -> None:
    from toolboard.sharing.space import publish_space, write_space

    if dry_run:
        write_space(target, runs, dry_run)
    show(str(dry_run or publish_space(target, runs)))
