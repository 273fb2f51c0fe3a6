"""`tune`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from toolboard.cli.mcp import settle_tools
from toolboard.cli.options import read_options, with_options
from toolboard.cli.running import PromptFiles
from toolboard.cli.terminal import JsonOption, ResultsOption, messages, say, show, show_json
from toolboard.errors import InputError, ToolboardError, describe
from toolboard.files import read_text
from toolboard.records.fields import SETTINGS
from toolboard.shell import shell_line
from toolboard.text import printable
from toolboard.tuning.budget import USUAL_BUDGET

if TYPE_CHECKING:
    from toolboard.tuning.outcome import Outcome
    from toolboard.tuning.tuner import Tuner

_LOG_SECONDS = 15


def _option(help: str, metavar: str) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Tuning", show_default=False)


@with_options(SETTINGS)
def tune(
    budget: Annotated[
        int | None, _option(f"The most episodes, with the held-out ones. Default: {USUAL_BUDGET}.", "EPISODES")
    ] = None,
    metric: Annotated[str | None, _option("The score to go by. Default: correct.", "NAME")] = None,
    reflect: Annotated[str | None, _option("A model that rewrites the instructions, through gepa.", "MODEL")] = None,
    reflect_endpoint: Annotated[str | None, _option("Its server.", "URL")] = None,
    reflect_key_env: Annotated[str | None, _option("The variable that holds that server's key.", "NAME")] = None,
    resume: Annotated[str | None, _option("Go on with a tuning, or show its result again.", "ID")] = None,
    prompt_files: PromptFiles = None,
    as_json: JsonOption = False,
    results: ResultsOption = None,
    **given: Any,
) -> None:
    """Look for better settings than the ones given, and test the winner against them on held-out cases."""
    from toolboard.runs.queue import RunQueue
    from toolboard.store.results import Results
    from toolboard.tuning.journal import find_tuning
    from toolboard.tuning.plan import Aim, plan_tuning
    from toolboard.tuning.tuner import Tuner

    options, queue = read_options(given), RunQueue(Results(results))
    options["system_prompt"] = [*map(read_text, prompt_files or ()), *options.get("system_prompt", ())]
    asked = {"budget": budget, "metric": metric, "reflect": reflect}
    asked |= {"reflect_endpoint": reflect_endpoint, "reflect_key_env": reflect_key_env}
    aim = {name: value for name, value in asked.items() if value is not None}
    if resume is None:
        if options.get("mcp"):
            settle_tools(options)
        tuner = Tuner.start(plan_tuning(options, Aim.model_validate(aim)), queue)
    elif aim or any(value != [] for value in options.values()):
        raise InputError("A tuning goes on with the options that it began with; give --resume and its id alone.")
    elif outcome := (folder := find_tuning(queue.results, resume)).read().outcome:
        return _report(outcome, results, as_json)
    else:
        tuner = Tuner.resume(folder, queue)
    try:
        _follow(tuner, results, as_json)
    finally:
        queue.close(timeout=30 if tuner.status == "complete" else 5)
    return None


def _follow(tuner: "Tuner", results: Path | None, as_json: bool) -> None:
    place = ["--results", str(results)] if results else []
    again = shell_line(["toolboard", "tune", "--resume", tuner.folder.id, *place])
    try:
        say(f"Tuning {tuner.folder.id}. If it is cut short, go on with: {again}")
        for note in tuner.notes:
            say(note, "yellow")
        _watch(tuner)
    except KeyboardInterrupt:
        tuner.stop()
        tuner.done.wait(5)
        say(f"Stopped. Go on with: {again}")
        raise typer.Exit(130) from None
    if tuner.error:
        raise tuner.error if isinstance(tuner.error, ToolboardError) else ToolboardError(describe(tuner.error))
    outcome = tuner.folder.read().outcome
    assert outcome
    _report(outcome, results, as_json)


def _watch(tuner: "Tuner") -> None:
    """A line for each candidate whenever it has played more cases."""
    from rich.live import Live
    from rich.text import Text

    from toolboard.views.tuning import Standing, standings, status_line

    said: set[Standing] = set()
    logged, done = time.monotonic() - _LOG_SECONDS + 1, False
    with Live(console=messages, transient=True, auto_refresh=False, redirect_stdout=False) as live:
        while not done:
            done = tuner.done.wait(0.25)
            for each in (each for each in standings(tuner.folder.read()) if each not in said):
                result = f"dropped. {each.fault}" if each.fault else f"{each.score} of {each.cases} development cases"
                say(f"  {each.candidate.label}: {result}", "dim")
                said.add(each)
            if messages.is_terminal:
                live.update(Text(printable(status_line(tuner))), refresh=True)
            elif not done and time.monotonic() - logged > _LOG_SECONDS:
                say(status_line(tuner))
                logged = time.monotonic()


def _report(outcome: "Outcome", results: Path | None, as_json: bool) -> None:
    place = " " + shell_line(["--results", str(results)]) if results else ""
    for note in outcome.notes:
        say(note, "yellow")
    if as_json:
        return show_json(outcome.model_dump())
    show(outcome.verdict)
    show(f"  Winner: {outcome.winner}, after {outcome.episodes} episodes")
    if outcome.best != outcome.baseline:
        show(f"  To see where they differ: toolboard compare {outcome.best} {outcome.baseline}{place}")
    show(f"  To repeat it: {outcome.command}{place}")
    show(f"  Its options, for toolboard.run: {outcome.file}")
    show(f"  Its exact prompt: {outcome.prompt}")
    return None
