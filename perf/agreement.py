"""How well a grader agrees with people: `python -m perf.agreement FILE_OR_RUN... [--grader rules]`.

A file is JSON Lines, perhaps gzipped, whose rows have `question`, `references`, `answer`, `right` and `system`.
A run, by its id or its folder, is measured on the episodes that you have marked.
"""

import argparse
import gzip
import hashlib
import json
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from pydantic import BaseModel, Field, JsonValue, ValidationError

from toolboard import Case, Episode, InputError, ToolboardError, load, registry
from toolboard.errors import describe
from toolboard.scoring.episodes import score_episode
from toolboard.scoring.task_scorer import TaskScorer
from toolboard.text import printable


class Row(BaseModel):
    question: str = Field(min_length=1)
    references: list[JsonValue] = Field(min_length=1)
    answer: str
    right: bool
    system: str = "all"


@dataclass(frozen=True)
class Labelled:
    scorer: TaskScorer
    case: Case
    episode: Episode
    right: bool
    system: str


@dataclass(frozen=True)
class Verdict:
    right: bool
    passed: bool
    close: bool
    system: str


def read_labelled(path: Path) -> list[Labelled]:
    labelled = []
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    except (OSError, EOFError) as error:
        raise InputError(f"{path} cannot be read ({describe(error)}).") from None
    for number, line in enumerate(data.splitlines(), 1):
        if line.strip():
            try:
                row = Row.model_validate_json(line)
            except ValidationError as error:
                raise InputError(f"Line {number} of {path.name} is not a labelled answer: {describe(error)}.") from None
            case = Case(question=row.question, answers=row.references)
            episode = Episode(case_id="", question=row.question, output=row.answer, outcome="answered")
            labelled.append(Labelled(TaskScorer("answers"), case, episode, row.right, row.system))
    return labelled


def read_marks(name: str, results: str | None) -> list[Labelled]:
    run = (
        load(Path(name).resolve().name, results=Path(name).resolve().parent)
        if Path(name).is_dir()
        else load(name, results=results)
    )
    if (task := registry.get(run.info.task)) is None or run.info.family == "extraction":
        scorer = TaskScorer("RAG" if run.info.family == "RAG" else "answers")
    else:
        scorer = TaskScorer(run.info.family, task.schema, task.grade, task.same_call)
    cases = {case.id: case for case in run.folder.cases()}
    marked = [each for each in run.episodes() if each.mark is not None]
    if not marked:
        raise InputError(f"Run {run.id} has no marks; mark some answers right or wrong in the Runs tab first.")
    return [Labelled(scorer, cases[each.case_id], each, bool(each.mark), run.id) for each in marked]


def is_held_out(question: str) -> bool:
    """A third of the questions, with all their answers."""
    return hashlib.sha256(question.encode()).digest()[0] % 3 == 0


def grade(labelled: Labelled) -> Verdict | None:
    scored = score_episode(labelled.scorer, labelled.case, labelled.episode)
    if (correct := scored.scores.get("correct")) is None:
        return None
    return Verdict(labelled.right, bool(correct), scored.close_call, labelled.system)


def figures(verdicts: Sequence[Verdict]) -> dict[str, object]:
    """Shares are from 0 to 1, and gaps are the grader's score less the labels', in points. None is undefined."""
    right, passed = fmean(each.right for each in verdicts), fmean(each.passed for each in verdicts)
    by_chance = right * passed + (1 - right) * (1 - passed)
    errors = [each for each in verdicts if each.right != each.passed]
    agreement = 1 - len(errors) / len(verdicts)
    return {
        "answers": len(verdicts),
        "agreement": round(agreement, 3),
        "kappa": round((agreement - by_chance) / (1 - by_chance), 3) if by_chance < 1 else None,
        "wrong answers passed": _share([each.passed for each in verdicts if not each.right]),
        "right answers failed": _share([not each.passed for each in verdicts if each.right]),
        "close calls": _share([each.close for each in verdicts]),
        "errors that are close calls": _share([each.close for each in errors]),
        "gaps": {
            system: round(100 * fmean(each.passed - each.right for each in verdicts if each.system == system), 1)
            for system in sorted({each.system for each in verdicts})
        },
    }


def _share(flags: list[bool]) -> float | None:
    return round(fmean(flags), 3) if flags else None


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m perf.agreement", description=__doc__)
    parser.add_argument("sources", nargs="+", metavar="FILE_OR_RUN")
    parser.add_argument("--grader", choices=["auto", "rules"], default="auto")
    parser.add_argument("--held-out", action="store_true", help="only the questions that fit_grader.py leaves out")
    parser.add_argument("--results", help="the results folder, for a run's id")
    parser.add_argument("--json", action="store_true", help="one line of JSON for each source")
    options = parser.parse_args(arguments)
    for source in options.sources:
        is_file = Path(source).is_file() or source.endswith((".jsonl", ".gz"))
        rows = read_labelled(Path(source)) if is_file else read_marks(source, options.results)
        rows = [row for row in rows if not options.held_out or is_held_out(row.case.question)]
        rows = [replace(row, scorer=replace(row.scorer, grader=options.grader)) for row in rows]
        if rows:
            rows[0].scorer.prepare([row.case for row in rows], lambda message: None)
        started = time.perf_counter()
        if not (verdicts := list(filter(None, map(grade, rows)))):
            raise InputError(f"{source} has no labelled answer that has a reference or a rule.")
        found = figures(verdicts) | {"seconds an answer": round((time.perf_counter() - started) / len(rows), 3)}
        if options.json:
            print(json.dumps({"source": source, "grader": options.grader, **found}), flush=True)
        else:
            lines = [f"  {name:28} {json.dumps(value, ensure_ascii=False)}" for name, value in found.items()]
            print(printable("\n".join([f"{source}, --grader {options.grader}", *lines])), flush=True)


if __name__ == "__main__":
    try:
        main()
    except ToolboardError as error:
        sys.exit(str(error))
