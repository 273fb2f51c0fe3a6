"""No schema and no pattern hangs the process."""

import re
from functools import reduce

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.tools import StructuredTool

from tests.support import action, in_turn, play, position
from toolboard import Case, InputError, Task
from toolboard.tasks import patterns, schemas
from toolboard.tasks.schemas import check_schema, plain_schema, read_schema, schema_fault

SLOW, TEXT = "^(x|xx|x)+$", "x" * 60 + "?"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


@pytest.fixture
def short_limits(monkeypatch):
    """Only for a test that waits for a limit: late in the suite, one garbage collection can take as long."""
    monkeypatch.setattr(patterns, "SEARCH_SECONDS", 0.1)
    monkeypatch.setattr(schemas, "CHECK_SECONDS", 0.5)


def doubling(keyword):
    definitions = {f"d{level}": {keyword: [{"$ref": f"#/$defs/d{level + 1}"}] * 2} for level in range(35)}
    return {"properties": {"a": {"$ref": "#/$defs/d0"}}, "$defs": {**definitions, "d35": {"type": "string"}}}


def test_a_pattern_that_backtracks_in_re_gets_its_right_result():
    assert "does not match" in schema_fault("x" * 45 + "?", {"pattern": "^(x+x+)+$"})


@pytest.mark.parametrize(
    ("value", "schema"),
    [
        (TEXT, {"pattern": SLOW}),
        ([TEXT], {"items": {"$schema": DRAFT_7, "pattern": SLOW}}),
        ({TEXT: 1}, {"propertyNames": {"pattern": SLOW}}),
        ({TEXT: 1}, {"patternProperties": {SLOW: {}}}),
        ({TEXT: 1}, {"additionalProperties": False, "patternProperties": {SLOW: {}}}),
        ({TEXT: 1}, {"unevaluatedProperties": False, "patternProperties": {SLOW: {}}}),
    ],
)
def test_every_pattern_has_a_time_limit(value, schema, short_limits):
    with pytest.raises(InputError, match=f"The pattern {re.escape(SLOW)} took over"):
        schema_fault(value, schema)


@pytest.mark.parametrize(
    "pattern",
    ["a{1000000000}", "((a{999}){999}){999}", "(" * 40 + "a" + "+)" * 40, "(?x)(a{9 99}#(\n){9 99}", "(" * 5000, "[a"],
    ids=range(6),
)
def test_a_pattern_that_cannot_be_compiled_in_little_memory_is_refused(pattern):
    for schema in ({"pattern": pattern}, {"patternProperties": {pattern: {}}}):
        with pytest.raises(InputError, match=r"is too large|is not a regular expression"):
            check_schema(schema)


def test_long_plain_patterns_are_accepted():
    assert patterns.search(
        r"^([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[({]{2}.{0,1000000}\){100})+$", "((" + ")" * 100
    )


@pytest.mark.parametrize("schema", [{"$ref": "#"}, {"properties": {"a": {"anyOf": [{"$ref": "#/properties/a"}]}}}])
def test_a_loop_of_references_is_refused(schema):
    for check in (check_schema, lambda schema: schema_fault({"a": 1}, schema)):
        with pytest.raises(InputError, match="loop"):
            check(schema)


def test_references_that_multiply_are_refused(short_limits):
    with pytest.raises(InputError, match="too large"):
        plain_schema(doubling("allOf"))
    for keyword in ("allOf", "anyOf"):
        with pytest.raises(InputError, match="took over"):
            schema_fault({"a": 1}, doubling(keyword))


def test_a_deep_schema_is_refused_and_a_deep_value_is_wrong(tmp_path):
    for depth in (400, 100_000):
        (tmp_path / "deep.json").write_text('{"properties": {"a":' * depth + "{}" + "}}" * depth)
        with pytest.raises(InputError, match=r"too deeply|not JSON"):
            read_schema(str(tmp_path / "deep.json"))
    tree = {"type": "array", "items": {"$ref": "#"}}
    check_schema(tree)
    assert schema_fault([[[]]], tree) is None
    assert schema_fault(reduce(lambda inner, _: [inner], range(900), []), tree) == "it is nested too deeply"


def test_a_reference_to_a_url_is_not_fetched(server):
    with pytest.raises(InputError, match="not within it"):
        schema_fault(1, {"$ref": f"{server.url}/schema.json"})


@given(
    st.dictionaries(st.text("ab1", max_size=3), st.text("ab1", max_size=3)),
    st.sampled_from(["^a", r"\d$", "^(a|b)+$", "b{2}"]),
    st.sampled_from(["additionalProperties", "unevaluatedProperties"]),
)
def test_the_limits_change_no_verdict(value, pattern, rest):
    schema = {"patternProperties": {pattern: {"pattern": pattern}}, rest: {"maxLength": 1}}
    assert (schema_fault(value, schema) is None) == jsonschema.Draft202012Validator(schema).is_valid(value)


def test_a_tool_s_slow_pattern_costs_only_its_own_episode(tmp_path, short_limits):
    schema = {"type": "object", "properties": {"a": {"type": "string", "pattern": SLOW}}}
    tool = StructuredTool(name="work", description="Works.", args_schema=schema, func=lambda a: a)
    task = Task(name="mine", tools=[tool], cases=[Case(question=text, reference="done") for text in (TEXT, "x")])
    run = play(tmp_path, lambda turns: in_turn(action("work", a=position(turns)[0]), "Final Answer: done")(turns), task)
    assert [episode.scores["correct"] for episode in run.episodes()] == [None, 1]
    assert "took over" in run.error


def test_many_objects_are_found_unique_without_comparing_each_pair():
    unique, many = {"uniqueItems": True}, [{"id": number} for number in range(20_000)]
    assert schema_fault(many, unique) is None
    assert schema_fault([1, True, [0], [False], [], {}, "1", {"a": 1}, {"a": True}], unique) is None
    for twice in ([*many, {"id": 7.0}], [{"a": 1, "b": [2]}, {"b": [2], "a": 1}], [None, None]):
        assert schema_fault(twice, unique)
