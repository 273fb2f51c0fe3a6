"""Runs that commit 4020636 stored open whole, with the values that it printed. See tests/data/format-1-runs."""

import json
import shutil

import pytest

import toolboard
from tests.store.test_storage import holds
from tests.support import DATA, rows_of
from toolboard.cli import main

RUNS = rows_of("format-1-runs/printed/runs.jsonl")
EPISODES = rows_of("format-1-runs/printed/episodes.jsonl")
CORRECTED = {"second-judge-stopped": {"judges": {}}}
"""It printed the second judge's accuracy over the first one's scores."""


@pytest.fixture
def results(tmp_path):
    return shutil.copytree(DATA / "format-1-runs" / "runs", tmp_path / "results")


@pytest.mark.parametrize("printed", RUNS, ids=lambda printed: printed["name"])
def test_a_run_opens_with_its_status_metrics_and_episodes(results, printed):
    run = toolboard.load(printed["id"], results=results)
    episodes = [row["episode"] for row in EPISODES if row["name"] == printed["name"]]
    assert (run.status, run.metrics) == (printed["report"]["status"], printed["report"]["metrics"])
    assert holds(run.report(), {**printed["report"], **CORRECTED.get(printed["name"], {})})
    assert holds([episode.model_dump(mode="json") for episode in run.episodes()], episodes)
    assert run.entrant_id == printed["entrant_id"]
    assert len(run.to_pandas()) == len(episodes)


@pytest.mark.parametrize(
    ("name", "options"),
    [("board", ""), ("board-by-judge", "--metric judge_correct"), ("board-of-multiverse-math", "-t multiverse-math")],
)
def test_the_board_is_as_it_was_printed(results, capsys, name, options):
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["board", "--json", "--results", str(results), *options.split()])
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    for cell in (cell for row in rows for cell in (*row["tasks"].values(), *row["added"].values())):
        if cell["note"].startswith("It is not known which judge"):  # see CORRECTED
            cell["note"] = ""
    printed = rows_of(f"format-1-runs/printed/{name}.jsonl")
    for row in printed:
        del row["latency"]  # it is now what one user would meet
        cell = row["tasks"].get("qa: handbook.csv")
        if cell and cell["note"] == "50% on another variant":  # a user's only variant is now the one that is ranked
            row["tasks"]["qa: handbook.csv"] = {"score": 0.5, "cases": 2, "note": ""}
            del row["tokens_per_second"]  # which then covers that run too
    assert holds(rows, printed)
