"""What a column may be called. Case, spacing and punctuation do not matter, and an earlier name beats a later one."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from toolboard.errors import InputError

HEADER_WITHIN = 30
"""Rows. What stands above the header is a title."""

# fmt: off
NAMES = {
    "question": ("question", "input", "prompt", "query", "user input", "user message", "instruction", "text",
                 "question stem", "problem", "ctx"),
    "reference": ("reference", "reference answer", "expected answer", "expected output", "expected response",
                  "reference output", "correct answer", "ground truth", "gold answer", "expected", "answer", "target",
                  "ideal", "gold", "label", "best answer", "answer key", "final answer", "golden answer",
                  "preferred output", "correct option", "answer index", "answer idx"),
    "answers": ("accepted answers", "acceptable answers", "alternative answers", "possible answers", "answer aliases",
                "aliases", "valid answers"),
    "output": ("output", "actual output", "actual answer", "model output", "model answer", "response", "completion"),
    "messages": ("messages", "conversation", "chat"),
    "history": ("history", "chat history"),
    "system": ("system", "system prompt", "system message", "system instruction"),
    "passage": ("passage", "paragraph", "article", "story"),
    "context": ("context",),
    "retrieved": ("retrieved contexts", "retrieval context", "contexts", "reference contexts"),
    "id": ("id", "case id", "question id", "example id"),
    "difficulty": ("difficulty", "level"),
    "choices": ("choices", "options", "endings", "mc1 targets", "target scores"),
    "rivals": ("rivals", "wrong answers", "incorrect answers"),
    "evidence": ("evidence", "source passage", "quote"),
    "expected_steps": ("expected steps", "expected tools"),
    "order_matters": ("order matters",),
    "state": ("state", "expected state"),
    "solution": ("solution",),
    "tools": ("tools", "functions"),
    "rules": ("rules",),
    "metadata": ("metadata",),
    "match": ("match",),
    "tolerance": ("tolerance",),
    "expected_all": ("expected all", "expected words", "expected words all", "must include", "must contain",
                     "keywords"),
    "expected_any": ("expected any", "expected words any", "any of"),
    "forbidden": ("forbidden", "forbidden words", "must not include", "must not contain"),
    "regex": ("regex", "pattern"),
    "must_refuse": ("must refuse", "should refuse", "refuse", "refusal"),
    "date_from": ("date from", "earliest date"),
    "date_to": ("date to", "latest date"),
    "no_personal_data": ("no personal data", "no pii"),
    "json_schema": ("json schema",),
    "turns": ("turns", "user turns", "later turns"),
    "user_goal": ("user goal",),
    "user_facts": ("user facts",),
    "never_call": ("never call", "forbidden tools", "forbidden calls"),
    "only_after": ("only after",),
    "needs_agreement": ("needs agreement", "needs confirmation"),
    "max_calls": ("max calls", "most calls"),
}
# fmt: on

ROLES = (*NAMES, "images", "instruction", "variable", "assertions", "pages", "document", "ignore")
"""The others go by where a column stands, by what it holds, or by `--column`. A variable is shown under its name."""

Assignment = dict[str, list[str]]
"""For each role, the headers that have it."""

_REMEMBERED = 50_000
_GIVE_WAY = {"text", "label", "answer", "questionstem", "problem", "ctx", "bestanswer", "answerkey", "finalanswer"}
_GIVE_WAY |= {"goldenanswer", "preferredoutput", "correctoption", "answerindex", "answeridx"}
_SEVERAL = ("answers", "passage", "context", "retrieved", "choices", "variable", "assertions", "ignore", "images")


@lru_cache(maxsize=_REMEMBERED)
def squeeze(header: str) -> str:
    """LangSmith's CSV export writes `input_question` and `output_answer`."""
    plain = re.sub(
        r"(?i)^\s*(inputs?|outputs?|reference)[._](?=(question|input|answer|output|reference)\s*$)",
        lambda found: "" if found[1].lower().startswith("input") else "reference",
        header,
    )
    return re.sub(r"[\W_]", "", plain).lower().replace("referencereference", "reference")


_RANKED = {
    squeeze(name) + ending: (role, rank)
    for ending in ("s", "")  # a name itself beats another's plural
    for role, names in NAMES.items()
    for rank, name in enumerate(names)
}


@lru_cache(maxsize=_REMEMBERED)
def usual_role(header: str) -> str | None:
    if re.fullmatch(r"(?i)__expected\d*", header):
        return "assertions"
    return _RANKED.get(squeeze(header), (None, 0))[0]


def is_plural(header: str) -> bool:
    return squeeze(header).endswith("s")


@lru_cache(maxsize=_REMEMBERED)
def bare(header: str) -> str:
    """Without the object that holds it."""
    return re.sub(r"^(inputs|outputs)\.", "", header)


class Columns:
    """Gives each column its role: as the user named it, or else as the layout has it, or else by its header."""

    def __init__(self, named: Sequence[str] = ()) -> None:
        self.named: dict[str, str] = {}
        for each in named:
            given, _, header = (part.strip() for part in each.partition("="))
            role = next((role for role in ROLES if squeeze(role) == squeeze(given)), usual_role(given))
            if not role or not header:
                raise InputError(f"{each!r} should be ROLE=HEADER, where the role is one of {', '.join(ROLES)}.")
            if self.named.setdefault(header, role) != role:
                raise InputError(f"The column {header!r} cannot be both {self.named[header]} and {role}; choose one.")
        self._assigned: dict[object, Assignment] = {}

    def name_for(self, header: str) -> str | None:
        """What the user called this column, if they named it."""
        spellings = (header.casefold(), bare(header).casefold())
        return header if header in self.named else next((n for n in self.named if n.casefold() in spellings), None)

    def role(self, header: str) -> str | None:
        name = self.name_for(header) if self.named else None
        return self.named[name] if name else usual_role(header)

    def header_score(self, cells: Iterable[str]) -> int:
        """How many known columns a row names; none unless one says what to ask."""
        roles = {self.role(cell) for cell in cells if len(cell) < 60 or cell in self.named} - {None}
        return len(roles) if roles & {"question", "messages", "variable", "assertions"} else 0

    def assign(self, headers: Iterable[str], fixed: Mapping[str, str] | None = None) -> Assignment:
        key = (tuple(headers), tuple((fixed or {}).items()))
        if key not in self._assigned:
            self._assigned[key] = self._assign(key[0], fixed or {})
        return self._assigned[key]

    def _assign(self, headers: Sequence[str], fixed: Mapping[str, str]) -> Assignment:
        chosen: Assignment = {}
        laid_out: Assignment = {}
        for header in headers:
            if name := self.name_for(header):
                chosen.setdefault(self.named[name], []).append(header)
            elif header in fixed:
                laid_out.setdefault(fixed[header], []).append(header)
        if len(chosen.get("question", ())) > 1:
            chosen["variable"] = [*chosen.get("variable", ()), *chosen["question"]]
            chosen["question"] = []
        for role, named in chosen.items():
            if len(named) > 1 and role not in _SEVERAL:
                raise InputError(f"only one column can be the {role}, not {named[0]!r} and {named[1]!r}")
        free = [header for header in headers if header not in fixed and not self.name_for(header)]
        found = _by_name(free, chosen) | laid_out | chosen
        return {role: found[role] for role in found if found[role] and role != "ignore"}


def _by_name(headers: Sequence[str], chosen: Assignment) -> Assignment:
    """Two columns for the question or the reference are not guessed between."""
    found: Assignment = {}
    for header in sorted(filter(usual_role, headers), key=lambda header: _RANKED.get(squeeze(header), ("", 0))[1]):
        found.setdefault(usual_role(header) or "", []).append(header)

    def move(header: str, old: str, new: str) -> None:
        found[old].remove(header)
        found.setdefault(new, []).append(header)

    def called(role: str, *names: str) -> list[str]:
        return [header for header in found.get(role, ()) if squeeze(header) in names]

    if called("question", "instruction") and called("question", "input", "question"):
        move(called("question", "instruction")[0], "question", "instruction")
    for header in called("reference", "answer")[:1]:
        # Beside an expected answer, a plain "answer" is the one that was given.
        expected = found["reference"][0] != header and squeeze(found["reference"][0]) != "answers"
        if (expected or "reference" in chosen) and "output" not in found:
            move(header, "reference", "output")
    single = [header for header in found.get("reference", ()) if not is_plural(header)]
    if any(squeeze(header) != "label" for header in single):
        for header in [header for header in found["reference"] if is_plural(header) and squeeze(header) != "labels"]:
            move(header, "reference", "answers")
    for role in {"question", "reference"} - chosen.keys():
        names = [squeeze(header) for header in found.get(role, ())]
        if len([name for name in names if name not in _GIVE_WAY]) > 1 or len(set(names)) < len(names):
            first, second = found[role][:2]
            raise InputError(f"both {first!r} and {second!r} could be the {role}; choose with --column {role}=HEADER")
    return {role: each if role in ("answers", "assertions") else each[:1] for role, each in found.items()}
