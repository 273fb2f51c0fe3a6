"""Turns the arguments of a run into `Settings` that mean the same from any folder, on any later day."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from toolboard.errors import InputError
from toolboard.llm.gguf.names import is_file_name
from toolboard.llm.presets import check_url
from toolboard.records import LOG, Settings
from toolboard.records.fields import SETTINGS, names_in
from toolboard.targets.service import check_service, is_url
from toolboard.usercode.references import IN_CODE, Reference, in_code, name_of

RETRIEVAL = [name for name in names_in("Retrieval") if name != "documents"]


def several(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def make_settings(given: Mapping[str, Any]) -> Settings:
    values: dict[str, Any] = {}
    for name, value in given.items():
        if value is not None:
            setting = SETTINGS[name]
            items = several(value) if setting.is_list else [value]
            items = [_reference(each) if setting.option.is_path else each for each in items]
            items = [str(each) if isinstance(each, Path) else each for each in items]
            values[name] = items if setting.is_list else items[0]
    if in_code(values.get("output_schema")):
        raise InputError("Give a schema that is made in code to a task, as in Task(output_schema=...).")
    has_no_choice = values.get("agent") or values.get("target") or str(values.get("model")).startswith(LOG)
    if values.get("strategy") == "auto" and has_no_choice:
        del values["strategy"]
    if values.get("agent"):
        if values.setdefault("strategy", "langchain") != "langchain":
            raise InputError("An agent of your own runs under the langchain strategy; leave the strategy out.")
        values.setdefault("shots", 0)
    for name in ("endpoint", "judge_endpoint", "user_endpoint"):
        values[name] = check_url(values[name]) if values.get(name) else None
    for name, endpoint in (("model", "endpoint"), ("judge", "judge_endpoint"), ("user", "user_endpoint")):
        if str(values.get(name)).lower().endswith(".toml") and not values[endpoint]:
            values[name] = _reference(values[name])
        elif is_file_name(str(values.get(name))) and not values[endpoint]:
            values[name] = str(Path(values[name]).expanduser().absolute())
    if str(values.get("summariser")).lower().endswith(".toml") or is_file_name(str(values.get("summariser"))):
        values["summariser"] = str(Path(values["summariser"]).expanduser().absolute())
    prompt = str(values.get("system_prompt", "")).strip()
    values["system_prompt"] = None if prompt in ("", "{instructions}") else prompt  # both are the task's own
    values["name"] = " ".join(str(values.get("name", "")).split()) or None
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        advice = fault["msg"].replace("Input should", "it must").replace("String should", "it must")
        if fault["type"] == "string_pattern_mismatch":
            advice = "it must be the name of an environment variable, such as MY_API_KEY, and not the key itself"
        raise InputError(f"{SETTINGS[str(fault['loc'][0])].title} will not do: {advice}.") from error


def options_of(settings: Settings) -> dict[str, Any]:
    """The fewest options that give these settings again."""
    options = {name: getattr(settings, name) for name in settings.given()}
    if settings.agent:  # which changes two defaults
        options.pop("strategy", None)
        options |= {"shots": settings.shots} if settings.shots else {}
    return options


def _reference(value: object) -> str:
    """A path, or FILE.py:NAME, made absolute."""
    if not isinstance(value, str | Path):
        return f"{IN_CODE}{name_of(value)}"
    if is_url(value):
        return check_service(str(value))
    stays = str(value).startswith(("langsmith:", IN_CODE))
    return str(value if stays else Reference.parse(value).absolute())
