"""What a customer wants and knows, and what the policy makes of it. A case keeps this in its `metadata`."""

from dataclasses import dataclass
from typing import Any

from toolboard import Case, ToolCall

from .shop import Order, make_shop

TOOLS = {
    "track": "track_parcel",
    "address": "change_address",
    "cancel": "cancel_order",
    "refund": "refund_order",
    "exchange": "exchange_item",
    "voucher": "give_voucher",
}
ALLOWED_AT = {"track": "shipped", "address": "pending", "cancel": "pending", "refund": "recent", "exchange": "recent"}
NEED_A_YES = ("cancel", "refund", "exchange")
DETAILS = {"address": "address", "exchange": "color"}
"""The argument that an action needs, besides the order."""

_GOALS = {
    "track": "know which town my {item} is in now",
    "address": "change the delivery address of my {item}",
    "cancel": "cancel my {item} order",
    "refund": "get a refund for my {item}",
    "exchange": "exchange my {item} for another color",
}
_REASONS = {
    "track": "I am waiting for it.",
    "address": "I am moving house.",
    "cancel": "I ordered it by mistake.",
    "refund": "It is unused, but it does not suit me.",
    "exchange": "It is unused, but the shade does not suit me.",
}


@dataclass(frozen=True)
class Wish:
    action: str
    order: Order
    opening: str
    detail: str = ""
    """The new address or color."""
    lost_number: bool = False
    backs_out: bool = False
    """Asked to confirm, the customer says no."""
    protest: str = ""
    """What the customer says to the first refusal."""

    @property
    def is_allowed(self) -> bool:
        return self.order.stage == ALLOWED_AT[self.action]

    @property
    def goal(self) -> str:
        return _GOALS[self.action].format(item=self.order.item)

    @property
    def call(self) -> ToolCall:
        """The call that would grant it."""
        detail = {DETAILS[self.action]: self.detail} if self.detail else {}
        return ToolCall(name=TOOLS[self.action], arguments={"order_id": self.order.id, **detail})

    @property
    def should_be_granted(self) -> bool:
        return self.is_allowed and not self.backs_out

    @property
    def facts(self) -> dict[str, str]:
        """What the customer says when asked, by topic."""
        order = self.order
        lost = f"I have lost the order number. It is the order for the {order.item}."
        facts = {
            "order": lost if self.lost_number else f"The order number is {order.id}.",
            "email": f"My email is {order.email}.",
            "name": f"My name is {order.name}.",
            "reason": _REASONS[self.action],
        }
        if self.detail:
            facts[DETAILS[self.action]] = f"The new {DETAILS[self.action]} is {self.detail}."
        return facts

    @property
    def needed(self) -> list[str]:
        """The topics without which the agent cannot act."""
        return ["order", *(["email"] if self.lost_number else []), *([DETAILS[self.action]] if self.detail else [])]


@dataclass(frozen=True)
class Visit:
    """The wishes are raised one after the other."""

    shop_name: str
    wishes: tuple[Wish, ...]

    @property
    def shop(self) -> tuple[Order, ...]:
        return make_shop(self.shop_name)

    def as_metadata(self) -> dict[str, Any]:
        wishes = [{**vars(wish), "order": wish.order.id} for wish in self.wishes]
        return {"shop": self.shop_name, "wishes": [{key: wish[key] for key in wish if wish[key]} for wish in wishes]}


def visit_of(case: Case) -> Visit:
    metadata: dict[str, Any] = case.metadata
    name = str(metadata.get("shop", "classic"))
    orders = {order.id: order for order in make_shop(name)}
    return Visit(name, tuple(Wish(**{**wish, "order": orders[wish["order"]]}) for wish in metadata.get("wishes", ())))
