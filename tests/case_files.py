"""Makes a file of cases, reads it, and grades answers to it."""

import io
import json

import openpyxl

from toolboard.records import Episode
from toolboard.scoring.episodes import score_episode
from toolboard.scoring.task_scorer import TaskScorer
from toolboard.tasks.case_files import read_case_file


def read(folder, content, name="cases.csv", **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_case_file(folder / name, **options)


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def lines(*rows):
    return "\n".join(map(json.dumps, rows))


def passes(case, answer):
    episode = Episode(case_id=case.id, question=case.question, output=answer, outcome="answered")
    return score_episode(TaskScorer("answers"), case, episode).scores["correct"] == 1


def shown(case):
    return "\n".join(turn["content"] for turn in case.conversation)
