import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browsing import open_tab
from tests.support import action, in_turn, scripted_queue, solver
from tests.ui.routes import call
from toolboard import InputError, registry
from toolboard.llm.chat import Completion
from toolboard.ui.access import Access
from toolboard.ui.context import Context
from toolboard.ui.suggestions import offered, start_suggestion

MATH = {"model": "smollm2-135m", "task": "multiverse-math", "limit": 2}
LOST = in_turn(action("fly"), "Final Answer: none")


def played(context, options, who):
    [job] = context.start([options], who)
    assert job.done.wait(60)
    context.scan(fresh=True)
    return context.find(job.folder.id, who)


def test_one_click_runs_a_suggestion_from_either_tab(page, app):
    running = app(LOST)
    first = played(running.context, MATH | {"shots": 0}, "me")
    page.goto(running.url)
    page.locator("#live").get_by_role("button", name="Constrain replies to the tools").dblclick()
    expect(page.locator("#status .tb-job.complete")).to_have_count(2)
    open_tab(page, "Runs")
    page.locator(f"#runs [data-pick*='{first.id}']").click()
    expect(page.locator("#run-details .tb-next")).to_contain_text("0% right, against 0% here")
    page.locator("#run-details").get_by_role("button", name="Show 3 worked examples").press("Enter")
    expect(page.locator("#status .tb-job.complete").first).to_be_visible()
    expect(page.locator("#status .tb-job.complete")).to_have_count(3)
    settings = [(job.plan.settings.shots, job.plan.settings.constrained) for job in running.queue.jobs]
    assert settings == [(0, False), (0, True), (3, False)]


def test_a_visitor_is_offered_and_can_start_only_what_the_form_would_allow(tmp_path):
    cut = in_turn(Completion("Once upon a time", "length"))
    queue = scripted_queue(tmp_path / "results", **{"SmolLM2-135M-Instruct": cut, "private": cut})
    owner, public, read_only = (Context(queue, Access(mode), {}) for mode in ("owner", "public", "read-only"))
    fine, *beyond = (played(owner, MATH | each, "me") for each in ({}, {"max_tokens": 600}, {"model": "org/private"}))
    for run in beyond:
        assert (len(offered(owner, run, "me")), offered(public, public.find(run.id), "ann")) == (1, [])
        with pytest.raises(InputError, match="no longer suggested"):
            start_suggestion(public, run.id, "max_tokens", "ann")
    assert offered(read_only, fine, "ann") == []
    [job] = start_suggestion(public, fine.id, "max_tokens", "ann")
    assert (job.plan.by_visitor, job.plan.settings.max_tokens, job.done.wait(60)) == (True, 1024, True)
    with pytest.raises(InputError, match="tries that already"):
        start_suggestion(public, fine.id, "max_tokens", "ann")
    assert [each.tried for each in offered(public, public.find(fine.id), "bob")] == [None]


def test_the_owner_alone_exports_right_episodes(page, app):
    running = app(solver(registry["multiverse-math"].cases))
    played(running.context, MATH, "me")
    page.goto(running.url)
    open_tab(page, "Leaderboard")
    page.get_by_text("Export for fine-tuning").click()
    page.get_by_role("button", name="Export right episodes").click()
    expect(page.locator("#sft-report")).to_contain_text("Left out 2 right episodes: they are on classic cases")
    page.get_by_label("Include classic cases").check()
    with page.expect_download() as download:
        page.get_by_role("button", name="Export right episodes").click()
    lines = Path(download.value.path()).read_text().splitlines()
    assert [list(json.loads(line)) for line in lines] == [["messages", "tools"]] * 2
    assert "Only the owner" in call(app(access=Access("public")), "export_sft")
