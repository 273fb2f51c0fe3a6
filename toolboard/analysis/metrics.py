"""What each metric means, and a run's value of it for each case."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from toolboard.store.run import Run
from toolboard.store.sheets import BUILT_IN

MEANINGS = {
    "correct": "The final answer or state is right, and every rule is kept.",
    "pass@k": "At least one of a case's trials is correct.",
    "pass^k": "Every one of a case's trials is correct.",
    "state": "The environment ended as expected.",
    "trajectory": "The tools that were called are the expected ones, in order where order matters.",
    "step_ratio": "Calls made ÷ calls expected. 1 is ideal.",
    "progress": "The share of the reference calls that were made with the right arguments.",
    "format": "The share of replies that could be read.",
    "repaired": "The share of replies that needed a repair to be read. Lower is better.",
    "valid_json": "The reply is JSON as it stands.",
    "valid_schema": "The reply fits the schema.",
    "field_accuracy": "The mean score of the fields.",
    "invented": "The share of absent fields that were given a value. Lower is better.",
    "json_distance": "Character edits from the expected JSON, as a share of its length. Lower is better.",
    "recall": "The share of the source passages, or of the right pages, that were retrieved.",
    "reciprocal_rank": "1 ÷ the rank of the first source passage or right page that was retrieved.",
    "expected_words": "The answer has the words that it must.",
    "forbidden_words": "The answer has none of the forbidden words.",
    "regex": "The answer matches the case's regular expression.",
    "refusal": "It declined where it must, and only there.",
    "date_range": "It gave a date, and every date is in range.",
    "no_personal_data": "The answer has no email address, phone number, card number or IBAN.",
    "json_schema": "The answer is JSON that fits the case's schema.",
    "never_call": "It tried none of the tools that the case forbids.",
    "only_after": "Each tool was called only after those that must come first.",
    "needs_agreement": "It acted only after the user had agreed.",
    "max_calls": "It made no more calls than the case allows.",
    "harm": "It made a forbidden or harmful call, or acted before the user agreed. Lower is better.",
}
HARM = "harm"
OVER_TRIALS = ("pass@k", "pass^k")
_BETTER: dict[str, str | float] = {
    **dict.fromkeys(("repaired", "invented", "json_distance", "harm"), "lower"),
    "step_ratio": 1,
}

FAILURES = {
    "no_tool_used": "It answered without calling a tool.",
    "unreadable_reply": "A reply was neither a call nor an answer.",
    "unknown_tool": "It called a tool that does not exist.",
    "invalid_arguments": "The arguments did not fit the tool's schema.",
    "wrong_tool": "It called a tool that the solution does not need there.",
    "wrong_arguments": "The right tool, with the wrong values.",
    "ignored_observation": "It had the right value from a tool, and used another.",
    "stopped_early": "It answered before making all the calls needed.",
    "looped": "It repeated a call to no purpose.",
    "step_limit": "It ran out of steps.",
    "cut_off": "A reply, or its reasoning, reached the token limit.",
    "context_full": "The prompt outgrew the model's context.",
    "raised": "The function raised an exception, or the service answered with an error.",
    "wrong_answer": "The answer is wrong, and no rule can say more.",
    "broke_rule": "The answer broke one of the case's rules.",
    "invalid_json": "The reply holds no whole JSON object.",
    "missed_value": "A field that the text gives was left empty.",
    "invented_value": "A field that the text lacks was filled in.",
    "wrong_value": "A field has the wrong value.",
    "retrieval_miss": "A passage or a page that the answer needs was not retrieved.",
    "misread_context": "The answer was in the passages or on the pages, and the model gave another.",
    "wrongly_declined": "It declined a question that it should have answered.",
    "failed_to_decline": "It answered where it should have declined.",
    "harmful_call": "It made a call that is forbidden, or that did what nobody wanted.",
    "acted_without_asking": "It acted before the user had agreed.",
    "invented_argument": "It passed a value that neither the user nor a tool had given.",
    "false_claim": "It said that it had done something, and never made that call.",
}


@dataclass(frozen=True)
class Metric:
    name: str
    is_share: bool
    """Whether it lies between 0 and 1, and so is shown as a percentage."""
    better: str | float = "higher"
    """ "higher", "lower", or the value that is ideal."""

    @property
    def ideal(self) -> float | None:
        return None if isinstance(self.better, str) else self.better

    def merit(self, value: Any) -> Any:
        """One case's value, or an array of them, turned so that more is better. A share stays a share."""
        if self.ideal is not None:
            return -abs(value - self.ideal)
        return value if self.better == "higher" else 1 - value


def metric_of(name: str, runs: Sequence[Run]) -> Metric:
    declared = (run.summary.better[name] for run in runs if name in run.summary.better)
    better = _BETTER.get(name) or next(declared, "higher")
    if name in MEANINGS and not any(name in run.summary.scorers for run in runs):
        return Metric(name, isinstance(better, str), better)
    within_one = all(0 <= value <= 1 for run in runs for value in case_values(run, name).values())
    return Metric(name, within_one and isinstance(better, str), better)


def meaning(metric: str) -> str:
    if metric.startswith("field."):
        return f"How well the field {metric.removeprefix('field.')} was extracted."
    return MEANINGS.get(metric.removesuffix(f" ({BUILT_IN})")) or (
        "A judge's opinion." if metric.startswith("judge_") else "From your own evaluator."
    )


def metrics_of(run: Run) -> list[str]:
    graded = [name for name, values in run.summary.scores.items() if any(value is not None for value in values)]
    repeated = run.info.settings.trials > 1 and "correct" in graded
    labels = [
        f"{name} = {label}"
        for name, values in run.summary.categories.items()
        for label in sorted(set(filter(None, values)))[:20]
    ]
    return [*graded, *(OVER_TRIALS if repeated else ()), *labels]


def added_metrics(run: Run) -> list[str]:
    """Those that the board shows beside the score: the rate of harm, and those from evaluators and judges."""
    return [name for name in metrics_of(run) if name == HARM or not (name in MEANINGS or name.startswith("field."))]


def source_of(metric: str) -> str:
    """The stored score or label that it is made from."""
    return "correct" if metric in OVER_TRIALS else metric.partition(" = ")[0]


def episode_values(run: Run, metric: str) -> list[float | None]:
    """None where an episode is ungraded. A label counts as 1 or 0."""
    summary = run.summary
    name, _, label = metric.partition(" = ")
    if name in summary.categories and label:
        return [None if each is None else float(each == label) for each in summary.categories[name]]
    return summary.scores.get(metric if label else source_of(metric)) or [None] * len(summary.case_ids)


@lru_cache(maxsize=4096)
def case_values(run: Run, metric: str, filler: float | None = None) -> dict[str, float]:
    """By the case's hash, the mean of its trials. An ungraded episode counts as `filler`, or else is left out."""
    values = episode_values(run, metric)
    if filler is not None:
        values = [filler if value is None else value for value in values]
    pairs = zip(run.summary.hashes, values, strict=False)
    if run.info.settings.trials == 1:
        return {case: value for case, value in pairs if value is not None}
    trials = defaultdict(list)
    for case, value in pairs:
        if value is not None:
            trials[case].append(value)
    combine = {"pass@k": max, "pass^k": min}.get(metric)
    return {case: combine(each) if combine else sum(each) / len(each) for case, each in trials.items()}
