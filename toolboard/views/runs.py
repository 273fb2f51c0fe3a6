"""The list of runs, one run's details, and the list of its episodes."""

import contextlib
from collections.abc import Sequence

from toolboard.analysis.costs import cost_of, describe_cost
from toolboard.analysis.entrants import Badge, short_name
from toolboard.analysis.figures import number
from toolboard.analysis.intervals import estimate
from toolboard.analysis.judges import describe_agreement, describe_judge, judge_warning
from toolboard.analysis.metrics import case_values, meaning, metric_of, metrics_of
from toolboard.records import Episode
from toolboard.store.folder import DamagedRun, RunFolder
from toolboard.store.results import DELETED_DAYS
from toolboard.store.run import Run
from toolboard.text import counted, duration, excerpt
from toolboard.views.markup import Html, empty, entrant, fold, head, join, notices, pick, score, table, tag
from toolboard.views.pictures import thumbnail
from toolboard.views.screen_words import in_screen_words
from toolboard.views.transcript import result_of

MOST_LISTED = 200


def runs_table(runs: Sequence[Run], names: dict[str, Badge], chosen: str | None) -> Html:
    if not runs:
        return empty("No runs to show", "Start one on the Run tab. It appears here with every transcript.")
    heads = [
        *(head(name, kind="text") for name in ("Entrant", "Task", "Cases", "Status")),
        head("Correct", meaning("correct")),
        head("Started"),
    ]
    rows = (
        tag(
            "tr" + ".chosen" * (run.id == chosen),
            tag("td.name", pick("tb-link", entrant(names[run.entrant_id]), run=run.id)),
            tag(
                "td.long",
                run.info.task,
                run.info.user and f" with {short_name(run.info.user.model)} as user",
                run.info.has_other_variant and f" ({run.info.variant_label})",
            ),
            tag("td.long", f"{run.info.case_set}, {len(run.summary.case_ids)}/{run.total}"),
            tag("td", status_of(run), (tag("span.tb-tag", each) for each in _tags(run))),
            tag(
                "td.number",
                number(run.metrics["correct"]) if "correct" in run.metrics else "–",
                data_sort=run.metrics.get("correct"),
            ),
            tag("td.number", f"{run.info.created.astimezone():%d %b %H:%M}", data_sort=run.info.created.timestamp()),
        )
        for run in runs[:MOST_LISTED]
    )
    count = f"{counted(len(runs), 'run')}."
    if len(runs) > MOST_LISTED:
        count = f"The newest {MOST_LISTED} of {len(runs):,}. Search for the others."
    return join(tag("div.tb-short", table("runs", heads, rows)), tag("p.tb-caption", count))


def searched_text(run: Run, names: dict[str, Badge]) -> str:
    return " ".join([names[run.entrant_id].label, run.column, run.id, status_of(run), *_tags(run)]).lower()


def _tags(run: Run) -> list[str]:
    marked = sum(mark is not None for mark in run.summary.marks)
    tags = [run.is_reference and "reference", run.info.held_out and "held out", marked and f"{marked} marked"]
    return [each for each in tags if isinstance(each, str)]


def deleted_runs(folders: Sequence[RunFolder]) -> Html:
    """The first is in sight, and the others are folded away."""
    rows = []
    for folder in folders[:MOST_LISTED]:
        with contextlib.suppress(DamagedRun):
            info = folder.info()
            name = f"{info.entrant.name or short_name(info.entrant.model)} on {info.column}"
            said = tag("div", f"Deleted {name} ", tag("small", f"{folder.id} · kept for {DELETED_DAYS} days"))
            rows.append(tag("div.tb-row", said, pick("tb-action", "Undo", run=folder.id)))
    return join(rows[:1], len(rows) > 1 and fold(f"{len(rows) - 1} more that can be restored", rows[1:]))


def status_of(run: Run) -> str:
    if not run.info.began:
        return "not begun"
    return f"{run.status}, scoring unfinished" if run.info.unfinished else run.status


def run_details(run: Run, badge: Badge) -> Html:
    info = run.info
    tiles = []
    for name in metrics_of(run):
        values, share = list(case_values(run, name).values()), metric_of(name, [run]).is_share
        graded = len(values) < len(set(run.summary.case_ids)) and tag("em", f"on {counted(len(values))}")
        tiles.append(
            tag(
                "div.tb-tile",
                tag("span", name, " ⚠" * bool(judge_warning(run, name))),
                tag("div", score(estimate(values, share), share)),
                graded,
                title=meaning(name),
            )
        )
    tiles += [
        tag("div.tb-tile", tag("span", name), tag("div", tag("b", number(value, False))), title="Of the whole run.")
        for name, value in info.summary_scores.items()
    ]
    facts = {
        **info.entrant.model_dump(exclude_none=True),
        **({"user's model": " ".join(filter(None, [info.user.model, info.user.revision]))} if info.user else {}),
        "task version": info.task_version,
        "engine": info.engine,
        "hardware": info.hardware,
        **info.libraries,
    }
    return join(
        tag("h3", entrant(badge), f" on {run.column}"),
        tag(
            "p.tb-caption",
            f"{run.id} · {status_of(run)} · {len(run.summary.case_ids)} of {run.total} episodes · "
            f"{duration(run.summary.seconds)}",
        ),
        notices(map(in_screen_words, [run.error or "", *run.warnings]), "warning"),
        tag("div.tb-tiles", tiles),
        tag("p.tb-caption", describe_cost(cost_of([run]))),
        (
            notices([describe_judge(name, report)], "note" if report.beats_chance else "warning")
            for name, report in info.judges.items()
        ),
        notices([_close_calls(run), describe_agreement(run), *map(in_screen_words, info.notes)]),
        fold(
            "Settings and versions",
            tag("table.tb-facts", (tag("tr", tag("th", key), tag("td", str(value))) for key, value in facts.items())),
        ),
    )


def _close_calls(run: Run) -> str | None:
    if not (count := len(set(run.summary.close_calls))):
        return None
    return f"The grader was unsure of {counted(count)}. Look for “close call” below, and check those first."


def episode_list(episodes: Sequence[Episode], chosen: Episode | None) -> Html:
    """Of a long list, the stretch around the chosen one."""
    start = (
        max(0, episodes.index(chosen) - MOST_LISTED // 2) if chosen in episodes and len(episodes) > MOST_LISTED else 0
    )
    items = (
        pick(
            f"tb-item.{result_of(episode)[0]}" + ".chosen" * (episode is chosen),
            tag(
                "b",
                result_of(episode)[1],
                episode.close_call and tag("span.tb-tag", "close call"),
                episode.mark is not None and tag("span.tb-tag", f"marked {'right' if episode.mark else 'wrong'}"),
            ),
            thumbnail(episode.images),
            tag("span", excerpt(episode.question, 70)[1:-1], episode.trial > 0 and f" (trial {episode.trial + 1})"),
            case=episode.case_id,
            trial=episode.trial,
        )
        for episode in episodes[start : start + MOST_LISTED]
    )
    more = len(episodes) > MOST_LISTED and tag(
        "p.tb-caption", f"{MOST_LISTED} of {len(episodes):,}. Pick the last to see more."
    )
    return join(tag("div.tb-list", items), more)
