"""In the terminal and in the app."""

import io

import gradio
import pytest
from playwright.sync_api import expect

from tests.browsing import open_tab, upload
from tests.support import action, in_turn, scripted_queue
from tests.ui.routes import call
from toolboard import Task, mcp_environment
from toolboard.cli import mcp
from toolboard.ui.access import Access
from toolboard.ui.context import Context

pytestmark = pytest.mark.slow


def test_the_terminal_lists_what_it_can_and_says_what_failed(shop, cli):
    listed = cli(f"mcp {shop.config(shop=shop.entry(), broken={'command': 'no-such-program'})} --json")
    assert {row["name"]: row["read_only"] for row in listed.rows} == {
        "add_order": False,
        "dump_orders": True,
        "write": False,
        "look": True,
        "misbehave": None,
    }
    assert listed.rows[0]["parameters"]["required"] == ["title"]
    assert listed.rows[0]["tokens"] > listed.rows[3]["tokens"] > 10
    assert (listed.status, "broken did not start" in listed.err) == (2, True)


def test_a_user_at_a_terminal_is_asked_which_tools_until_they_name_some(shop, monkeypatch, capsys):
    monkeypatch.setattr(mcp, "_can_ask", lambda: True)
    monkeypatch.setattr("sys.stdin", io.StringIO("wrte\nread-only, write\n"))
    mcp.settle_tools(options := {"mcp": str(shop.config())})
    assert options["mcp_tools"] == ["read-only", "write"]
    assert "did you mean write?" in capsys.readouterr().err


def test_an_owner_uploads_a_config_and_ticks_its_tools(page, app, shop, tmp_path):
    config = shop.config(shop=shop.entry(PIN="${input:pin}"))
    (tmp_path / "orders.csv").write_text('question,state\nOrder tea.,"[""tea""]"')
    opened = app(in_turn(action("add_order", title="tea"), "Final Answer: done"))
    page.goto(opened.url)
    open_tab(page, "Tasks")
    open_tab(page, "Your own cases")
    upload(page, "own-cases", tmp_path / "orders.csv")
    page.get_by_role("button", name="Tools from MCP servers").click()
    page.locator("#mcp-upload input[type=file]").set_input_files(config)
    expect(page.locator("#preview")).to_contain_text("click “List the tools” first")
    assert shop.started() == []
    page.get_by_role("button", name="List the tools").click()
    page.locator("#mcp-answer input").fill("opensesame")
    page.get_by_role("button", name="List the tools").click()
    expect(page.locator("#mcp-chosen")).to_contain_text("2 MCP tools add")
    expect(page.locator("#mcp-details")).to_contain_text("<b>Does</b> look.")
    page.get_by_label("add_order · can write").check()
    page.locator("#mcp-state input").click()
    page.get_by_role("option", name="The tool shop/dump_orders").click()
    expect(page.locator("#preview")).to_contain_text("nobody is asked before a call. add_order can write.")
    page.get_by_role("button", name="Run these cases").click()
    expect(page.locator("#status .tb-job.complete")).to_contain_text("1 right")
    assert "dump_orders" not in opened.queue.loads[0].requests[0].messages[0]["content"]
    open_tab(page, "Tasks")
    page.locator("#option-mcp input").fill("")
    expect(page.locator("#mcp-chosen")).to_be_hidden()
    kept = [file for name in ("results", "gradio") for file in (tmp_path / name).rglob("*") if file.is_file()]
    assert [file for file in kept if b"Secret" in file.read_bytes() or b"opensesame" in file.read_bytes()] == []


def test_a_visitor_reaches_no_server(app, shop, tmp_path):
    opened, config = app(access=Access("public")), str(shop.config())
    [route] = [each for each in opened.page.fns.values() if each.api_name == "start_own"]
    values = {"own-cases": "cases.csv", "option-mcp": config}
    with pytest.raises(gradio.Error, match="Only the owner"):
        route.fn(None, *(values.get(each.elem_id, each.value) for each in route.inputs))
    assert "Only the owner" in call(opened, "list_mcp_tools", mcp_config=config)
    tasks = {"shop.py": Task(name="shop", environment=mcp_environment(config))}
    assert "shop.py" not in Context(scripted_queue(tmp_path), Access("public"), tasks).tasks
    assert shop.started() == []
