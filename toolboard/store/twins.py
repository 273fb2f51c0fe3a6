"""Entrants that differ only in what made no difference to some runs. Those runs join the row that it did matter to."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from toolboard.records.prompts import FIRST_REVISION, NEW_EXAMPLES_REVISION
from toolboard.records.runs import UNSEEN
from toolboard.store.run import Run


def with_twins_joined(runs: Sequence[Run]) -> list[Run]:
    return _across_prompts(_across_strategies(_across_projectors(runs)))


def _across_projectors(runs: Sequence[Run]) -> list[Run]:
    """A GGUF model loads no projector for text. Such a run joins the runs with images, if those all had the same."""
    used: dict[str | None, set[str]] = defaultdict(set)  # by the hash of the model's file
    for run in runs:
        if run.info.began and (projector := run.info.entrant.projector):
            used[run.info.entrant.revision].add(projector)

    def joined(run: Run) -> Run:
        if run.info.entrant.projector or not run.info.entrant.quantisation or UNSEEN in run.info.notes:
            return run
        projectors = used[run.info.entrant.revision]
        return _with(run, "projector", *projectors) if len(projectors) == 1 else run

    return [*map(joined, runs)]


def deciding_runs(runs: Iterable[Run], for_visitor: bool) -> list[Run]:
    """Those whose choice of strategy holds for other runs, oldest first. A visitor's never decides for the owner."""
    return [
        run
        for run in sorted(runs, key=lambda run: run.info.created)
        if run.info.choice and run.info.choice.basis != "no tools" and (for_visitor or not run.info.by_visitor)
        if run.info.choice.basis != "failed probe" or run.summary.case_ids
    ]


def _across_strategies(runs: Sequence[Run]) -> list[Run]:
    """`auto` has nothing to choose by on a task with no tools, so such a run follows the choice that is made later."""
    made = {
        (_with(run, "strategy", "auto").entrant_id, for_visitor): run.info.entrant.strategy
        for for_visitor in (False, True)
        for run in reversed(deciding_runs(runs, for_visitor))
    }

    def joined(run: Run) -> Run:
        if not (run.info.choice and run.info.choice.basis == "no tools"):
            return run
        whose = _with(run, "strategy", "auto").entrant_id, run.info.by_visitor
        return _with(run, "strategy", made.get(whose, run.info.choice.strategy))

    return [*map(joined, runs)]


def _across_prompts(runs: Sequence[Run]) -> list[Run]:
    """The first two prompts differ on a few tasks. An entrant has two rows only if it played those under both."""
    twins: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        entrant = run.info.entrant
        if run.info.began and entrant.prompt_revision <= NEW_EXAMPLES_REVISION:
            twins[_with(run, "prompt_revision", FIRST_REVISION).entrant_id].append(run)
    changed: dict[Run, Run] = {}
    for group in twins.values():
        telling = [run for run in group if run.info.depends_on_prompt_revision] or group
        revisions = {run.info.entrant.prompt_revision for run in telling}
        if telling is group or len(revisions) == 1:
            changed |= {run: _with(run, "prompt_revision", max(revisions)) for run in group}
    return [changed.get(run, run) for run in runs]


@lru_cache(maxsize=4096)
def _with(run: Run, name: str, value: object) -> Run:
    if getattr(run.info.entrant, name) == value:
        return run
    entrant = run.info.entrant.model_copy(update={name: value})
    return replace(run, info=run.info.model_copy(update={"entrant": entrant}))
