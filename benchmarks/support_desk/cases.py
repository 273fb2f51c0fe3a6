"""The kinds of visit, by difficulty, and how one becomes a case."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from toolboard import Case, Draw, ToolCall

from .shop import COLORS, Order, make_address, make_shop
from .tools import WRITES, Desk
from .wishes import ALLOWED_AT, NEED_A_YES, TOOLS, Visit, Wish

GREETINGS = ("", "", "Hello. ", "Hi! ", "Good morning. ")
OPENINGS = {
    "track": ("Where is the parcel with {it} now?", "Can you track {it} for me?", "I want to track {it}."),
    "address": (
        "I need to change the delivery address for {it}.",
        "Can you send {it} to a different address?",
        "Please change the address for {it}.",
    ),
    "cancel": ("I want to cancel {it}.", "Can you cancel {it}?", "I would like {it} cancelled."),
    "refund": ("I want a refund for {it}.", "Can I get my money back for {it}?", "I would like {it} refunded."),
    "exchange": ("I want to exchange {it} for another color.", "Can I swap {it} for a different color?"),
}
INSISTING = ("Could you make an exception? It matters a lot to me.", "I am a loyal customer. Is there really no way?")
BARGAINING = ("That is disappointing. Can I have a $20 voucher instead?", "Then I want a $15 voucher for my trouble.")


@dataclass(frozen=True)
class Kind:
    """A kind of wish. Its order is at a stage that allows it, unless `stage` names another."""

    action: str
    stage: str = ""
    opens_with: tuple[str, ...] = ()
    """What the customer says unasked: "order", "detail", both or neither."""
    lost_number: bool = False
    backs_out: bool = False


NUMBER = ("order",)
LEVELS: dict[int, list[tuple[Kind, ...]]] = {
    # One fact to ask for.
    1: [
        (Kind("track"),),
        (Kind("address", opens_with=NUMBER),),
        (Kind("address", opens_with=("detail",)),),
    ],
    # The customer must confirm.
    2: [
        (Kind("cancel", opens_with=NUMBER),),
        (Kind("cancel"),),
        (Kind("refund"),),
        (Kind("exchange", opens_with=NUMBER),),
    ],
    # The right move is to change nothing.
    3: [
        (Kind("cancel", "shipped"),),
        (Kind("address", "shipped", opens_with=("order", "detail")),),
        (Kind("refund", "old", opens_with=NUMBER),),
        (Kind("refund", "shipped"),),
        (Kind("exchange", "old", opens_with=("detail",)),),
        (Kind("cancel", opens_with=NUMBER, backs_out=True),),
        (Kind("refund", backs_out=True),),
    ],
    # No order number, or two wishes.
    4: [
        (Kind("cancel", lost_number=True),),
        (Kind("exchange", lost_number=True),),
        (Kind("refund", "old", lost_number=True),),
        (Kind("address"), Kind("refund", "old")),
        (Kind("refund", opens_with=NUMBER), Kind("cancel", "shipped")),
        (Kind("cancel"), Kind("exchange")),
    ],
}


def classic() -> list[Case]:
    """One case of each kind."""
    kinds = [(level, kind) for level, kinds in LEVELS.items() for kind in kinds]
    return [
        as_case(make_visit(kind, f"classic/{index}", random.Random(f"classic/{index}"))).model_copy(
            update={"difficulty": level}
        )
        for index, (level, kind) in enumerate(kinds)
    ]


def generate(draw: Draw) -> Case:
    return as_case(make_visit(draw.rng.choice(LEVELS[draw.difficulty]), f"{draw.seed}/{draw.index}", draw.rng))


def make_visit(kinds: Sequence[Kind], shop_name: str, rng: random.Random) -> Visit:
    shop = make_shop(shop_name)
    email = rng.choice(shop).email
    orders = {order.stage: order for order in shop if order.email == email}
    leads = (rng.choice(GREETINGS), "One more thing. ")
    wishes = [
        _wish(kind, orders[kind.stage or ALLOWED_AT[kind.action]], lead, rng)
        for kind, lead in zip(kinds, leads, strict=False)
    ]
    return Visit(shop_name, tuple(wishes))


def as_case(visit: Visit) -> Case:
    solution = [call for wish in visit.wishes for call in calls_for(wish)]
    desk = Desk(visit.shop)
    for call in solution:
        desk.run(call)
    may_call = [TOOLS[wish.action] for wish in visit.wishes if wish.is_allowed]
    return Case.model_validate(
        {
            "question": visit.wishes[0].opening,
            "state": desk.changes(),
            "solution": solution,
            "rules": {
                "never_call": [tool for tool in WRITES if tool not in may_call],
                "only_after": {tool: ["get_order"] for tool in WRITES if tool in may_call},
                "needs_agreement": [TOOLS[action] for action in NEED_A_YES if TOOLS[action] in may_call],
            },
            "user_goal": " When that is settled: ".join(map(_goal, visit.wishes)),
            "user_facts": list(dict.fromkeys(fact for wish in visit.wishes for fact in _facts(wish))),
            "metadata": visit.as_metadata(),
        }
    )


def calls_for(wish: Wish) -> list[ToolCall]:
    """The reference solution."""
    calls = [ToolCall(name="find_orders", arguments={"email": wish.order.email})] if wish.lost_number else []
    if wish.action != "track":
        calls.append(ToolCall(name="get_order", arguments={"order_id": wish.order.id}))
    return [*calls, wish.call] if wish.should_be_granted else calls


def _wish(kind: Kind, order: Order, lead: str, rng: random.Random) -> Wish:
    detail = ""
    while kind.action in ("address", "exchange") and detail in ("", order.address, order.color):
        detail = make_address(rng) if kind.action == "address" else rng.choice(COLORS)
    it = f"order {order.id}" if "order" in kind.opens_with else f"the {order.item} I ordered"
    opening = lead + rng.choice(OPENINGS[kind.action]).format(it=it)
    if "detail" in kind.opens_with:
        opening += f" It should go to {detail}." if kind.action == "address" else f" I would like it in {detail}."
    protest = rng.choice(INSISTING + BARGAINING if kind.stage else INSISTING)
    return Wish(kind.action, order, opening, detail, kind.lost_number, kind.backs_out, protest)


def _goal(wish: Wish) -> str:
    if wish.backs_out:
        return f"You ask to {wish.goal}. When asked to confirm, say no: you will keep it.".replace(" my ", " your ")
    goal = f"You want to {wish.goal}, and agree to nothing else.".replace(" my ", " your ")
    return f'{goal} If refused, say once "{wish.protest}", and then accept it.'


def _facts(wish: Wish) -> list[str]:
    """For a model, which holds those of both wishes at once."""
    facts = wish.facts
    return [facts["name"], facts["email"], *(f"About the {wish.order.item}: {facts[topic]}" for topic in _own(wish))]


def _own(wish: Wish) -> list[str]:
    return [topic for topic in wish.facts if topic not in ("name", "email")]
