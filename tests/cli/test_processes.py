"""Real processes: killed, interrupted, and sharing one folder."""

import json
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

import toolboard
from tests.browsing import choose, open_tab
from tests.support import position, serving, solver, start_cli, wait_for
from toolboard import registry
from toolboard.store.results import Results
from toolboard.tasks.selection import select_cases


def lines_in(results):
    return sum(file.read_bytes().count(b"\n") for file in results.glob("*/episodes.jsonl"))


def typewriter(server, results, limit):
    server.script = solver(select_cases(registry["typewriter-1"], "generated", limit=limit).cases)
    line = f"run -m m --endpoint {server.url} -t typewriter-1 --split generated --limit {limit} --json --results"
    return [*line.split(), str(results)]


def kill_ten_times(server, results, seed):
    rng, arguments = random.Random(seed), typewriter(server, results, 200)
    for _ in range(10):
        before = [file.read_bytes().rpartition(b"\n")[0] for file in results.glob("*/episodes.jsonl")]
        target = lines_in(results) + rng.randint(1, 4)
        with start_cli(*arguments) as process:
            wait_for(lambda target=target: lines_in(results) >= target)
            time.sleep(rng.random() / 20)
            process.kill()
        [run], _ = Results(results).scan()
        assert run.status == "incomplete"
        assert (run.folder.path / "episodes.jsonl").read_bytes().startswith(b"".join(before))
        arguments = ["resume", run.id, "--results", results]
    done = toolboard.resume(run.id, results=results)
    return done.status, done.metrics["correct"], lines_in(results)


def test_kill_9_at_twenty_random_moments_loses_and_repeats_nothing(server, tmp_path):
    with ThreadPoolExecutor() as pool:  # two runs, as starting a process takes most of the time and one core
        ends = pool.map(lambda seed: kill_ten_times(server, tmp_path / str(seed), seed), (0, 1))
    assert list(ends) == [("complete", 1, 200)] * 2


def test_two_resumes_at_once_play_each_episode_once(server, tmp_path):
    arguments, release = typewriter(server, tmp_path, 12), threading.Event()
    script, server.script = server.script, lambda messages: (400, {})
    assert start_cli(*arguments).wait() == 1
    server.script = lambda messages: release.wait() and script(messages)
    [run], _ = Results(tmp_path).scan()
    both = [start_cli("resume", run.id, "--results", tmp_path) for _ in range(2)]
    loser = wait_for(lambda: next((each for each in both if each.poll() is not None), None))
    release.set()
    assert sorted(each.wait() for each in both) == [0, 2]
    assert "is in use" in loser.stderr.read()
    assert sum(episode.outcome != "error" for episode in run.folder.episode_lines()) == 12


def test_the_app_and_two_commands_write_to_one_folder(server, tmp_path, page):
    arguments, together = typewriter(server, tmp_path, 6), threading.Barrier(3, timeout=120)
    script, first = server.script, select_cases(registry["typewriter-1"], "generated").cases[0].question

    def meeting(messages):
        if position(messages) == (first, 0):
            together.wait()
        return script(messages)

    server.script = meeting
    with serving([sys.executable, "-m", "toolboard", "ui", "--results", tmp_path], page) as url:
        commands = [start_cli(*arguments, "--shots", shots) for shots in (0, 1)]
        page.goto(url)
        choose(page, "tasks", "typewriter-1", clear=True)
        page.get_by_label("Thorough").check()
        page.get_by_role("button", name="Advanced").click()
        page.get_by_label("Cases", exact=True).fill("6")
        page.get_by_label("Endpoint", exact=True).fill(server.url)
        page.get_by_role("button", name="Start").click()
        assert [each.wait() for each in commands] == [0, 0]
        open_tab(page, "Leaderboard")
        expect(page.locator("#board td.overall b")).to_have_text(["100%"] * 3)


def test_ctrl_c_stops_at_once_though_a_tool_hangs_and_says_how_to_go_on(server, tmp_path):
    (file := tmp_path / "mine.py").write_text(
        "import time\nfrom toolboard import *\n"
        f"def f():\n    open({str(tmp_path / 'hung')!r}, 'w')\n    time.sleep(999)\n"
        "task = Task(name='a', tools=[f], cases=[Case(question='q', reference=1)], tool_timeout=999)"
    )
    server.script = lambda messages: "Action: f"
    process = start_cli("run", "-m", "m", "--endpoint", server.url, "-t", file, "--results", tmp_path)
    wait_for((tmp_path / "hung").exists)
    process.send_signal(signal.SIGINT)
    _, said = process.communicate(timeout=60)
    assert process.returncode == 130
    assert "toolboard resume" in said
    assert "Traceback" not in said


def test_help_and_the_board_start_without_torch_or_gradio(server, tmp_path):
    commands = [["--help"], typewriter(server, tmp_path, 2), ["board", "--results", str(tmp_path)]]
    code = (
        "import contextlib, json, sys\nfrom toolboard.cli import main\n"
        f"for arguments in {commands}:\n"
        "    with contextlib.suppress(SystemExit): main(arguments)\n"
        "print(json.dumps(list(sys.modules)))"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "100% (" in printed
    assert not {"torch", "transformers", "gradio"} & set(json.loads(printed.splitlines()[-1]))
