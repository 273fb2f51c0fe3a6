"""promptfoo's configs and test files. A config gives a case for each of its prompts on each of its tests."""

import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

from toolboard.errors import InputError
from toolboard.files import read_text
from toolboard.tasks.case_files.chats import is_chat
from toolboard.tasks.case_files.columns import squeeze, usual_role
from toolboard.tasks.case_files.lists import as_text
from toolboard.tasks.case_files.rows import MAX_CHARACTERS, Row
from toolboard.tasks.case_files.yaml_rows import first_document

_FILE = "file://"
_TEXT_FILES = (".txt", ".md", ".j2")
_DATA_FILES = (".json", ".yaml", ".yml")
_TEST_FILES = (*_DATA_FILES, ".jsonl", ".csv", ".xlsx")
_CHANGE_THE_VERDICT = ("threshold", "assertScoringFunction", "transform", "postprocess", "transformVars")
_VARIABLE = re.compile(r"\{\{ *([\w-]+) *\}\}")
_SPECIAL = {"__prefix": "prefix", "__suffix": "suffix", "__threshold": "threshold"}


def is_config(item: object) -> bool:
    if not isinstance(item, dict) or not item.keys() & {"tests", "scenarios"}:
        return False
    return bool(item.keys() & {"prompts", "providers", "defaultTest"})


def is_test(item: dict[str, Any]) -> bool:
    """As YAML and JSON have one, or as a row of CSV."""
    roles = set(map(usual_role, item))
    return "assertions" in roles or (_is_nested(item) and not roles & {"question", "messages"})


def _is_nested(item: dict[str, Any]) -> bool:
    return isinstance(item.get("vars"), dict) or isinstance(item.get("assert"), list)


def expand(path: Path, row: Row, tests_in: Callable[[Path], Iterable[Row]]) -> Iterator[Row]:
    """A config's tests, each with its defaults and one prompt. Any other row is left as it is."""
    if not is_config(row.cells):
        yield row
        return
    config, load = row.cells, cache(lambda reference: _load(path, reference))
    try:
        if config.get("scenarios"):
            raise ValueError("`scenarios` cannot be read; write them out as tests")
        prompts = [(each, prompt) for each in _listed(config.get("prompts")) for prompt in _prompts(path, each)]
        default = _object(
            load(config["defaultTest"]) if _is_file(config.get("defaultTest")) else config.get("defaultTest")
        )
        for place, given in _tests(path, config, tests_in):
            test = _as_test(given)
            variables = [each.get("vars") for each in (default, test)]
            merged = {
                key: value
                for each in variables
                for key, value in _object(load(each) if _is_file(each) else each).items()
            }
            inherited = [] if _object(test.get("options")).get("disableDefaultAsserts") else default.get("assert")
            checks = [*_listed(inherited), *_listed(test.get("assert"))]
            test = {
                **default,
                **test,
                "options": _object(default.get("options")) | _object(test.get("options")),
                "assert": [_followed(config, check) for check in checks],
            }
            chosen = _chosen(prompts, test.pop("prompts", None))
            for values in _combinations(merged, test["options"]):
                loaded = {key: load(value) if _is_file(value) else value for key, value in values.items()}
                yield from (Row(place, {**test, "vars": loaded, "template": prompt}) for prompt in chosen)
    except ValueError as error:
        raise InputError(f"{path.name}: {error}.") from error


def to_row(name: str, row: Row) -> Row:
    """With no prompt to put them in, a test's variables are shown as they are."""
    try:
        test = _as_test(row.cells)
        variables, options = _within_each_other(_object(test.get("vars"))), _object(test.get("options"))
        if setting := next((key for key in _CHANGE_THE_VERDICT if test.get(key) or options.get(key)), None):
            raise ValueError(f"promptfoo's `{setting}` is not supported; remove it, so that every assertion counts")
        if test.get("template") is None:
            cells, roles = dict(variables), _roles_of(variables, test)
        else:
            cells, roles = {"prompts": _render(test["template"], variables)}, {"prompts": "question"}
        for key in ("prefix", "suffix"):
            if options.get(key):
                cells[key], roles[key] = as_text(options[key]), key
        for key, checks in test.items():
            if key == "assert" or usual_role(key) == "assertions":
                cells[key], roles[key] = _render(checks, variables, strict=False), "assertions"
    except ValueError as error:
        raise InputError(f"{name}, {row.place}: {error}.") from error
    if "providerOutput" in test:
        cells["providerOutput"], roles["providerOutput"] = test["providerOutput"], "output"
    about = {key: test[key] for key in test if key == "description" or (key.startswith("__") and key not in cells)}
    kept = {**(test["metadata"] if isinstance(test.get("metadata"), dict) else {}), "inputs": variables}
    return Row(row.place, cells | about, roles | dict.fromkeys(about, "ignore"), kept)


def look_up(item: Any, path: str) -> Any:
    """The value at a path such as `user.names.0`, or None."""
    for step in path.split("."):
        if isinstance(item, list) and step.isdecimal() and int(step) < len(item):
            item = item[int(step)]
        else:
            item = item.get(step) if isinstance(item, dict) else None
    return item


def _roles_of(variables: dict[str, Any], test: dict[str, Any]) -> dict[str, str]:
    """A variable that holds the answer is not shown: one that is named so, or that an assertion looks for."""
    checks = [
        check if isinstance(check, str) else f"{check.get('type')}:{check.get('value')}"
        for key in test
        if key == "assert" or usual_role(key) == "assertions"
        for check in _listed(test[key])
        if check and isinstance(check, str | dict)
    ]
    sought = {name for check in checks if not check.startswith("not-") for name in _VARIABLE.findall(check)}
    named = [name for name in variables if usual_role(name) == "reference"]
    if checks:  # then these may well be inputs, such as a target language
        named = [name for name in named if squeeze(name) not in ("answer", "target", "label")]
    hidden = [name for name in variables if name in named or (name in sought and usual_role(name) != "question")]
    roles = dict.fromkeys(variables, "variable")
    if len(hidden) < len(variables):
        roles |= dict.fromkeys(hidden, "ignore") | dict.fromkeys([] if checks else named[:1], "reference")
    return roles


def _within_each_other(variables: dict[str, Any]) -> dict[str, Any]:
    """A variable may quote another. Any other braces in it are its own text."""
    return {
        name: _render(value, variables, strict=False)
        if isinstance(value, str) and (quoted := set(_VARIABLE.findall(value))) and quoted <= variables.keys() - {name}
        else value
        for name, value in variables.items()
    }


def _chosen(prompts: list[tuple[Any, Any]], wanted: Any) -> list[Any]:
    """A test may name the prompts that it is for, by label or id."""

    def is_wanted(given: Any) -> bool:
        names = [given.get("label"), given.get("id")] if isinstance(given, dict) else [given]
        return any(fnmatchcase(str(name), str(each)) for name in names for each in _listed(wanted))

    chosen = [prompt for given, prompt in prompts if wanted is None or is_wanted(given)]
    if prompts and not chosen:
        raise ValueError(f"a test is for the prompts {as_text(wanted)[:60]}, and none has such a label or id")
    return chosen or [None]


def _as_test(item: Any) -> dict[str, Any]:
    """In a row of CSV, every column is a variable unless it starts with two underscores."""
    if _is_nested(_object(item)):
        return dict(item)
    test = {key: value for key, value in item.items() if key.startswith("__")}
    test["options"] = {option: test.pop(key) for key, option in _SPECIAL.items() if key in test}
    if "__providerOutput" in test:
        test["providerOutput"] = test.pop("__providerOutput")
    return {**test, "vars": {key: value for key, value in item.items() if not key.startswith("__")}}


def _tests(path: Path, config: dict[str, Any], tests_in: Callable[[Path], Iterable[Row]]) -> Iterator[tuple[str, Any]]:
    for number, test in enumerate(_listed(config.get("tests")), 1):
        if isinstance(test, str):
            for file in _files(path, test, _TEST_FILES):
                yield from ((f"{row.place} of {file.name}", row.cells) for row in tests_in(file))
        else:
            yield f"test {number}", {"assert": [], **_object(test)}


def _prompts(path: Path, prompt: Any) -> list[Any]:
    """Each is text, or chat messages."""
    if isinstance(prompt, dict):
        prompt = prompt.get("raw") or prompt.get("id") or next(iter(prompt), None)
    if is_chat(prompt):
        return [prompt]
    if not isinstance(prompt, str):
        raise ValueError("a prompt must be text, or name a file")
    if _is_file(prompt) or re.fullmatch(r"[\w./*-]+\.(txt|md|j2|json|ya?ml|[cm]?js|ts|py)(:\w+)?", prompt):
        files = _files(path, prompt, _TEXT_FILES + _DATA_FILES)
        return [
            each
            for file in files
            for each in (re.split(r"\s*\n---\n\s*", _content(file)) if file.suffix == ".txt" else [_content(file)])
        ]
    try:
        return [json.loads(prompt) if re.match(r'\s*\[\s*\{\s*"', prompt) else prompt]
    except (ValueError, RecursionError):
        raise ValueError("a prompt starts as chat messages in JSON, but is not valid JSON") from None


def _files(config: Path, reference: str, suffixes: tuple[str, ...]) -> list[Path]:
    """Only from the config's own folder and below, as a config may be a visitor's upload."""
    folder, name = config.resolve().parent, Path(reference.removeprefix(_FILE))
    if name.suffix.lower() not in suffixes:
        raise ValueError(f"{reference} cannot be read, and no code is run; use one of {', '.join(suffixes)}")
    inside = not name.is_absolute() and ".." not in name.parts
    found = sorted(folder.glob(name.as_posix())) if inside else []
    if not found or not all(file.resolve().is_relative_to(folder) for file in found):
        raise ValueError(f"{reference} is not in the config's folder; put it there, or write its content in the config")
    return found


def _load(config: Path, reference: str) -> Any:
    return _content(_files(config, reference, _TEXT_FILES + _DATA_FILES)[0])


def _content(file: Path) -> Any:
    if file.suffix.lower() in _TEXT_FILES:
        return read_text(file).strip()
    return first_document(file.name, read_text(file))


def _combinations(variables: dict[str, Any], options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A variable that is a list of texts gives a test for each."""

    def values(value: Any) -> list[Any]:
        several = isinstance(value, list) and value and isinstance(value[0], str)
        return value if several and not options.get("disableVarExpansion") else [value]

    return (dict(zip(variables, each, strict=True)) for each in itertools.product(*map(values, variables.values())))


def _followed(config: dict[str, Any], check: Any) -> Any:
    if not isinstance(check, dict) or "$ref" not in check:
        return check
    if (found := look_up(config, str(check["$ref"]).removeprefix("#/").replace("/", "."))) is None:
        raise ValueError(f"{check['$ref']} is not in this file")
    return found


def _render(template: Any, variables: dict[str, Any], strict: bool = True) -> Any:
    """Fills in `{{name}}`. Filters and tags are a language of their own, which is not run."""
    if isinstance(template, list):
        return [_render(each, variables, strict) for each in template]
    if isinstance(template, dict):
        return {key: _render(each, variables, strict) for key, each in template.items()}
    if not isinstance(template, str):
        return template
    if not strict and (whole := _VARIABLE.fullmatch(template)) and isinstance(variables.get(whole[1]), list):
        return variables[whole[1]]
    size = 0

    def fill(found: re.Match[str]) -> str:
        nonlocal size
        name = (found[1] or "").strip()
        if not re.fullmatch(r"[\w.-]+", name):
            raise ValueError(f"the template has {found[0][:40]}; only plain {{{{variables}}}} can be filled in")
        if (value := variables.get(name, look_up(variables, name))) is None:
            raise ValueError(f"the template needs {name!r}, which this test does not give")
        if (size := size + len(text := as_text(value))) > MAX_CHARACTERS // 100:
            raise ValueError("a prompt is too large once its variables are filled in")
        return text

    template = re.sub(r"\{#[^#]*#\}", "", template) if strict else template
    return re.sub(r"\{\{([^{}]*)\}\}|\{%[^%]{0,40}" if strict else r"\{\{([^{}]*)\}\}", fill, template)


def _is_file(value: object) -> bool:
    return isinstance(value, str) and value.startswith(_FILE)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _object(value: Any) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise ValueError(f"promptfoo's format needs an object, with keys and values, in place of {str(value)[:40]!r}")
    return value or {}
