"""A small task with one tool and a generator, and scripts that play it."""

import re

from tests.support import action, position, tool_call

DOUBLING = '''
from toolboard import Case, Task, ToolCall

def double(n: int) -> int:
    """Doubles a number."""
    return 2 * n

def generate(draw):
    n = draw.rng.randrange(1, 3000)
    return Case(question=f"Double {n}.", reference=2 * n, solution=[ToolCall(name="double", arguments={"n": n})])

task = Task(name="doubling", instructions="Double the number.", tools=[double], generate=generate)
'''


def is_react(messages):
    return "Final Answer" in messages[0]["content"]


def number_in(messages):
    found = re.search(r"Double (\d+)", position(messages)[0])
    return found and int(found[1])


def examples_in(messages):
    return [turn["content"] for turn in messages if re.fullmatch(r"Double \d+\.", turn["content"])][:-1]


def doubler(is_right):
    """Calls the tool and answers where `is_right(messages)`, and otherwise guesses."""

    def script(messages):
        if not (n := number_in(messages)):
            return "OK"
        label = "Thought: That is it.\nFinal Answer: " if is_react(messages) else ""
        if position(messages)[1]:
            return f"{label}{2 * n}"
        return (action if is_react(messages) else tool_call)("double", n=n) if is_right(messages) else f"{label}0"

    return script


def outcome_of(tuner):
    assert tuner.status == "complete", tuner.error
    return tuner.folder.read().outcome


def episodes_asked(queue):
    """The first request of each."""
    requests = (
        request.messages for model in queue.loads if "scripted" in model.info.name for request in model.requests
    )
    return [messages for messages in requests if number_in(messages) and not position(messages)[1]]
