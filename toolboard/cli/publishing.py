"""`export` and `publish`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from toolboard.analysis.query import OPTIONS, Query
from toolboard.cli.board_options import with_board_options
from toolboard.cli.terminal import ResultsOption, RunArgument, say, show
from toolboard.errors import InputError
from toolboard.text import counted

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
        str | None, typer.Option("--format", help="csv, json, html or sft. Default: by the file's ending.")
    ] = None,
    include_classic: Annotated[bool, typer.Option("--include-classic", help="For sft: classic cases too.")] = False,
    include_held_out: Annotated[
        bool, typer.Option("--include-held-out", help="For sft: the cases that a tuning held out too.")
    ] = False,
    results: ResultsOption = None,
    **given: Any,
) -> None:
    """Write the leaderboard to a file, or with --format sft its right episodes, to fine-tune a model on.

    The HTML page works offline, with its plots and transcripts.
    """
    from toolboard.sharing import export as sharing
    from toolboard.sharing.redaction import has_own_cases

    query = Query.of(**given)
    form = form or out.suffix[1:].lower().replace("jsonl", "sft")
    if form == "sft":
        _export_sft(out, results, query, include_classic, include_held_out)
        return
    if include_classic or include_held_out:
        raise InputError("--include-classic and --include-held-out are for --format sft; the board has every case.")
    runs = _choose(results, query, include_own=True)
    sharing.export(runs, form, out, query)
    say(f"Wrote {out}." + " It holds your own cases." * (form != "csv" and any(map(has_own_cases, runs))))


@publish.command()
@with_board_options
def space(
    name: Name,
    runnable: Annotated[
        bool, typer.Option("--runnable/--read-only", help="Whether visitors can run the presets.")
    ] = False,
    hardware: Annotated[
        str | None, typer.Option(help="The Space's hardware, such as t4-small. The Hub bills for it.")
    ] = None,
    bucket: Annotated[str | None, typer.Option(metavar="OWNER/NAME", help="Keep new results in this bucket.")] = None,
    dataset: Annotated[
        str | None, typer.Option(metavar="OWNER/NAME", help="Keep new results in this dataset repo.")
    ] = None,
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


def _export_sft(out: Path, results: Path | None, query: Query, classic: bool, held_out: bool) -> None:
    from toolboard.sharing.sft import CLASSIC, HELD_OUT, export_sft
    from toolboard.store.results import Results

    if limit := next((OPTIONS[name].flags[0] for name in query.given() if OPTIONS[name].kind == "number"), None):
        raise InputError(
            f"{limit} is for the verdict, and chooses no episodes; choose teachers with --search or --run."
        )
    runs, problems = Results(results).scan()
    for problem in problems:
        say(problem, "yellow")
    report = export_sft(runs, out, query, classic, held_out)
    lines = report.lines({CLASSIC: "--include-classic adds them.", HELD_OUT: "--include-held-out adds them."})
    if not report.written:
        raise InputError("\n".join([report.headline, *lines]))
    say("\n".join([f"{report.headline[:-1]} to {out}.", *lines]))


def _choose(results: Path | None, query: Query, include_own: bool) -> "list[Run]":
    from toolboard.sharing.space import choose_runs
    from toolboard.store.results import Results

    runs, problems = Results(results).scan()
    chosen, held_back = choose_runs(runs, list(query.runs), include_own)
    for note in problems + [f"Left out {counted(held_back, 'run')} on your own cases; --include-own adds them."] * bool(
        held_back
    ):
        say(note, "yellow")
    return chosen


def _publish(target: "Space", runs: "list[Run]", dry_run: Path | None) -> None:
    from toolboard.sharing.space import publish_space, write_space

    if dry_run:
        write_space(target, runs, dry_run)
    show(str(dry_run or publish_space(target, runs)))
