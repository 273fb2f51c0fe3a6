"""The app leaves the strategy to `auto`."""

import pytest

from tests.support import ScriptedModel, in_turn, tool_call
from tests.ui.routes import call
from toolboard.runs import choosing
from toolboard.ui.access import Access


@pytest.mark.parametrize("access", [None, Access("public")])
def test_the_form_as_it_opens_probes_and_says_what_it_chose(app, monkeypatch, access):
    opened = app(in_turn(tool_call("pi"), "1"), access)
    monkeypatch.setattr(ScriptedModel, "prepare", lambda _, uses_tools: [])
    call(opened, "start", depth="Quick look")
    [job] = opened.queue.jobs
    assert job.done.wait(60)
    info = job.folder.info()
    assert (job.status, info.settings.strategy, info.choice.basis) == ("complete", "native", "probe")
    assert info.choice.note in info.notes


@pytest.mark.parametrize(
    ("access", "spare", "basis"),
    [(Access("public"), 0, "probe"), (Access("public"), -1, "template"), (None, -1, "probe")],
)
def test_a_probe_counts_among_a_visitor_s_episodes(app, monkeypatch, access, spare, basis):
    opened = app(in_turn("1"), access)
    monkeypatch.setattr(ScriptedModel, "prepare", lambda _, uses_tools: [])
    monkeypatch.setattr(choosing, "MOST_EPISODES", 8 + 2 * choosing.PROBE_CASES + spare)
    call(opened, "start", depth="Quick look")
    [job] = opened.queue.jobs
    assert job.done.wait(60)
    assert (job.status, job.folder.info().choice.basis) == ("complete", basis)
