from types import SimpleNamespace

import pytest

from tests.support import ScriptedModel, free_port, play, scripted_queue, solver
from toolboard import registry
from toolboard.llm.adaptation import Adaptations
from toolboard.ui.context import Context
from toolboard.ui.launch import Launch, open_page


@pytest.fixture
def app(request, tmp_path, monkeypatch):
    """Opens the app on loopback, with one script for both of the smallest presets."""
    opened = []
    shown = request.getfixturevalue("page") if "page" in request.fixturenames else None
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "gradio"))
    monkeypatch.setattr("toolboard.ui.uploaded_tasks.cache_folder", lambda: tmp_path / "cache")

    # As with those presets, the chat template takes no tools, so `auto` chooses react with no probe.
    monkeypatch.setattr(ScriptedModel, "prepare", lambda _, uses_tools: Adaptations(describe_tools=uses_tools).notes())

    def open_app(script=None, access=None, queue=None, **options):
        monkeypatch.setattr("gradio.context.Context.id", 0)  # as in a new process, which an open page may ask
        scripts = dict.fromkeys(("SmolLM2-135M-Instruct", "SmolLM2-360M-Instruct"), script)
        launch = Launch(**{"port": free_port(), **options})
        context = Context(queue or scripted_queue(tmp_path / "results", **scripts), access or launch.access, {})
        page, url = open_page(launch, context)
        opened.append(SimpleNamespace(page=page, url=url, context=context, queue=context.queue))
        return opened[-1]

    yield open_app
    if shown:
        shown.context.close()  # first, or it would complain that the app has gone
    for each in opened:
        each.queue.close(timeout=5)
        each.page.close(verbose=False)


@pytest.fixture
def add(tmp_path):
    """Stores a run on multiverse-math that has its first cases right."""

    def add(name, right, folder="results", **settings):
        script = solver(registry["multiverse-math"].cases, fails=lambda case: int(case.id) > right)
        return play(tmp_path / folder, script, "multiverse-math", name, **settings)

    return add
