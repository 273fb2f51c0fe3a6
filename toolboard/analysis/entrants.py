"""A name and a colour for each entrant. The name holds what sets it apart from the default, and from its twins."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from toolboard.records import Entrant
from toolboard.store.results import Run
from toolboard.text import excerpt

# Mid-tones, which read on both light and dark.
PALETTE = (
    *("#3b82f6", "#f59e0b", "#10b981", "#ec4899", "#8b5cf6", "#06b6d4", "#ef4444", "#84cc16"),
    *("#a16207", "#64748b", "#d946ef", "#0f766e"),
)


@dataclass(frozen=True)
class Badge:
    id: str
    label: str
    colour: str
    entrant: Entrant


def badges(runs: Sequence[Run]) -> dict[str, Badge]:
    """By entrant id. Colours go by first appearance, so a new entrant changes nobody else's."""
    entrants = {run.entrant_id: run.info.entrant for run in sorted(runs, key=lambda run: run.info.created)}
    precisions = defaultdict(set)
    for entrant in entrants.values():
        precisions[entrant.model].add(entrant.precision)
    prompts = list({entrant.system_prompt for entrant in entrants.values() if entrant.system_prompt})
    alike = len(os.path.commonprefix([prompt.split() for prompt in prompts])) if len(prompts) > 1 else 0  # noqa: RUF071
    labels = {key: _label(entrant, len(precisions[entrant.model]) > 1, alike) for key, entrant in entrants.items()}
    counts = Counter(labels.values())
    return {
        key: Badge(
            key, labels[key] + f" · {key[:5]}" * (counts[labels[key]] > 1), PALETTE[index % len(PALETTE)], entrant
        )
        for index, (key, entrant) in enumerate(entrants.items())
    }


def short_name(model: str) -> str:
    return re.split(r"[/\\]", model.rstrip("/\\"))[-1].removesuffix("-Instruct").removesuffix("-instruct")


def _label(entrant: Entrant, with_precision: bool, words_alike: int) -> str:
    """A prompt is shown from the word at which the prompts begin to differ, or whole if it ends before that."""
    changed, prompt = entrant.given(), entrant.system_prompt or ""
    if words_alike and (rest := prompt.split()[words_alike:]):
        prompt = "…" + " ".join(rest)
    parts = [
        short_name(entrant.model),
        entrant.endpoint and urlsplit(entrant.endpoint).netloc,
        (with_precision or entrant.precision in ("int8", "nf4")) and entrant.precision,
        entrant.agent.partition("@")[0] if entrant.agent else changed.get("strategy"),
        prompt and f"prompt {excerpt(prompt, 24)}",
        "shots" in changed and not entrant.agent and f"{entrant.shots}-shot",
        entrant.constrained and "constrained",
        entrant.thinking is not None and (f"thinks {entrant.thinking}" if entrant.thinking else "no thinking"),
        entrant.temperature and f"T {entrant.temperature:g}",
        "max_tokens" in changed and f"{entrant.max_tokens} tokens",
        entrant.max_steps and f"{entrant.max_steps} steps",
    ]
    return " · ".join(str(part) for part in parts if part)
