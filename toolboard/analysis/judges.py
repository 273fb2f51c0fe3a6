"""How far a run's judge and rules can be trusted, in words."""

from toolboard.analysis.intervals import wilson
from toolboard.records import JudgeReport
from toolboard.store.results import Run


def describe_judge(score: str, report: JudgeReport) -> str:
    doubts = " It is no better than chance." * (not report.beats_chance) + " It judged itself." * report.judged_itself
    return (
        f"{score}: tried on {report.tried_on}, {report.model} passed {_share(report.passed_right, report.right)} right "
        f"answers and failed {_share(report.failed_wrong, report.wrong)} wrong ones.{doubts}"
    )


def describe_agreement(run: Run) -> str | None:
    """With the user's own marks."""
    graders = {"correct": "the rules", **{name: name for name in run.info.judges}}
    counts = {label: run.summary.agreement(name) for name, label in graders.items() if name in run.summary.scores}
    parts = [f"with {label} on {_share(*count)}" for label, count in counts.items() if count[1]]
    return f"Your marks agree {', and '.join(parts)}." if parts else None


def judge_warning(run: Run, metric: str) -> str:
    is_rubric_part = metric in ("judge_accuracy", "judge_comprehensiveness", "judge_context_precision")
    report = run.info.judges.get(metric) or (run.info.judges.get("judge_rubric") if is_rubric_part else None)
    if report is None:
        return ""
    doubts = ["is no better than chance"] * (not report.beats_chance) + ["judged itself"] * report.judged_itself
    return f"The judge, {report.model}, {' and '.join(doubts)}." if doubts else ""


def _share(count: int, total: int) -> str:
    interval = wilson(count / total, total)
    return f"{count} of {total} (95%: {interval.low:.0%} to {interval.high:.0%})"
