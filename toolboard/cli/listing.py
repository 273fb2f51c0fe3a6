"""`episodes`, `tasks` and `models`."""

from dataclasses import asdict
from typing import Annotated

import typer

from toolboard.cli.terminal import JsonOption, ResultsOption, RunArgument, show, show_json, show_table
from toolboard.text import count_of, excerpt


def episodes(run_id: RunArgument, as_json: JsonOption = True, results: ResultsOption = None) -> None:
    """Print a run's episodes as JSON Lines."""
    from toolboard.store.results import Results

    for episode in Results(results).find(run_id).episodes():
        show_json(episode.model_dump(mode="json"))


def tasks(
    task: Annotated[str | None, typer.Argument(help="A task's name or file.")] = None,
    cases: Annotated[str | None, typer.Option(metavar="FILE", help="Preview how a file of cases is read.")] = None,
    schema: Annotated[str | None, typer.Option(help="The schema that those cases extract into.")] = None,
    split: Annotated[str | None, typer.Option(help="classic or generated.")] = None,
    limit: Annotated[int | None, typer.Option(help="How many cases.")] = None,
    seed: Annotated[int, typer.Option(help="For generated cases.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """List the tasks, or show one with its cases."""
    from toolboard.planning.preview import preview_cases
    from toolboard.tasks.environment import spec_of
    from toolboard.tasks.registry import find_tasks, registry
    from toolboard.tasks.versions import task_version

    if task is None and cases is None:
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
        if not as_json:
            return show_table(
                [name.capitalize() for name in rows[0]],
                (
                    [{True: "yes", False: "no"}[cell] if isinstance(cell, bool) else cell for cell in row.values()]
                    for row in rows
                ),
            )
        for row, each in zip(rows, registry.values(), strict=True):
            show_json({**row, "aliases": list(each.aliases), "version": task_version(each)})
        return None
    for reference, found in find_tasks(task or "qa").items():
        if not as_json:
            show(f"{found.name}: {found.description}\n\n{found.instructions}\n")
            for tool in map(spec_of, found.create_environment().tools):
                show(f"  {tool.name}({', '.join(tool.properties)}): {tool.description}")
        options = {
            "task": reference,
            "cases": cases,
            "output_schema": schema,
            "split": split,
            "limit": limit,
            "seed": seed,
        }
        chosen = preview_cases(found, options) if as_json or cases or found.cases or found.generate else []
        for case in chosen if as_json else ():
            show_json(
                {
                    "id": case.id,
                    "question": case.question,
                    "reference": case.reference,
                    "order_matters": case.order_matters,
                    **case.given(),
                }
            )
        if chosen and not as_json:
            show_table(
                ("Id", "Question", "Reference", "Rules"),
                (
                    (case.id, excerpt(case.question), case.reference_text[:60], ", ".join(case.rules.given()))
                    for case in chosen[:100]
                ),
            )
            show(f"{len(chosen):,} cases")
    return None


def models(as_json: JsonOption = False) -> None:
    """List the presets and the models that are downloaded, and whether each fits this machine."""
    from toolboard.llm.catalogue import catalogue

    listings = catalogue()
    if as_json:
        for listing in listings:
            show_json(asdict(listing))
    else:
        rows = (
            (each.name, each.model, count_of(each.parameters or 0), each.fits or "no", "yes" * each.downloaded)
            for each in listings
        )
        show_table(("Name", "Model", "Size", "Fits in", "Downloaded"), rows)
