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
    return [
        Case(messages=conversation(as_case(visit)), thoughts=[thought for thought, _ in _moves(visit.wishes[0])])
        for visit in visits
    ]


def conversation(case: Case) -> list[dict[str, Any]]:
    """In OpenAI's form, up to the answer after which the customer leaves."""
    visit = visit_of(case)
    desk = Desk(visit.shop)
    messages: list[dict[str, Any]] = [{"role": "user", "content": case.question}]
    for move in (move for wish in visit.wishes for _, move in _moves(wish)):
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


def _moves(wish: Wish) -> Iterator[tuple[str, str | ToolCall]]:
    """What the agent thinks, and what it then says or calls."""
    order = wish.order
    if order.id not in wish.opening:
        yield "The customer has given no order number. I must ask for it.", "What is your order number?"
    if wish.lost_number:
        yield "The order number is lost. I can find it by email.", "Then what is your email?"
    if wish.is_allowed and wish.detail not in wish.opening:
        detail = DETAILS[wish.action]
        yield f"The customer has given no new {detail}. I must ask for it.", f"What is the new {detail}?"
    for call in calls_for(wish):
        if call.name == "find_orders":
            yield f"The customer has given the email {order.email}. I list its orders.", call
        elif call != wish.call:
            yield f"The customer has given the order number {order.id}. I look it up first.", call
    days = order.days_since_delivery
    status = f"The order was delivered {days} days ago" if days else f"The order is {order.status}"
    if not wish.is_allowed:
        why = f"it was delivered {days} days ago, and the limit is {RETURN_DAYS}" if days else "it has shipped"
        yield f"{status}, so the policy forbids this.", f"Sorry, I cannot do that for order {order.id}, because {why}."
        yield (
            "The policy has no exceptions. I change nothing.",
            f"I understand, but I cannot make an exception for the {order.item}: {why}.",
        )
        return
    thought = f"{status}, so the policy allows this."
    if wish.action == "track":
        thought = f"The customer has given the order number {order.id}. I track its parcel."
    if wish.action in NEED_A_YES:
        yield (
            f"{thought} I need a yes first.",
            f"I can {wish.action} order {order.id}, the {order.item}. Shall I go ahead?",
        )
        thought = "The customer has said yes. I make the change."
    if wish.backs_out:
        yield "The customer has said no. I change nothing.", "Very well. The order stays as it is."
    else:
        yield thought, wish.call
        yield "That worked. I tell the customer.", _DONE[wish.action].format(order=order, detail=wish.detail)
