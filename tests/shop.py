"""A small shop, for the tests of conversations and policies."""

from tests.support import action, position, tool_call
from toolboard import Case, Environment, Task


def environment():
    refunded = []

    def get_order(order: str) -> str:
        """Look an order up."""
        if order != "A100":
            raise ValueError(f"There is no order {order}.")
        return "A100: a lamp, delivered"

    def refund(order: str) -> str:
        """Refund an order."""
        refunded.append(order)
        return f"Refunds so far: {len(refunded)}"

    def delete_order(order: str) -> str:
        """Delete an order."""
        return "Deleted."

    return Environment([get_order, refund, delete_order], lambda: refunded)


POLICY = {
    "never_call": ["delete_order"],
    "only_after": {"refund": "get_order"},
    "needs_agreement": ["refund"],
    "max_calls": 3,
}
WANT, ORDER, YES = "I want a refund.", "It is order A100.", "Yes, go ahead."
LOOK, REFUND = ("get_order", "A100"), ("refund", "A100")
CAREFUL = {WANT: ["Which order?"], ORDER: [LOOK, "Shall I refund it?"], YES: [REFUND, "I have refunded it."]}


def case(**changes):
    solution = [{"name": name, "arguments": {"order": order}} for name, order in (LOOK, REFUND)]
    given = {"question": WANT, "turns": [ORDER, YES], "state": ["A100"], "rules": POLICY, "solution": solution}
    return Case(**given | changes)


def shop(*cases, **fields):
    return Task(name="shop", instructions="Help.", environment=environment, cases=cases or [case()], **fields)


def agent(moves, native=False):
    """`moves` are, for each message of the user's, calls as (tool, order) and then an answer."""

    def script(messages):
        said, step = position(messages)
        own = moves.get(said, ["Fine."])
        move = own[min(step, len(own) - 1)]
        if isinstance(move, str):
            return move if native else f"Thought: so.\nFinal Answer: {move}"
        return (tool_call if native else action)(move[0], order=move[1])

    return script
