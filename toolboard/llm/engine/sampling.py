"""From logits to a token. Temperature is the only setting: a checkpoint's own sampling defaults never apply."""

import random
from typing import Any, Protocol

import numpy as np

from toolboard.errors import ModelError


class Mask(Protocol):
    def apply(self, logits: Any) -> None:
        """Sets the logits of forbidden tokens to minus infinity."""

    def accept(self, token: int) -> None: ...


class Sampler:
    """Draws one random number a token, so a seed gives the same reply whatever else is in the batch."""

    def __init__(self, temperature: float = 0, seed: int = 0, mask: Mask | None = None) -> None:
        self._temperature, self._random, self._mask = temperature, random.Random(seed), mask

    def __call__(self, row: Any) -> int:
        logits = row.numpy()
        if self._mask:
            logits = logits.copy()
            self._mask.apply(logits)
        token = int(logits.argmax())
        if not np.isfinite(logits[token]):
            raise ModelError("The model's logits are not finite at this precision; try bf16 or fp32.")
        if self._temperature:
            totals = np.exp((logits.astype(np.float64) - logits[token]) / self._temperature).cumsum()
            token = int(totals.searchsorted(self._random.random() * totals[-1], side="right"))
        if self._mask:
            self._mask.accept(token)
        return token
