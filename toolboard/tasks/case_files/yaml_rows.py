"""The documents of a YAML file, with JSON's types only: `no`, `007` and `9:30` stay as they were typed."""

import re
from typing import Any

import yaml

from toolboard.errors import InputError
from toolboard.tasks.case_files.rows import MAX_DEPTH, as_json, too_large

MAX_YAML_CHARACTERS = 10_000_000
"""Both as written and with every alias spelled out."""

_Base: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Loader(_Base):  # type: ignore[misc]
    yaml_implicit_resolvers: dict[Any, Any] = {}


for _type, _pattern in {
    "null": r"~|null|",
    "bool": r"true|false|True|False|TRUE|FALSE",
    "int": r"0|-?[1-9][0-9]{0,17}",
    "float": r"-?(0|[1-9][0-9]{0,8})\.([0-9]{0,5}[1-9]|0)",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_type}", re.compile(rf"(?:{_pattern})\Z"), None)


def yaml_documents(name: str, text: str) -> list[tuple[int, Any]]:
    """Each with the line that it starts on."""
    if len(text) > MAX_YAML_CHARACTERS:
        raise InputError(f"{name} is over the limit of {MAX_YAML_CHARACTERS // 10**6} MB for YAML; split it.")
    try:
        starts = _measure(name, text)
        documents = zip(starts, yaml.load_all(text, _Loader), strict=True)
        return [(line, as_json(document)) for line, document in documents if document is not None]
    except (yaml.YAMLError, ValueError, KeyError, AttributeError) as error:  # the last three from a tag, as in !!int x
        mark = getattr(error, "problem_mark", None)
        where = f"{name}, line {mark.line + 1}" if mark else name
        raise InputError(f"{where}: not valid YAML ({getattr(error, 'problem', None) or error}).") from error


def first_document(name: str, text: str) -> Any:
    return next((document for _, document in yaml_documents(name, text)), None)


def _measure(name: str, text: str) -> list[int]:
    """Refuses what aliases or nesting would blow up, before any of it is built. Returns each document's line."""
    size, starts = 0, []
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.DocumentStartEvent):
            starts.append(event.start_mark.line + 1 if event.start_mark else 1)
        elif isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 0)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 5
            size += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            sizes[event.anchor] = 2 * MAX_YAML_CHARACTERS  # an alias of it from within has no end
            size += 5
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = size - before
        if len(opened) > MAX_DEPTH:
            raise InputError(f"{name} is nested deeper than the limit of {MAX_DEPTH} levels.")
        if size > MAX_YAML_CHARACTERS:
            raise too_large(name)
    return starts
