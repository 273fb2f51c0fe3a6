"""What the semantic grader weighs: how alike an answer and its references are, by their words and by entailment."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from rapidfuzz import fuzz

from toolboard.llm.entailment import Entailment
from toolboard.scoring.committed import sentences
from toolboard.scoring.phrases import (
    find_reference,
    has_other_first_name,
    is_name,
    is_negated,
    is_upstaged,
    telling_terms,
)
from toolboard.scoring.terms import SMALL_WORDS, key_terms, plain_terms, root, tidy

PREMISE_WORDS = 60
"""Of the answer. A longer one is cut down to its first sentence and the one most like the reference."""
QUESTION_WORDS = 40

_COMPARED = re.compile(
    r"\b(?:than|followed by|ahead of|after|before|behind|beat|over|replac\w+|succeed\w+|inspired by|near|formerly"
    r"|previously|looks? like|confused with)(?: \w+){0,2} $"
)


@dataclass(frozen=True)
class Likeness:
    features: dict[str, float]
    """By the words alone, against the reference that is most like the answer."""
    asked: str
    said: str
    hypothesis: str

    def weighed(self, entailment: Entailment) -> dict[str, float]:
        """The question is left out where it gives the reference away, as a sentence to be reworded does."""
        gives_it_away = self.features["sentence reference"] and entailment(self.asked, self.hypothesis)[0] > 0.5
        premise = self.said if gives_it_away else f"Question: {self.asked}? Answer: {self.said}"
        return self._with_entailment(*entailment(premise, self.hypothesis))

    def _with_entailment(self, entailed: float, contradicted: float) -> dict[str, float]:
        """From the chances that the premise entails the hypothesis, and that it contradicts it."""
        odds = {"entailed": _log_odds(entailed), "contradicted": _log_odds(contradicted)}
        features = self.features | odds | {"entailed chance": entailed, "contradicted chance": contradicted}
        for context in ("found", "sentence reference", "name reference", "short answer"):
            features |= {f"{name}, {context}": value * self.features[context] for name, value in odds.items()}
        return features


def compare(answer: str, references: Sequence[str], question: str) -> Likeness:
    """`answer` must be tidy."""
    asked = {root(term) for term in plain_terms(question[-400:])}
    said = key_terms(answer)
    news = [term for term in said if root(term) not in asked] or said
    each = [(_overlap(answer, news, reference, question), reference) for reference in references]
    features, reference = max(each, key=lambda pair: _closeness(pair[0]))
    features |= {
        "best share of the answer": max(overlap["share of the answer"] for overlap, _ in each),
        "references": math.log(len(references)),
        "length": math.log(1 + len(said)),
        "short answer": len(said) <= 5,
    }
    asking = " ".join(question.split()[-QUESTION_WORDS:]).rstrip("?")
    stated = " ".join(reference.split()[:PREMISE_WORDS])
    return Likeness(
        {name: float(value) for name, value in features.items()},
        asked=asking,
        said=_gist(answer, reference),
        hypothesis=stated if features["sentence reference"] else f"The answer is {stated.rstrip('.')}.",
    )


def _closeness(overlap: dict[str, float]) -> tuple[float, ...]:
    """Of several references that the answer has, one in its first sentence counts before the rest."""
    return overlap["found"], not overlap["found late"], overlap["covered"] + overlap["spelled"]


def _overlap(answer: str, news: list[str], reference: str, question: str) -> dict[str, float]:
    """`news` are the answer's terms that the question lacks."""
    wanted, said = telling_terms(reference, question), plain_terms(answer)
    roots, everything = {root(term) for term in said}, {root(term) for term in plain_terms(reference)}
    has = [root(term) in roots for term in wanted] or [False]
    finding = find_reference(answer, reference, question)
    numbers = {term for term in wanted if term[0].isdigit()}
    lacks_number = bool(numbers - set(said))
    named = is_name(reference)
    asked = {root(term) for term in plain_terms(question[-400:])}
    first = "".join(sentences(answer)[:1])
    earlier = answer[: finding.span[0]] if finding.match else ""
    return {
        "found": finding.right,
        "found whole": finding.right and finding.match == "whole",
        "found late": finding.right and finding.span[0] >= len(first),
        "upstaged": finding.right and is_upstaged(answer, finding.span, question),
        "found in a comparison": bool(_COMPARED.search(earlier)),
        "initials": _has_initials(answer, reference) or _has_initials(reference, " ".join(news).title()),
        "first and last name": named and len(has) > 2 and has[0] and has[-1],
        "another first name": not finding.match and has_other_first_name(answer, reference),
        "nothing new": all(root(term) in asked for term in said if term not in SMALL_WORDS),
        "found after another name": any(name.lower() not in question.lower() for name in _names(earlier)),
        "covered": sum(has) / len(has),
        "covered at all": any(has),
        "covered at the start": has[0],
        "covered at the end": has[-1],
        "covered, name reference": sum(has) / len(has) * named,
        "spelled": _spelled("".join(wanted), "".join(said)),
        "spelled by word": sum(_spelled(term, " ".join(news)) for term in wanted) / len(has),
        "share of the answer": sum(root(term) in everything for term in news) / max(len(news), 1),
        "all of the answer": bool(news) and all(root(term) in everything for term in news),
        "lacks a number": lacks_number,
        "has another number": lacks_number and any(term[0].isdigit() and term not in everything for term in news),
        "negation differs": is_negated(reference) != is_negated(first),
        "name reference": named,
        "sentence reference": len(reference.split()) > 1 and bool(re.fullmatch(r"[A-Z].* [a-z0-9].*[.!]", reference)),
        "reference length": math.log(1 + len(wanted)),
    }


def _has_initials(short: str, long: str) -> bool:
    """Whether the first has an abbreviation, such as U.S., of the second's capitalised words."""
    initials = "".join(word[0] for word in long.split() if word[0].isupper() and key_terms(word))
    return len(initials) > 1 and bool(
        re.search(rf"\b{re.escape(initials)}\b", re.sub(r"(?<=[A-Z])\. ?(?=[A-Z]\b)", "", short))
    )


def _spelled(wanted: str, said: str) -> float:
    """How nearly `said` holds those letters, from 0 at chance to 1."""
    if len(wanted) < 4:
        return float(wanted in said.split())
    ratio = fuzz.partial_ratio if len(said) >= len(wanted) else fuzz.ratio
    return max(0.0, ratio(wanted[:200], said[:2000]) - 50) / 50


def _names(text: str) -> list[str]:
    return [name for name in re.findall(r"\b[A-Z][a-z]{2,}", text) if key_terms(name)]


def _gist(answer: str, reference: str) -> str:
    parts = sentences(answer)
    if len(answer.split()) > PREMISE_WORDS:
        wanted = set(key_terms(tidy(reference)))
        best = max(parts, key=lambda part: len(wanted & set(key_terms(part))))
        parts = [parts[0]] if best is parts[0] else [" ".join(parts[0].split()[: PREMISE_WORDS // 2]), best]
    return " ".join(" ".join(parts).split()[:PREMISE_WORDS])


def _log_odds(chance: float) -> float:
    """Scaled to about the range of the other features."""
    chance = min(max(chance, 1e-4), 1 - 1e-4)
    return math.log(chance / (1 - chance)) / 4
