"""What Windows does differently, imitated on any system."""

import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from toolboard import InputError, files, shell
from toolboard.analysis.query import Query
from toolboard.planning.commands import command_line


@pytest.fixture
def windows(monkeypatch):
    for module in (files, shell):
        monkeypatch.setattr(module, "sys", SimpleNamespace(platform="win32"))


@pytest.fixture
def reader(monkeypatch, tmp_path):
    """Has a file open for so many `pauses` more, during which it cannot be replaced."""
    reader, replace = SimpleNamespace(path=tmp_path / "run.json", pauses=0), Path.replace
    reader.path.write_text("old")

    def replace_unless_open(draft, path):
        if reader.pauses > 0:
            raise PermissionError(13, "Access is denied")
        return replace(draft, path)

    def pause(seconds):
        reader.pauses -= 1

    monkeypatch.setattr(Path, "replace", replace_unless_open)
    monkeypatch.setattr(files, "time", SimpleNamespace(sleep=pause))
    return reader


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_file_is_replaced_once_its_reader_lets_go(windows, reader, tmp_path):
    reader.pauses = 4
    files.write_whole(reader.path, "new")
    assert contents(tmp_path) == {"run.json": "new"}


def test_a_file_that_stays_open_is_left_whole_and_the_cause_is_named(windows, reader, tmp_path):
    reader.pauses = 1000
    with pytest.raises(InputError, match="close any program that has it open"):
        files.write_output(reader.path, "new")
    assert contents(tmp_path) == {"run.json": "old"}


@pytest.mark.skipif(sys.platform == "win32", reason="it is tried again there")
def test_elsewhere_a_refusal_is_final(reader):
    reader.pauses = 1
    with pytest.raises(PermissionError):
        files.write_whole(reader.path, "new")


@pytest.mark.parametrize(
    ("word", "written"),
    [
        ("--top-p", "--top-p"),
        ("org/model:Q4_K_M", "org/model:Q4_K_M"),
        (r"C:\models\mine", r"C:\models\mine"),
        (r"C:\My models\mine", r'"C:\My models\mine"'),
        ("It's brief & kind; a,b", '"It\'s brief & kind; a,b"'),
        ("@team", '"@team"'),
        ("-0.5", '"-0.5"'),
        ("", '""'),
        ("Costs $5", "'Costs $5'"),
        ("%PATH%", "'%PATH%'"),
        ('Say "it\'s"\nor it’s', "'Say \"it''s\"\nor it’’s'"),
        ("C:\\My models\\", "'C:\\My models\\'"),
    ],
)
def test_a_word_is_quoted_for_cmd_and_powershell_or_else_for_powershell(windows, word, written):
    assert shell.shell_line([word]) == written


def test_both_shown_commands_are_quoted_for_windows(windows):
    assert command_line({"model": r"C:\My models\a"}) == r'toolboard run -m "C:\My models\a"'
    assert Query(search="two words").command() == 'toolboard board --search "two words"'
