"""The Compare tab. The first entrant is compared with each of the others."""

from typing import Any

import gradio as gr

from toolboard.analysis.board import available_metrics
from toolboard.analysis.case_sets import CaseGroup, case_groups
from toolboard.analysis.comparison import Comparison, compare_with_each
from toolboard.analysis.entrants import badges
from toolboard.errors import InputError
from toolboard.records import Episode
from toolboard.store.run import Run
from toolboard.ui.context import Context
from toolboard.ui.widgets import QUIET, friendly, view, visitor
from toolboard.views.comparison import differences, side_by_side, verdicts
from toolboard.views.markup import empty, join, notices

_MOST_ENTRANTS = 4


def build(context: Context, opened: list[Any]) -> Any:
    """Returns the event of queueing a rematch."""
    with gr.Row():
        entrants = gr.Dropdown(
            [], multiselect=True, max_choices=_MOST_ENTRANTS, label="Entrants", scale=3, elem_id="compare-entrants"
        )
        cases = gr.Dropdown([], label="Task and cases", scale=2, elem_id="compare-cases")
        metric = gr.Dropdown(["correct"], label="Metric")
    sentence = view(name="compare-verdict")
    settle = gr.Button(visible=False, size="sm", elem_id="settle")
    details, chosen = view(name="compare-details"), gr.State(None)

    def shared(ids: list[str]) -> dict[str, CaseGroup]:
        """The sets of cases that all of them have completed, newest first: so a rematch comes up once it is done."""
        groups = [group for each in case_groups(context.scan()[0]).values() for group in each]
        groups = [group for group in groups if all((run := group.run_of(each)) and run.played for each in ids)]
        return {
            group.key: group for group in sorted(groups, key=lambda group: group.holders[0].info.created, reverse=True)
        }

    def comparisons(ids: list[str], key: str, name: str) -> list[Comparison]:
        group = shared(ids).get(key) if ids and 2 <= len(ids) <= _MOST_ENTRANTS else None
        runs = [run for each in ids if (run := group.run_of(each))] if group else []
        return compare_with_each(runs[0], runs[1:], name, context.scan()[0]) if runs else []

    def trials_of(run: Run, shown: str) -> list[Episode]:
        """A case may have another id in each run."""
        case_id = run.summary.case_ids[run.summary.hashes.index(shown)]
        return [episode for episode in context.contents(run)[1] if episode.case_id == case_id]

    def offer_entrants(ids: list[str] | None) -> Any:
        runs, _ = context.scan(fresh=True)
        names = badges([run for run in runs if run.info.began])
        # To begin with, the latest two that can be compared.
        pairs = (
            list(dict.fromkeys(run.entrant_id for run in group.runs if run.played)) for group in shared([]).values()
        )
        ids = [each for each in ids or () if each in names] or next((each[:2] for each in pairs if len(each) > 1), [])
        return gr.update(choices=[(badge.label, key) for key, badge in names.items()], value=ids), gr.update(
            choices=available_metrics(runs)
        )

    def offer_cases(ids: list[str]) -> Any:
        choices = [(f"{group.holders[0].info.task}: {group.label}", key) for key, group in shared(ids or []).items()]
        return gr.update(choices=choices, value=choices[0][1] if choices else None), None

    def draw(ids: list[str], key: str, name: str, case: str | None) -> Any:
        try:
            found = comparisons(ids, key, name)
        except InputError as error:
            return notices([str(error)]), gr.update(visible=False), ""
        if not found:
            return (
                empty(
                    "Nothing to compare yet",
                    "Choose two or more entrants that have run the same task on the same cases.",
                ),
                gr.update(visible=False),
                "",
            )
        first = found[0]
        by_id, _ = context.contents(first.runs[0])
        case = (
            case
            if case in first.values
            else next(iter(first.only_first + first.only_second + first.neither), next(iter(first.values)))
        )
        sides = [(first.labels[0], first.runs[0]), *((each.labels[1], each.runs[1]) for each in found)]
        shown = first.runs[0].summary.hashes[first.runs[0].summary.case_ids.index(case)]
        episodes = [(label, _typical(trials_of(run, shown), name)) for label, run in sides]
        task = next((each for each in context.tasks.values() if each.name == first.runs[0].info.column), None)
        can_settle = bool(not first.gap.significant and task and task.generate and context.access.is_owner)
        return (
            verdicts(found),
            gr.update(
                visible=can_settle,
                value=f"Settle it: run both on {first.rematch()[0]['limit']:,} fresh cases, judged alone",
            ),
            join((differences(each, by_id, case) for each in found), side_by_side(by_id[case or ""], episodes)),
        )

    def pick(event: gr.EventData) -> str:
        return str(event.choice["case"])

    def rematch(request: gr.Request, ids: list[str], key: str, name: str) -> None:
        context.access.require_owner()
        for each in comparisons(ids, key, name)[:1]:
            context.start(each.rematch(), visitor(request))

    inputs, outputs = [entrants, cases, metric, chosen], [sentence, settle, details]
    offered = gr.on(opened, offer_entrants, entrants, [entrants, metric], **QUIET)
    for changed in (offered.then, entrants.input):
        changed(offer_cases, entrants, [cases, chosen], **QUIET).then(draw, inputs, outputs, **QUIET)
    gr.on([cases.input, metric.input], draw, inputs, outputs, **QUIET)
    details.select(pick, None, chosen, **QUIET).then(draw, inputs, outputs, **QUIET)
    return settle.click(friendly(rematch), inputs[:3], None, api_name="rematch")


def _typical(trials: list[Episode], metric: str) -> Episode:
    """The trial with the median score."""
    return sorted(trials, key=lambda episode: episode.scores.get(metric) or 0)[len(trials) // 2]
