"""How far a run's judge and rules can be trusted, in words."""

from collections import Counter
from collections.abc import Iterable

from toolboard.analysis.intervals import wilson
from toolboard.analysis.metrics import OVER_TRIALS, case_values, source_of
from toolboard.records import JudgeReport
from toolboard.store.run import Run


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


def judge_of(run: Run, metric: str) -> JudgeReport | None:
    is_rubric_part = metric in ("judge_accuracy", "judge_comprehensiveness", "judge_context_precision")
    return run.info.judges.get(metric) or (run.info.judges.get("judge_rubric") if is_rubric_part else None)


def judge_warning(run: Run, metric: str) -> str:
    if (report := judge_of(run, metric)) is None:
        is_lost = metric.startswith("judge_") and any(metric in note for note in run.info.unfinished)
        return f"It is not known which judge gave {metric}, or how well it measured." if is_lost else ""
    doubts = ["is no better than chance"] * (not report.beats_chance) + ["judged itself"] * report.judged_itself
    return f"The judge, {report.model}, {' and '.join(doubts)}." if doubts else ""


def doubts_about(run: Run, metric: str) -> str:
    """Whatever makes that score of the run less than it seems."""
    doubts = [judge_warning(run, metric)]
    if source_of(metric) in run.summary.scorers:
        doubts += [f"Run {run.id}: {note}" for note in run.info.unfinished]
    elif run.summary.outdated:
        doubts.append(f"Run {run.id}: {run.summary.outdated}")
    return " ".join(filter(None, doubts))


def has_mixed_scorers(runs: Iterable[Run], metric: str) -> bool:
    """Within any one column. The runs of a column must be cut down to the same cases."""
    scorers = {(run.column, measure_of(run, metric)) for run in runs if case_values(run, metric)}
    return len(scorers) > len({column for column, _ in scorers})


def measure_of(run: Run, metric: str) -> object:
    """Scores are comparable only where this is the same."""
    return run.summary.scorer_of(metric), metric in OVER_TRIALS and run.info.settings.trials


def differing_keys(runs: Iterable[Run]) -> int:
    """On how many of their cases. Logs and reference runs keep their own keys, while other runs share the newest."""
    distinct = {(run.summary.case_list, run.summary.key_list): run for run in runs}
    keys = {pair for run in distinct.values() for pair in run.summary.keys.items()}
    return sum(count > 1 for count in Counter(case for case, _ in keys).values())


def mixed_warning(metric: str) -> str:
    if metric in OVER_TRIALS:
        return f"The {metric} scores come from different numbers of trials or graders, and are not comparable."
    who = "judges" if metric.startswith("judge_") else "graders or evaluators"
    return f"The {metric} scores come from different {who}, and are not comparable; rescore the runs with the same one."


def _share(count: int, total: int) -> str:
    interval = wilson(count / total, total)
    return f"{count} of {total} (95%: {interval.low:.0%} to {interval.high:.0%})"
