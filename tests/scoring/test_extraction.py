import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from tests.support import in_turn, play
from toolboard import Case, Task, registry
from toolboard.scoring.extraction import score_extraction

SCHEMA = registry["email-extraction"].schema
TRUTH = {
    "sender": "Ada Quill",
    "phone": "(202) 555-0143",
    "address": None,
    "action_items": ["Send the invoice", "Book a room"],
    "topic": "roof repair",
    "tone": "neutral",
}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(list(TRUTH)), inner),
    max_leaves=8,
)


def scores(reply=None, **changes):
    return score_extraction(SCHEMA, TRUTH, json.dumps(TRUTH | changes) if reply is None else reply)


def test_spelling_of_names_and_numbers_is_normalised_and_free_text_does_not_decide():
    found = scores(sender="ADA  QUILL", phone="202-555-0143", topic="the roof", action_items=["send invoice"])
    assert found["correct"].value == 1
    assert (found["field.topic"].value, found["field.action_items"].value) == pytest.approx((0.5, 2 / 3))
    assert found["field_accuracy"].value == pytest.approx((4 + 0.5 + 2 / 3) / 6)


@pytest.mark.parametrize(
    ("changes", "label", "invented"),
    [
        ({"address": "1 High St"}, "invented_value", 1),
        ({"phone": None}, "missed_value", 0),
        ({"phone": "202-555-0144"}, "wrong_value", 0),
        ({"sender": "Ada Quill and Bo Reed"}, "wrong_value", 0),
        ({"tone": ["neutral", "positive"]}, "wrong_value", 0),
    ],
)
def test_a_wrong_closed_field(changes, label, invented):
    found = scores(**changes)
    assert (found["correct"].value, found["correct"].failure, found["invented"].value) == (0, label, invented)


@pytest.mark.parametrize("reply", ["", "No.", json.dumps(TRUTH)[:-1]])
def test_no_object_earns_nothing_not_even_the_absent_fields(reply):
    found = scores(reply)
    assert (found["correct"].failure, found["field_accuracy"].value, found["json_distance"].value) == (
        "invalid_json",
        0,
        1,
    )


def test_validity_is_scored_apart_from_the_values():
    assert [scores(repr(TRUTH))[name].value for name in ("correct", "valid_json", "valid_schema")] == [1, 0, 0]
    assert [scores(extra=1)[name].value for name in ("correct", "valid_json", "valid_schema")] == [1, 1, 0]


@given(JSON)
def test_any_json_gets_scores_between_0_and_1(value):
    assert all(0 <= score.value <= 1 for score in scores(json.dumps(value)).values())


def test_a_pydantic_model_is_a_schema_and_nested_fields_are_scored_one_by_one(tmp_path):
    class Price(BaseModel):
        amount: float
        currency: str

    class Order(BaseModel):
        price: Price

    case = Case(question="12 euros", reference={"price": {"amount": 12, "currency": "EUR"}})
    task = Task(name="orders", output_schema=Order, cases=[case])
    metrics = play(tmp_path, in_turn('{"price": {"amount": 12.0, "currency": "USD"}}'), task).metrics
    assert (metrics["correct"], metrics["field.price.amount"], metrics["field.price.currency"]) == (0, 1, 0)


@pytest.mark.parametrize(
    ("reference", "found", "right"),
    [
        (["Sign it"], ["Send it back"], 1),
        (["Sign it"], [], 0),
        (["Sign it"], None, 0),
        ([], ["Pay"], 0),
        (None, ["Pay"], 1),
    ],
)
def test_free_text_may_be_worded_in_any_way_but_not_left_out_or_made_up(reference, found, right):
    schema = {"type": "object", "properties": {"to_do": {"type": "array", "x-free-text": True}}}
    assert score_extraction(schema, {"to_do": reference}, json.dumps({"to_do": found}))["correct"].value == right
