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
from toolboard.ui.rematches import rematch_of, start_rematch
from toolboard.ui.widgets import AS_SENT, REVEAL, friendly, view, visitor, wanting
from toolboard.views.comparison import Side, differences, rematch_view, side_by_side, verdict_of
from toolboard.views.markup import empty, join, notices
from toolboard.views.screen_words import in_screen_words

_BUTTONS = ("settle", "settle-2", "settle-3")
"""One for each of the others."""
_MOST_ENTRANTS = 1 + len(_BUTTONS)


def build(context: Context, opened: list[Any]) -> Any:
    """Returns the tab's timer."""
    with gr.Row():
        entrants = gr.Dropdown(
            [],
            multiselect=True,
            max_choices=_MOST_ENTRANTS,
            label="Entrants",
            scale=3,
            min_width=260,
            elem_id="compare-entrants",
        )
        cases = gr.Dropdown([], label="Task and cases", scale=2, min_width=260, elem_id="compare-cases")
        metric = gr.Dropdown(["correct"], label="Metric")
    sentence = view(name="compare-verdict")
    buttons = [gr.Button(visible=False, size="sm", elem_id=name) for name in _BUTTONS]
    timer, marker = gr.Timer(1, active=False), gr.State(None)
    details, chosen = view(name="compare-details"), gr.State(None)

    def shared(ids: list[str], runs: list[Run] | None = None) -> dict[str, CaseGroup]:
        """The sets of cases that all of them have completed, newest first. A rematch shows under what it settles."""
        groups = [group for each in case_groups(context.scan()[0] if runs is None else runs).values() for group in each]
        groups = [group for group in groups if all((run := group.run_of(each)) and run.played for each in ids)]
        if ids:  # a part of what they share is of no use, and is there only because someone else played less
            same_runs = {group.key: [run.id for each in ids if (run := group.run_of(each))] for group in groups}
            groups = [
                group
                for group in groups
                if not any(group.cases < more.cases and same_runs[group.key] == same_runs[more.key] for more in groups)
            ]
        groups.sort(key=lambda group: (not group.holders[0].info.is_rematch, group.holders[0].info.created))
        return {group.key: group for group in reversed(groups)}

    def comparisons(ids: list[str], key: str, name: str) -> list[Comparison]:
        group = shared(ids).get(key) if ids and 2 <= len(ids) <= _MOST_ENTRANTS else None
        runs = [run for each in ids if (run := group.run_of(each))] if group else []
        return compare_with_each(runs[0], runs[1:], name, context.scan()[0]) if runs else []

    def trials_of(run: Run, shown: str) -> list[Episode]:
        """A case may have another id in each run."""
        case_id = run.summary.case_ids[run.summary.hashes.index(shown)]
        return [episode for episode in context.contents(run)[1] if episode.case_id == case_id]

    def offer_entrants(request: gr.Request, ids: list[str] | None, name: str) -> Any:
        runs, _ = context.scan(fresh=True)
        names = badges([run for run in runs if run.info.began])
        # To begin with, the latest two that can be compared.
        groups = shared([], context.board_runs(visitor(request))).values()
        pairs = (list(dict.fromkeys(run.entrant_id for run in group.runs if run.played)) for group in groups)
        ids = [each for each in ids or () if each in names] or next((each[:2] for each in pairs if len(each) > 1), [])
        metrics = available_metrics(runs) or ["correct"]
        return (
            gr.update(choices=[(badge.label, key) for key, badge in names.items()], value=ids),
            gr.update(choices=metrics, value=name if name in metrics else "correct"),
        )

    def offer_cases(request: gr.Request, ids: list[str], before: str | None) -> Any:
        """The task stays for as long as the entrants share it."""
        groups = shared(ids or [], context.board_runs(visitor(request))) | shared(ids or [])
        choices = [(f"{group.holders[0].info.task}: {group.label}", key) for key, group in groups.items()]
        return gr.update(choices=choices, value=before if before in groups else next(iter(groups), None))

    def findings(found: list[Comparison]) -> list[Any]:
        """The verdict on each pair with its rematch, and the buttons that start one."""
        rematches = [rematch_of(context, each) for each in found]
        panels = [
            verdict_of(each, len(found) > 1, rematch_view(again.jobs, again.result, in_screen_words(again.note or "")))
            for each, again in zip(found, rematches, strict=True)
        ]
        offers = [gr.update(visible=False) for _ in buttons]
        for place, (each, again) in enumerate(zip(found, rematches, strict=True)):
            if again.cases:
                text = (
                    f"Settle it: run {' and '.join(each.labels)} on up to {again.cases:,} cases that neither has played"
                )
                offers[place] = gr.update(visible=True, value=text)
        return [context.shown(join(panels)), *offers]

    def follow(before: object, *values: Any) -> Any:
        """The marker holds what was asked too, so that a drawing which arrives late is put right by the next."""
        now = context.marker(), [(job.id, job.status, job.progress.finished) for job in context.queue.jobs], values
        if now == before:
            return gr.skip()
        context.scan(fresh=context.access.is_owner)  # or a rematch that has just ended would look unfinished
        return [now, *draw(*values)]

    def draw(ids: list[str], key: str, name: str, choice: dict[str, Any] | None) -> Any:
        try:
            found = comparisons(ids, key, name)
        except InputError as error:
            return notices([in_screen_words(str(error))]), *findings([])[1:], ""
        if not found:
            advice = "Choose two or more entrants that have run the same task on the same cases."
            return empty("Nothing to compare yet", advice), *findings([])[1:], ""
        first, choice = found[0], choice if choice and choice["of"] == key else {}
        by_id, _ = context.contents(first.runs[0])
        case = choice.get("case", "")
        if not any(case in each.values for each in found):
            case, choice = next(iter(first.only_first + first.only_second + first.neither + list(first.values))), {}
        shown = first.runs[0].summary.hashes[first.runs[0].summary.case_ids.index(case)]
        # The first entrant's trial is chosen against the rival under whom the case was clicked.
        against = found[min(choice.get("rival", 0), len(found) - 1)]
        sides = []
        for place, (pair, who) in enumerate([(against, 0), *((each, 1) for each in found)]):
            trials = trials_of(pair.runs[who], shown)
            asked = [each for each in trials if [each.trial] == choice.get("trials", [])[place : place + 1]]
            sides.append(Side(pair.labels[who], trials, asked[0] if asked else pair.telling_trial(case, who, trials)))
        lists = (differences(each, by_id, case, rival) for rival, each in enumerate(found))
        return *findings(found), join(lists, side_by_side(by_id[case], sides))

    def pick(event: gr.EventData, key: str) -> dict[str, Any]:
        return {**event.choice, "of": key}

    def rematch(request: gr.Request, place: int, ids: list[str], key: str, name: str) -> None:
        context.access.require_owner()
        for each in comparisons(ids, key, name)[place : place + 1]:
            start_rematch(context, each, visitor(request))

    inputs, outputs = [entrants, cases, metric, chosen], [sentence, *buttons, details]
    drawing = {"fn": draw, "inputs": inputs, "outputs": outputs, "trigger_mode": "always_last", **AS_SENT}
    offered = gr.on(opened, offer_entrants, [entrants, metric], [entrants, metric], **AS_SENT)
    for changed in (offered.then, entrants.input):
        changed(offer_cases, [entrants, cases], cases, trigger_mode="always_last", **AS_SENT).then(**drawing)
    gr.on([cases.input, metric.input], **drawing)
    details.select(None, js=wanting("#sides"))
    details.select(pick, cases, chosen, trigger_mode="multiple", **AS_SENT).then(**drawing).then(None, js=REVEAL)
    timer.tick(follow, [marker, *inputs], [marker, *outputs], **AS_SENT)
    for place, button in enumerate(buttons):
        route = f"rematch_{place + 1}" if place else "rematch"
        button.click(friendly(rematch), [gr.State(place), *inputs[:3]], api_name=route).then(**drawing)
    return timer
