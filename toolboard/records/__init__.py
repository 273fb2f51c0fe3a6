"""The frozen records that every other layer passes around, and that are stored on disk."""

from toolboard.records.base import Record, fingerprint
from toolboard.records.cases import Case, ToolCall, ToolSpec, as_text
from toolboard.records.episodes import Call, Episode, Failure, Outcome, Passage, ReplyFault, Score, Step
from toolboard.records.runs import FORMAT_VERSION, Entrant, Precision, RunInfo, Settings, Split, Strategy

__all__ = [
    "FORMAT_VERSION",
    "Call",
    "Case",
    "Entrant",
    "Episode",
    "Failure",
    "Outcome",
    "Passage",
    "Precision",
    "Record",
    "ReplyFault",
    "RunInfo",
    "Score",
    "Settings",
    "Split",
    "Step",
    "Strategy",
    "ToolCall",
    "ToolSpec",
    "as_text",
    "fingerprint",
]
