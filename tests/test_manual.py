import re

import pytest

from tests.support import ROOT, play, solver
from toolboard.store.results import Results
from toolboard.tasks.registry import find_tasks

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
AGENT, CHAIN = re.findall(r"```python\n(.*?)```", README.read_text(encoding="utf-8"), re.DOTALL)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub("`[^`\n]*`", "", prose(page))):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    return {
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall("(?m)^#+ (.+)", prose(page))
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    assert [(file, to) for file, to in links(page) if not file.exists() or (to and to not in anchors(file))] == []


def test_the_readme_names_every_page():
    assert set(PAGES[1:]) <= {file for file, _ in links(README)}


def test_the_readme_s_agent_can_be_scored(tmp_path):
    (file := tmp_path / "my_task.py").write_text(AGENT)
    [task] = find_tasks(str(file)).values()
    assert play(tmp_path / "results", solver(task.cases), file).metrics["correct"] == 1


def test_the_readme_s_chain_can_be_scored(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLBOARD_RESULTS", str(tmp_path))
    exec(CHAIN, {})
    assert [run.metrics["correct"] for run in Results().scan()[0]] == [1]
