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

    def __init__(
        self,
        temperature: float = 0,
        seed: int = 0,
        mask: Mask | None = None,
        *,
        top_k: int = 0,
        top_p: float = 1,
        min_p: float = 0,
    ) -> None:
        self._temperature, self._random, self._mask = temperature, random.Random(seed), mask
        self._top_k, self._top_p, self._min_p = top_k, top_p, min_p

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
        """Each token's chance, up to a common factor, from logits whose highest is 0.

        Every setting acts here, in the order of transformers. Tokens of equal chance stay or go together.
        """
        weights = (logits / self._temperature).exp()
        if 0 < self._top_k < len(weights):
            weights[weights < weights.topk(self._top_k).values[-1]] = 0
        if self._top_p < 1:
            weights[weights < _least_of_nucleus(weights, self._top_p)] = 0
        if self._min_p:
            weights[weights < self._min_p] = 0
        return weights


def _least_of_nucleus(weights: Tensor, share: float) -> Tensor:
    """The lowest weight among the fewest tokens that hold this share of the total."""
    total = weights.sum()
    # Tokens below this cannot make up the remainder between them, and sorting a whole vocabulary is slow.
    likeliest = weights[weights >= (1 - share) * total / len(weights)].sort(descending=True).values
    return likeliest[(likeliest.cumsum(0)[:-1] < share * total).sum()]
