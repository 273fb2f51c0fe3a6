"""The frozen records that every other layer passes around, and that are stored on disk."""

from toolboard.records.base import Record, fingerprint
from toolboard.records.cases import Case, Rules, ToolCall, ToolSpec, as_text
from toolboard.records.episodes import Call, Episode, Failure, Mark, Opinion, Outcome, Passage, ReplyFault, Score, Step
from toolboard.records.runs import (
    FORMAT_VERSION,
    Entrant,
    JudgeReport,
    Mode,
    Precision,
    Retrieval,
    RunInfo,
    Settings,
    Split,
    Strategy,
)

__all__ = [
    "FORMAT_VERSION",
    "Call",
    "Case",
    "Entrant",
    "Episode",
    "Failure",
    "JudgeReport",
    "Mark",
    "Mode",
    "Opinion",
    "Outcome",
    "Passage",
    "Precision",
    "Record",
    "ReplyFault",
    "Retrieval",
    "Rules",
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
