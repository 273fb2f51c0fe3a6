"""A name and a colour for each entrant. The name holds what sets it apart from the default, and from its twins."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath
from urllib.parse import urlsplit

from toolboard.records import Entrant
from toolboard.store.run import Run
from toolboard.text import excerpt

# Mid-tones, which read on both light and dark.
PALETTE = (
    *("#3b82f6", "#f59e0b", "#10b981", "#ec4899", "#8b5cf6", "#06b6d4", "#ef4444", "#84cc16"),
    *("#a16207", "#64748b", "#d946ef", "#0f766e"),
)

_WAITING = "#94a3b8"
_NAMED_ABOVE = {
    *("model", "revision", "endpoint", "precision", "strategy", "agent", "system_prompt", "shots", "constrained"),
    *("thinking", "temperature", "max_tokens", "max_steps", "prompt_revision", "name", "target"),
    *("quantisation", "projector", "disguise", "examples"),
}
"""Any other setting is shown with its name and its value."""


@dataclass(frozen=True)
class Badge:
    id: str
    label: str
    colour: str
    entrant: Entrant


def badges(runs: Sequence[Run]) -> dict[str, Badge]:
    """By entrant id. Colours go by first appearance, so a new entrant changes nobody else's."""
    begun = sorted((run for run in runs if run.info.began), key=lambda run: run.info.created)
    # A run that is only queued has no settled entrant yet, so it changes nobody's name.
    waiting = {
        run.entrant_id: Badge(run.entrant_id, _label(run.info.entrant, False, 0), _WAITING, run.info.entrant)
        for run in runs
        if not run.info.began
    }
    entrants = {run.entrant_id: run.info.entrant for run in begun}
    precisions = defaultdict(set)
    for entrant in entrants.values():
        precisions[entrant.model].add(entrant.precision)
    in_files = {entrant.lineage for entrant in entrants.values() if entrant.quantisation}
    prompts = list({entrant.system_prompt for entrant in entrants.values() if entrant.system_prompt})
    alike = len(os.path.commonprefix([prompt.split() for prompt in prompts])) if len(prompts) > 1 else 0  # noqa: RUF071
    labels = {
        key: _label(entrant, len(precisions[entrant.model]) > 1 or entrant.lineage in in_files, alike)
        for key, entrant in entrants.items()
    }
    newest = max((entrant.prompt_revision for entrant in entrants.values()), default=0)
    for key in {run.entrant_id for run in begun if run.info.depends_on_prompt_revision}:
        if entrants[key].prompt_revision < newest:
            labels[key] += " · earlier prompt"
    labels = _with_folders(labels, begun)
    counts = Counter(labels.values())
    for key, file in {run.entrant_id: short_name(run.info.settings.model) for run in begun}.items():
        entrant = entrants[key]
        if entrant.quantisation and not entrant.name and (counts[labels[key]] > 1 or _is_variant(file, entrant)):
            labels[key] += f" · {file}"
    counts = Counter(labels.values())
    return waiting | {
        key: Badge(
            key, labels[key] + f" · {key[:5]}" * (counts[labels[key]] > 1), PALETTE[index % len(PALETTE)], entrant
        )
        for index, (key, entrant) in enumerate(entrants.items())
    }


def short_name(model: str) -> str:
    return re.split(r"[/\\]", model.rstrip("/\\"))[-1].removesuffix("-Instruct").removesuffix("-instruct")


def _with_folders(labels: dict[str, str], runs: Sequence[Run]) -> dict[str, str]:
    """Models or logs of one name are told apart by their owner or their folder, where that differs."""
    counts = Counter(labels.values())
    paths = {run.entrant_id: run.info.settings.cases if run.info.is_log else run.info.entrant.model for run in runs}
    folders = {key: PureWindowsPath(paths[key] or "").parent.name for key in labels if counts[labels[key]] > 1}
    distinct = Counter(label for label, _ in {(labels[key], folder) for key, folder in folders.items()})
    return labels | {
        key: f"{labels[key]} · {folder}" for key, folder in folders.items() if folder and distinct[labels[key]] > 1
    }


def _is_variant(file: str, entrant: Entrant) -> bool:
    """A UD-Q4_K_XL file calls itself Q4_K_M, and a verdict that said only that would have another file shipped."""
    return any(tag.upper() != entrant.quantisation for tag in re.findall(r"(?i)(?:UD-)?[IT]?Q\d_\w+", file))


def _label(entrant: Entrant, with_precision: bool, words_alike: int) -> str:
    """A prompt is shown from the word at which the prompts begin to differ, or whole if it ends before that."""
    changed, prompt = entrant.given(), entrant.system_prompt or ""
    if words_alike and (rest := prompt.split()[words_alike:]):
        prompt = "…" + " ".join(rest)
    parts = [
        entrant.name or short_name(entrant.model),
        entrant.endpoint and not entrant.name and urlsplit(entrant.endpoint).netloc,
        (with_precision or entrant.precision in ("int8", "nf4")) and entrant.precision,
        entrant.quantisation,
        entrant.projector and f"projector {entrant.projector.partition('@')[0]}",
        entrant.agent.partition("@")[0] if entrant.agent else changed.get("strategy"),
        prompt and f"prompt {excerpt(prompt, 24)}",
        "shots" in changed and not entrant.agent and f"{entrant.shots}-shot",
        entrant.constrained and "constrained",
        entrant.thinking is not None and (f"thinks {entrant.thinking}" if entrant.thinking else "no thinking"),
        entrant.temperature and f"T {entrant.temperature:g}",
        "max_tokens" in changed and f"{entrant.max_tokens} tokens",
        entrant.max_steps and f"{entrant.max_steps} steps",
        entrant.examples and f"examples {entrant.examples[:5]}",
        *(f"{name.replace('_', ' ')} {value}" for name, value in changed.items() if name not in _NAMED_ABOVE),
    ]
    return " · ".join(str(part) for part in parts if part)
