"""Makes the reference runs that are missing, or whose task or prompt has changed: `make reference`.

Each run has a process of its own, so that its peak memory is its own. Interrupt it at any time: it resumes. To make
a run again, delete its folder.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from toolboard import registry
from toolboard.planning.commands import command_line
from toolboard.records.prompts import PROMPT_REVISION
from toolboard.sharing.redaction import copy_run
from toolboard.store.format_1 import BUILT_IN
from toolboard.store.results import Results
from toolboard.store.run import Run
from toolboard.tasks.versions import play_version

REFERENCE = Path(__file__).resolve().parent.parent / "results" / "reference"
UNFINISHED = REFERENCE.with_name(".unfinished")
CORE = ("multiverse-math", "typewriter-1", "relational-data", "email-extraction", "docs-qa")
OTHERS = ("typewriter-26", "chat-extraction", "report-qa", "guardrails")


def wanted() -> list[dict[str, Any]]:
    runs = [{"model": "smollm2-1.7b", "task": task} for task in CORE]
    runs += [{"model": model, "task": task} for model in ("smollm2-360m", "smollm2-135m") for task in CORE + OTHERS]
    runs += [
        {"model": "smollm2-360m", "task": CORE[0], **change}
        for change in ({"strategy": "native"}, {"precision": "nf4"})
    ]
    limits = {name: {"limit": 20} if len(task.cases) > 21 else {} for name, task in registry.items()}
    return [{"precision": "fp32", **run, **limits[run["task"]]} for run in runs]


def has_current_task(run: Run) -> bool:
    return BUILT_IN.get(run.info.task_version, run.info.task_version) == play_version(registry[run.info.task])


def is_current(run: Run) -> bool:
    """A run that the new examples make no difference to need not be made again for them."""
    return has_current_task(run) and run.info.newest_prompt_revision == PROMPT_REVISION


def find(folder: Path, settings: dict[str, Any]) -> Run | None:
    return next((run for run in Results(folder).scan()[0] if run.info.settings.given() == settings), None)


def make(settings: dict[str, Any]) -> None:
    old, begun = find(REFERENCE, settings), find(UNFINISHED, settings)
    if old and is_current(old):
        return
    arguments = ["resume", begun.id] if begun and is_current(begun) else command_line(settings).split()[1:]
    subprocess.run([sys.executable, "-m", "toolboard", *arguments, "--results", UNFINISHED], check=True)
    done = find(UNFINISHED, settings)
    assert done
    copy_run(done, REFERENCE)
    for run in filter(None, (old, done)):
        shutil.rmtree(run.folder.path)


if __name__ == "__main__":
    for each in wanted():
        make(each)
