"""Reads the declarations in `options.py`, for whatever is derived from them."""

from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from toolboard.errors import InputError
from toolboard.records.options import Group, Option, Settings


@dataclass(frozen=True)
class Setting:
    name: str
    option: Option
    kind: type
    """Of one value: bool, int, float or str."""
    choices: tuple[str, ...]
    default: Any
    is_list: bool
    """One run takes all its values together."""

    @property
    def flags(self) -> tuple[str, ...]:
        return self.option.flags or (f"--{self.name.replace('_', '-')}",)

    @property
    def takes_several(self) -> bool:
        return self.option.repeats or self.is_list

    @property
    def title(self) -> str:
        """For a message, which may be read in the app or in a terminal."""
        return f"{self.option.label} ({self.flags[-1]})"

    @property
    def explanation(self) -> str:
        """For where its label is not shown. A switch's label is what says what it does."""
        is_switch = self.kind is bool
        parts = [
            is_switch and f"{self.option.label}.",
            self.option.help,
            self.choices and f"One of {', '.join(self.choices)}.",
            self.default not in (None, "", ()) and not is_switch and f"Default: {self.default}.",
        ]
        return " ".join(str(part) for part in parts if part)

    def read(self, text: str) -> Any:
        """One value, as it was typed."""
        if self.option.zero and text.lower() == self.option.zero:
            return 0
        try:
            return self.kind(text)
        except ValueError:
            number = "a whole number" if self.kind is int else "a number"
            other = f", or {self.option.zero}" if self.option.zero else ""
            raise InputError(f"{self.title} takes {number}{other}, and not {text[:30]!r}.") from None

    def write(self, value: Any) -> str:
        return self.option.zero if self.option.zero and value == 0 else str(value)


def _setting(name: str, field: FieldInfo) -> Setting:
    kind: Any = field.annotation
    if get_origin(kind) in (Union, UnionType):
        kind = next(each for each in get_args(kind) if each is not NoneType)
    choices, is_list = get_args(kind) if get_origin(kind) is Literal else (), get_origin(kind) is tuple
    option = next(each for each in field.metadata if isinstance(each, Option))
    default = None if field.is_required() else field.default
    return Setting(name, option, str if choices or is_list else kind, choices, default, is_list)


SETTINGS = {
    setting.name: setting
    for setting in sorted(
        (_setting(name, field) for name, field in Settings.model_fields.items()),
        key=lambda setting: get_args(Group).index(setting.option.group),
    )
}


def names_in(*groups: Group) -> list[str]:
    return [name for name, setting in SETTINGS.items() if setting.option.group in groups]
