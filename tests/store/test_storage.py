import errno
import json
import os
import shutil

import pytest

import toolboard
from tests.support import DATA, finish, play, scripted_queue, solver
from toolboard import InputError, ToolboardError, registry
from toolboard.analysis.board import build_board
from toolboard.planning.resuming import plan_resume
from toolboard.store.results import Results
from toolboard.store.run import Run

RIGHT = solver(registry["typewriter-1"].cases)


def typed(results, **settings):
    return play(results, RIGHT, "typewriter-1", **{"limit": 2, "shots": 0, **settings})


def resumed(run):
    [job] = finish(scripted_queue(run.folder.path.parent, scripted=RIGHT), [plan_resume(Run.open(run.folder))])
    return job


@pytest.mark.slow
def test_an_episode_file_cut_at_any_byte_opens_and_can_be_added_to(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    folder = typed(tmp_path).folder
    file = folder.path / "episodes.jsonl"
    whole, episodes = file.read_bytes(), list(folder.episode_lines())
    for end in range(len(whole)):
        file.write_bytes(whole[:end])
        kept = list(folder.episode_lines())
        assert kept == episodes[: whole[: end + 1].count(b"\n")]
        for episode in episodes[len(kept) :]:
            folder.append(episode)
        assert list(folder.episode_lines()) == episodes


def test_a_full_disk_stops_the_run_with_a_message_and_loses_nothing(tmp_path, monkeypatch):
    def full_after_one_episode(descriptor):
        if any(file.read_bytes().count(b"\n") > 1 for file in tmp_path.glob("*/episodes.jsonl")):
            os.ftruncate(descriptor, os.fstat(descriptor).st_size - 20)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full_after_one_episode)
    with pytest.raises(ToolboardError, match=r"No space left on device.*then resume"):
        play(tmp_path, RIGHT, "typewriter-1", limit=3, shots=0, concurrency=1)
    monkeypatch.undo()
    [run], _ = Results(tmp_path).scan()
    assert (run.status, resumed(run).status, len(list(run.folder.episode_lines()))) == ("incomplete", "complete", 3)


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("run.json", lambda text: text[:50], "damaged run.json"),
        ("run.json", lambda text: "[]", "damaged run.json"),
        ("run.json", lambda text: json.dumps({"format_version": 99}), "format 99; upgrade Toolboard"),
        ("episodes.jsonl", lambda text: "oops\n" + text, "line 1 of episodes.jsonl"),
        ("cases.jsonl", lambda text: "", "missing from cases.jsonl"),
    ],
)
def test_a_damaged_run_is_named_and_the_others_load(tmp_path, file, damage, message):
    good, bad = typed(tmp_path), typed(tmp_path)
    path = bad.folder.path / file
    path.write_text(damage(path.read_text()))
    runs, [problem] = Results(tmp_path).scan()
    assert [run.id for run in runs] == [good.id]
    assert bad.id in problem
    assert message in problem


@pytest.mark.parametrize("file", ["run.json", "episodes.jsonl"])
def test_a_run_with_a_file_that_is_gone_or_will_not_open_is_named(tmp_path, file):
    good, bad = typed(tmp_path), typed(tmp_path)
    (bad.folder.path / file).unlink()
    if file != "run.json":
        (bad.folder.path / file).mkdir()
    runs, [problem] = Results(tmp_path).scan()
    assert ([run.id for run in runs], bad.id in problem, file in problem) == ([good.id], True, True)


def test_a_summary_is_only_a_cache(tmp_path):
    run = typed(tmp_path)
    (run.folder.path / ".summary.json").write_text("{")
    assert Run.open(run.folder).metrics == run.metrics


def test_copying_folders_merges_leaderboards(tmp_path):
    typed(tmp_path / "mine")
    typed(tmp_path / "theirs", name="other")
    shutil.copytree(tmp_path / "theirs", tmp_path / "mine", dirs_exist_ok=True)
    assert len(build_board(Results(tmp_path / "mine").scan()[0]).ranked) == 2


def test_a_run_that_is_in_use_can_be_neither_resumed_nor_deleted(tmp_path):
    run = typed(tmp_path)
    (run.folder.path / "episodes.jsonl").unlink()
    with run.folder.locked():
        assert "is in use" in resumed(run).message
        assert Run.open(run.folder).status == "running"
        with pytest.raises(InputError, match="is in use"):
            Results(tmp_path).delete(run.id)
    assert resumed(run).status == "complete"


def test_a_deleted_run_is_restored_whole_until_its_days_are_over(tmp_path):
    run, results = typed(tmp_path), Results(tmp_path)
    episodes = run.episodes()
    os.utime(run.folder.path, (0, 0))  # the days count from the deletion
    results.delete(run.id)
    assert results.scan() == ([], [])
    results.restore(run.id)
    assert (results.find(run.id).episodes(), results.deleted()) == (episodes, [])
    results.delete(run.id)
    [folder] = results.deleted()
    os.utime(folder.path, (0, 0))
    for name in (run.id, ".."):
        with pytest.raises(InputError, match="is kept for 7 days"):
            results.restore(name)
    assert not folder.path.exists()


def test_a_folder_that_cannot_be_written_is_refused_at_once(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"Cannot write results to .* --results"):
        typed(tmp_path / "file" / "results")


def holds(found, stored):
    """Whether everything that is stored is found, to any depth. A later release may add fields."""
    if isinstance(stored, dict):
        return all(key in found and holds(found[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(found) == len(stored) and all(map(holds, found, stored))
    return found == stored


def test_results_in_format_1_open_whole(tmp_path):
    """Never change the fixture: every later release must open it."""
    shutil.copytree(DATA / "format-1", tmp_path, dirs_exist_ok=True)
    runs, problems = Results(tmp_path).scan()
    expected = json.loads((tmp_path / "expected.json").read_text())
    assert (problems, {run.id for run in runs}) == ([], expected.keys())
    for run in runs:
        assert holds(run.report(), expected[run.id]["report"])
        assert holds([each.model_dump(mode="json") for each in run.episodes()], expected[run.id]["episodes"])
        assert holds(run.info.model_dump(mode="json"), json.loads((run.folder.path / "run.json").read_text()))
        lines = (run.folder.path / "cases.jsonl").read_text().splitlines()
        assert holds([case.model_dump(mode="json") for case in run.folder.cases()], list(map(json.loads, lines)))
        assert run.entrant_id == expected[run.id]["entrant_id"]
        assert len(toolboard.load(run.id, results=tmp_path).to_pandas()) == len(expected[run.id]["episodes"])
    assert len(build_board(runs).rows) == len({each["entrant_id"] for each in expected.values()})
