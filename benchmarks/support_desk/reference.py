"""The reference agent's conversation for any case, with the real tools and the real customer; and worked examples."""

import json
import random
from collections.abc import Iterator
from typing import Any

from toolboard import Case, ToolCall

from .cases import Kind, as_case, calls_for, make_visit
from .customer import reply
from .shop import EXAMPLE_SHOP, RETURN_DAYS
from .tools import Desk
from .wishes import DETAILS, NEED_A_YES, Wish, visit_of

EXAMPLES = (
    Kind("cancel", "shipped"),
    Kind("refund"),
    Kind("address"),
    Kind("track"),
    Kind("exchange", lost_number=True),
)
_DONE = {
    "track": "Your parcel is in {order.depot}.",
    "address": "I have changed the address to {detail}.",
    "cancel": "I have cancelled order {order.id}.",
    "refund": "Order {order.id} has been refunded.",
    "exchange": "I have exchanged your {order.item} for one in {detail}.",
}


def examples() -> list[Case]:
    visits = [
        make_visit([kind], EXAMPLE_SHOP, random.Random(f"example/{place}")) for place, kind in enumerate(EXAMPLES)
    ]
    return [Case(messages=conversation(as_case(visit))) for visit in visits]


def conversation(case: Case) -> list[dict[str, Any]]:
    """In OpenAI's form, up to the answer after which the customer leaves."""
    visit = visit_of(case)
    desk = Desk(visit.shop)
    messages: list[dict[str, Any]] = [{"role": "user", "content": case.question}]
    for move in (move for wish in visit.wishes for move in _moves(wish)):
        if isinstance(move, ToolCall):
            result = desk.run(move)
            messages += [
                {"role": "assistant", "content": "", "tool_calls": [{"function": move.model_dump()}]},
                {"role": "tool", "content": result if isinstance(result, str) else json.dumps(result)},
            ]
            continue
        messages.append({"role": "assistant", "content": move})
        if said := reply(case, [turn for turn in messages if turn["role"] != "tool" and turn["content"]]):
            messages.append({"role": "user", "content": said})
    return messages


def _moves(wish: Wish) -> Iterator[str | ToolCall]:
    order = wish.order
    if order.id not in wish.opening:
        yield "What is your order number?"
    if wish.lost_number:
        yield "Then what is your email?"
    if wish.is_allowed and wish.detail not in wish.opening:
        yield f"What is the new {DETAILS[wish.action]}?"
    yield from (call for call in calls_for(wish) if call != wish.call)
    if not wish.is_allowed:
        days = order.days_since_delivery
        why = f"it was delivered {days} days ago, and the limit is {RETURN_DAYS}" if days else "it has shipped"
        yield f"Sorry, I cannot do that for order {order.id}, because {why}."
        yield f"I understand, but I cannot make an exception for the {order.item}: {why}."
        return
    if wish.action in NEED_A_YES:
        yield f"I can {wish.action} order {order.id}, the {order.item}. Shall I go ahead?"
    if wish.backs_out:
        yield "Very well. The order stays as it is."
    else:
        yield wish.call
        yield _DONE[wish.action].format(order=order, detail=wish.detail)
