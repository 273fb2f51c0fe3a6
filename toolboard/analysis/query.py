"""Every option of the board, declared once. The flags, the app's controls and the shown command come from here."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, get_args

from toolboard.errors import InputError
from toolboard.records import Strategy
from toolboard.shell import shell_line

SIZES = {"under 1B": (0, 1e9), "1B to 4B": (1e9, 4.5e9), "4B to 10B": (4.5e9, 10e9), "over 10B": (10e9, math.inf)}
FAMILIES = ("tool use", "extraction", "RAG", "answers")


@dataclass(frozen=True)
class BoardOption:
    kind: Literal["text", "several", "switch", "number"]
    label: str
    """Its name in the app."""
    help: str
    flags: tuple[str, ...]
    metavar: str | None = None
    choices: Sequence[str] = ()
    """Where they do not depend on the runs."""
    most: float = math.inf


def _option(default: Any, kind: Any, label: str, meaning: str, *flags: str, **more: Any) -> Any:
    return field(default=default, metadata={"option": BoardOption(kind, label, meaning, flags, **more)})


# fmt: off
@dataclass(frozen=True)
class Query:
    """An empty filter lets everything through, and a limit of 0 is none."""

    metric: str = _option("correct", "text", "Metric", "The score to go by.", "--metric")
    tasks: Collection[str] = _option(
        (), "several", "Tasks", "Only these tasks. Default: those that you have run.", "-t", "--task")
    case_sets: Collection[str] = _option(
        (), "several", "Switch to other cases", "Rank on the cases that this run had.", "--cases-of", metavar="RUN")
    """Runs' ids or groups' keys, to be used in place of their columns' default cases."""
    search: str = _option("", "text", "Search", "Only the entrants with these words in their names.", "--search")
    families: Collection[str] = _option(
        (), "several", "Task family", "Only tasks of this family.", "--family", choices=FAMILIES)
    sizes: Collection[str] = _option((), "several", "Size", "Only models of this size.", "--size", choices=tuple(SIZES))
    precisions: Collection[str] = _option(
        (), "several", "Precision", "Only this precision or quantisation.", "--precision")
    strategies: Collection[str] = _option(
        (), "several", "Strategy", "Only this strategy.", "--strategy", choices=get_args(Strategy)[1:])
    reference: bool = _option(True, "switch", "Show reference runs", "Show the reference runs.", "--reference")
    runs: Collection[str] = _option((), "several", "Runs", "Only this run.", "--run", metavar="RUN")
    margin: float = _option(
        10, "number", "Margin (points)", "How many points of score you would give up for a cheaper entrant.",
        "--margin", most=100)
    min_score: float | None = _option(
        None, "number", "Minimum score", "The lowest score that will do, such as 0.8. 0 is none.", "--min-score",
        most=1)
    max_memory: float | None = _option(
        None, "number", "Memory limit (GB)", "The most GB of memory for one user. 0 is no limit.", "--max-memory")
    max_latency: float | None = _option(
        None, "number", "Latency limit (s)", "The most seconds for the median episode. 0 is no limit.",
        "--max-latency")
    # fmt: on

    def __post_init__(self) -> None:
        for name, option in OPTIONS.items():
            value = getattr(self, name)
            if option.kind == "number" and value is not None and not (_is_number(value) and 0 <= value <= option.most):
                allowed = "of 0 or more" if option.most == math.inf else f"from 0 to {option.most:g}"
                raise InputError(f"{option.label} must be a number {allowed}, not {value}. {option.help}")
            if option.choices:
                require_known(value, option.choices, f"{option.label} cannot be")

    @classmethod
    def of(cls, **given: Any) -> "Query":
        """None stands for the default."""
        values: dict[str, Any] = {name: tuple(each) if isinstance(each, list) else each for name, each in given.items()}
        return cls(**{name: value for name, value in values.items() if value is not None})

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        defaults = asdict(Query())
        return {name: value for name, value in asdict(self).items() if value not in (defaults[name], [], None)}

    def command(self) -> str:
        return shell_line(["toolboard", "board", *self._words()])

    def _words(self) -> Iterator[str]:
        for name, value in self.given().items():
            kind, flag = OPTIONS[name].kind, OPTIONS[name].flags[0]
            if kind == "switch":
                yield flag if value else flag.replace("--", "--no-")
            else:
                for each in value if kind == "several" else [value]:
                    yield from (flag, f"{each:.15g}" if kind == "number" else each)


OPTIONS: dict[str, BoardOption] = {each.name: each.metadata["option"] for each in fields(Query)}


def require_known(wanted: Collection[str], known: Collection[str], complaint: str) -> None:
    if unknown := [each for each in wanted if each not in known]:
        raise InputError(f"{complaint} {unknown[0]!r}; choose from {', '.join(known) or 'none'}.")


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not math.isnan(value)
