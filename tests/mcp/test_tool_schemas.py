import json

import pytest

from toolboard.llm.dialects.readers import WrittenCall
from toolboard.targets.binding import bind
from toolboard.tasks.environment import spec_of
from toolboard.tasks.mcp.secrets import Mask
from toolboard.tasks.mcp.tools import Listed

TEXT = {"type": "string"}


def taking(**properties):
    return {"type": "object", "properties": properties}


def spec(schema, shown=lambda value: value):
    return spec_of(Listed.of("shop", {"name": "tool", "inputSchema": schema}, shown).as_tool())


@pytest.mark.parametrize(
    ("schema", "right", "wrong"),
    [
        ({"$ref": "#/$defs/A", "$defs": {"A": taking(a=TEXT)}}, {"a": "x"}, {"b": "x"}),
        ({"allOf": [taking(a=TEXT), taking(b=TEXT)]}, {"a": "x", "b": "y"}, {"a": []}),
        ({"anyOf": [taking(a={"const": "x"}), taking(a={"const": "y"})]}, {"a": "y"}, {"a": "z"}),
        ({"type": "object"}, {"a": 1}, None),
        ({"properties": None, "required": None, "additionalProperties": False}, {}, {"a": 1}),
        ({**taking(), "additionalProperties": {}}, {"a": 1}, None),
        (taking(a={"type": "array", "items": [TEXT, {"type": "number"}]}), {"a": ["x", 1]}, {"a": [1, "x"]}),
        (taking(a={"type": "number", "minimum": 0, "exclusiveMinimum": True}), {"a": 0.5}, {"a": 0}),
        (taking(a={"type": "string", "enum": ["x"], "nullable": True}), {"a": None}, {"a": "y"}),
        (taking(a={"type": "object", "required": True}), {"a": {}}, {"a": 1}),
        (taking(a={**TEXT, "pattern": "^[^]+$"}), {"a": "x"}, {"a": []}),
        (taking(a={"$ref": "#/components/schemas/A"}, b={"$ref": "b.json"}), {"a": 1, "b": 2}, {"c": 1}),
        (taking(a=True, b={"type": "any"}), {"a": 1, "b": 2}, {"c": 1}),
        (taking(a={"anyOf": [{}, {"type": "null"}]}), {"a": "123"}, {"c": 1}),
    ],
)
def test_a_right_call_is_passed_on_as_it_is_whatever_the_schema_s_form(schema, right, wrong):
    tools = [spec(schema)]
    bound = bind(WrittenCall("tool", right), tools)
    assert (bound.error, bound.call.arguments) == (None, right)
    assert wrong is None or bind(WrittenCall("tool", wrong), tools).fault == "invalid_arguments"


def test_a_password_that_is_a_plain_word_renames_no_argument():
    schema = {**taking(test_id={**TEXT, "default": "test", "enum": ["test", "live"]}), "required": ["test_id"]}
    hidden = {**taking(test_id={**TEXT, "default": "[secret]"}), "required": ["test_id"]}
    assert spec(schema, lambda value: json.loads(Mask(["test"])(json.dumps(value)))).parameters == hidden
