"""Whose fault a server's error is. The model's is scored, and no other ever is."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Literal

Kind = Literal["malformed", "busy", "overflow", "setup", "refused", "outage"]

_MALFORMED = re.compile(
    r"Failed to parse input at pos|model produced output that does not match|Invalid diff: "  # llama-server
    r"|error parsing tool call|tool call parsing failed|XML syntax error on line"  # Ollama
)
# The first is llama-server's: the cache that its slots share is full, however short this prompt is.
_BUSY = re.compile(r"Context size has been exceeded|server busy|maximum pending requests|Loading model")
_OVERFLOW = re.compile(
    r"exceed_context_size|exceeds the available context|context shift is disabled"  # llama-server
    r"|maximum context length|cannot be greater than max_model_len|longer than the maximum model length"  # vLLM
    r"|(longer than|exceeds) the (model's )?context (length|window)|context_length_exceeded"  # SGLang, Ollama, OpenAI
    r"|n_keep.{0,20}>= ?n_ctx|context the overflows|Reached context length"  # LM Studio
    r"|the model takes at most",  # transformers serve
    re.IGNORECASE,
)
_CONTEXT = re.compile(r"context[ _](length|size|window)", re.IGNORECASE)
_SETUP = re.compile(r"--enable-auto-tool-choice|--tool-call-parser|requires --jinja")
_BLIND = re.compile(r"image input is not supported|missing data required for image input")
"""llama-server and Ollama report it as their own fault."""
_LIMIT = re.compile(r"max_(completion_)?tokens|(in|for) the completion|output tokens")
_QUOTED = re.compile(r"raw='(.*)', err=|at pos \d+: (.*)", re.DOTALL)


def kind_of(text: str, status: int | None) -> Kind:
    """`status` is None for an error inside a stream."""
    if _MALFORMED.search(text):  # first, as it quotes the model, which may have written anything
        return "malformed"
    if status == 429:
        return "refused" if "insufficient_quota" in text else "busy"
    if _BUSY.search(text):
        return "busy"
    # A server's own fault may mention the context too, in its advice on memory.
    if _OVERFLOW.search(text) or (status in (400, 413, 422) and _CONTEXT.search(text)):
        return "overflow"
    if _BLIND.search(text):
        return "refused"
    if _SETUP.search(text):
        return "setup"
    return "refused" if status and status < 500 and status not in (408, 409) else "outage"


def counts_the_limit(text: str) -> bool:
    """Whether an overflow counts the tokens that the reply may have, so that the prompt alone might fit."""
    return bool(_LIMIT.search(text))


def quoted_reply(message: str) -> str:
    """What the model wrote, as far as an error about a malformed call quotes it."""
    found = _QUOTED.search(message)
    return (found[1] or found[2] or "") if found else ""


def seconds_asked(retry_after: str) -> float | None:
    """The wait in a Retry-After header, which holds seconds or a date."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after):
        return float(retry_after)
    try:
        then = parsedate_to_datetime(retry_after)
    except (ValueError, OverflowError):
        return None
    return max(0, (then.replace(tzinfo=then.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
