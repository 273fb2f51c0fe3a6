"""From logits to a token, on the device that holds them. A checkpoint's own sampling defaults never apply."""

import math
import random
from typing import Protocol

import torch
from torch import Tensor

from toolboard.errors import ModelError, describe


class Mask(Protocol):
    def apply(self, logits: Tensor) -> None:
        """Sets the logits of forbidden tokens to minus infinity."""

    def accept(self, token: int) -> None: ...


class Sampler:
    """Sees one row at a time and draws one random number a token, so the rest of the batch has no say in its choice."""

    def __init__(self, temperature: float = 0, seed: int = 0, mask: Mask | None = None) -> None:
        self._temperature, self._random, self._mask = temperature, random.Random(seed), mask

    def __call__(self, row: Tensor) -> int:
        try:
            token = self._choose(row.to(torch.float32, copy=True))
        except RuntimeError as error:  # a GPU reports a fault of the pass only when its result is first read
            raise ModelError(f"The model could not be run: {describe(error)}") from error
        if self._mask:
            self._mask.accept(token)
        return token

    def _choose(self, logits: Tensor) -> int:
        if self._mask:
            self._mask.apply(logits)
        best = int(logits.numpy().argmax() if logits.is_cpu else logits.argmax())  # numpy's is far faster on a CPU
        highest = float(logits[best])
        if not math.isfinite(highest):
            raise ModelError("The model's logits are not finite at this precision; try bf16 or fp32.")
        if not self._temperature:
            return best
        if logits.is_mps:  # which has no float64
            logits = logits.cpu()
        totals = self._weights(logits.double() - highest).cumsum(0)
        return int(torch.searchsorted(totals, self._random.random() * totals[-1], right=True))

    def _weights(self, logits: Tensor) -> Tensor:
        """Each token's chance, up to a common factor, from logits whose highest is 0. Every setting acts here."""
        return (logits / self._temperature).exp()
