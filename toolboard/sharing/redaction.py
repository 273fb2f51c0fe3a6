"""Takes keys, this machine's paths and servers' addresses out of results, before anyone else sees them."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar
from urllib.parse import urlsplit

from toolboard.records import Episode, Record, RunInfo, fingerprint
from toolboard.store.folder import FILES
from toolboard.store.results import Run
from toolboard.tasks.registry import registry

R = TypeVar("R", bound=Record)

_KEYS = r"\b(?:hf_[A-Za-z0-9]{20,}|sk-[\w-]{20,}|lsv2_\w{20,}|gh[pousr]_\w{20,})"
_HOMES = r"(?:/home|/Users|[A-Za-z]:\\Users)[/\\][^/\\\s'\"]+"


class Redactor:
    """For one run, whose settings say which paths and addresses to look for."""

    def __init__(self, info: RunInfo) -> None:
        settings = info.settings
        named = [settings.model, settings.task, settings.agent, settings.cases, settings.judge, settings.output_schema]
        named += [settings.embedder, info.entrant.model, *settings.evaluators, *settings.documents]
        named += [report.model for report in info.judges.values()]
        self._swaps = {
            path: PureWindowsPath(path).name for path in named if path and re.match(r"[/~]|[A-Za-z]:\\", path)
        }
        for url in filter(None, (info.entrant.endpoint, settings.judge_endpoint)):
            # Enough of a hash to keep two servers apart, and too little to find the address from.
            if not urlsplit(url).netloc.startswith("server-"):
                alias = f"server-{fingerprint(url)[:3]}"
                self._swaps |= {url: f"http://{alias}", urlsplit(url).netloc: alias}
        secrets = [
            value
            for name, value in os.environ.items()
            if re.search("KEY|TOKEN|SECRET|PASSWORD", name) and len(value) >= 8
        ]
        self._swaps |= dict.fromkeys(secrets, "[key]")
        if len(home := str(Path.home())) > 1:
            self._swaps[home + os.sep] = "~/"
        known = map(re.escape, sorted(self._swaps, key=len, reverse=True))
        self._pattern = re.compile("|".join([*known, f"(?P<key>{_KEYS})", _HOMES]))

    def text(self, text: str) -> str:
        return self._pattern.sub(lambda found: self._swaps.get(found[0]) or ("[key]" if found["key"] else "~"), text)

    def record(self, record: R) -> R:
        if isinstance(record, Episode) and any(map(self._pattern.search, record.prompts)):
            # Stored as differences, which a change of length would throw out.
            whole = [
                step.model_copy(update={"prompt_kept": 0, "prompt_added": prompt})
                for step, prompt in zip(record.steps, record.prompts, strict=True)
            ]
            record = record.model_copy(update={"steps": whole})
        return type(record).model_validate(self._walk(record.model_dump(mode="json")))

    def _walk(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._walk(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._walk(item) for item in value]
        return self.text(value) if isinstance(value, str) else value


def redacted(run: Run) -> Run:
    """For showing. Its episodes still come from the disk: use `redacted_episodes`."""
    redactor = Redactor(run.info)
    return replace(
        run,
        info=redactor.record(run.info),
        summary=run.summary.model_copy(
            update={"first_error": run.summary.first_error and redactor.text(run.summary.first_error)}
        ),
    )


def redacted_episodes(run: Run) -> list[Episode]:
    return list(map(Redactor(run.folder.info()).record, run.episodes()))


def copy_run(run: Run, results: Path) -> Path:
    """A redacted copy that opens like any other run."""
    redactor, target = Redactor(info := run.folder.info()), results / run.id
    target.mkdir(parents=True, exist_ok=True)
    for kind, name in FILES.items():
        records: list[Record] = list(map(redactor.record, run.folder.read(kind)))
        if records:
            lines = (json.dumps(record.given(), ensure_ascii=False) + "\n" for record in records)
            (target / name).write_text("".join(lines), encoding="utf-8", newline="\n")
    (target / "run.json").write_text(
        redactor.record(info).model_dump_json(indent=1) + "\n", encoding="utf-8", newline="\n"
    )
    return target


def has_own_cases(run: Run) -> bool:
    return bool(run.info.settings.cases) or run.info.settings.task not in registry
