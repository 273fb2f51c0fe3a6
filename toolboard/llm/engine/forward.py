"""Runs packed passes on a stock transformers model, after proving that they give that model's own logits."""

from typing import Any

import torch
from torch import Tensor

from toolboard.errors import describe
from toolboard.llm.engine.attention import ATTENTION, KeyValuePool, PackedPass, Unsupported, avoid_cudnn_attention
from toolboard.llm.engine.scheduler import Chunk, Scheduler
from toolboard.llm.engine.sequence import Sequence

# The second starts like the first, so that sharing is tried as well as packing.
_PROBES = ([5, 9, 14, 7, 21, 11, 30, 8, 17], [5, 9, 14, 25, 6, 19, 12])


@torch.inference_mode()
def run_pass(model: Any, pool: KeyValuePool, chunks: list[Chunk]) -> list[Tensor]:
    """For each chunk, the logits of its outputs, on the model's device."""
    tokens: list[int] = []
    positions: list[int] = []
    wanted: list[int] = []
    for chunk in chunks:
        tokens.extend(chunk.tokens)
        positions.extend(range(chunk.start, chunk.start + len(chunk.tokens)))
        wanted.extend(range(len(tokens) - chunk.outputs, len(tokens)))
    packed = PackedPass(chunks, pool)
    logits = model(
        input_ids=torch.tensor([tokens], device=model.device),
        position_ids=torch.tensor([positions], device=model.device),
        # Quantised layers fail on no rows at all.
        logits_to_keep=torch.tensor(wanted or [0]),
        use_cache=False,
        packed=packed,
    ).logits
    if packed.layers_run != model.config.get_text_config().num_hidden_layers:
        raise Unsupported("not all of its layers are attention layers")
    return list(logits[0, : len(wanted)].split([chunk.outputs for chunk in chunks]))


def switch_to_packed_attention(model: Any) -> int:
    """Returns the cache's bytes per token. Raises `Unsupported`, and leaves the model as it was, if in any doubt."""
    _check_config(model)
    avoid_cudnn_attention()
    with torch.inference_mode():
        expected = [model(torch.tensor([probe], device=model.device)).logits[0, -1].float() for probe in _PROBES]
    original = model.config._attn_implementation
    try:
        model.set_attn_implementation(ATTENTION)
        pool = KeyValuePool(capacity=64)
        # int8 picks its outlier columns from the whole batch, so it differs more than its number type suggests.
        exact = model.dtype == torch.float32 and not getattr(model, "is_quantized", False)
        for actual, wanted in zip(probe_logits(model, pool), expected, strict=True):
            if not (actual - wanted).norm() <= (1e-3 if exact else 0.25) * wanted.norm():
                raise Unsupported("packed passes did not reproduce its own logits")
    except Exception as error:
        model.set_attn_implementation(original)
        raise error if isinstance(error, Unsupported) else Unsupported(describe(error)) from None
    return pool.bytes_per_slot


def probe_logits(model: Any, pool: KeyValuePool) -> list[Tensor]:
    """The probes' last logits, computed in two passes so that the second reads the cache."""
    scheduler = Scheduler(pool.capacity, max_pass_tokens=pool.capacity)
    sequences = [Sequence(probe[:-2], 3, (), choose=lambda logits: 0) for probe in _PROBES]
    scheduler.waiting.extend(sequences)
    run_pass(model, pool, scheduler.schedule())
    for sequence, probe in zip(sequences, _PROBES, strict=True):
        sequence.tokens.extend(probe[-2:])
    return [logits[0].float() for logits in run_pass(model, pool, scheduler.schedule())]


def _check_config(model: Any) -> None:
    """What a short probe cannot reveal."""
    config = model.config.get_text_config()
    if not type(model).__module__.startswith("transformers.models."):
        raise Unsupported("it runs remote code")
    if others := set(getattr(config, "layer_types", None) or ()) - {"full_attention"}:
        raise Unsupported(f"it has {', '.join(sorted(others))} layers".replace("_", " "))
    if getattr(config, "sliding_window", None):
        raise Unsupported("it has sliding attention layers")
    rope = str(getattr(config, "rope_parameters", ""))
    if "longrope" in rope or "dynamic" in rope or getattr(config, "attn_temperature_tuning", False):
        raise Unsupported("its position encoding depends on the length of the input")
    if not model._supports_attention_backend:
        raise Unsupported("its attention cannot be replaced")
