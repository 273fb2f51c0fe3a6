"""The semantic grader: a logistic regression on word overlap and entailment. `scripts/fit_grader.py` fits it."""

import json
import math
import threading
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

from toolboard.errors import ToolboardError, describe
from toolboard.llm.entailment import MODEL, REVISION, Entailment, load_entailment
from toolboard.records import fingerprint
from toolboard.scoring.likeness import compare
from toolboard.scoring.text_answers import Meaning
from toolboard.threads import abandonable

WEIGHTS = Path(__file__).with_name("meaning.json")

_loading = threading.Lock()
_loaded: list[Entailment] = []


@cache
def identity() -> str:
    """Of the model and the weights. It needs neither torch nor a download."""
    return f"{MODEL}@{REVISION}/{fingerprint(_weights())}"


def open_meaning(report: Callable[[str], None], download: bool) -> Meaning:
    """The model is loaded once, and then kept."""
    if not _loaded:
        abandonable(partial(_load, download), report, cancel=None)
    return partial(chance_of_right, _loaded[0])


def chance_of_right(entailment: Entailment, answer: str, references: Sequence[str], question: str) -> float:
    features, weights = compare(answer, references, question).weighed(entailment), _weights()
    odds = weights["bias"] + sum(weights[name] * value for name, value in features.items())
    return 1 / (1 + math.exp(-odds))


def _load(download: bool, report: Callable[[str], None]) -> None:
    report("Preparing the grader")
    with _loading:
        try:
            if not _loaded:
                _loaded.append(load_entailment(report, download))
        except Exception as error:
            raise ToolboardError(
                f"Free text is graded by a local model, which cannot be loaded: {describe(error).rstrip('.')}. "
                "To grade by rules alone, use --grader rules."
            ) from error


@cache
def _weights() -> dict[str, float]:
    return dict(json.loads(WEIGHTS.read_bytes())["weights"])
