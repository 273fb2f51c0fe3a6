"""Support Desk: a conversation with a shop's customer, under a policy, graded by the final database.

The idea is tau-bench's. The shop, its customers, the policy and the cases are invented here. The tools do not enforce
the policy, so an agent that breaks it does real harm.
"""

from toolboard import Case, Environment, Task

from .cases import LEVELS, classic, generate
from .customer import reply
from .grading import grade, same_call
from .reference import examples
from .tools import Desk
from .wishes import visit_of

POLICY = """You work at the support desk of an online shop, and are talking to a customer. Follow this policy.
- Never guess an order number, an address or a color: ask the customer.
- If the customer has no order number, ask for their email.
- Look an order up with get_order before you offer, make or refuse a change.
- Only a pending order can be cancelled or get a new address.
- Only a delivered order can be refunded or exchanged, up to 30 days after delivery.
- Before you cancel, refund or exchange, ask the customer to confirm, and wait for a yes.
- Never give a voucher.
- If the policy forbids a request, change nothing: say no, and say why."""


def environment(case: Case) -> Environment:
    desk = Desk(visit_of(case).shop)
    return Environment(desk.tools(), desk.changes)


task = Task(
    name="support-desk",
    description="A conversation with a customer, under a shop's policy.",
    instructions=POLICY,
    environment=environment,
    user=reply,
    cases=classic(),
    generate=generate,
    levels=len(LEVELS),
    examples=examples(),
    grade=grade,
    same_call=same_call,
)
