"""What the tests share: one scripted model, which can also be served, and ways to run things."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from toolboard.llm.chat import Completion, ModelInfo
from toolboard.llm.holder import ModelHolder
from toolboard.planning.sweeps import plan_sweep
from toolboard.runs.queue import RunQueue
from toolboard.store.results import Results
from toolboard.store.run import Run

ROOT = Path(__file__).parent.parent
DATA = Path(__file__).with_name("data")
TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def rows_of(name):
    return [json.loads(line) for line in (DATA / name).read_text(encoding="utf-8").split("\n") if line]


def action(name, /, **arguments):
    return f"Thought: next.\nAction: {json.dumps({'action': name, 'action_input': arguments})}"


def tool_call(name, /, **arguments):
    return f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>"


def position(messages):
    """The question that a conversation is about, and how many replies it has had."""
    asked = [
        index
        for index, turn in enumerate(messages)
        if turn["role"] == "user" and not turn["content"].startswith(("Observation:", "Error:", "<tool_response>"))
    ]
    return messages[asked[-1]]["content"], sum(turn["role"] == "assistant" for turn in messages[asked[-1] :])


def in_turn(*replies):
    """A script that gives these replies, one a step, and then repeats the last."""
    return lambda messages: replies[min(position(messages)[1], len(replies) - 1)]


def solver(cases, native=False, fails=lambda case: False):
    """A script that plays each case's reference solution, and guesses on those that it `fails`."""
    by_question = {case.question: case for case in cases}

    def script(messages):
        question, step = position(messages)
        case = by_question[question]
        if step < len(case.solution or ()) and not fails(case):
            return (tool_call if native else action)(case.solution[step].name, **case.solution[step].arguments)
        return ("" if native else "Final Answer: ") + ("no idea" if fails(case) else case.reference_text)

    return script


@dataclass
class ScriptedModel:
    """`script` maps a conversation to a reply: text, or a whole `Completion`. It may also raise."""

    script: object
    info: ModelInfo = field(default_factory=lambda: ModelInfo("org/scripted", "scripted", "test", concurrency=4))
    requests: list = field(default_factory=list)

    def prepare(self, uses_tools):
        return []

    def chat(self, request):
        self.requests.append(request)
        reply = self.script(request.messages)
        if isinstance(reply, Completion):
            return reply
        request.on_text("text", reply)
        prompt = "\n".join(turn["content"] for turn in request.messages)
        return Completion(reply, prompt=prompt, prompt_tokens=len(prompt), completion_tokens=len(reply))

    def peak_memory(self):
        return None

    def close(self):
        pass


def scripted_queue(results, **scripts):
    """A queue on which the model `org/NAME` follows the script NAME. `loads` lists each model as it is loaded."""
    loads = []

    def load(preset, *_):
        script = scripts[preset.model.partition("/")[2]]
        loads.append(ScriptedModel(script, ModelInfo(preset.model, "scripted", "test", concurrency=4)))
        return loads[-1]

    queue = RunQueue(Results(results), ModelHolder(load))
    queue.loads = loads
    return queue


def finish(queue, plans):
    jobs = queue.submit(plans)
    assert all(job.done.wait(120) for job in jobs)
    return jobs


def play(results, script, task, name="scripted", judge_script=None, **settings):
    """Runs a scripted model through the real queue, agent loop, tools and scoring."""
    queue = scripted_queue(results, **{name: script, "judge": judge_script})
    [job] = finish(queue, plan_sweep({"model": f"org/{name}", "task": task, **settings}))
    if job.error:
        raise job.error
    return Run.open(job.folder)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start_cli(*arguments, **options):
    command = [sys.executable, "-m", "toolboard", *map(str, arguments)]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    # A shell's background job ignores Ctrl-C, and so would its children.
    return subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **options)


@contextlib.contextmanager
def serving(command, page=None, **options):
    """Starts the app in a process of its own, and gives its address. The page is closed first, or it would complain."""
    environment = {**os.environ, "GRADIO_SERVER_NAME": "127.0.0.1", "GRADIO_SERVER_PORT": str(free_port())}
    environment |= options.pop("env", {})
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment, **options) as process:
        try:
            said = next((line for line in process.stdout if line.startswith("Toolboard is at")), None)
            assert said, "the app did not start"
            yield said.split()[3]
        finally:
            try:
                if page:
                    page.context.close()
            finally:
                process.kill()


def unavailable(reason):
    """Skips on a user's machine, and fails in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
