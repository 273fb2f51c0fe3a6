"""Takes keys, paths, servers' addresses and images' metadata out of results, before anyone else sees them."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel

from toolboard.errors import InputError
from toolboard.llm.presets import read_preset
from toolboard.records import (
    Case,
    Entrant,
    Episode,
    Image,
    Mark,
    Record,
    RunInfo,
    ScoreSheet,
    Settings,
    Timing,
    fingerprint,
)
from toolboard.records.identity import key_hash
from toolboard.records.image_marks import without_files
from toolboard.records.images import images_in
from toolboard.sharing.images import copy_images, without_image_data
from toolboard.sharing.secrets import KEY, Secrets
from toolboard.store.folder import FILES, RunFolder
from toolboard.store.run import Run
from toolboard.tasks.registry import registry

R = TypeVar("R", bound=BaseModel)

_PROSE = ("system_prompt", "criteria", "columns", "notes", "error", "name", "unfinished")
"""These may start with a slash, as `/no_think` does, and be no path."""
_SOURCE_LINES = re.compile(r'^(?P<frame>(?P<margin>[ |]*)File ".*", line \d+.*\n)(?:(?P=margin)  .*\n)+', re.MULTILINE)
"""A traceback quotes the user's code, which may spell out a password."""


class Redactor:
    """For one run, whose settings say which paths and addresses to look for. With none, it knows keys and homes."""

    def __init__(self, info: RunInfo | None = None) -> None:
        # The entrant comes first, so that a server's alias follows from its URL in the checked form.
        found = list(_strings([info.entrant.model_dump(), info.model_dump()])) if info else []
        keys = [text for field, text in found if field.endswith("key_env")]
        for preset in (
            text
            for field, text in found
            if field in ("model", "judge", "user", "summariser") and text.endswith(".toml")
        ):
            with contextlib.suppress(InputError):
                keys.append(read_preset(Path(preset).expanduser()).api_key_env or "")
        self.text = Secrets([text for _, text in found], keys).remove

    def record(self, record: R) -> R:
        if isinstance(record, Episode) and any(self._walk(prompt) != prompt for prompt in record.prompts):
            # Stored as differences, which a change of length would throw out.
            whole = [
                step.model_copy(update={"prompt_kept": 0, "prompt_added": prompt})
                for step, prompt in zip(record.steps, record.prompts, strict=True)
            ]
            record = record.model_copy(update={"steps": whole})
        if isinstance(record, Episode) and record.traceback:
            record = record.model_copy(update={"traceback": _SOURCE_LINES.sub(r"\g<frame>", record.traceback)})
        if isinstance(record, Case) and (names := [image.name for image in record.all_images if image.name]):
            record = record.model_copy(update={"metadata": without_files(record.metadata, names)})
        kind = type(record)
        values = {name: getattr(record, name) for name in kind.model_fields}
        # A password may be a word of ours, such as "langchain", and the record must still open.
        values |= {name: self._walk(values[name]) for name in _open_fields(kind) if type(values[name]) is not int}
        if kind is Entrant and (lost := {name: old for name, old in vars(record).items() if values[name] != old}):
            values["disguise"] = fingerprint(lost)[:5]
        return kind.model_construct(record.model_fields_set, **values, **self._walk(record.model_extra or {}))

    def _walk(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(without_image_data(value))
        if isinstance(value, Image):
            return value.model_copy(update={"name": ""})
        if isinstance(value, BaseModel):
            return self.record(value)
        if isinstance(value, list | tuple):
            return type(value)(map(self._walk, value))
        if type(value) is int and value >= 10**7 and self.text(str(value)) == KEY:
            return KEY
        if not isinstance(value, dict):
            return value
        walked = {}
        for key, item in value.items():
            name = self._walk(key)
            while name in walked or (name != key and name in value):  # two secrets, or two homes, become alike
                name += "'"
            walked[name] = self._walk(item)
        return walked


def _strings(value: Any, field: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key in (key for key in value if key not in (*_PROSE, "scorer")):
            yield from _strings(value[key], key)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item, field)
    elif isinstance(value, str):
        yield field, value


@cache
def _open_fields(kind: type[BaseModel]) -> list[str]:
    """Those that are not a choice among fixed words."""

    def is_choice(annotation: Any) -> bool:
        parts = [part for part in get_args(annotation) if part is not type(None)]
        return get_origin(annotation) is Literal or (bool(parts) and all(map(is_choice, parts)))

    return [name for name, field in kind.model_fields.items() if not is_choice(field.annotation)]


def redacted(run: Run) -> Run:
    """For showing. Its episodes still come from the disk: use `redacted_episodes`."""
    redactor = Redactor(run.info)
    return replace(run, info=redactor.record(run.info), summary=redactor.record(run.summary))


def redacted_episodes(run: Run) -> list[Episode]:
    return list(map(Redactor(run.folder.info()).record, run.episodes()))


def copy_run(run: Run, results: Path) -> Path:
    """A redacted copy that opens like any other run, with the scores and the answer keys that it has now."""
    folder, target = run.folder, results / run.id
    info = folder.info().model_copy(update={"format_version": folder.format_version, "entrant": run.info.entrant})
    info = info.model_copy(update={"scorer": folder.regraded().scorer or info.scorer})
    redactor, sheets = Redactor(info), folder.sheets()
    cases = {case.id: redactor.record(case) for case in folder.cases()}
    # Redaction must not pass for a corrected key, or the copy would be graded again on what is left of its text.
    keys = {(case.id, key_hash(case)): key_hash(cases[case.id]) for case in folder.cases()}

    def rekeyed(episode: Episode) -> Episode:
        version, _, key = episode.graded_by.partition("/")
        return (
            episode.model_copy(update={"graded_by": f"{version}/{keys.get((episode.case_id, key), key)}"})
            if key
            else episode
        )

    current = (sheet for each in sheets.passes for sheet in sheets.of(each.source, each.version).values())
    contents: dict[type, Iterable[Record]] = {
        Case: cases.values(),
        Episode: (redactor.record(rekeyed(episode)) for episode in folder.graded_lines()),
        ScoreSheet: (
            redactor.record(sheet.model_copy(update={"key": key_hash(cases[sheet.case_id])})) for sheet in current
        ),
        Mark: map(redactor.record, folder.read(Mark)),
        Timing: map(redactor.record, folder.read(Timing)),
    }
    target.mkdir(parents=True, exist_ok=True)
    if folder.images.is_dir():
        copy_images(images_in([list(cases.values()), list(folder.graded_lines())]), RunFolder(target).images)
    for kind, records in contents.items():
        if text := "".join(json.dumps(record.given(), ensure_ascii=False) + "\n" for record in records):
            (target / FILES[kind]).write_text(text, encoding="utf-8", newline="\n")
    (target / "run.json").write_text(
        redactor.record(info).model_dump_json(indent=1) + "\n", encoding="utf-8", newline="\n"
    )
    return target


def has_own_cases(run: Run) -> bool:
    return has_own_files(run.info.settings) or run.info.settings.task not in registry


def has_own_files(settings: Settings) -> bool:
    """Passages of documents, a schema, examples, and what MCP servers say stand in the prompts just as cases do."""
    return bool(settings.cases or settings.documents or settings.output_schema or settings.mcp or settings.examples)
