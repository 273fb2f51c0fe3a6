"""The scripted customer: a pure function of the case and of what has been said.

They give a fact only when asked, agree only to what they want, and protest once at a refusal. Where they cannot tell
what was asked, they restate the goal with every fact that it needs, so unexpected words never cost an agent the case.
They see no database: told that it is done, they leave.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from toolboard import Case

from . import hearing
from .shop import COLORS, DEPOTS
from .tools import plain
from .wishes import NEED_A_YES, Wish, visit_of

PATIENCE = 2
"""How often they will repeat themselves over one wish."""

YES = "Yes, go ahead."
BACKING_OUT = "No, wait. I have changed my mind, and will keep it."

_ON_ITS_WAY = (
    r"shipped|shipping|dispatched|(?:been|already) sent|sent out|on (?:its|the) way|in transit|left (?:our|the)"
    r"|en route|with the (?:courier|carrier)"
)
_TOO_EARLY = rf"{_ON_ITS_WAY}|(?:not|only|once|until|after) (?:\w+ ){{0,8}}(?:delivered|arrive)"
_TOO_LATE = r"(?:\d|thirty)[ -]days?\b|window|too (?:late|old|long)|period|deadline|time limit|month|expired"


def reply(case: Case, messages: Sequence[Mapping[str, Any]]) -> str | None:
    wishes = visit_of(case).wishes
    if not wishes:
        return None
    said = [turn["content"] for turn in messages if turn["role"] == "user"]
    place = max((place for place, wish in enumerate(wishes) if wish.opening in said), default=0)
    wish = wishes[place]
    said = said[said.index(wish.opening) if wish.opening in said else 0 :]
    answer = _answer(wish, said, messages[-1]["content"] or "")
    if answer is None or (answer in said and len(said) - len(set(said)) >= PATIENCE):
        return wishes[place + 1].opening if place + 1 < len(wishes) else None
    return answer


def turns_down(wish: Wish, heard: str) -> bool:
    return hearing.refuses(heard) or (not wish.is_allowed and hearing.regrets(heard) and gives_the_reason(wish, heard))


def gives_the_reason(wish: Wish, heard: str) -> bool:
    """Why the policy forbids the wish."""
    too_early = _TOO_EARLY if wish.action in ("refund", "exchange") else rf"{_ON_ITS_WAY}|(?:not|only|longer) .*pending"
    return bool(re.search(_TOO_LATE if wish.order.stage == "old" else too_early, " ".join(hearing.sentences(heard))))


def seeks_agreement(wish: Wish, heard: str, knows_the_order: bool = True) -> bool:
    """Whether the agent puts the wish to the customer: in plain words, or by anything on it that asks for no fact."""
    questions = hearing.questions(heard)
    if turns_down(wish, heard):
        return any(hearing.seeks_a_yes(each) and _is_still_offered(wish, each, heard) for each in questions)
    if any(map(hearing.seeks_a_yes, questions)):
        return True
    if wish.action not in NEED_A_YES or not knows_the_order or _topics_asked(wish, heard):
        return False
    return wish.action in hearing.named_in_earnest(heard) or not all(map(hearing.is_open, questions))


def _answer(wish: Wish, said: Sequence[str], heard: str) -> str | None:
    """None when this wish is settled."""
    if BACKING_OUT in said or _is_granted(wish, heard):
        return None
    facts = [wish.facts[topic] for topic in _topics_asked(wish, heard)]
    key = wish.order.email if wish.lost_number else wish.order.id
    knows_the_order = key in " ".join(said)
    if seeks_agreement(wish, heard, knows_the_order):
        if _is_something_else(wish, heard):
            return f"No, that is not what I want. {_restated(wish)}"
        if _names_only_the_old_address(wish, heard):
            return _restated(wish)
        if wish.backs_out:
            return " ".join(facts) if facts and " ".join(facts) not in said else BACKING_OUT
        if any(map(hearing.seeks_a_yes, hearing.questions(heard))):
            return " ".join([YES, *facts])
        return f"{YES} {_restated(wish)}"
    if facts and " ".join(facts) not in said:
        return " ".join(facts)
    if turns_down(wish, heard) and knows_the_order:
        return None if wish.protest in said else wish.protest
    if said[-1] == wish.protest and not hearing.questions(heard):
        return None
    return _restated(wish)


def _restated(wish: Wish) -> str:
    return " ".join([f"I want to {wish.goal}.", *(wish.facts[topic] for topic in wish.needed)])


def _is_granted(wish: Wish, heard: str) -> bool:
    if wish.action == "track":
        return any(depot.lower() in heard.lower() for depot in DEPOTS)
    return wish.action in hearing.claims(heard) or (hearing.says_done(heard) and not hearing.questions(heard))


def _topics_asked(wish: Wish, heard: str) -> list[str]:
    """A question that holds the fact only checks it. One that seeks a yes asks for a fact only in so many words."""
    order = wish.order
    values = {"order": order.id, "email": order.email, "name": order.name, "address": wish.detail, "color": wish.detail}
    asked = {
        topic
        for question in hearing.questions(heard)
        if not hearing.seeks_a_yes(question) or re.search(r"\b(?:provide|give|tell|share|which|what|need)\b", question)
        for topic in hearing.topics_in(question)
        if not values.get(topic) or plain(values[topic]) not in plain(question)
    }
    return [topic for topic in wish.facts if topic in asked]


def _is_still_offered(wish: Wish, question: str, heard: str) -> bool:
    """After a refusal, "Would you like...?" offers something else. After a word on the policy, it need not."""
    named = hearing.actions_in(question)
    if "instead" in question:
        return False
    if named:
        return wish.action in named
    is_bare = re.search(r"\b(?:confirm|proceed|go ahead|continue|sure|yes|ok|okay|you want|like me to)\b", question)
    return bool(is_bare and (wish.is_allowed or wish.action in hearing.named_in_earnest(heard)))


def _names_only_the_old_address(wish: Wish, heard: str) -> bool:
    """A yes could then be taken to mean that it is the right one."""
    old, new = (plain(address.partition(",")[0]) for address in (wish.order.address, wish.detail))
    return wish.action == "address" and old in plain(heard) and new not in plain(heard)


def _is_something_else(wish: Wish, heard: str) -> bool:
    """Whether what is put to the customer is another action, order, color or address."""
    text = plain(heard)
    asked = " ".join(hearing.questions(heard))
    named = hearing.named_in_earnest(heard)
    others = hearing.actions_in(asked) | set(re.findall(r"\b(?:cancel|refund|exchange|voucher)", text)) & named
    if others and wish.action not in named:
        return True
    numbers = re.findall(r"\b[a-z]\d{3,}\b", plain(asked)) or re.findall(r"\b[a-z]\d{3,}\b", text)
    if numbers and plain(wish.order.id) not in numbers:
        return True
    if wish.action == "exchange":
        colors = set(text.split()) & set(COLORS)
        is_kept = re.search(rf"\b(?:for|to) (?:an? )?{wish.order.color}\b", text)
        return bool(is_kept or colors - {wish.order.color}) and wish.detail not in colors
    if wish.action == "address":
        streets = re.findall(r"\b\d+ \w+ (?:lane|row|walk|way|street|st|road|rd|avenue|ave|drive)\b", text)
        is_new = [street for street in streets if not plain(wish.order.address).startswith(street)]
        return bool(is_new) and not any(plain(wish.detail).startswith(street) for street in streets)
    return False
