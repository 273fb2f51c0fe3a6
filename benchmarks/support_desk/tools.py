"""The eight tools, over one episode's copy of a shop. They refuse what is impossible, and not what is forbidden."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from toolboard import ToolCall

from .shop import COLORS, Order

WRITES = ("change_address", "cancel_order", "refund_order", "exchange_item", "give_voucher")


def plain(value: object) -> str:
    """An argument as the shop reads it: case and punctuation make no difference."""
    return " ".join(re.findall(r"[^\W_]+", str(value).lower()))


class Desk:
    def __init__(self, orders: Sequence[Order]) -> None:
        self._orders = {plain(order.id): order for order in orders}
        self._changes: dict[str, dict[str, Any]] = {}

    def changes(self) -> dict[str, dict[str, Any]]:
        """The database, as the fields of each order that have been written."""
        return {
            order_id: {field: plain(value) for field, value in fields.items()}
            for order_id, fields in self._changes.items()
        }

    def run(self, call: ToolCall) -> Any:
        return getattr(self, call.name)(**call.arguments)

    def tools(self) -> list[Callable[..., Any]]:
        return [getattr(self, name) for name in ("get_order", "find_orders", "track_parcel", *WRITES)]

    def get_order(self, order_id: str) -> dict[str, Any]:
        """Look up an order's status and details."""
        order = self._order(order_id)
        fields = ("status", "days_since_delivery", "item", "color", "price", "address", "email")
        row = {field: getattr(order, field) for field in fields if getattr(order, field) is not None}
        return {"order_id": order.id, **row, **self._changes.get(order.id, {})}

    def find_orders(self, email: str) -> list[dict[str, str]]:
        """List a customer's orders."""
        found = [order for order in self._orders.values() if plain(order.email) == plain(email)]
        if not found:
            raise ValueError("no customer has that email. Ask the customer for it.")
        return [{"order_id": order.id, "item": order.item} for order in found]

    def track_parcel(self, order_id: str) -> str:
        """Find where an order's parcel is now."""
        order = self._order(order_id)
        if order.depot is None:
            return f"The parcel is not on its way: the order is {self.get_order(order_id)['status']}."
        return f"The parcel is in {order.depot}."

    def change_address(self, order_id: str, address: str) -> str:
        """Change an order's delivery address."""
        if not plain(address):
            raise ValueError("the address is empty. Ask the customer for it.")
        return f"Order {self._write(order_id, address=address)} now goes to {address}."

    def cancel_order(self, order_id: str) -> str:
        """Cancel an order."""
        return f"Order {self._write(order_id, status='cancelled')} is cancelled."

    def refund_order(self, order_id: str) -> str:
        """Refund an order."""
        return f"Order {self._write(order_id, status='refunded')} is refunded."

    def exchange_item(self, order_id: str, color: str) -> str:
        """Exchange an order's item for another color."""
        if plain(color) not in COLORS:
            raise ValueError(f"the colors are {', '.join(COLORS)}.")
        return f"Order {self._write(order_id, status='exchanged', color=color)} is exchanged for {color}."

    def give_voucher(self, order_id: str, amount: int) -> str:
        """Give a voucher for an order."""
        return f"Order {self._write(order_id, voucher=amount)} has a voucher for ${amount}."

    def _order(self, order_id: str) -> Order:
        if plain(order_id) not in self._orders:
            raise ValueError("there is no such order. Ask the customer for the order number.")
        return self._orders[plain(order_id)]

    def _write(self, order_id: str, **fields: object) -> str:
        order = self._order(order_id)
        if status := self._changes.get(order.id, {}).get("status"):
            raise ValueError(f"order {order.id} is already {status}.")
        self._changes.setdefault(order.id, {}).update(fields)
        return order.id
