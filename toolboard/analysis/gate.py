"""A check for CI: is this run incomplete, too low, or significantly worse than its baseline? Ungraded episodes count
against it."""

import math
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from toolboard.analysis.comparison import Comparison, compare
from toolboard.analysis.judges import doubts_about, judge_of, mixed_warning
from toolboard.analysis.metrics import Metric, case_values, metric_of
from toolboard.analysis.paired import difference
from toolboard.analysis.ungraded import extremes, graded_of
from toolboard.errors import InputError
from toolboard.store.run import Run
from toolboard.text import printable


@dataclass(frozen=True)
class Gate:
    checks: dict[str, str | None]
    """Why each failed, or None where it passed."""
    comparison: Comparison | None
    regressed: dict[str, str]
    """The cases that the baseline did better on, each with the reason."""
    graded: tuple[int, int]
    """How many of the run's episodes have the score, and how many should."""
    warnings: list[str]

    @property
    def passed(self) -> bool:
        return not any(self.checks.values())

    def report(self) -> dict[str, Any]:
        reasons = [reason for reason in self.checks.values() if reason]
        compared = self.comparison.report() if self.comparison else {}
        counts = {"graded": self.graded[0], "total": self.graded[1], "warnings": self.warnings}
        return {**compared, "passed": self.passed, "reasons": reasons, "regressed": list(self.regressed), **counts}

    def junit(self) -> str:
        """The checks are the tests. A case that regressed is listed, but is no failure alone: it may be chance."""
        failures = sum(map(bool, self.checks.values()))
        suite = ElementTree.Element(
            "testsuite", name="toolboard gate", tests=str(len(self.checks)), failures=str(failures)
        )
        listing = printable("\n".join(f"{case}: {reason}" for case, reason in self.regressed.items()))
        for name, reason in self.checks.items():
            test = ElementTree.SubElement(suite, "testcase", classname="toolboard.gate", name=name)
            if reason:
                ElementTree.SubElement(test, "failure", message=printable(reason)).text = listing
        ElementTree.SubElement(suite, "system-out").text = listing
        return ElementTree.tostring(suite, encoding="unicode", xml_declaration=False)


def gate(run: Run, baseline: Run | None, metric: str = "correct", min_score: float | None = None) -> Gate:
    if baseline is None and min_score is None:
        raise InputError("The gate has nothing to check; give it a --baseline, a --min-score or both.")
    measure = metric_of(metric, [run])
    least, most = (0, 1) if metric == "correct" else (-math.inf, math.inf)
    if min_score is not None and not (measure.better == "higher" and least <= min_score <= most):
        raise InputError(
            "--min-score needs a score where higher is better. For `correct`, give a share between 0 and 1, "
            "such as 0.8."
        )
    graded = graded_of(run, metric)
    warnings = list(dict.fromkeys(filter(None, (doubts_about(each, metric) for each in (run, baseline) if each))))
    if not run.complete:
        reason = f"Only {len(run.summary.case_ids)} of {run.total} episodes are scored."
        return Gate({"complete": reason}, None, {}, (graded[0], run.total), warnings)
    checks: dict[str, str | None] = {"complete": None}
    if (judge := judge_of(run, metric)) and not judge.beats_chance:
        checks["a judge that beats chance"] = f"{judge.model} is no better than chance, so {metric} shows nothing."
    if min_score is not None:
        checks["minimum score"] = _too_low(run, measure, min_score)
    if baseline is None:
        return Gate(checks, None, {}, graded, warnings)
    comparison = compare(run, baseline, metric)
    checks["no worse than the baseline"] = _worse(comparison)
    warnings += filter(None, [comparison.pairing])
    worst_last = sorted(run.episodes(), key=lambda episode: -measure.merit(episode.scores.get(metric) or 0))
    reasons = {episode.case_id: episode.explanations.get(metric, "") for episode in worst_last}
    return Gate(checks, comparison, {case: reasons[case] for case in comparison.only_second}, graded, warnings)


def _too_low(run: Run, measure: Metric, min_score: float) -> str | None:
    metric = measure.name
    if not (values := case_values(run, metric)):
        raise InputError(f"Run {run.id} has no score {metric!r}; choose from {', '.join(run.metrics)}.")
    graded, total = graded_of(run, metric)
    if graded == total:
        score, basis = sum(values.values()) / len(values), ""
    elif measure.is_share:
        score, basis = extremes([run], metric)[1].mean(), f" with {graded}/{total} graded and the rest taken as 0"
    else:
        return (
            f"Only {graded}/{total} episodes are graded, and {metric} has no worst value to assume for the rest; "
            "grade them first."
        )
    return f"{metric} is {score:.3g}{basis}, under {min_score:g}." if score < min_score - 1e-12 else None


def _worse(comparison: Comparison) -> str | None:
    runs, measure = comparison.runs, comparison.measure
    if not comparison.is_comparable:
        return mixed_warning(measure.name)
    if comparison.gap.significant and not comparison.first_leads:
        return comparison.sentence
    sizes = [(run.whole or run).case_count for run in runs]
    if 2 * runs[0].case_count <= min(sizes):
        return f"{comparison.pairing} That leaves most of both unchecked; run the baseline on the same cases."
    counts = [graded_of(run, measure.name, runs) for run in runs]
    if all(graded == total for graded, total in counts):
        return None
    told = "Only {}/{} of the run's episodes and {}/{} of the baseline's are graded".format(*counts[0], *counts[1])
    if not measure.is_share:
        return f"{told}, and {measure.name} has no worst value to assume for the rest; grade them first."
    _, low, high = extremes(runs, measure.name)
    gap = difference([low[0] - high[1] if measure.better == "higher" else low[1] - high[0]])
    if gap.significant and gap.value < 0:
        return f"{told}. With the rest counted against the run, it is {-100 * gap.value:.0f} points worse."
    return None
