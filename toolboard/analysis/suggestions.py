"""What to try next: the settings that a run's own failures speak for.

A suggestion counts only the episodes that its change could cure, and is made only where the run can take that change.
Most wrong answers are the model's own, and get none.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from toolboard.records import Entrant, Episode, Retrieval, RunInfo, Step
from toolboard.store.run import Run
from toolboard.text import counted
from toolboard.usercode.references import in_code

MOST_SUGGESTIONS = 3
FEWEST_CASES = 2
LEAST_SHARE_OF_ALL = 0.02
LEAST_SHARE_OF_WRONG = 0.1

_FAULTY = ("unreadable_reply", "unknown_tool", "invalid_arguments")
_LABELS = {*_FAULTY, "cut_off", "invalid_json", "no_tool_used", "context_full", "retrieval_miss", "step_limit"}
_THINKING_BUDGET = 1024
_MOST_PASSAGES, _MOST_STEPS = 100, 1000
_WINDOW = 24


@dataclass(frozen=True)
class Suggestion:
    option: str
    """A field of `Settings`."""
    value: Any
    action: str
    finding: str
    """What the episodes have in common."""
    count: int
    total: int
    tried: Run | None = None
    """A run that made this change on these cases already."""

    @property
    def evidence(self) -> str:
        return f"{self.count} of {self.total} episodes {self.finding}."


Remedy = tuple[str, Any, str, str, list[Episode]]
"""An option, its value, the action, the finding, and the episodes."""


def suggestions_for(
    run: Run, runs: Sequence[Run] = (), allows: Callable[[Mapping[str, Any]], bool] = lambda change: True
) -> list[Suggestion]:
    """Those with the most episodes first. `allows` says whether whoever asks may run it with a change."""
    found = [each for each in _supported(run) if allows({each.option: each.value})][:MOST_SUGGESTIONS]
    return [replace(each, tried=_tried(run, each, runs)) for each in found]


def outcome_of(run: Run, tried: Run) -> str:
    if not tried.played:
        return f"Run {tried.id} tries this, and is unfinished."
    after, before = (each.on(run.summary.cases).metrics.get("correct", 0) for each in (tried, run))
    return f"Tried in run {tried.id}: {after:.0%} right, against {before:.0%} here."


def repeats_itself(text: str) -> bool:
    """Whether most of its second half had been written before, apart from the numbers of a list."""
    text = re.sub(r"\d+[.)]\s", "", text)
    places = range(len(text) // 2, len(text) - _WINDOW, max(1, len(text) // 400))
    return 2 * sum(text.find(text[at : at + _WINDOW]) < at for at in places) > len(places)


@lru_cache(maxsize=32)
def _supported(run: Run) -> list[Suggestion]:
    if not (_LABELS.intersection(run.summary.failures) and _can_be_varied(run)):
        return []
    episodes = run.episodes()
    wrong = [each for each in episodes if each.failure and not each.mark]
    least = max(LEAST_SHARE_OF_ALL * len(episodes), LEAST_SHARE_OF_WRONG * len(wrong))
    remedies = [
        *_for_faulty_replies(run, wrong),
        *_for_cut_off_replies(run, wrong),
        *_for_a_full_context(run, wrong),
        *_for_missed_passages(run, wrong, episodes),
        *_for_the_step_limit(wrong, episodes),
    ]
    found = [
        Suggestion(option, value, action, finding, len(cured), len(episodes))
        for option, value, action, finding, cured in remedies
        if len(cured) >= least and len({each.case_id for each in cured}) >= FEWEST_CASES
    ]
    return sorted(found, key=lambda each: -each.count)


def _can_be_varied(run: Run) -> bool:
    """A target or a log has none of our settings, and held-out or rematch cases serve one verdict only."""
    info, settings = run.info, run.info.settings
    in_memory = any(map(in_code, (settings.task, settings.cases, settings.agent, *settings.evaluators)))
    is_settled = run.complete and not run.summary.outdated
    return is_settled and not (info.entrant.target or info.is_log or info.is_rematch or info.held_out or in_memory)


def _for_faulty_replies(run: Run, wrong: list[Episode]) -> Iterator[Remedy]:
    info, entrant = run.info, run.info.entrant
    if entrant.agent:  # it has its own prompt and its own parser
        return
    faulty = [each for each in wrong if each.failure in _FAULTY]
    if entrant.shots == 0 and _has_examples(run) and not _labelled(wrong, "context_full"):
        lost = faulty + _labelled(wrong, "no_tool_used", "invalid_json")
        yield "shots", 3, "Show 3 worked examples", "failed on the form of a reply, or called no tool", lost
    if entrant.constrained or entrant.endpoint:
        return
    if info.family == "extraction":
        prose = [each for each in _labelled(wrong, "cut_off") if _is_prose(each.steps[-1])]
        finding = "gave no whole JSON object"
        yield "constrained", True, "Constrain replies to the schema", finding, _labelled(wrong, "invalid_json") + prose
    else:
        held = [each for each in faulty if _a_grammar_prevents(each.steps[(each.failure_step or 1) - 1])]
        finding = "failed on an unreadable call, an unknown tool or invalid arguments"
        yield "constrained", True, "Constrain replies to the tools", finding, held


def _is_prose(step: Step) -> bool:
    return bool(step.text.strip()) and "{" not in step.text


def _a_grammar_prevents(step: Step) -> bool:
    """A grammar leaves answers free, so it rules out neither an empty one nor a call that is written inside one."""
    return bool(step.text.strip()) and "a form that is not known" not in (step.error or "")


def _for_cut_off_replies(run: Run, wrong: list[Episode]) -> Iterator[Remedy]:
    entrant, cut = run.info.entrant, _labelled(wrong, "cut_off")
    in_thought = [each for each in cut if _never_replied(each.steps[-1])]
    if entrant.thinking is None and not entrant.endpoint:
        action = f"End the reasoning at {_THINKING_BUDGET:,} tokens"
        yield "thinking", _THINKING_BUDGET, action, "were cut off while reasoning, before any reply", in_thought
    if not _labelled(wrong, "context_full"):
        more = max(2 * entrant.max_tokens, Entrant.model_fields["max_tokens"].default)
        # A server has one limit for the reasoning and the reply together.
        limited = cut if entrant.endpoint else [each for each in cut if not _never_replied(each.steps[-1])]
        going_on = [each for each in limited if not repeats_itself(each.steps[-1].text or each.steps[-1].reasoning)]
        finding = "were cut off by the token limit, and were not repeating themselves"
        yield "max_tokens", more, f"Allow {more:,} tokens a reply", finding, going_on


def _never_replied(step: Step) -> bool:
    """Its reasoning came apart from its text, or is all of that."""
    return "reasoning was cut off" in (step.error or "") or bool(step.reasoning and not step.text.strip())


def _for_a_full_context(run: Run, wrong: list[Episode]) -> Iterator[Remedy]:
    variant, full, finding = run.info.variant, _labelled(wrong, "context_full"), "outgrew the model's context"
    if variant and variant.mode == "long-context":
        yield "retrieval", "chunks", "Retrieve chunks, not whole documents", finding, full
    elif variant and variant.searches and variant.k > 1:
        yield "k", variant.k // 2, _retrieving(variant.k // 2, variant), finding, full
    elif run.info.entrant.shots and _has_examples(run):
        # One that filled it over many replies was going in circles, or needs more room than examples take.
        at_once = [each for each in full if len(each.steps) <= 1]
        yield "shots", 0, "Leave the worked examples out", f"{finding} at the first reply", at_once


def _for_missed_passages(run: Run, wrong: list[Episode], episodes: list[Episode]) -> Iterator[Remedy]:
    variant = run.info.variant
    if not (variant and variant.searches) or variant.k >= _MOST_PASSAGES or _labelled(wrong, "context_full"):
        return
    longest = {case.id: max(map(len, case.evidence), default=0) for case in run.folder.cases()}
    # With fewer than k passages it has seen them all, and a source that is longer than a chunk is in none.
    missed = [
        each
        for each in _labelled(wrong, "retrieval_miss")
        if len(each.context) >= variant.k and (variant.shows_pages or longest[each.case_id] <= variant.chunk_size)
    ]
    served = [each for each in episodes if each.scores.get("recall") == 1]
    right = sum(each.mark or not each.failure for each in served)
    if len(missed) * right >= len(served):  # a model that misreads what it does get would not gain even one
        more = min(2 * variant.k + (variant.k == 1), _MOST_PASSAGES)
        yield "k", more, _retrieving(more, variant), "did not have their source retrieved", missed


def _retrieving(k: int, variant: Retrieval) -> str:
    return f"Retrieve {counted(k, 'page' if variant.shows_pages else 'passage')}, not {variant.k}"


def _for_the_step_limit(wrong: list[Episode], episodes: list[Episode]) -> Iterator[Remedy]:
    """One limit replaces those that grew with each case, so it must leave room for the longest episode too."""
    on_course = [each for each in _labelled(wrong, "step_limit") if _makes_headway(each)]
    needed = [
        *(2 * len(each.turns[-1]) for each in on_course),
        *(len(turn) for each in episodes for turn in each.turns),
    ]
    if on_course and (more := max(needed)) <= _MOST_STEPS:
        yield "max_steps", more, f"Allow {more} steps", "ran out of steps with no faulty or repeated call", on_course


def _makes_headway(episode: Episode) -> bool:
    steps = episode.turns[-1]
    calls = [call for step in steps for call in step.calls]
    is_varied = len({repr((call.name, call.arguments)) for call in calls}) == len(calls)
    return is_varied and all(step.calls for step in steps) and all(call.ok for call in calls)


def _labelled(episodes: list[Episode], *labels: str) -> list[Episode]:
    return [each for each in episodes if each.failure in labels]


def _has_examples(run: Run) -> bool:
    """Of the task's own. Whoever gives a file of examples has chosen how many to show."""
    variant = run.info.variant
    has_any = variant.mode != "closed-book" and not variant.shows_pages if variant else bool(run.info.examples)
    return has_any and not run.info.settings.examples


def _tried(run: Run, suggestion: Suggestion, runs: Sequence[Run]) -> Run | None:
    entrant, variant = run.info.entrant, run.info.variant
    if suggestion.option in Entrant.model_fields:
        entrant = entrant.model_copy(update={suggestion.option: suggestion.value})
    elif variant:
        field = "mode" if suggestion.option == "retrieval" else suggestion.option
        variant = variant.model_copy(update={field: suggestion.value})
    asked = run.info.settings.model_copy(update={suggestion.option: suggestion.value})

    def is_alike(other: RunInfo) -> bool:
        """By its settings too, as until a run begins its entrant is only what was asked for."""
        same_prompts = other.newest_prompt_revision == run.info.newest_prompt_revision
        found = other.entrant.model_copy(update={"prompt_revision": entrant.prompt_revision})
        is_sequel = other.settings == asked and other.created >= run.info.created
        return is_sequel or (same_prompts and (found, other.variant) == (entrant, variant))

    peers = (other for other in runs if (other.column, other.version) == (run.column, run.version))
    return next((each for each in peers if is_alike(each.info) and run.summary.cases <= each.summary.cases), None)
