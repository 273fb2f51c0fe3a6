"""Turns the arguments of a run into `Settings` that mean the same from any folder, on any later day."""

import shlex
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from toolboard.errors import InputError, describe
from toolboard.llm.presets import check_url
from toolboard.records import Retrieval, Settings
from toolboard.scoring.evaluators import name_of

IN_CODE = "<in code>"
"""Starts the name of a task, agent or evaluator that was passed as an object, and so cannot be found again."""

RETRIEVAL = ("retrieval", "chunk_size", "chunk_overlap", "k", "embedder")
_FLAGS = {
    "model": "-m",
    "task": "-t",
    "evaluators": "--evaluator",
    "criteria": "--criterion",
    "output_schema": "--schema",
}


def several(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def in_code(reference: object) -> bool:
    return isinstance(reference, str) and reference.startswith(IN_CODE)


def make_settings(given: dict[str, Any]) -> Settings:
    values = {
        key: str(value) if isinstance(value, Path) else value for key, value in given.items() if value is not None
    }
    for key in ("agent", "output_schema", "cases"):
        if key in values:
            values[key] = _reference(values[key])
    for key in ("evaluators", "documents"):
        values[key] = [_reference(each) for each in several(values.get(key))]
    for key in ("criteria", "columns"):
        values[key] = several(values.get(key))
    if in_code(values.get("output_schema")):
        raise InputError("Give a schema that is made in code to a task, as in Task(output_schema=...).")
    if values.get("agent"):
        if values.setdefault("strategy", "langchain") != "langchain":
            raise InputError("An agent of your own runs under the langchain strategy; leave --strategy out.")
        values.setdefault("shots", 0)
    for key in ("endpoint", "judge_endpoint"):
        values[key] = check_url(values[key]) if values.get(key) else None
    prompt = str(values.get("system_prompt", "")).strip()
    values["system_prompt"] = None if prompt in ("", "{instructions}") else prompt  # both are the task's own
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise InputError(f"A setting is out of range ({describe(error)}).") from error


def variant_of(settings: Settings) -> Retrieval:
    chosen = settings.model_dump(include=set(RETRIEVAL), exclude_none=True)
    variant = Retrieval(mode=chosen.pop("retrieval", "chunks"), **chosen)
    if variant.chunk_overlap >= variant.chunk_size:
        raise InputError(f"An overlap of {variant.chunk_overlap} fills the whole chunk; lower --chunk-overlap.")
    return variant if variant.searches else Retrieval(mode=variant.mode)


def command_line(options: dict[str, Any]) -> str:
    """The `toolboard run` command that does the same."""
    words = ["toolboard", "run"]
    for key, value in options.items():
        default = Settings.model_fields[key].default
        for each in [] if several(value) in ([default], several(default)) else several(value):
            flag = _FLAGS.get(key, f"--{key.replace('_', '-')}")
            if key == "system_prompt":
                words += ["--system-text", each or "{instructions}"]
            else:
                words += [flag] if each is True else [flag, "off" if key == "thinking" and not each else str(each)]
    return shlex.join(words)


def _reference(value: object) -> str:
    """A path, or FILE.py:NAME, made absolute."""
    if not isinstance(value, str | Path):
        return f"{IN_CODE}{name_of(value)}"
    file, colon, name = str(value).rpartition(".py:")
    if str(value).startswith("langsmith:"):
        return str(value)
    return (
        f"{Path(file + '.py').expanduser().resolve()}:{name}" if colon else str(Path(str(value)).expanduser().resolve())
    )
