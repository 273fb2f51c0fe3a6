import json
import sys

import pytest

from toolboard import InputError
from toolboard.planning.quotas import check_options
from toolboard.tasks.mcp.config import Config
from toolboard.tasks.mcp.scratch import Files, Scratch, alias_among
from toolboard.tasks.mcp.secrets import Mask
from toolboard.tasks.mcp.variables import Unanswered

VS_CODE = """{
  // Comments, and commas at the end.
  "inputs": [{"id": "shop-key", "description": "The shop's key", "password": true}, {"id": "zone", "default": "UTC"}],
  "servers": {
    "shop": {
      "type": "stdio", "command": "shop", /* ours */
      "args": ["${workspaceFolder}/café", "${env:SHOP_PORT}", 3, "Auth:${TOKEN}", "${NOT_SET:-none}"],
      "env": {"TOKEN": "${input:shop-key}", "ZONE": "${input:zone}", "DEBUG": true, "GONE": null},
      "envFile": "${workspaceFolder}/.env",
    },
    "web": {"type": "http", "url": "https://example.com//mcp", "headers": {"Authorization": "Bearer ${env:SHOP_PORT}"}},
    "off": {"command": "other", "disabled": true},
  },
}"""


def read(tmp_path, content):
    (tmp_path / "mcp.json").write_text(content if isinstance(content, str) else json.dumps(content))
    return Config.read(tmp_path / "mcp.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_of_vs_code_is_read_as_vs_code_would(tmp_path, monkeypatch, encoding):
    (tmp_path / ".vscode").mkdir()
    (tmp_path / ".vscode/mcp.json").write_text(VS_CODE, encoding=encoding, newline="\r\n")
    (tmp_path / ".env").write_text('export REGION="north"\nZONE=CET')
    monkeypatch.setenv("SHOP_PORT", "8080")
    monkeypatch.setenv("TOOLBOARD_INPUT_SHOP_KEY", "opensesame")
    config = Config.read(tmp_path / ".vscode/mcp.json")
    shop, web = map(config.server, config.entries)
    assert shop.words == ["shop", f"{tmp_path}/café", "8080", "3", "Auth:${TOKEN}", "none"]
    assert shop.values == {"REGION": "north", "TOKEN": "opensesame", "ZONE": "UTC", "DEBUG": "true"}
    assert (shop.cwd, list(shop.secrets)) == (str(tmp_path), ["opensesame"])
    assert (web.transport, web.words, web.values) == (
        "http",
        ["https://example.com//mcp"],
        {"Authorization": "Bearer 8080"},
    )


def test_an_answer_is_for_its_own_config_alone(tmp_path):
    content = {"mcp": {"servers": {"s": {"command": "s", "args": ["${input:key}"]}}}}
    (tmp_path / "other").mkdir()
    with pytest.raises(Unanswered, match="TOOLBOARD_INPUT_KEY") as asked:
        read(tmp_path, content).server("s")
    asked.value.question.answer("mine")
    assert read(tmp_path, content).server("s").words == ["s", "mine"]
    with pytest.raises(Unanswered):
        read(tmp_path / "other", content).server("s")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{\n"mcpServers": {"a" 1}}', r"not JSON.*line 2"),
        ([], "names no MCP server"),
        ({"mcpServers": {"s": {"command": "s", "disabled": True}}}, "Every server"),
        ({"mcpServers": {"s": "npx shop"}}, "must be an object"),
        ({"mcpServers": {"s": {"args": []}}}, 'neither a "command" nor a "url"'),
        ({"mcpServers": {"s": {"command": "s", "args": "--key hunter22"}}}, r"args: Input should be a valid list\)"),
        ({"mcpServers": {"s": {"url": "example.com/mcp"}}}, "starts with http"),
        ({"mcpServers": {"s": {"url": "http://a", "headers": {"Key": "Bearer\xa0x"}}}}, "its header Key that HTTP"),
        ({"mcpServers": {"s": {"command": "${env:NOT_SET}"}}}, "NOT_SET, which is not set"),
        ({"mcpServers": {"s": {"command": "${config:python}"}}}, "only VS Code knows"),
    ],
)
def test_a_config_that_will_not_do_says_why(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content).server("s")


def test_without_the_extra_it_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(InputError, match=r'pip install "\.\[mcp\]"'):
        read(tmp_path, {})


@pytest.mark.parametrize(
    ("entry", "secret"),
    [
        ({"env": {"GITHUB_PERSONAL_ACCESS_TOKEN": "plainword"}}, "plainword"),
        ({"env": {"ANYTHING": "xoxb-Zq81kLm02PpRt7"}}, "xoxb-Zq81kLm02PpRt7"),
        ({"env": {"VAULT_SECRET_ID": "hunter22"}}, "hunter22"),
        ({"env": {"SESSION_ID": "Zq81kLm02PpRt7aa"}}, "Zq81kLm02PpRt7aa"),
        ({"env": {"SENTRY_PROJECT_KEY": "Zq81kLm02PpRt7aa"}}, "Zq81kLm02PpRt7aa"),
        ({"command": "shop --api-key hunter22"}, "hunter22"),
        ({"env": {"DATABASE_URL": "postgres://ann:p%40ssword@db/shop"}}, "p@ssword"),
        ({"env": {"CONNECTION": "Server=db;Password=hunter22;"}}, "hunter22"),
        ({"env": {"HEADERS": '{"Authorization": "Bearer hunter22"}'}}, "hunter22"),
        ({"args": ["--api-key", "hunter22"]}, "hunter22"),
        ({"args": ["--access-token=hunter22"]}, "hunter22"),
        ({"args": ["--header", "Authorization: Bearer hunter22"]}, "hunter22"),
        ({"args": ["run", "-e", "DB_PASS=hunter22"]}, "hunter22"),
        ({"url": "https://example.com/mcp?apiKey=hunter22", "type": "http"}, "hunter22"),
        ({"url": "https://example.com/s/Zq81kLm02PpRt7aa/mcp", "type": "http"}, "Zq81kLm02PpRt7aa"),
        ({"url": "https://example.com", "type": "http", "headers": {"X-Api-Key": "hunter22"}}, "hunter22"),
    ],
)
def test_a_secret_is_found_wherever_configs_keep_them(tmp_path, entry, secret):
    server = read(tmp_path, {"mcpServers": {"s": {"command": "s", **entry}}}).server("s")
    assert Mask(server.secrets)(f"Denied for {secret}.") == "Denied for [secret]."
    assert secret not in repr(server) + repr(server.identity)


def test_a_plain_value_is_no_secret_since_hiding_it_would_spoil_an_answer(tmp_path):
    variables = {"TZ": "America/Los_Angeles", "MAX_TOKENS": "100000", "AUTH": "false", "AUTHOR": "Ann Lee"}
    variables |= {"KEY_FILE": "/etc/shop/key.pem", "PROJECT": "winter-sale-2025-north", "KEYWORDS": "teapot"}
    variables |= {"JIRA_PROJECT_KEY": "SHOP", "AUTH_USER": "alice", "NOTION_PAGE_ID": "1a2b3c4d5e6f7a8b9c"}
    words = ["@scope/server-filesystem@2026.8.31", "/home/ann/notes2025", "--repository", "toolboard"]
    words += ["--no-auth", "orders", "data/Sales2025Report.db"]
    config = read(tmp_path, {"mcpServers": {"s": {"command": "s", "args": words, "env": variables}}})
    assert config.server("s").secrets == {}


def test_the_model_knows_the_scratch_folder_by_one_name():
    scratch = Scratch(alias_among(["{scratch}", "/data/scratch"]), None)
    typed = "/scratch/a, file:///scratch, /scratchpad, /data/scratch"
    assert scratch.to_server(typed) == f"{scratch.path}/a, file://{scratch.path}, /scratchpad, /data/scratch"
    assert scratch.to_model(scratch.to_server(typed)) == typed
    assert alias_among(["/scratch/ann"]) == "/episode"
    scratch.remove()


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ('npx -y shop "my notes"', ["npx", "-y", "shop", "my notes"]),
        (f'"{sys.executable}" shop.py', [sys.executable, "shop.py"]),
        ("/Applications/My Shop/server", ["/Applications/My Shop/server"]),
        (r"C:\Program Files\nodejs\npx.cmd", [r"C:\Program Files\nodejs\npx.cmd"]),
    ],
)
def test_a_command_may_hold_its_arguments(tmp_path, command, words):
    assert read(tmp_path, {"mcpServers": {"s": {"command": command}}}).server("s").words == words


def test_starting_files_that_lead_elsewhere_are_refused(tmp_path):
    (tmp_path / "module").mkdir()
    (tmp_path / "module/.git").write_text("gitdir: ../.git/modules/module\n")
    Files.read(tmp_path)
    with pytest.raises(InputError, match="commit to the real repository"):
        Files.read(tmp_path / "module")
    (tmp_path / "link").symlink_to(tmp_path / "module")
    with pytest.raises(InputError, match="link to a folder"):
        Files.read(tmp_path)


@pytest.mark.parametrize("name", ["mcp", "mcp_tools", "mcp_files", "mcp_state"])
def test_a_visitor_can_set_none_of_it(name):
    with pytest.raises(InputError, match="Visitors cannot set"):
        check_options({name: "x"}, [])
