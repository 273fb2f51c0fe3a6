"""Scores an answer from documents, and puts a wrong one down to the retrieval or to the model."""

from itertools import compress

from toolboard.records import Case, Episode, Failure, Score
from toolboard.records.pages import PageName, read_pages
from toolboard.scoring.citations import without_citations
from toolboard.scoring.numbers import numbers_in
from toolboard.scoring.refusals import declines
from toolboard.scoring.rules import grade_reference
from toolboard.scoring.text_answers import Meaning
from toolboard.text import excerpt, mentions, words

SPARE_WORDS = 50
SPARE_NUMBERS = 3
"""Beyond the reference and the question. More is the context poured out, in the hope that the answer is in it."""


def score_retrieval(case: Case, episode: Episode, meaning: Meaning | None = None) -> dict[str, Score]:
    context, names = episode.context, _pages_wanted(case, episode)
    if names:
        found = [any(name.fits(each.source, each.page) for each in context) for name in names]
        sources = [any(name.fits(each.source, each.page) for name in names) for each in context]
    else:  # a quote cannot be looked for in a picture
        quotes = [] if any(each.image for each in context) else case.evidence
        found = [any(mentions(each.text, quote) for each in context) for quote in quotes]
        sources = [each.holds_answer for each in context]
    retrieved = all(found) if found else None
    if names and retrieved and not any(each.image or each.holds_answer for each in compress(context, sources)):
        retrieved = None  # some of the right page's text, but not its answer
    scores = {}
    if case.reference is not None or case.rules.must_refuse:
        scores["correct"] = _grade(case, episode, retrieved, meaning)
    if found and (context or episode.calls):
        rank = next((rank for rank, is_source in enumerate(sources, 1) if is_source), None)
        what = "right pages" if names else "source passages"
        scores["recall"] = Score(value=sum(found) / len(found), explanation=f"{sum(found)} of {len(found)} {what}")
        scores["reciprocal_rank"] = Score(
            value=1 / rank if rank else 0, explanation=f"first at rank {rank}" if rank else "none"
        )
    return scores


def _pages_wanted(case: Case, episode: Episode) -> list[PageName]:
    """None where text is held against quotes, which is finer, or where a target's own passages name no page."""
    if any(each.image for each in episode.context):
        return read_pages(case.pages)
    names = [] if case.evidence else read_pages(case.pages)
    has_numbers = not episode.context or any(each.page for each in episode.context)
    return names if has_numbers else []


def _grade(case: Case, episode: Episode, retrieved: bool | None, meaning: Meaning | None) -> Score:
    answer, known = episode.output or "", f"{case.question} {case.reference_text}"
    if case.rules.match != "exact":
        answer = without_citations(answer, (passage.source for passage in episode.context), known)
    new_numbers = set(numbers_in(answer)) - set(numbers_in(known))
    too_long = len(words(answer).split()) > SPARE_WORDS + len(words(case.reference_text).split())
    if case.rules.must_refuse:
        right = declines(answer) and not new_numbers and not too_long
        said = "declined" if right else f"answered {excerpt(answer)}"
        return Score(value=right, explanation=f"{said}; the documents do not say", failure="failed_to_decline")
    failure: Failure = "misread_context" if retrieved else "wrong_answer"
    score = grade_reference(case, answer, meaning)
    if declines(answer) and not declines(case.reference_text):
        score, failure = Score(value=0, explanation=f"declined, expected {case.reference_text}"), "wrongly_declined"
    elif score.value and (too_long or len(new_numbers) > SPARE_NUMBERS):
        score = Score(value=0, explanation=f"gave much more than an answer, expected {case.reference_text}")
    if retrieved is False and not score.value:
        if not episode.context:  # closed book, or an agent that never searched
            return score.model_copy(
                update={"explanation": f"{score.explanation}; no passage was read", "failure": failure}
            )
        missed = f"{score.explanation}; the source was not in the context"
        return score.model_copy(update={"explanation": missed, "failure": "retrieval_miss"})
    return score.model_copy(update={"failure": failure})
