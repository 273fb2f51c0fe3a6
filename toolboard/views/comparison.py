"""Entrants side by side: the verdict, the cases where they differ, and two transcripts."""

from collections.abc import Sequence

from toolboard.analysis.comparison import Comparison, first_difference
from toolboard.records import Case, Episode
from toolboard.runs.jobs import Job
from toolboard.text import excerpt
from toolboard.views.markup import Html, join, pick, tag
from toolboard.views.progress import job_name, progress_bar, status_line
from toolboard.views.transcript import transcript

_MOST_LISTED = 100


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
            f"{comparison.gap.cases} cases, paired · p = {comparison.gap.p_value:.2g}",
            is_corrected and ", corrected for the number of comparisons",
        ),
    )


def differences(comparison: Comparison, cases: dict[str, Case], chosen: str | None) -> Html:
    first, second = comparison.labels
    groups = {
        f"Only {first}": comparison.only_first,
        f"Only {second}": comparison.only_second,
        "Neither": comparison.neither,
    }
    lists = (
        tag(
            "div",
            tag("h4", f"{title} ({len(ids)})"),
            tag(
                "div.tb-list.short",
                (
                    pick("tb-item" + ".chosen" * (case == chosen), excerpt(cases[case].question, 70)[1:-1], case=case)
                    for case in ids[:_MOST_LISTED]
                ),
            ),
        )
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


def side_by_side(case: Case, episodes: Sequence[tuple[str, Episode]]) -> Html:
    """Each is marked where it first parts from the first, and the first where it parts from the second."""
    against = [episodes[1][1], *[episodes[0][1]] * (len(episodes) - 1)]
    return tag(
        "div.tb-columns",
        (
            tag("div", tag("h4", label), transcript(episode, case, marked=first_difference(episode, other)))
            for (label, episode), other in zip(episodes, against, strict=True)
        ),
    )
