"""Makes the runs of the reference board that are missing, or whose task or prompt has changed: `make reference`.

Each run has a process of its own, so that its peak memory is its own. Interrupt it at any time: it resumes. It deletes
no run, because a shipped id must keep opening. docs/reference-board.md has the method.
"""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from toolboard import registry
from toolboard.planning.commands import command_line
from toolboard.planning.depths import REFERENCE as DEPTH
from toolboard.planning.depths import cases_at
from toolboard.records.prompts import PROMPT_REVISION
from toolboard.sharing.redaction import copy_run
from toolboard.store.format_1 import BUILT_IN
from toolboard.store.results import Results
from toolboard.store.run import Run
from toolboard.tasks.versions import play_version

REFERENCE = Path(__file__).resolve().parent.parent / "results" / "reference"
UNFINISHED = REFERENCE.with_name(".unfinished")
TASKS = ("support-desk", "multiverse-math", "email-extraction", "docs-qa", "guardrails")
_GRANITE_PROMPT = {"strategy": "native", "shots": 0}
ENTRANTS: tuple[dict[str, Any], ...] = (
    {"model": "smollm2-135m", "precision": "fp32"},
    {"model": "smollm2-360m", "precision": "fp32"},
    {"model": "granite-4.0-350m", "precision": "fp32", **_GRANITE_PROMPT},
    {"model": os.environ.get("GGUF", "granite-4.0-350m-Q4_K_M.gguf"), **_GRANITE_PROMPT},
    {"model": "smollm2-1.7b", "precision": "fp32"},
    {"model": "smollm3-3b", "precision": "fp32", "thinking": 0},
)


def wanted() -> list[dict[str, Any]]:
    return [{**entrant, "task": task, **cases_at(DEPTH, registry[task])} for task in TASKS for entrant in ENTRANTS]


def has_current_task(run: Run) -> bool:
    return BUILT_IN.get(run.info.task_version, run.info.task_version) == play_version(registry[run.info.task])


def is_current(run: Run) -> bool:
    """A run that the new examples make no difference to need not be made again for them."""
    return has_current_task(run) and run.info.newest_prompt_revision == PROMPT_REVISION


def find(runs: Iterable[Run], settings: dict[str, Any]) -> Run | None:
    def anywhere(given: dict[str, Any]) -> dict[str, Any]:
        return given | {"model": Path(given["model"]).name}

    alike = (run for run in runs if anywhere(run.info.settings.given()) == anywhere(settings))
    return next(filter(is_current, alike), None)


def make(settings: dict[str, Any]) -> None:
    if find(Results(REFERENCE).scan()[0], settings):
        return
    begun = find(Results(UNFINISHED).scan()[0], settings)
    arguments = ["resume", begun.id] if begun else shlex.split(command_line(settings))[1:]
    subprocess.run([sys.executable, "-m", "toolboard", *arguments, "--results", UNFINISHED], check=True)
    done = find(Results(UNFINISHED).scan()[0], settings)
    assert done
    copy_run(done, REFERENCE)
    shutil.rmtree(done.folder.path)


if __name__ == "__main__":
    for each in wanted():
        make(each)
