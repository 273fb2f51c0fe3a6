"""What one row cannot tell, and the whole file can. Whatever had to be assumed is said in a warning."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Literal

from toolboard.tasks.case_files.choices import first_number
from toolboard.tasks.case_files.columns import bare, is_plural, squeeze
from toolboard.tasks.case_files.draft import Draft
from toolboard.tasks.case_files.lists import split
from toolboard.text import mentions

Player = Literal["model", "target", "log", "rag"]
"""Who answers: a model, the user's own function or service, the file's own outputs, or a model with documents."""

CONTEXTS = ("passage", "context", "retrieved")
# Whoever finds their own passages is not handed the file's. And two logs of the same questions must pair, whatever
# each of them retrieved.
_HIDDEN = {"model": (), "target": ("retrieved",), "log": ("context", "retrieved"), "rag": CONTEXTS}


@dataclass(frozen=True)
class Conventions:
    logged: bool
    hidden: tuple[str, ...]
    """The kinds of context that the model is not shown."""
    lists: str | None
    """As the user chose."""
    any_of: bool
    """Whether a list under a header such as `answer` holds alternatives."""
    first_option: int | None
    """The number of the first option, where answers give an option's number."""
    may_decline: bool
    """Some questions have no answer in their passage, as in SQuAD 2."""
    warnings: tuple[str, ...]


def conventions_of(drafts: Sequence[Draft], player: Player, lists: str | None) -> Conventions:
    first, numbering = first_number(drafts)
    any_of, listing = _lists(drafts)
    hidden = _HIDDEN[player]
    warnings = [numbering, None if lists else listing]
    unseen = next((draft.header(role) for draft in drafts for role in hidden if role in draft.fields), None)
    if unseen and player != "log":
        warnings.append(f"The column {unseen!r} is not shown, as the entrant finds its own passages.")
    may_decline = any(map(is_unanswerable, drafts))
    return Conventions(player == "log", hidden, lists, any_of, first, may_decline, tuple(filter(None, warnings)))


def is_unanswerable(draft: Draft) -> bool:
    answers = draft.fields.get("reference")
    spans = answers.get("text") if isinstance(answers, dict) and "answer_start" in answers else answers
    return spans == [] and is_plural(draft.header("reference")) and bool(draft.fields.keys() & set(CONTEXTS))


def holds_alternatives(header: str) -> bool:
    return is_plural(header) or squeeze(bare(header)) == "ideal"


def separators(draft: Draft, lists: str | None) -> str:
    """What parts the answers within one cell of text. Under "Questions" and "Answers", a cell is one answer."""
    header = draft.header("reference")
    if lists:
        return "\n|;"
    return "\n|;" if is_plural(header) and not is_plural(draft.header("question")) else ""


def _lists(drafts: Sequence[Draft]) -> tuple[bool, str | None]:
    answered = [draft for draft in drafts if "reference" in draft.fields and not draft.extracted]
    values = [draft.fields["reference"] for draft in answered]
    for draft, value in zip(answered, values, strict=True):
        if isinstance(value, str) and len(split(value, separators(draft, None))) > 1:
            return False, (
                f"Cells under {draft.header('reference')!r} are split at new lines, | or ; into answers, of which any "
                "one is enough. If all are needed, use --lists all."
            )
    several = [value for value in values if isinstance(value, list) and len(value) > 1]
    header = answered[0].header("reference") if answered else ""
    if not several or holds_alternatives(header):
        return False, None
    # As in Natural Questions: every answer is a list, and some have one item, or say one thing in two ways.
    if squeeze(bare(header)) != "reference" and all(isinstance(value, list) for value in values):
        pairs = (pair for value in several[:1000] for pair in permutations(map(str, value[:5]), 2))
        if any(len(value) == 1 for value in values) or any(mentions(one[:200], other[:200]) for one, other in pairs):
            return True, f"Any one item of a list under {header!r} is enough. If all are needed, use --lists all."
    return False, f"An answer needs every item of a list under {header!r}. If any one is enough, use --lists any."
