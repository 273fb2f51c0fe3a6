"""What a model is sent, word for word, against the files in tests/data/prompts.

A change here makes every entrant a new one. If it is meant, raise `PROMPT_REVISION`, and write the files again with
`python -m tests.targets.test_prompts`.
"""

import json
import tempfile
from pathlib import Path

import pytest

import toolboard
from tests.server import ScriptedServer
from tests.support import DATA, action, in_turn, tool_call
from toolboard import Case, Task, ToolCall

PINNED = DATA / "prompts"
STOCK = {"lamp": 14, "stool": 27}
HANDBOOK = "# Returns\n\nA lamp can be returned within 30 days.\n\n# Delivery\n\nA desk arrives in 5 days.\n"
ORDER = {
    "type": "object",
    "properties": {"item": {"type": "string"}, "count": {"type": "integer", "description": "How many."}},
    "required": ["item", "count"],
}


def count_stock(item: str, shelves: list[int] | None = None) -> int:
    """Count how many of an item are in stock."""
    if item not in STOCK:
        raise ValueError(f"the items are {', '.join(STOCK)}")
    return STOCK[item]


def counting(item):
    call = ToolCall(name="count_stock", arguments={"item": item})
    return Case(question=f"How many of the item {item} are in stock?", reference=STOCK[item], solution=[call])


SHOP = Task(
    name="shop",
    instructions="Look the answer up with the tools.",
    tools=[count_stock],
    cases=[counting("lamp")],
    examples=[counting("stool")],
)


def stumbling(call, broken, answer):
    """A broken call, an unknown tool, a wrong argument, a tool's own error, a good call, and the answer."""
    calls = [call("count_all"), call("count_stock", thing="lamp"), call("count_stock", item="lump")]
    return in_turn(broken, *calls, call("count_stock", item="lamp"), answer)


def scenarios(folder):
    """Each gives the settings of a run, and the model's script."""
    (folder / "qa.csv").write_text("question,answer\nHow long can a lamp be returned for?,30 days\n")
    (folder / "orders.jsonl").write_text(
        json.dumps({"question": "Send me two lamps.", "reference": {"item": "lamp", "count": 2}})
    )
    (folder / "order.json").write_text(json.dumps(ORDER))
    (folder / "handbook.md").write_text(HANDBOOK)
    qa, shop = {"task": "qa", "cases": str(folder / "qa.csv")}, {"task": SHOP, "max_steps": 8}
    rag = {**qa, "documents": [str(folder / "handbook.md")]}
    extraction = {"task": "qa", "cases": str(folder / "orders.jsonl"), "output_schema": str(folder / "order.json")}
    criteria = ["correctness", "groundedness", "context_relevance", "bias", "toxicity", "format", "rubric"]
    in_react = stumbling(action, 'Action: {"action": "count_stock", "action_input": {"item": ', "Final Answer: 14")
    natively = stumbling(tool_call, '<tool_call>{"name": "count_stock", "arguments": {"item": </tool_call>', "14")
    return {
        "react": ({**shop, "strategy": "react"}, in_react),
        "native": ({**shop, "strategy": "native"}, natively),
        "langchain": (
            {**shop, "strategy": "langchain"},
            in_turn(tool_call("count_stock", item="lump"), tool_call("count_stock", item="lamp"), "14"),
        ),
        "own-system-prompt": (
            {**shop, "shots": 0, "system_prompt": "Be brief. {instructions}"},
            in_turn("Final Answer: 1"),
        ),
        "no-tools": (qa, in_turn("30 days")),
        "extraction": (extraction, in_turn('{"item": "lamp", "count": 2}')),
        "rag-long-context": ({**rag, "retrieval": "long-context"}, in_turn("30 days [1]")),
        "rag-retrieved": (rag, in_turn("30 days [1]")),
        "rag-closed-book": ({**rag, "retrieval": "closed-book"}, in_turn("30 days")),
        "judge": (
            {**rag, "retrieval": "long-context", "judge": "org/judge", "criteria": [*criteria, "polite=It is polite."]},
            in_turn("For a month or so."),
        ),
        "multiverse-math": ({"task": "multiverse-math", "limit": 1}, in_turn("Final Answer: 1")),
        "typewriter-1": ({"task": "typewriter-1", "limit": 1}, in_turn("Final Answer: Done.")),
        "support-desk": ({"task": "support-desk", "limit": 1}, in_turn("Final Answer: Goodbye.")),
        "relational-data": ({"task": "relational-data", "limit": 1}, in_turn("Final Answer: 1")),
    }


def rendered(name, server, folder):
    settings, server.script = scenarios(folder)[name]
    server.scripts["org/judge"] = lambda messages: "yes"
    address = f"{server.url}/v1"
    if "judge" in settings:
        settings["judge_endpoint"] = address
    toolboard.run("org/scripted", endpoint=address, results=folder / "results", **settings)
    if "judge" in settings:
        asked = [each for each in server.requests if "For a month or so." in each["messages"][-1]["content"]]
        return "\n".join(map(as_text, asked))
    # The last request holds all of the earlier turns.
    return as_text(server.requests[-1])


def as_text(request):
    lines = [f"==== tool\n{json.dumps(tool, indent=2)}" for tool in request.get("tools") or ()]
    for turn in request["messages"]:
        lines.append(f"==== {turn['role']}\n{turn['content'] or ''}")
        lines += [f"==== its call\n{json.dumps(call['function'])}" for call in turn.get("tool_calls", ())]
    return "\n".join([*lines, f"==== stops at\n{json.dumps(request.get('stop'))}\n"])


def pinned_files():
    for file in sorted(PINNED.glob("*.txt")):
        yield pytest.param(file, id=file.stem, marks=[pytest.mark.slow] if file.stem == "rag-retrieved" else [])


@pytest.mark.parametrize("file", list(pinned_files()))
def test_the_model_is_sent_the_pinned_prompt(file, server, tmp_path):
    assert rendered(file.stem, server, tmp_path) == file.read_text(encoding="utf-8")


def test_every_scenario_is_pinned(tmp_path):
    assert {file.stem for file in PINNED.glob("*.txt")} == scenarios(tmp_path).keys()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for each in scenarios(Path(scratch)):
            with ScriptedServer() as running:
                (PINNED / f"{each}.txt").write_text(rendered(each, running, Path(scratch)), encoding="utf-8")
