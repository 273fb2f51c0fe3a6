"""`episodes`, `tasks` and `models`."""

from collections.abc import Sequence
from dataclasses import asdict
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from toolboard.cli.terminal import JsonOption, ResultsOption, RunArgument, say, show, show_json, show_table
from toolboard.text import counted

if TYPE_CHECKING:
    from toolboard.planning.preview import Preview
    from toolboard.records import Case

Texts = list[str] | None


def episodes(
    run_id: RunArgument,
    as_stored: Annotated[bool, typer.Option("--as-stored", help="With the scores as they were first given.")] = False,
    as_json: JsonOption = True,
    results: ResultsOption = None,
    close_calls: Annotated[bool, typer.Option("--close-calls", help="Only those the grader was unsure of.")] = False,
) -> None:
    """Print a run's episodes as JSON Lines."""
    from toolboard.store.results import Results

    for episode in Results(results).find(run_id).folder.episodes(as_stored):
        if episode.close_call or not close_calls:
            show_json(episode.model_dump(mode="json"))


def tasks(
    task: Annotated[str | None, typer.Argument(help="A task's name or file.")] = None,
    cases: Annotated[str | None, typer.Option(metavar="FILE", help="Preview a run on this file of cases.")] = None,
    schema: Annotated[str | None, typer.Option(help="The schema that those cases extract into.")] = None,
    split: Annotated[str | None, typer.Option(help="classic or generated.")] = None,
    limit: Annotated[int | None, typer.Option(help="How many cases.")] = None,
    seed: Annotated[int, typer.Option(help="Picks the generated cases.")] = 0,
    as_json: JsonOption = False,
    columns: Annotated[Texts, typer.Option("--column", metavar="ROLE=HEADER", help="What a column is for.")] = None,
    lists: Annotated[str | None, typer.Option(help="any or all: how much of a list of answers is needed.")] = None,
    documents: Annotated[Texts, typer.Option(metavar="PATH", help="The documents that the cases ask about.")] = None,
    retrieval: Annotated[str | None, typer.Option(metavar="MODE", help="How the documents reach the model.")] = None,
    grader: Annotated[str | None, typer.Option(help="auto, or rules, which needs no model.")] = None,
    judge: Annotated[str | None, typer.Option(metavar="MODEL", help="The run's judge. It is not loaded.")] = None,
    evaluators: Annotated[
        Texts, typer.Option("--evaluator", metavar="FILE.py:NAME", help="The run's evaluator.")
    ] = None,
    log: Annotated[
        bool, typer.Option("--log", help="Preview grading the file's output column, with no model.")
    ] = False,
) -> None:
    """List the tasks, show one with its cases, or preview a run on your own cases."""
    from toolboard.planning.preview import ANY_MODEL, preview_cases, preview_run
    from toolboard.tasks.environment import spec_of
    from toolboard.tasks.registry import find_tasks
    from toolboard.tasks.toolbox import tools_of

    if task is None and cases is None:
        return _list_tasks(as_json)
    material = {"output_schema": schema, "documents": documents, "retrieval": retrieval}
    options = {**material, "split": split, "limit": limit, "seed": seed}
    for reference, found in find_tasks(task or "qa").items():
        if cases:
            reading = {"cases": cases, "columns": columns, "lists": lists, "model": None if log else ANY_MODEL}
            grading = {"grader": grader, "judge": judge, "evaluators": evaluators}
            _show_preview(preview_run({**options, **reading, **grading, "task": reference}), as_json)
            continue
        if not as_json:
            title = ": ".join(filter(None, [found.name, found.description]))
            show("\n\n".join(filter(None, [title, found.instructions])) + "\n")
            for tool in map(spec_of, tools_of(found)):
                show(f"  {tool.name}({', '.join(tool.properties)}): {tool.description}")
        if as_json or found.cases or found.generate:
            listed = preview_cases(found, {**options, "task": reference})
            _show_cases(listed, as_json)
            if not as_json:
                _show_key(listed)
    return None


def _show_key(cases: Sequence["Case"]) -> None:
    """Of the first case that has a solution or a state, as the table cuts long cells short."""
    from toolboard.records.cases import as_text
    from toolboard.scoring.failures import show_call

    if case := next((case for case in cases if case.solution or case.state is not None), None):
        lines = [f"Call {number}: {show_call(call, 2000)}" for number, call in enumerate(case.solution or (), 1)]
        lines += [] if case.state is None else [f"Final state: {as_text(case.state)}"]
        show(f"\nHow case {case.id} is solved (--json gives this for every case):")
        show(indent("\n".join([case.question, *lines]), "  "))


def _list_tasks(as_json: bool) -> None:
    from toolboard.tasks.registry import registry
    from toolboard.tasks.versions import play_version

    rows = [
        {
            "name": each.name,
            "family": each.family,
            "cases": len(each.cases),
            "generated": bool(each.generate),
            "description": each.description,
        }
        for each in registry.values()
    ]
    if as_json:
        for row, each in zip(rows, registry.values(), strict=True):
            show_json({**row, "aliases": list(each.aliases), "version": play_version(each)})
    else:
        cells = ((row | {"generated": "yes" if row["generated"] else "no"}).values() for row in rows)
        show_table([name.capitalize() for name in rows[0]], map(list, cells))


def _show_preview(preview: "Preview", as_json: bool) -> None:
    from toolboard.planning.preview import said, shortened

    _show_cases(preview.cases, as_json, preview.graded)
    if not as_json:
        if preview.messages:
            show("\nWhat the model sees of the first case:")
            for turn in preview.messages:
                images = "".join(f"[{image.name or 'image'}] " for image in turn.get("images", ()))
                show(indent(f"{turn['role']}: {images}{shortened(said(turn), 2000)}", "  "))
            show(f"  {preview.added}\n" if preview.added else "")
        show(f"Columns used: {', '.join(f'{name} ({role})' for name, role in preview.used.items()) or 'all'}")
        show(f"Columns ignored: {', '.join(preview.ignored) or 'none'}")
        show(f"Graded: {'; '.join(preview.grading)}")
    for warning in preview.warnings:
        say(f"Warning: {warning}", "yellow")


def _show_cases(cases: Sequence["Case"], as_json: bool, graded: Sequence[str] = ()) -> None:
    from toolboard.planning.preview import case_columns, shortened

    if as_json:
        for case in cases:
            show_json({**case.model_dump(include={"id", "question", "reference", "order_matters"}), **case.given()})
        return
    columns = case_columns(cases[:100], graded)
    rows = zip(*columns.values(), strict=True)
    show_table(list(columns), ([shortened(" ".join(cell.split()), 60) for cell in row] for row in rows))
    show(counted(len(cases)))


def models(as_json: JsonOption = False) -> None:
    """List the presets and the models that are downloaded, and whether each fits this machine."""
    from toolboard.llm.catalogue import catalogue

    listings = catalogue()
    if as_json:
        for listing in listings:
            show_json(asdict(listing))
    else:
        tested = {True: "yes", False: "no", None: ""}
        rows = (
            (each.name, each.model, each.size, each.fits or "no", "yes" * each.downloaded, tested[each.tested])
            for each in listings
        )
        show_table(("Name", "Model", "Size", "Fits in", "Downloaded", "Tested"), rows)
