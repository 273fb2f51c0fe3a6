"""The files that a tuning ends with: the options that repeat its winner, and the winner's exact prompt."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from toolboard.files import write_output
from toolboard.records import Episode
from toolboard.records.messages import with_image_parts
from toolboard.runs.jobs import Job
from toolboard.store.run import Run
from toolboard.targets.passages import show
from toolboard.tuning.candidates import Candidate

OPTIONS, PROMPT, MESSAGES = "winner.json", "prompt.txt", "prompt.json"
_ONE_CASE_S = (
    "The cases differ in more than their question, so the winner's prompt is shown with one case's own earlier turns, "
    "tools or images. Put yours in their place."
)


def keep_sample(folder: Path, candidate: Candidate, job: Job) -> None:
    """A run stores its prompts as text. So the messages of one request are kept, in case this candidate wins."""
    if not job.sample or (file := _sample_of(folder, candidate)).exists():
        return
    episode, request = job.sample
    messages = [*map(with_image_parts, request.messages)]
    asked = max(place for place, turn in enumerate(messages) if turn["role"] == "user")
    messages[asked] = {"role": "user", "content": _with_blanks(request.messages[asked]["content"], episode)}
    sample = {
        "messages": messages,
        "tools": [tool.as_function() for tool in request.tools],
        "stop": list(request.stop),
        "grammar": request.grammar,
        "constrain_calls": request.constrain_calls,
        "max_tokens": request.max_tokens,
    }
    settings = {"temperature": request.sampling.temperature, **request.sampling.in_effect()}
    settings |= {} if request.thinking is None else {"thinking": request.thinking}
    _write_json(file, {name: value for name, value in sample.items() if value} | settings)


def hand_over(folder: Path, winner: Candidate, run: Run, options: Mapping[str, Any]) -> list[str]:
    """`run` is the winner's, on the held-out cases. Returns what the user should know.

    The prompt is the one that most cases got, since a case that an example solves is shown another in its place.
    """
    _write_json(folder / OPTIONS, options)
    prompts = Counter(
        {each.case_id: _with_blanks(each.prompts[0], each) for each in run.episodes() if each.steps}.values()
    )
    [(usual, count)] = prompts.most_common(1) or [("", 0)]
    write_output(folder / PROMPT, usual)
    if (sample := _sample_of(folder, winner)).exists():  # there is none from a worker on a cluster
        write_output(folder / MESSAGES, sample.read_text(encoding="utf-8"))
    return [_ONE_CASE_S] if 2 * count < prompts.total() else []


def _with_blanks(text: str, episode: Episode) -> str:
    """With `{question}` and `{passages}` in place of one case's. A server's prompt is stored as JSON."""
    for blank, own in (("{question}", episode.question.strip()), ("{passages}", show(episode.context))):
        forms = "|".join(map(re.escape, (own, json.dumps(own, ensure_ascii=False)[1:-1])))
        # As whole words, since a short question may also be a piece of the template's closing words.
        if own and (found := list(re.finditer(rf"(?:(?<!\w)|(?<=\\n))(?:{forms})(?!\w)", text))):
            text = text[: found[-1].start()] + blank + text[found[-1].end() :]
    return text


def _sample_of(folder: Path, candidate: Candidate) -> Path:
    return folder / "trials" / f"{candidate.id}.json"


def _write_json(file: Path, value: object) -> None:
    write_output(file, json.dumps(value, indent=1, ensure_ascii=False) + "\n")
