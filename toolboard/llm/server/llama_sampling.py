"""Sampling in llama-server's terms, whether it is the user's server or ours for a GGUF file.

It runs only the samplers that a request lists, and ignores the values of all others.
"""

from typing import Any

from toolboard.records import Sampling

SAMPLERS = {"temperature": "temperature", "top_k": "top_k", "top_p": "top_p", "min_p": "min_p"}
"""From each field of `Sampling` to the sampler that applies it, in our engine's order."""

_OFF = {"repeat_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0, "mirostat": 0}
"""The server, or the file's metadata, has a default for whatever a request leaves out."""


def samplers() -> list[str]:
    """Left to itself it would apply the temperature last, and so keep other tokens than our engine does."""
    return list(dict.fromkeys(SAMPLERS.values()))


def completion_fields(sampling: Sampling, seed: int) -> dict[str, Any]:
    chosen = {"samplers": samplers()} if sampling.temperature else {"top_k": 1, "samplers": ["top_k"]}
    return _OFF | sampling.in_full() | chosen | {"seed": seed % 2**31}
