"""A run as a data frame."""

from collections.abc import Sequence
from typing import Any

import pandas

from toolboard.records import Case, Episode
from toolboard.tasks.langchain_values import unpacked


def data_frame(cases: Sequence[Case], episodes: Sequence[Episode]) -> pandas.DataFrame:
    by_id = {case.id: case for case in cases}
    return pandas.DataFrame(_row(by_id[episode.case_id], episode) for episode in episodes)


def _row(case: Case, episode: Episode) -> dict[str, Any]:
    """The keys of a LangSmith example, and all that a user's function returned, have columns under their own names."""
    groups = {
        "inputs": {"question": episode.question, **case.example_part("inputs")},
        "outputs": {
            "output": episode.output,
            "answer": episode.output,
            "state": episode.state,
            **({"dialogue": episode.dialogue} if episode.has_user else {}),
            **unpacked(episode.outputs),
        },
        "reference": {"reference": case.reference, "answer": case.reference, **case.example_part("outputs")},
        "feedback": episode.scores | episode.categories,
    }
    return {
        "case_id": episode.case_id,
        "trial": episode.trial,
        **{f"{group}.{name}": value for group, values in groups.items() for name, value in values.items()},
        "outcome": episode.outcome,
        "failure": episode.failure,
        "execution_time": episode.seconds,
        "error": episode.error,
    }
