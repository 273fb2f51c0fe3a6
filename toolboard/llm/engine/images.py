"""Images in a packed pass: their encodings take the place of their tokens' embeddings.

An image's tokens are negative numbers that come from its content. So the prefix cache tells images apart as it does
words, and an image is encoded only when a pass has to compute some of its tokens.
"""

import inspect
from collections import OrderedDict
from collections.abc import Callable, Collection
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from toolboard.errors import Cancelled
from toolboard.llm.engine.packing import PackedPass, replace_in_passes
from toolboard.llm.engine.scheduler import Chunk
from toolboard.llm.engine.sequence import Look, Sequence

PACKED_FAMILIES = {"gemma3", "gemma4", "idefics3", "llava", "mistral3", "qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_5"}
"""A test holds each of these to `generate`."""
MOST_BYTES = 256_000_000
"""Of encodings. The latest is kept whatever its size."""

Inputs = Callable[[list[Look], Collection[int]], dict[str, Any]]


def can_pack(config: Any) -> bool:
    """Some Gemma 4 models read an image both ways in only some of their layers, which the engine cannot do."""
    text = config.get_text_config()
    return config.model_type in PACKED_FAMILIES and not getattr(text, "use_bidirectional_attention", None)


class ImageEncoder:
    """Used on the engine's thread alone. `inputs` gives the pixel values of images."""

    def __init__(self, model: Any, inputs: Inputs) -> None:
        self._model, self._inputs = model, inputs
        self._kept: OrderedDict[range, Tensor] = OrderedDict()
        self._positions: WeakKeyDictionary[Sequence, Tensor] = WeakKeyDictionary()
        self.both_ways = model.config.model_type == "gemma3"
        self.encoded = 0
        """How many times the encoder has run."""
        decoder = model.get_decoder()
        replace_in_passes(decoder, partial(_with_images, decoder.forward))

    def forget(self) -> None:
        self._kept.clear()

    def encodings(self, chunks: list[Chunk]) -> Tensor:
        """(layers, image tokens, width), in the pass's order. Qwen3-VL adds all but the first to its early layers."""
        found = []
        for chunk in chunks:
            looks = {look.tokens: look for look in chunk.sequence.images}
            tokens = [token for token in chunk.tokens if token < 0]
            while tokens:
                own = next(each for each in looks if tokens[0] in each)
                first, count = own.index(tokens[0]), min(len(tokens), own.stop - tokens[0])
                found.append(self._encoding(looks[own], chunks)[:, first : first + count])
                del tokens[:count]
        return torch.cat(found, dim=1)

    def positions(self, chunks: list[Chunk]) -> Tensor | None:
        """(axes, 1, tokens), if the model places an image's tokens by row and column, and the pass has need of it."""
        if not (hasattr(self._model.base_model, "get_rope_index") and any(each.sequence.images for each in chunks)):
            return None
        found = []
        for chunk in chunks:
            end = chunk.start + len(chunk.tokens)
            found.append(self._positions_of(chunk.sequence)[:, chunk.start : end])
        return torch.cat(found, dim=1)[:, None]

    def _positions_of(self, sequence: Sequence) -> Tensor:
        if not sequence.images:
            return torch.arange(sequence.max_length).expand(3, -1)
        if sequence not in self._positions:
            tokens = torch.zeros(1, sequence.max_length, dtype=torch.long)
            tokens[0, : sequence.prompt_length] = torch.tensor(sequence.tokens[: sequence.prompt_length])
            grids = torch.cat([look.grid for look in sequence.images])
            found, _ = self._model.base_model.get_rope_index(tokens, (tokens < 0).int(), image_grid_thw=grids)
            self._positions[sequence] = found[:, 0]
        return self._positions[sequence]

    def _encoding(self, look: Look, chunks: list[Chunk]) -> Tensor:
        if look.tokens not in self._kept:
            self._kept[look.tokens] = self._encode(look, chunks)
            while len(self._kept) > 1 and sum(each.nbytes for each in self._kept.values()) > MOST_BYTES:
                self._kept.popitem(last=False)
        self._kept.move_to_end(look.tokens)
        return self._kept[look.tokens]

    def _encode(self, look: Look, chunks: list[Chunk]) -> Tensor:
        def stop_midway(*_: Any) -> None:
            if all(chunk.sequence.cancel.is_set() for chunk in chunks):
                raise Cancelled

        model, encode = self._model, self._model.base_model.get_image_features
        taken = inspect.signature(encode).parameters
        inputs = {name: value for name, value in self._inputs([look], look.tokens).items() if name in taken}
        layers = [each for each in model.modules() if type(each).__name__.endswith(("Layer", "Block"))]
        hooks = [layer.register_forward_pre_hook(stop_midway) for layer in layers]
        try:
            output = encode(**on_device_of(model, inputs), return_dict=True)
        finally:
            for hook in hooks:
                hook.remove()
        self.encoded += 1
        by_layer = [output.pooler_output, *(getattr(output, "deepstack_features", None) or ())]
        return torch.stack([each[0].reshape(len(look.tokens), -1).to(model.device) for each in by_layer])


def on_device_of(model: Any, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
    return {
        name: value.to(model.device, model.dtype if value.is_floating_point() else value.dtype)
        for name, value in inputs.items()
    }


def _with_images(stock: Any, decoder: Any, packed: PackedPass, *inputs: Any, **named: Any) -> Any:
    if packed.images is not None:
        embeddings = named["inputs_embeds"]
        first, *deeper = packed.images.to(embeddings)
        rows = torch.tensor([[token < 0 for chunk in packed.chunks for token in chunk.tokens]], device=first.device)
        named["inputs_embeds"] = embeddings.index_put((rows,), first)
        if deeper:
            named |= {"visual_pos_masks": rows, "deepstack_visual_embeds": deeper}
    return stock(*inputs, **named)
