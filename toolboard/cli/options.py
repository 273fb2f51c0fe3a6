"""Gives a command the flags of some options, from their declarations."""

import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any, TypeVar

import typer

from toolboard.cli.terminal import say
from toolboard.records.fields import SETTINGS, Setting

F = TypeVar("F", bound=Callable[..., Any])


def with_options(names: Iterable[str]) -> Callable[[F], F]:
    """For a command that takes `**given`, which it passes to `read_options`."""

    return lambda command: add_parameters(command, [_parameter(SETTINGS[name]) for name in names])


def add_parameters(command: F, added: Iterable[inspect.Parameter]) -> F:
    """In place of its `**given`."""
    own = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
    parameters = [*own, *added]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


def read_options(given: dict[str, Any]) -> dict[str, Any]:
    """Those that were given, as the keywords of `toolboard.run` take them."""
    options: dict[str, Any] = {}
    for name, texts in given.items():
        setting = SETTINGS[name]
        if texts is True:
            options[name] = True
        elif texts:
            values = [setting.read(text) for text in texts]
            if len(set(values)) > 1 and not setting.takes_several:
                say(f"{setting.flags[-1]} takes one value, so only the last counts: {texts[-1]}", "yellow")
            options[name] = values if setting.takes_several else values[-1]
    return options


def _parameter(setting: Setting) -> inspect.Parameter:
    """Every flag may be given twice, so that none is dropped without a word."""
    option, is_switch = setting.option, setting.kind is bool
    flag = typer.Option(
        *setting.flags,
        help=f"{setting.explanation} Repeats." if setting.takes_several else setting.explanation,
        metavar=option.metavar or {int: "N", float: "NUMBER", str: "TEXT"}.get(setting.kind),
        rich_help_panel=option.group,
        show_default=False,
    )
    kind = Annotated[bool, flag] if is_switch else Annotated[list[str] | None, flag]
    return inspect.Parameter(
        setting.name, inspect.Parameter.KEYWORD_ONLY, default=False if is_switch else None, annotation=kind
    )
