"""Fits the semantic grader's weights: `python -m scripts.fit_grader FILE... [--cache FILE]`.

The files are labelled answers, as `perf.agreement` reads them. Only the answers that the rules leave to the semantic
grader count, and none to a question that `perf.agreement --held-out` measures on.
"""

import argparse
import functools
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from perf.agreement import Labelled, is_held_out, read_labelled
from toolboard.llm.entailment import load_entailment
from toolboard.scoring.likeness import Likeness, compare
from toolboard.scoring.meaning import WEIGHTS
from toolboard.scoring.rules import grade_reference

PENALTY = 1.0
SMALLEST_FILE = 600
"""A file with fewer answers is weighed as if it had this many, so that it is not drowned out."""


def left_to_meaning(row: Labelled) -> Likeness | None:
    asked = []

    def note(answer: str, references: Sequence[str], question: str) -> float:
        asked.append(compare(answer, references, question))
        return 0

    passed = grade_reference(row.case, row.episode.output, note).value
    return asked[0] if asked and not passed else None


def features_of(likenesses: list[Likeness], cache: Path | None) -> list[dict[str, float]]:
    known = json.loads(cache.read_bytes()) if cache and cache.exists() else {}
    model = functools.cache(lambda: load_entailment(print, download=True))

    def entailment(premise: str, hypothesis: str) -> tuple[float, float]:
        if (key := f"{premise}\n{hypothesis}") not in known:
            known[key] = model()(premise, hypothesis)
        return known[key][0], known[key][1]

    features = [each.weighed(entailment) for each in likenesses]
    if cache:
        cache.write_text(json.dumps(known), encoding="utf-8")
    return features


def fit(features: list[dict[str, float]], right: list[bool], counts: list[float]) -> dict[str, float]:
    """Logistic regression with a penalty on the squares of the weights, the bias apart."""
    table = np.array([[1, *each.values()] for each in features])
    labels, count = np.array(right), np.array(counts)
    penalties = np.array([0] + [PENALTY] * len(features[0]))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = table @ weights
        value = count @ (np.logaddexp(0, odds) - labels * odds) + penalties @ weights**2 / 2
        return value, table.T @ (count * (expit(odds) - labels)) + penalties * weights

    weights = minimize(loss, np.zeros(len(penalties)), jac=True, method="L-BFGS-B", tol=1e-12).x
    return {name: round(float(weight), 3) for name, weight in zip(["bias", *features[0]], weights, strict=True)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.fit_grader", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--cache", type=Path, help="a file that keeps the model's outputs for the next fit")
    options = parser.parse_args()
    likenesses, right, counts, fitted_on = [], [], [], {}
    for path in options.files:
        rows = [row for row in read_labelled(path) if not is_held_out(row.case.question)]
        left = [(likeness, row.right) for row in rows if (likeness := left_to_meaning(row))]
        likenesses += [likeness for likeness, _ in left]
        right += [label for _, label in left]
        counts += [max(1.0, SMALLEST_FILE / len(left)) for _ in left]
        fitted_on[path.name] = len(left)
    features = features_of(likenesses, options.cache)
    fitted = {"credit": "See NOTICE.md.", "fitted on": fitted_on, "weights": fit(features, right, counts)}
    WEIGHTS.write_text(json.dumps(fitted, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
