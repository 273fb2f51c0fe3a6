"""Entrants side by side: the verdict, the cases where they differ, and two transcripts."""

from collections.abc import Sequence
from dataclasses import dataclass

from toolboard.analysis.comparison import Comparison, first_difference
from toolboard.analysis.figures import number
from toolboard.records import Case, Episode
from toolboard.runs.jobs import Job
from toolboard.text import counted, excerpt
from toolboard.views.markup import Html, join, pick, tag
from toolboard.views.pictures import thumbnail
from toolboard.views.progress import job_name, progress_bar, status_line
from toolboard.views.transcript import result_of, transcript

_MOST_LISTED = 100


@dataclass(frozen=True)
class Side:
    """One entrant on one case."""

    label: str
    trials: Sequence[Episode]
    shown: Episode


def verdict_of(comparison: Comparison, is_one_of_several: bool, rematch: Html) -> Html:
    return tag(
        "div.tb-verdict.decided" if comparison.gap.significant and comparison.is_comparable else "div.tb-verdict",
        _finding(comparison, is_one_of_several),
        tag("div.tb-rematch", rematch) if rematch else None,
    )


def rematch_view(jobs: Sequence[Job], result: Comparison | None, note: str | None) -> Html:
    return join(
        (
            tag("div", progress_bar(job), tag("small", f"Rematch, {job.status}: {job_name(job)} · {status_line(job)}"))
            for job in jobs
        ),
        result
        and join(tag("small", "Their rematch, on cases that neither had played, judged alone"), _finding(result)),
        note and tag("small", note),
    )


def _finding(comparison: Comparison, is_corrected: bool = False) -> Html:
    return join(
        tag("b", comparison.sentence),
        comparison.trade_off and tag("p", comparison.trade_off),
        tag(
            "small",
            f"{counted(comparison.gap.cases)}, paired · p = {comparison.gap.p_value:.2g}",
            is_corrected and ", corrected for the number of comparisons",
        ),
    )


def differences(comparison: Comparison, cases: dict[str, Case], chosen: str | None, rival: int = 0) -> Html:
    """`rival` is its place among several comparisons."""
    first, second = comparison.labels
    is_share = comparison.measure.is_share
    all_or_nothing = is_share and all(value in (0, 1) for pair in comparison.values.values() for value in pair)
    better = "Only {}" if all_or_nothing and comparison.measure.better == "higher" else "{} did better"
    groups = {
        better.format(first): comparison.only_first,
        better.format(second): comparison.only_second,
        "Neither": comparison.neither,
    }

    def item(case: str) -> Html:
        scores = " against ".join(number(value, is_share) for value in comparison.values[case])
        return pick(
            "tb-item.chosen" if case == chosen else "tb-item",
            thumbnail(cases[case].images),
            excerpt(cases[case].question, 70)[1:-1],
            not all_or_nothing and tag("em", scores),
            case=case,
            rival=rival,
        )

    lists = (
        tag("div", tag("h4", f"{title} ({len(ids)})"), tag("div.tb-list.short", map(item, ids[:_MOST_LISTED])))
        for title, ids in groups.items()
    )
    settings = (
        tag("tr", tag("th", name), (tag("td", "default" if value is None else str(value)) for value in values))
        for name, values in comparison.settings.items()
    )
    return join(
        tag("table.tb-facts", tag("tr", tag("th", "What differs"), tag("th", first), tag("th", second)), settings),
        tag("div.tb-columns", lists),
    )


def side_by_side(case: Case, sides: Sequence[Side]) -> Html:
    """Each is marked where it first parts from the first, and the first where it parts from the second."""

    def trial_button(place: int, episode: Episode) -> Html:
        kind, words = result_of(episode)
        return pick(
            f"tb-action.{kind}.chosen" if episode is sides[place].shown else f"tb-action.{kind}",
            f"Trial {episode.trial + 1} ",
            tag("b", words),
            case=case.id,
            trials=[episode.trial if other == place else side.shown.trial for other, side in enumerate(sides)],
        )

    def column(place: int, side: Side) -> Html:
        other = sides[0 if place else 1].shown
        return tag(
            "div",
            tag("h4", side.label),
            len(side.trials) > 1 and tag("div.tb-trials", (trial_button(place, each) for each in side.trials)),
            transcript(side.shown, case, marked=first_difference(side.shown, other)),
        )

    return tag("div.tb-columns", (column(place, side) for place, side in enumerate(sides)), id="sides")
