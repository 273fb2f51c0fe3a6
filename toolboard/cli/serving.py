"""`ui`."""

from typing import Annotated

import typer

from toolboard.cli.terminal import RayOption, ResultsOption


def ui(
    task: Annotated[
        list[str] | None, typer.Option("-t", "--task", help="Also list the tasks in this file. Repeats.")
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(
            help="Default: 127.0.0.1. Any other address turns on public mode, where visitors run only presets."
        ),
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Default: the first that is free from 7860.")
    ] = None,
    share: Annotated[bool, typer.Option("--share", help="Make a public link through Gradio, in public mode.")] = False,
    auth: Annotated[
        str | None,
        typer.Option(
            metavar="USER:PASSWORD",
            envvar="TOOLBOARD_AUTH",
            help="Ask for this login. Whoever signs in may do anything.",
        ),
    ] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Show results, and run nothing.")] = False,
    browser: Annotated[bool, typer.Option(help="Open it in a browser, when started from a terminal.")] = True,
    mirror: Annotated[
        str | None, typer.Option(metavar="DIR|dataset:OWNER/NAME", help="Keep a lasting copy of the results there.")
    ] = None,
    ray: RayOption = None,
    results: ResultsOption = None,
) -> None:
    """Open the app."""
    from toolboard.ui.launch import Launch, serve

    serve(Launch(results, task or (), host, port, share, auth, read_only, browser, mirror, ray))
