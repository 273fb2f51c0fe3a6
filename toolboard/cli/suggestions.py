"""What to try next, under a run's summary."""

from toolboard.analysis.suggestions import outcome_of, suggestions_for
from toolboard.cli.terminal import show
from toolboard.planning.commands import command_line
from toolboard.planning.follow_ups import is_current, options_with
from toolboard.shell import shell_line
from toolboard.store.results import Results
from toolboard.store.run import Run


def show_suggestions(run: Run, results: Results) -> None:
    if not (suggestions_for(run) and is_current(run)):
        return
    place = "" if results.path == Results().path else " " + shell_line(["--results", str(results.path)])
    show("  What to try next, on the same cases:")
    for each in suggestions_for(run, results.scan()[0]):
        show(f"    {each.evidence} {each.action}:")
        command = command_line(options_with(run, {each.option: each.value})) + place
        show(f"      {outcome_of(run, each.tried) if each.tried else command}")
