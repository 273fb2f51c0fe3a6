"""The rows of a dataset that is kept in LangSmith."""

import itertools
from typing import Any

from langsmith import Client
from langsmith.utils import LangSmithNotFoundError, get_env_var

from toolboard.errors import InputError, describe
from toolboard.tasks.case_files.rows import MAX_CASES, Row

PREFIX = "langsmith:"


def connect(**options: Any) -> Client:
    if not get_env_var("API_KEY"):
        raise InputError("LangSmith needs a key; set LANGSMITH_API_KEY.")
    return Client(auto_batch_tracing=False, **options)


def read_dataset(name: str) -> list[Row]:
    client = connect()
    try:
        examples = list(itertools.islice(client.list_examples(dataset_name=name), MAX_CASES + 1))
    except LangSmithNotFoundError as error:
        raise InputError(f"LangSmith has no dataset called {name!r}; check the name and the workspace.") from error
    except Exception as error:
        raise InputError(f"The dataset {name!r} could not be read from LangSmith ({describe(error)}).") from error
    if len(examples) > MAX_CASES:
        raise InputError(f"The dataset {name!r} has more than the limit of {MAX_CASES:,} cases; split it.")
    # By id, because the server's order may change, and `--limit` must take the same cases each time.
    rows = [{"id": str(each.id), "inputs": each.inputs or {}, "outputs": each.outputs or {}} for each in examples]
    return [Row(f"example {row['id']}", row) for row in sorted(rows, key=lambda row: str(row["id"]))]
