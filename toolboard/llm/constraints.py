"""Holds generation to a grammar, through llguidance."""

from collections.abc import Collection
from typing import Any

import llguidance
import llguidance.hf
import numpy as np
import torch

from toolboard.errors import ModelError


class Vocabulary:
    """A tokenizer as llguidance sees it. Takes about a second to make, so once a model."""

    def __init__(self, tokenizer: Any, size: int, end_tokens: Collection[int]) -> None:
        try:
            self.tokenizer = llguidance.hf.from_tokenizer(
                tokenizer, n_vocab=max(size, len(tokenizer)), eos_token=sorted(end_tokens)
            )
        except ValueError as error:
            advice = "run it without --constrained, and not as a judge"
            raise ModelError(f"This model's tokenizer cannot be held to a grammar ({error}); {advice}.") from error
        self.special = {
            token.content: index
            for index, token in tokenizer.added_tokens_decoder.items()
            if self.tokenizer.is_special_token(index)
        }


class GrammarMask:
    def __init__(self, vocabulary: Vocabulary, grammar: str) -> None:
        self._matcher = llguidance.LLMatcher(vocabulary.tokenizer, grammar, log_level=0)
        self._check()

    def apply(self, logits: Any) -> None:
        bits = np.frombuffer(self._matcher.compute_bitmask(), dtype=np.uint8)
        self._check()
        forbidden = np.unpackbits(bits, count=len(logits), bitorder="little") == 0
        row = torch.as_tensor(logits)
        row.masked_fill_(torch.as_tensor(forbidden, device=row.device), -torch.inf)

    def accept(self, token: int) -> None:
        self._matcher.consume_token(token)
        self._check()

    def _check(self) -> None:
        # llguidance reports a fault rather than raising it.
        if self._matcher.is_error():
            raise ModelError(f"The reply could not be constrained: {self._matcher.get_error().splitlines()[0]}")
