import contextlib
import json
import shutil
import sys
from pathlib import Path

import psutil
import pytest

from tests.ui.conftest import app  # noqa: F401


class Shop:
    """Configs for the server in shop.py, and what became of its processes."""

    key = 'tea"pot/Secret'

    def __init__(self, folder):
        self.folder, self.pids = folder, folder / "pids"
        self.pids.mkdir()
        (folder / "version").write_text("1")
        shutil.copy(Path(__file__).with_name("shop.py"), folder)

    def entry(self, place="{scratch}", **more):
        variables = {"PIDS": str(self.pids), "SHOP_KEY": self.key, "ZONE": "Europe/Paris", **more}
        return {"command": sys.executable, "args": ["-IS", str(self.folder / "shop.py"), place], "env": variables}

    def config(self, **servers):
        (self.folder / "mcp.json").write_text(json.dumps({"mcpServers": servers or {"shop": self.entry()}}))
        return self.folder / "mcp.json"

    def cases(self, *cases):
        (self.folder / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
        return self.folder / "cases.jsonl"

    def started(self, kind="server"):
        return [file for file in self.pids.iterdir() if file.read_text().startswith(kind)]

    def alive(self):
        found = []
        for file in self.pids.iterdir():
            with contextlib.suppress(psutil.NoSuchProcess):
                if psutil.Process(int(file.name)).status() != psutil.STATUS_ZOMBIE:
                    found.append(file.name)
        return found


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "shop").mkdir()
    return Shop(tmp_path / "shop")
