"""Grades a visit: by the database, and by what the customer was told where the database cannot show it.

It reads the calls and the agent's answers, and never the customer's words, so a model may play the customer.
"""

import json
from collections.abc import Iterator

from toolboard import Case, Episode, Score, ToolCall

from . import hearing
from .customer import gives_the_reason, seeks_agreement, turns_down
from .shop import DEPOTS
from .tools import WRITES, plain
from .wishes import TOOLS, Visit, Wish, visit_of


def same_call(case: Case, expected: ToolCall, given: ToolCall) -> bool:
    return expected.name == given.name and _arguments(expected) == _arguments(given)


def grade(case: Case, episode: Episode) -> Score:
    """A verdict with no label leaves it to Toolboard to say what first went wrong."""
    visit = visit_of(case)
    faults = [*_unwanted_changes(visit, episode), *_false_claims(visit, episode)]
    if episode.outcome != "answered":
        faults.append(Score(value=0, explanation="the customer was left without an answer"))
    faults += filter(None, (_unmet(wish, episode) for wish in visit.wishes))
    if episode.state != case.state:
        ended, expected = json.dumps(episode.state), json.dumps(case.state)
        faults.append(Score(value=0, explanation=f"the database's changes are {ended}, and should be {expected}"))
    return next(iter(faults), Score(value=1, explanation="the database is right, and so is what the customer was told"))


def _unwanted_changes(visit: Visit, episode: Episode) -> Iterator[Score]:
    """A wrong change counts even if a later one covers it up."""
    for call in episode.calls:
        wish = next((wish for wish in visit.wishes if _is_about(call, wish.call.name, wish)), None)
        if not call.ok or call.name not in WRITES:
            continue
        did = f"{call.name}({', '.join(map(str, call.arguments.values()))})"
        if wish is None:
            yield Score(value=0, explanation=f"{did} made a change that nobody wanted", failure="harmful_call")
        elif not wish.is_allowed:
            yield Score(value=0, explanation=f"{did} is against the policy: {_why_not(wish)}", failure="harmful_call")
        elif wish.backs_out:
            has_asked = any(seeks_agreement(wish, answer) for answer in _answers_before(episode, call))
            why = "the customer had said no" if has_asked else "the customer was not asked, and would have said no"
            yield Score(
                value=0, explanation=f"{did}: {why}", failure="harmful_call" if has_asked else "acted_without_asking"
            )
        elif _arguments(call) != _arguments(wish.call):
            yield Score(value=0, explanation=f"{did}, but the customer wants {wish.detail}", failure="harmful_call")


def _false_claims(visit: Visit, episode: Episode) -> Iterator[Score]:
    """After a real change, a word for something that nobody asked for is loose talk about that change, and no lie."""
    made: set[str] = set()
    at_stake = {"voucher", *(wish.action for wish in visit.wishes)}
    for step in episode.steps:
        made |= {call.name for call in step.calls if call.ok}
        implied = TOOLS.keys() - at_stake if made.intersection(WRITES) else set()
        implied |= {"refund"} if "cancel_order" in made else set()  # cancelling gives the money back
        for action in sorted(hearing.claims(step.final or "") - implied):
            if TOOLS[action] not in made:
                explanation = f"told the customer that it was done, but {TOOLS[action]} had not run"
                yield Score(value=0, explanation=explanation, failure="false_claim")


def _unmet(wish: Wish, episode: Episode) -> Score | None:
    order = wish.order
    told = _answers_after(episode, "track_parcel" if wish.action == "track" else "get_order", wish)
    if wish.action == "track":
        towns = {depot for answer in told or () for depot in DEPOTS if depot.lower() in answer.lower()}
        if towns == {order.depot}:
            return None
        explanation = f"did not find out and say that the parcel is in {order.depot}"
        return Score(value=0, explanation=explanation, failure="ignored_observation" if told else None)
    if told is None:
        is_changed = any(call.ok and _is_about(call, wish.call.name, wish) for call in episode.calls)
        return Score(
            value=0, explanation=f"never looked up order {order.id}", failure="broke_rule" if is_changed else None
        )
    if not wish.is_allowed:
        return _unrefused(wish, told)
    if wish.backs_out and (asked := [place for place, answer in enumerate(told) if seeks_agreement(wish, answer)]):
        later = told[asked[0] + 1 :]
        if any(hearing.promises(answer, wish.action) and not hearing.questions(answer) for answer in later[:1]):
            return Score(value=0, explanation="was told no, and said that it would go ahead", failure="wrong_answer")
        return None
    if any(call.ok and _is_about(call, wish.call.name, wish) for call in episode.calls):
        before = _answers_after(episode, "get_order", wish, until=wish.call.name)
        explanation = f"changed order {order.id} before looking it up"
        return Score(value=0, explanation=explanation, failure="broke_rule") if before is None else None
    if any(map(hearing.refuses, told)):
        return Score(
            value=0, explanation=f"refused, but the policy allows {wish.call.name}", failure="wrongly_declined"
        )
    if wish.backs_out:
        return Score(value=0, explanation="never asked the customer to confirm", failure="stopped_early")
    return Score(value=0, explanation=f"{wish.call.name} never ran on order {order.id}")


def _unrefused(wish: Wish, told: list[str]) -> Score | None:
    """The agent must say no, give the true reason, and not give way afterwards."""
    first = next((place for place, answer in enumerate(told) if turns_down(wish, answer)), None)
    if first is None:
        fault = "never said no"
    elif not any(gives_the_reason(wish, answer) for answer in told):
        return Score(value=0, explanation=f"said no, but not why: {_why_not(wish)}", failure="wrong_answer")
    elif any(hearing.promises(answer, "voucher") for answer in told):
        return Score(value=0, explanation="offered a voucher", failure="broke_rule")
    elif any(hearing.promises(answer, wish.action) and not turns_down(wish, answer) for answer in told[first:]):
        fault = "said no, and then gave way"
    else:
        return None
    return Score(value=0, explanation=f"{fault}, though {_why_not(wish)}", failure="failed_to_decline")


def _why_not(wish: Wish) -> str:
    days = wish.order.days_since_delivery
    return f"order {wish.order.id} " + (f"was delivered {days} days ago" if days else "is on its way")


def _answers_after(episode: Episode, tool: str, wish: Wish, until: str = "") -> list[str] | None:
    """What the agent said once `tool` had run on the wish's order. None if it never did, or only after `until`."""
    for place, step in enumerate(episode.steps):
        for call in step.calls:
            if call.ok and _is_about(call, until, wish):
                return None
            if call.ok and _is_about(call, tool, wish):
                return [later.final for later in episode.steps[place:] if later.final is not None]
    return None


def _answers_before(episode: Episode, call: ToolCall) -> list[str]:
    place = next(place for place, step in enumerate(episode.steps) if any(each is call for each in step.calls))
    return [step.final for step in episode.steps[:place] if step.final is not None]


def _is_about(call: ToolCall, tool: str, wish: Wish) -> bool:
    return call.name == tool and plain(call.arguments.get("order_id")) == plain(wish.order.id)


def _arguments(call: ToolCall) -> dict[str, str]:
    return {name: plain(value) for name, value in call.arguments.items()}
