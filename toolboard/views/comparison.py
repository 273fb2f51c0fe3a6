"""Entrants side by side: the verdict, the cases where they differ, and two transcripts."""

from collections.abc import Sequence

from toolboard.analysis.comparison import Comparison, first_difference
from toolboard.records import Case, Episode
from toolboard.text import excerpt
from toolboard.views.markup import Html, join, pick, tag
from toolboard.views.transcript import transcript

_MOST_LISTED = 100


def verdicts(comparisons: Sequence[Comparison]) -> Html:
    return join(
        tag(
            "div.tb-verdict" + ".decided" * each.gap.significant,
            tag("b", each.sentence),
            tag(
                "small",
                f"{each.gap.cases} cases, paired · p = {each.gap.p_value:.2g}",
                len(comparisons) > 1 and ", corrected for the number of comparisons",
            ),
        )
        for each in comparisons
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
