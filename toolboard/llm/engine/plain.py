"""One request at a time through `generate`, for models that the engine cannot serve. Replies follow the same rules."""

import threading
from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig

from toolboard.errors import Cancelled, ModelError, describe
from toolboard.llm.engine.attention import avoid_cudnn_attention
from toolboard.llm.engine.images import Inputs, on_device_of
from toolboard.llm.engine.sequence import Sequence
from toolboard.threads import on_brief_thread


class PlainEngine:
    def __init__(self, model: Any, inputs: Inputs | None = None) -> None:
        # Otherwise the checkpoint's own penalties and sampling settings fill in whatever we leave unset.
        model.generation_config = GenerationConfig()
        avoid_cudnn_attention()
        self._model, self._inputs = model, inputs
        self._lock = threading.Lock()

    def generate(self, sequence: Sequence) -> None:
        on_brief_thread(lambda: self._generate(sequence))

    def _generate(self, sequence: Sequence) -> None:
        def force_our_token(tokens: Tensor, logits: Tensor) -> Tensor:
            sequence.advance(logits[0])
            forced = torch.full_like(logits, float("-inf"))
            forced[0, sequence.tokens[-1]] = 0
            return forced

        def is_over(tokens: Tensor, logits: Tensor, **_: Any) -> Tensor:
            return torch.tensor([sequence.over], device=tokens.device)

        def stop_mid_pass(*_: Any) -> None:
            if sequence.cancel.is_set():
                raise Cancelled

        with self._lock:
            stop_mid_pass()
            prompt = torch.tensor([sequence.tokens.tolist()], device=self._model.device)
            inputs = {"input_ids": prompt, "attention_mask": torch.ones_like(prompt)}
            if sequence.images and self._inputs:
                inputs = on_device_of(self._model, self._inputs(sequence.images, sequence.tokens))
            layers = [module for module in self._model.modules() if type(module).__name__.endswith("DecoderLayer")]
            hooks = [layer.register_forward_pre_hook(stop_mid_pass) for layer in layers]
            try:
                self._model.generate(
                    **inputs,
                    max_new_tokens=sequence.max_length - sequence.prompt_length,
                    do_sample=False,
                    logits_processor=[force_our_token],
                    stopping_criteria=[is_over],
                )
            except Exception as error:
                raise ModelError(f"The model could not be run: {describe(error)}") from error
            finally:
                for hook in hooks:
                    hook.remove()
        sequence.done.set()
        sequence.wait()

    def reset(self, keep: Collection[int] = ()) -> None:
        """It keeps nothing between requests."""

    def cache_bytes(self) -> tuple[int, int]:
        return 0, 0

    def close(self) -> None:
        with self._lock:
            self._model = None
