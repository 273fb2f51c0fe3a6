"""The rows of a JSON or JSON Lines file, LangSmith's export among them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toolboard.errors import InputError
from toolboard.tasks.case_files.columns import field_of

Row = dict[str, Any]


def json_rows(path: Path, text: str) -> Iterator[tuple[str, Row]]:
    """One array, an object that holds one, or objects one after another, on one line each or on many."""
    decoder, position, line, space = json.JSONDecoder(), 0, 1, re.compile(r"[\s,\ufeff]*")
    while (gap := space.match(text, position)) and gap.end() < len(text):
        line += text.count("\n", position, gap.end())
        try:
            value, position = decoder.raw_decode(text, gap.end())
        except (ValueError, RecursionError) as error:
            where = line if path.suffix.lower() == ".jsonl" else getattr(error, "lineno", line)
            raise InputError(f"{path.name}, line {where}: not valid JSON ({getattr(error, 'msg', error)}).") from error
        if isinstance(value, dict) and "question" not in map(field_of, value):
            lists = [each for each in value.values() if isinstance(each, list) and each and isinstance(each[0], dict)]
            value = lists[0] if len(lists) == 1 else value
        items = (
            {f"item {n}" + f" of line {line}" * (line > 1): each for n, each in enumerate(value, 1)}
            if isinstance(value, list)
            else {f"line {line}": value}
        )
        for place, item in items.items():
            if not isinstance(item, dict):
                raise InputError(f"{path.name}, {place}: a case must be a JSON object.")
            yield place, flatten_example(item)
        line += text.count("\n", gap.end(), position)


def flatten_example(item: Row) -> Row:
    """LangSmith keeps the question under `inputs`, and the reference under `outputs`."""
    inputs, outputs = item.get("inputs"), item.get("outputs") or item.get("reference_outputs") or {}
    if not isinstance(inputs, dict) or not isinstance(outputs, dict):
        return item
    if len(inputs) == 1 and "question" not in map(field_of, inputs):
        inputs = {"question": next(iter(inputs.values()))}
    if "reference" not in map(field_of, outputs):
        unnamed = [key for key in outputs if field_of(key) == "output" or (len(outputs) == 1 and not field_of(key))]
        outputs = {**outputs, "reference": outputs[unnamed[0]]} if unnamed else outputs
    flat = {**inputs, **{key: value for key, value in outputs.items() if field_of(key) != "output"}}
    # Kept whole as well, for evaluators that look a key up by its own name.
    extra = {"inputs": item["inputs"], "outputs": item.get("outputs") or {}}
    return {
        **{key: item[key] for key in ("id",) if key in item},
        **flat,
        "metadata": {**(item.get("metadata") or {}), **extra},
    }
