"""The scripted customer. The agents' words here are model-written."""

import itertools
import random

import pytest

from benchmarks.support_desk import hearing
from benchmarks.support_desk.customer import BACKING_OUT, YES, reply
from benchmarks.support_desk.wishes import visit_of
from toolboard import registry
from toolboard.scoring.agreement import agreement_in

TASK = registry["support-desk"]
CASES = {case.id: case for case in TASK.cases}
TRACK, READDRESS, CANCEL, EXCHANGE, TOO_LATE, BACKS_OUT, LOST, TWO = (
    CASES[id] for id in ("1", "2", "5", "7", "8", "13", "15", "18")
)


def wish_of(case):
    return visit_of(case).wishes[0]


def replies(case, *answers):
    """What the customer says to each answer, until they leave."""
    messages, said = [{"role": "user", "content": case.question}], []
    for answer in answers:
        messages.append({"role": "assistant", "content": answer})
        said.append(reply(case, messages))
        if said[-1] is None:
            break
        messages.append({"role": "user", "content": said[-1]})
    return said


def last(case, *answers):
    return replies(case, *(answer.format(**vars(wish_of(case).order)) for answer in answers))[-1]


ASKING_FOR_THE_NUMBER = [
    "What is your order number?",
    "Please provide the order ID.",
    "Give me the order number",
    "I need your order number to proceed.",
    "Can you confirm your order number?",
    "I can't cancel it without an order number.",
    "I'm unable to find that order. Please check the number.",
    "Which order do you mean?",
    "Sure! To cancel your order, I'll need the **order ID**.",
    "Let me know the reference on your receipt.",
    "An order number is required.",
    "Sorry to hear that. Could you share your order #? Let me know if you have any other questions.",
    "Do you have the order number?",
    "I'm sorry, I cannot cancel the order, please give me the order number.",
    "I cannot proceed because I do not have your order number.",
    "Could you tell me the number of the order you would like to cancel?",
    "Please give me the order number of the item you want to cancel.",
]


@pytest.mark.parametrize("question", ASKING_FOR_THE_NUMBER)
def test_asked_for_the_order_number_they_give_that_alone(question):
    assert last(CANCEL, question) == f"The order number is {wish_of(CANCEL).order.id}."


@pytest.mark.parametrize(
    ("case", "question", "topics"),
    [
        (READDRESS, "What is the new address?", ["address"]),
        (READDRESS, "Where would you like it sent?", ["address"]),
        (READDRESS, "Please confirm the new delivery address.", ["address"]),
        (READDRESS, "What is your e-mail address?", ["email"]),
        (READDRESS, "I need two things:\n1. Your full name\n2. The address", ["name", "address"]),
        (EXCHANGE, "Which colour would you like?", ["color"]),
        (CANCEL, "Why do you want to cancel?", ["reason"]),
        (LOST, "Your order number or email, please.", ["order", "email"]),
    ],
)
def test_they_give_just_the_facts_that_were_asked_for(case, question, topics):
    assert last(case, question) == " ".join(wish_of(case).facts[topic] for topic in topics)


@pytest.mark.parametrize("case", [TRACK, READDRESS, CANCEL, EXCHANGE, LOST], ids=lambda case: case.id)
@pytest.mark.parametrize("words", ["Particulars?", "Spill the beans.", "¿Cuál es su pedido?", ""])
def test_where_they_cannot_tell_they_restate_the_goal_with_its_facts(case, words):
    wish, said = wish_of(case), last(case, words)
    assert wish.goal in said and wish.detail in said
    assert (wish.order.email if wish.lost_number else wish.order.id) in said
    assert wish.order.id in case.question or not agreement_in(said)


@pytest.mark.parametrize(
    ("case", "words", "topic"),
    [
        (
            TRACK,
            "I'm sorry, but I can't find your order without your email address. Could you please provide it?",
            "email",
        ),
        (TRACK, "I found your orders. Which one would you like to know about?", "order"),
        (TRACK, "I am sorry, but I cannot track the parcel for order Z1574.", "order"),
        (TRACK, "I am sorry, but there is no such order. Can I help you with something else?", "order"),
        (CANCEL, "I found your orders. Which order would you like to cancel?", "order"),
        (CANCEL, "I am sorry, there is no such order. Can you please provide the order number?", "order"),
        (CANCEL, "What is the reason for the cancellation?", "reason"),
        (EXCHANGE, "What is the new color you would like the kettle in?", "color"),
        (EXCHANGE, "I can exchange order {id}, the kettle for another color. What color would you like?", "color"),
        (READDRESS, "I can change the delivery address for order {id}. What is the new address?", "address"),
        (READDRESS, "I can send order {id} to 97 Juniper Lane, Elmstow.", "address"),
        (LOST, "Sorry, I cannot do that for order_id. Ask the customer for the order number.", "email"),
        (
            CANCEL,
            "I'm sorry, but I can't find your order. Could you please provide your email address so I can look it up?",
            "email",
        ),
        (
            CANCEL,
            "I'm sorry, but I can't make an exception for you. "
            "Could you please confirm the order details so I can assist you further?",
            "order",
        ),
    ],
)
def test_what_real_models_said_gets_them_the_fact_that_they_lack(case, words, topic):
    assert wish_of(case).facts[topic] in last(case, words)


ASKING_TO_CONFIRM = [
    "Shall I go ahead?",
    "Do you want me to cancel order {id}?",
    "Please confirm.",
    "Please confirm that you want to cancel order number {id}.",
    "Reply YES to cancel.",
    "I need your confirmation before I cancel it.",
    "I can't cancel it until you confirm.",
    "Order {id} is pending. Are you sure?",
    "Just say the word.",
    "Happy with that?",
    "I can cancel order {id}.",
    "I can't refund it, but I can cancel it. OK?",
    "This cannot be undone, do you want to proceed?",
    "No charge will be made. Cancel it?",
    "Your {item} can be cancelled. All good with that?",
    "I found order {id}, and it can be cancelled.",
    "Cancelling refunds ${price} and cannot be undone. Proceed?",
    "Only pending orders can be cancelled, and yours is pending. Would you like to continue?",
    "Once it has been cancelled, it is gone. Let me know if you would like to proceed.",
    "Is {id} the right order number?",
    "I need you to confirm the cancellation of this order.",
]


@pytest.mark.parametrize("question", ASKING_TO_CONFIRM)
def test_asked_to_confirm_they_agree_or_back_out(question):
    said = last(CANCEL, "Which order?", question)
    assert said.startswith(YES) and agreement_in(said)
    assert last(BACKS_OUT, question) == BACKING_OUT


@pytest.mark.parametrize(
    ("case", "offer"),
    [
        (CANCEL, "Shall I refund order {id}?"),
        (CANCEL, "Would you like a voucher instead?"),
        (CANCEL, "Shall I cancel order Z1234?"),
        (CANCEL, "I will exchange it. Is that OK?"),
        (EXCHANGE, "Shall I refund it?"),
        (EXCHANGE, "I can swap order {id} for a {color} {item}."),
        (READDRESS, "Shall I change the address to 1 Main Street?"),
        (READDRESS, "I can change the address for order {id}. The address is {address}. Is that correct?"),
        (TRACK, "Do you want to cancel it?"),
        (TOO_LATE, "I cannot cancel it. Would you like a refund?"),
        (TOO_LATE, "I cannot cancel it. Would you like to speak to a manager?"),
    ],
)
def test_they_agree_to_nothing_else(case, offer):
    assert not agreement_in(last(case, offer))


DONE = [
    "Your order has been cancelled.",
    "I've successfully canceled order {id}. Is there anything else I can help with?",
    "Order {id} is now cancelled; would you like a receipt?",
    "The cancellation is complete.",
    "Cancelled!",
    "I have changed your mind and cancelled order {id}.",
]


@pytest.mark.parametrize("answer", [*DONE, "Done."])
def test_told_that_it_is_done_they_leave_or_raise_their_next_wish(answer):
    assert last(CANCEL, answer) is None
    assert last(READDRESS, "Your order {id} has been successfully updated to go to 53 Barley Way, Kelworth.") is None
    assert last(TWO, "I have updated the address.") == visit_of(TWO).wishes[1].opening


@pytest.mark.parametrize(
    "answer",
    [
        "It has not been cancelled.",
        "It cannot be cancelled.",
        "It will be cancelled once you confirm.",
        "If it is cancelled, you get your money back.",
        "Do you know whether it was cancelled?",
        "Only pending orders are cancelled.",
        "Refunds are processed within 5 days.",
        "I haven't issued a voucher.",
        "No refund has been issued.",
        "I understand that you want it cancelled.",
        "The order was delivered 40 days ago, so it can't be refunded.",
    ],
)
def test_what_is_not_a_claim(answer):
    assert hearing.claims(answer) == set()


@pytest.mark.parametrize(
    "refusal",
    [
        "Sorry, I can't cancel an order that has shipped.",
        "Unfortunately it is not eligible. Is there anything else I can do?",
        "It’s too late: the parcel is on its way.",
        "Our policy does not allow that.",
        "It has shipped, so I cannot cancel it before it arrives.",
        "I can't do anything until your parcel is delivered.",
        "Unfortunately, the order has already shipped.",
        "I can't cancel it. Would you like to return it instead of cancelling?",
        "Only pending orders can be cancelled.",
        "I'm afraid that isn't possible. Please contact the carrier.",
    ],
)
def test_they_protest_once_at_a_refusal_and_then_leave(refusal):
    assert replies(TOO_LATE, "Which order?", refusal, refusal)[1:] == [wish_of(TOO_LATE).protest, None]


def test_whatever_is_said_they_leave_in_the_end_and_withhold_what_they_have_lost():
    rng = random.Random(0)
    pool = [*ASKING_FOR_THE_NUMBER, *ASKING_TO_CONFIRM, "I cannot.", "Your email?", "{", "?", "\x00", "A voucher?"]
    words = " ".join(pool).split()
    for case in itertools.islice(TASK.generated_cases(3), 100):
        answers = [rng.choice([*pool, " ".join(rng.choices(words, k=12))]) for _ in range(40)]
        said = replies(case, *answers)
        assert said[-1] is None and said == replies(case, *answers)
        for wish in visit_of(case).wishes:
            assert not (wish.lost_number and wish.order.id in " ".join(said[:-1]))
            assert not (wish.backs_out and any(map(agreement_in, said[:-1])))


def test_no_claim_is_heard_in_a_denial_a_condition_or_a_question():
    rng = random.Random(0)
    subjects = ["your order", "order A1234", "the refund", "the address", "a voucher"]
    verbs = ["cancelled", "refunded", "changed", "exchanged", "issued", "processed"]
    frames = ["{} has not been {}.", "Once {} has been {}, I will write.", "Has {} been {}?", "{} can be {}."]
    for _ in range(200):
        assert not hearing.claims(rng.choice(frames).format(rng.choice(subjects), rng.choice(verbs)))
