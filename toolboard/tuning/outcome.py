"""What a tuning found. It rests on the held-out runs alone: a development score is picked for being high."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from toolboard.analysis.comparison import Comparison, compare
from toolboard.analysis.figures import number
from toolboard.analysis.metrics import case_values
from toolboard.analysis.paired import ALPHA
from toolboard.errors import ToolboardError
from toolboard.records import Record
from toolboard.store.run import Run
from toolboard.text import counted

_LEAST_SCORED = 0.8
"""Of the held-out cases. With fewer, what is left may be the easy ones."""


class Outcome(Record):
    """The line that `--json` prints."""

    tuning: str
    baseline: str
    best: str
    """Both are runs on the held-out cases. They are one run if nothing beat the baseline in the search."""
    difference: float
    """The winner's score minus the baseline's."""
    p_value: float
    command: str
    improved: bool
    interval: tuple[float | None, float | None]
    metric: str
    baseline_score: float
    best_score: float
    cases: int
    episodes: int
    """All that were played, the held-out ones too."""
    winner: str
    verdict: str
    notes: list[str]
    file: str
    prompt: str


def conclude(best: Run, baseline: Run, metric: str, earlier: int, among: Sequence[Run]) -> dict[str, object]:
    """The fields of an `Outcome` that come from the paired test. `earlier` tunings were tested on these cases too."""
    scored = _scored(best) & _scored(baseline)
    if len(scored) < _LEAST_SCORED * baseline.case_count:
        raise ToolboardError(
            f"Only {len(scored)} of the {baseline.case_count} held-out cases could be scored. "
            f"{best.error or baseline.error}"
        )
    pair = compare(best.on(scored), baseline.on(scored), metric, among)
    gap, scores = pair.gap, [fmean(each) for each in zip(*pair.values.values(), strict=True)]
    notes = [note for note in pair.caveats if note != pair.pairing]
    if unscored := baseline.case_count - len(scored):
        notes.append(f"{unscored} held-out cases could not be scored, and are left out for both.")
        notes += _with_the_winner_s_faults(best, baseline, pair)
    if earlier:
        notes.append(
            f"{reuse_warning(earlier)} Allowing for that, trust a gain only if p is under {ALPHA / (earlier + 1):.2g}."
        )
    return {
        "baseline": baseline.id,
        "best": best.id,
        "difference": gap.value,
        "p_value": gap.p_value,
        "improved": gap.significant and pair.first_leads,
        "interval": [each if math.isfinite(each) else None for each in (gap.low, gap.high)],
        "metric": metric,
        "best_score": scores[0],
        "baseline_score": scores[1],
        "cases": gap.cases,
        "verdict": _verdict(pair, *(number(each, pair.measure.is_share) for each in scores)),
        "notes": [*notes, *best.info.notes],
    }


def reuse_warning(earlier: int) -> str:
    tunings = counted(earlier, "earlier tuning")
    return (
        f"These held-out cases have tested {tunings} of this model, which weakens the p-value: every try is another "
        "chance of a false win."
    )


def _scored(run: Run) -> frozenset[str]:
    return frozenset(case for case, count in Counter(run.summary.hashes).items() if count == run.info.settings.trials)


def _with_the_winner_s_faults(best: Run, baseline: Run, pair: Comparison) -> list[str]:
    """Settings can bring faults on themselves, as when a server fails on their calls. Leaving those out flatters."""
    lost = _scored(baseline) - _scored(best)
    if not (lost and pair.measure.is_share and pair.measure.better == "higher"):
        return []
    theirs = case_values(baseline.on(lost), pair.measure.name)
    gap = fmean([*(ours - other for ours, other in pair.values.values()), *(-each for each in theirs.values())])
    return [
        f"{len(lost)} of those failed only under the winner. Counted as wrong, they would make the difference "
        f"{100 * gap:+z.0f} points, so see why in run {best.id} before you use its settings."
    ]


def _verdict(pair: Comparison, best: str, baseline: str) -> str:
    gap = pair.gap
    if pair.runs[0].id == pair.runs[1].id:
        return (
            f"No gain: nothing beat your settings in the search, so keep them. They score {baseline} on {gap.cases} "
            "held-out cases."
        )
    scale, form, unit = (100, "+z.0f", " points") if pair.measure.is_share else (1, "+z.2f", "")
    value, low, high = (f"{each * scale:{form}}" for each in (gap.value, gap.low, gap.high))
    chance = "p < 0.001" if gap.p_value < 0.001 else f"p = {gap.p_value:.3f}"
    facts = (
        f"on {gap.cases} held-out cases the winner scores {best} and your settings {baseline}, a difference of "
        f"{value}{unit} (95%: {low} to {high}; {chance})."
    )
    if gap.significant and pair.first_leads:
        return f"A gain: {facts}"
    if gap.needed and pair.first_leads:
        return f"No gain is shown: {facts} About {gap.needed:,} fresh cases would settle a gap this size."
    return f"No gain: {facts} Keep your settings."
