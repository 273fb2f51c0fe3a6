"""What is shown is true, whatever has become of the app, a server, the runs or a task."""

import itertools
import re
import shutil
import threading
from collections import defaultdict
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.browsing import choose, names, open_tab, press, reload, upload
from tests.server import Loopback
from tests.support import finish, in_turn, play, position, scripted_queue, solver, wait_for
from toolboard import registry
from toolboard.errors import ModelError
from toolboard.planning.resuming import plan_extension, plan_resume
from toolboard.planning.sweeps import plan_sweep
from toolboard.runs.queue import RunQueue
from toolboard.store.results import Results
from toolboard.store.run import Run
from toolboard.tasks.registry import find_tasks
from toolboard.ui.access import Access
from toolboard.ui.context import Context
from toolboard.ui.widgets import friendly
from toolboard.views.progress import queue_list

MATH = registry["multiverse-math"].cases
TASK = """
from pathlib import Path
from toolboard import Case, Task
question = Path(__file__).with_name("question.txt").read_text()
task = Task(name="mine", description="{}", cases=[Case(question=question, reference="1")])
"""


def test_run_and_runs_count_alike_after_a_server_dies_and_no_stale_row_stays(page, app):
    alive, solve, first = threading.Event(), solver(MATH), [case.question for case in MATH[:5]]

    def script(messages):
        if not alive.is_set() and position(messages)[0] not in first:
            raise ModelError("The server has gone.")
        return solve(messages)

    opened = app(script)
    page.goto(opened.url)
    press(page, "Start")
    expect(page.locator(".tb-resume")).to_be_visible()
    [run] = opened.context.scan(fresh=True)[0]
    scored = f"{len(run.summary.case_ids)}/20"
    expect(page.locator(".tb-job .count")).to_contain_text(f"{scored} · ")
    open_tab(page, "Runs")
    expect(page.locator("#runs")).to_contain_text(scored)
    open_tab(page, "Run")
    alive.set()
    page.locator(".tb-resume").click()
    expect(page.locator(".tb-job .count")).to_have_text(["20 right · 20/20"])
    expect(page.locator(".tb-job.complete")).to_be_visible()
    shutil.rmtree(run.folder.path)
    expect(page.locator("#status")).to_contain_text("Nothing is running")


def test_a_row_goes_when_its_run_goes_on_elsewhere_and_is_named_by_what_sets_it_apart(tmp_path):
    def dies(messages):
        raise ModelError("The server has gone.")

    context = Context(scripted_queue(tmp_path, a=dies, b=solver(MATH)), Access("owner"), {})
    options = {"model": ["org/a", "org/b"], "task": "multiverse-math", "limit": 2, "max_tokens": 99}
    ended, complete = finish(context.queue, plan_sweep(options))
    assert context.jobs("me") == [ended, complete]
    assert "b · multiverse-math · 99 tokens" in queue_list([complete], None)
    terminal = scripted_queue(tmp_path, a=solver(MATH))
    finish(terminal, [plan_resume(Run.open(ended.folder))])
    assert context.jobs("me") == [complete]
    extended = finish(context.queue, [plan_extension(Run.open(complete.folder), 3)])
    assert context.jobs("me") == extended


def test_an_uploaded_task_and_the_form_outlast_an_edit_and_a_restart(page, app, tmp_path):
    (code := tmp_path / "mine.py").write_text(TASK.format("The first."))
    (data := tmp_path / "question.txt").write_text("How many?")
    release = threading.Event()
    opened = app(lambda messages: release.wait(120) and "1")
    page.goto(opened.url)
    open_tab(page, "Tasks")
    open_tab(page, "Your own tools")
    upload(page, "task-file", code)
    expect(page.locator("#task-added")).to_contain_text("mine.py, line 4 could not be loaded: FileNotFoundError")
    upload(page, "task-data", data)
    expect(page.locator("#task-added")).to_contain_text("Added mine")
    open_tab(page, "Browse and try")
    choose(page, "task", "mine")
    expect(page.locator("#task-details")).to_contain_text("The first.")
    open_tab(page, "Run")
    choose(page, "tasks", "mine", clear=True)
    expect(page.locator("#command")).to_contain_text(opened.context.reference_of("mine"))

    code.write_text(TASK.format("The second."))
    open_tab(page, "Tasks")
    open_tab(page, "Your own tools")
    page.locator("#task-file").get_by_label("Clear").click()
    upload(page, "task-file", code)
    expect(page.locator("#task-added")).to_contain_text("The second.")
    open_tab(page, "Browse and try")
    expect(page.locator("#task-details")).to_contain_text("The second.")
    open_tab(page, "Run")
    expect(page.locator("#command")).to_contain_text(opened.context.reference_of("mine"))
    page.get_by_role("button", name="Advanced").click()
    page.get_by_label("Trials").fill("2")
    expect(page.locator("#command")).to_contain_text("--trials 2")
    press(page, "Start")
    expect(page.locator(".tb-job.running")).to_be_visible()

    opened.page.close(verbose=False)
    expect(page.get_by_text("Toolboard is not answering")).to_be_visible()
    expect(page.locator(".tb-job.running")).to_be_hidden()
    opened.queue.close(timeout=5)
    release.set()
    again = app(in_turn("1"), port=urlsplit(opened.url).port)
    expect(page.locator("#status")).to_contain_text("Nothing is running")
    expect(page.get_by_text("Toolboard is not answering")).to_be_hidden()
    expect(page.get_by_label("Trials")).to_have_value("2")
    press(page, "Start")
    expect(page.locator(".tb-job.complete")).to_contain_text("2 right")

    open_tab(page, "Tasks")
    open_tab(page, "Your own tools")
    press(page, "Remove mine")
    expect(page.locator("#uploaded-tasks")).to_have_text("")
    open_tab(page, "Run")
    expect(page.locator("#tasks")).not_to_contain_text("mine")
    assert again.context.uploads.references == {}


def test_an_uploaded_task_is_loaded_again_only_for_its_owner_and_its_own_results(app, tmp_path):
    def started(folder, mode="owner"):
        return Context(RunQueue(Results(tmp_path / folder)), Access(mode), {})

    (code := tmp_path / "mine.py").write_text(TASK.format(""))
    (data := tmp_path / "question.txt").write_text("How many?")
    first = started("results")
    first.uploads.add(find_tasks(first.keep(str(code), [str(data)])))
    shutil.copytree(tmp_path / "results", tmp_path / "copied")
    contexts = started("results"), started("results", "public"), started("copied")
    assert [len(each.tasks) - len(registry) for each in contexts] == [1, 0, 0]
    shutil.rmtree(tmp_path / "results")
    assert "There is no Python file" in started("results").uploads.problems["mine"]


def test_compare_shows_the_trials_that_differ_and_keeps_its_task(page, app, tmp_path):
    for name, good in (("ant", 1), ("bee", 0)):
        attempts, solve = defaultdict(itertools.count), solver(MATH)

        def script(messages, good=good, attempts=attempts, solve=solve):
            question, step = position(messages)
            return solve(messages) if step or next(attempts[question]) < good else "Final Answer: no idea"

        play(tmp_path / "results", script, "multiverse-math", name, limit=2, trials=3, concurrency=1)
    for name in ("ant", "bee"):
        play(tmp_path / "results", in_turn("Final Answer: 1"), "typewriter-1", name, limit=2, trials=3)
    opened = app()
    page.goto(opened.url)
    open_tab(page, "Compare")
    expect(page.locator("#compare-cases input")).to_have_value(re.compile("typewriter-1"))
    choose(page, "compare-cases", "multiverse-math")
    expect(page.locator("#compare-details")).to_contain_text("did better (2)")
    ant, bee = (page.locator("#sides > div", has=page.locator("h4", has_text=name)) for name in ("ant", "bee"))
    expect(ant.locator(".tb-result")).to_contain_text("✓ right")
    expect(bee.locator(".tb-result")).to_contain_text("✗")
    ant.get_by_role("button", name="Trial 2").click()
    expect(ant.locator(".tb-result")).to_contain_text("✗")
    open_tab(page, "Run")
    with page.expect_response(lambda response: "did better (2)" in response.text() if "predict" in response.url else 0):
        open_tab(page, "Compare")
    expect(page.locator("#compare-cases input")).to_have_value(re.compile("multiverse-math"))
    for run in opened.context.scan()[0]:
        opened.context.results.delete(run.id)
    expect(page.locator("#compare-verdict")).to_contain_text("Nothing to compare")
    expect(page.locator("#sides")).to_have_count(0)


def test_the_board_outlasts_a_bad_limit_and_the_deletion_of_its_cases(page, faults, app, add, tmp_path):
    generated = play(tmp_path / "results", in_turn(""), "multiverse-math", "ant", split="generated", limit=2)
    add("bee", 20), add("cat", 10)
    opened = app()
    page.goto(opened.url)
    open_tab(page, "Leaderboard")
    for count, (box, bad, said) in enumerate([("max_memory", "-4", "Memory limit"), ("margin", "200", "Margin")], 1):
        page.locator(f"#board-{box} input").fill(bad)
        expect(page.locator("#verdict .tb-warning")).to_contain_text(said)
        add(f"late-{count}", 5)
        expect(names(page).filter(has_text="late")).to_have_count(count)
        page.locator(f"#board-{box} input").fill("")
    choose(page, "board-cases", "generated")
    expect(page.locator('#board th[data-column="multiverse-math"]')).to_contain_text("generated")
    page.locator("#board-min_score input").fill("0.9")
    expect(page.locator("#verdict")).to_contain_text("under 90%")
    reload(page, faults)
    open_tab(page, "Leaderboard")
    expect(page.locator('#board th[data-column="multiverse-math"]')).to_contain_text("generated")
    expect(page.locator("#board-min_score input")).to_have_value("0.9")
    opened.context.results.delete(generated.id)
    expect(page.locator('#board th[data-column="multiverse-math"]')).to_contain_text("classic")
    expect(page.locator("#verdict .tb-verdict")).to_be_visible()


def test_the_form_s_messages_name_its_fields_and_a_criterion_stays_whole(page, app):
    page.goto(app().url)
    page.get_by_role("button", name="Advanced").click()
    page.get_by_label("Examples", exact=True).fill("many")
    expect(page.locator("#command")).to_contain_text("Examples takes a whole number")
    page.get_by_label("Examples", exact=True).fill("")
    page.get_by_label("Criteria").fill("Polite; never rude")
    expect(page.locator("#command")).to_contain_text("--criterion 'Polite; never rude'")
    press(page, "Start")
    expect(page.locator(".toast-body")).to_contain_text("name one under “Judge”")


def test_whatever_may_refuse_goes_through_the_queue_as_it_would_otherwise_be_an_http_500(app):
    refusing = [each for each in app().page.fns.values() if getattr(each.fn, "__code__", 0) is friendly(print).__code__]
    assert refusing
    assert [each.name for each in refusing if not each.queue] == []


def test_a_first_download_shows_its_progress_and_can_be_stopped(page, app, tmp_path, monkeypatch):
    ended = threading.Event()

    class SlowHub(Loopback):
        def answer(self, request):
            if "/api/" in request.path:
                return 200, {"id": "org/model", "sha": "1" * 40, "siblings": [{"rfilename": "config.json"}]}
            request.send_response(200)
            for name, value in {"X-Repo-Commit": "1" * 40, "ETag": "2" * 40, "Content-Length": 100 * 2**20}.items():
                request.send_header(name, value)
            request.end_headers()
            if request.command == "GET":
                request.wfile.write(bytes(30 * 2**20))
                ended.wait(120)
                request.wfile.write(bytes(70 * 2**20))
            return None

    with SlowHub() as hub:
        template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", hub.url)
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
        page.goto(app(queue=RunQueue(Results(tmp_path / "results"))).url)
        press(page, "Start")
        expect(page.locator("#status")).to_contain_text("SmolLM2-360M-Instruct: 30% of 0.1 GB", timeout=120_000)
        page.locator(".tb-stop").click()
        expect(page.locator(".tb-job.stopped")).to_be_visible()
        expect(page.locator(".tb-resume")).to_be_visible()
        ended.set()
        wait_for(lambda: all(thread.name != "abandonable" for thread in threading.enumerate()))
    assert not list((tmp_path / "hub").rglob("config.json"))
