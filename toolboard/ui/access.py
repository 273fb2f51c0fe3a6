"""Who may do what. It is checked here, on the server: a hidden control stops nobody from calling its route."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from toolboard.errors import InputError
from toolboard.llm.presets import presets
from toolboard.planning.settings import several

MOST_JOBS = 12
MOST_JOBS_EACH = 4
MOST_EPISODES = 200
MOST_UPLOAD_BYTES = 5_000_000
MOST_QUESTION_CHARACTERS = 4000

_FREE = {
    "model",
    "task",
    "precision",
    "strategy",
    "constrained",
    "split",
    "seed",
    "temperature",
    "retrieval",
    "chunk_size",
    "k",
    "judge",
}
_UPLOADED = {"cases", "documents", "output_schema"}
_CEILINGS = {
    "limit": MOST_EPISODES,
    "trials": 5,
    "shots": 5,
    "max_steps": 30,
    "max_tokens": 1024,
    "thinking": 1024,
    "concurrency": 32,
    "k": 10,
}
_TEXTS = {"system_prompt": 4000, "criteria": 300}


@dataclass(frozen=True)
class Access:
    mode: Literal["owner", "public", "read-only"]
    why_read_only: str = "This board is read-only."
    trusted: bool = False
    """A read-only board on loopback or behind a password is looked at by its owner, who may see every run."""

    @property
    def is_owner(self) -> bool:
        return self.mode == "owner"

    @property
    def sees_all_runs(self) -> bool:
        return self.is_owner or self.trusted

    def require_owner(self) -> None:
        self.require_running()
        if not self.is_owner:
            raise InputError("Only the owner of this app can do that.")

    def require_running(self) -> None:
        if self.mode == "read-only":
            raise InputError(self.why_read_only)

    def check(self, options: Mapping[str, Any], tasks: Collection[str]) -> None:
        """Whatever is not known to be harmless is refused. Paths under `_UPLOADED` come only from the upload route."""
        self.require_running()
        if self.is_owner:
            return
        given = {key: several(value) for key, value in options.items() if value not in (None, "", [])}
        if closed := given.keys() - _FREE - _UPLOADED - _CEILINGS.keys() - _TEXTS.keys():
            raise InputError(f"Visitors cannot set {closed.pop().replace('_', ' ')}.")
        open_models = [name for name, preset in presets().items() if not (preset.endpoint or preset.needs_remote_code)]
        if any(model not in open_models for model in given.get("model", []) + given.get("judge", [])):
            raise InputError("Visitors can run only the preset models.")
        if any(task not in tasks for task in given.get("task", ())):
            raise InputError("Visitors can run only the tasks that are listed.")
        if any(not str(schema).endswith(".json") or ".py:" in schema for schema in given.get("output_schema", ())):
            raise InputError("Visitors can give a schema only as a .json file.")
        for key, ceiling in _CEILINGS.items():
            if any(not isinstance(value, int | float) or value > ceiling for value in given.get(key, ())):
                raise InputError(f"For visitors, {key.replace('_', ' ')} is at most {ceiling}.")
        for key, ceiling in _TEXTS.items():
            if sum(len(str(text)) for text in given.get(key, ())) > ceiling or len(given.get(key, ())) > MOST_JOBS_EACH:
                raise InputError(f"For visitors, the {key.replace('_', ' ')} may have at most {ceiling:,} characters.")
        combinations = 1
        for key, values in given.items():
            combinations *= 1 if key in ("documents", "criteria") else len(values)
        if combinations > MOST_JOBS_EACH:
            raise InputError(f"Visitors can queue at most {MOST_JOBS_EACH} runs at a time.")
