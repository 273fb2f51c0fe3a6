"""The frozen records that every other layer passes around, and that are stored on disk."""

from toolboard.records.base import Record, fingerprint
from toolboard.records.cases import Case, Rules, ToolCall, ToolSpec, as_text
from toolboard.records.episodes import (
    Episode,
    Failure,
    Mark,
    Outcome,
    Passage,
    PlayedCall,
    ReplyFault,
    Score,
    ScoreSheet,
    Step,
    Timing,
)
from toolboard.records.images import Image
from toolboard.records.options import Grader, Mode, Precision, Sampling, Settings, Split, Strategy
from toolboard.records.runs import (
    FORMAT_VERSION,
    LOG,
    Entrant,
    JudgeReport,
    Retrieval,
    RunInfo,
    ScorerPass,
    StoredScorer,
)

__all__ = [
    "FORMAT_VERSION",
    "LOG",
    "Case",
    "Entrant",
    "Episode",
    "Failure",
    "Grader",
    "Image",
    "JudgeReport",
    "Mark",
    "Mode",
    "Outcome",
    "Passage",
    "PlayedCall",
    "Precision",
    "Record",
    "ReplyFault",
    "Retrieval",
    "Rules",
    "RunInfo",
    "Sampling",
    "Score",
    "ScoreSheet",
    "ScorerPass",
    "Settings",
    "Split",
    "Step",
    "StoredScorer",
    "Strategy",
    "Timing",
    "ToolCall",
    "ToolSpec",
    "as_text",
    "fingerprint",
]
