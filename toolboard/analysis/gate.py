"""A check for CI: is this run incomplete, too low, or significantly worse than its baseline?"""

from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from toolboard.analysis.comparison import Comparison, compare
from toolboard.analysis.metrics import case_values, metric_of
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

    @property
    def passed(self) -> bool:
        return not any(self.checks.values())

    def report(self) -> dict[str, Any]:
        reasons = [reason for reason in self.checks.values() if reason]
        compared = self.comparison.report() if self.comparison else {}
        return {**compared, "passed": self.passed, "reasons": reasons, "regressed": list(self.regressed)}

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
    if min_score is not None and (measure.better != "higher" or (metric == "correct" and not 0 <= min_score <= 1)):
        raise InputError("--min-score is a share between 0 and 1, such as 0.8, of a score of which more is better.")
    if not run.complete:
        return Gate({"complete": f"Only {len(run.summary.case_ids)} of {run.total} episodes are scored."}, None, {})
    checks: dict[str, str | None] = {"complete": None}
    if min_score is not None:
        if not (values := case_values(run, metric)):
            raise InputError(f"Run {run.id} has no score {metric!r}; choose from {', '.join(run.metrics)}.")
        score = sum(values.values()) / len(values)
        checks["minimum score"] = (
            f"{metric} is {score:.3g}, under {min_score:g}." if score < min_score - 1e-12 else None
        )
    if baseline is None:
        return Gate(checks, None, {})
    comparison = compare(run, baseline, metric)
    checks["no worse than the baseline"] = (
        comparison.sentence if comparison.gap.significant and not comparison.first_leads else None
    )
    worst_last = sorted(run.episodes(), key=lambda episode: -measure.merit(episode.scores.get(metric) or 0))
    reasons = {episode.case_id: episode.explanations.get(metric, "") for episode in worst_last}
    return Gate(checks, comparison, {case: reasons[case] for case in comparison.only_second})
