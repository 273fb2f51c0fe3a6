"""Runs packed passes on a stock transformers model, after proving that they give that model's own logits."""

from typing import Any

import torch
from torch import Tensor

from toolboard.errors import describe
from toolboard.llm.engine.attention import ATTENTION, ATTENTION_IN_PASSES, avoid_cudnn_attention
from toolboard.llm.engine.images import ImageEncoder
from toolboard.llm.engine.mixers import find_mixers, replace_mixers
from toolboard.llm.engine.packing import CURRENT_PASS, KeyValuePool, PackedPass, Unsupported
from toolboard.llm.engine.positions import longest_short, replace_rotary
from toolboard.llm.engine.resuming import TOKENS_PER_STATE, ResumingScheduler
from toolboard.llm.engine.scheduler import Chunk, Scheduler
from toolboard.llm.engine.sequence import Sequence

# The second starts like the first, so that sharing is tried as well as packing.
_PROBES = ([5, 9, 14, 7, 21, 11, 30, 8, 17], [5, 9, 14, 25, 6, 19, 12])
_ATTENTION_LAYERS = {"full_attention", "sliding_attention"}


def make_scheduler(model: Any, capacity: int, max_pass_tokens: int) -> Scheduler:
    kind = ResumingScheduler if find_mixers(model) else Scheduler
    return kind(capacity, max_pass_tokens, longest_short(model))


@torch.inference_mode()
def run_pass(
    model: Any, pool: KeyValuePool, chunks: list[Chunk], images: ImageEncoder | None = None, is_probe: bool = False
) -> list[Tensor]:
    """For each chunk, the logits of its outputs, on the model's device."""
    tokens: list[int] = []
    positions: list[int] = []
    wanted: list[int] = []
    for chunk in chunks:
        tokens.extend(chunk.tokens)
        positions.extend(range(chunk.start, chunk.start + len(chunk.tokens)))
        wanted.extend(range(len(tokens) - chunk.outputs, len(tokens)))
    packed = PackedPass(chunks, pool, is_probe)
    if images and min(tokens) < 0:
        packed.images = images.encodings(chunks)
        tokens = [model.config.image_token_id if token < 0 else token for token in tokens]
    on_axes = images.positions(chunks) if images else None
    before = CURRENT_PASS.set(packed)
    try:
        logits = model(
            input_ids=torch.tensor([tokens], device=model.device),
            position_ids=(torch.tensor([positions]) if on_axes is None else on_axes).to(model.device),
            # Quantised layers fail on no rows at all.
            logits_to_keep=torch.tensor(wanted or [0]),
            use_cache=False,
        ).logits
    finally:
        CURRENT_PASS.reset(before)
    _check_layers(model.config.get_text_config(), packed.windows)
    return list(logits[0, : len(wanted)].split([chunk.outputs for chunk in chunks]))


def switch_to_packed_attention(model: Any) -> int:
    """Returns the cache's bytes per token, with its share of the recurrent states.

    Raises `Unsupported`, and leaves the model working as it did, if in any doubt.
    """
    _check_config(model)
    avoid_cudnn_attention()
    with torch.inference_mode():
        expected = [model(torch.tensor([probe], device=model.device)).logits[0, -1].float() for probe in _PROBES]
    original = model.config._attn_implementation
    try:
        replace_mixers(model)
        replace_rotary(model)
        model.set_attn_implementation(ATTENTION_IN_PASSES if hasattr(model.config, "vision_config") else ATTENTION)
        pool = KeyValuePool(capacity=64)
        logits, state = _probe(model, pool)
        # int8 picks its outlier columns from the whole batch, so it differs more than its number type suggests.
        exact = model.dtype == torch.float32 and not getattr(model, "is_quantized", False)
        for actual, wanted in zip(logits, expected, strict=True):
            if not (actual - wanted).norm() <= (1e-3 if exact else 0.25) * wanted.norm():
                raise Unsupported("packed passes did not reproduce its own logits")
    except Exception as error:
        model.set_attn_implementation(original)
        raise error if isinstance(error, Unsupported) else Unsupported(describe(error)) from None
    return pool.bytes_per_slot + sum(part.nbytes for part in state) // TOKENS_PER_STATE


def probe_logits(model: Any, pool: KeyValuePool) -> list[Tensor]:
    """The probes' last logits, computed in two passes so that the second reads the cache."""
    return _probe(model, pool)[0]


def _probe(model: Any, pool: KeyValuePool) -> tuple[list[Tensor], list[Tensor]]:
    """Those logits, and a recurrent state."""
    scheduler = make_scheduler(model, pool.capacity, max_pass_tokens=pool.capacity)
    sequences = [Sequence(probe[:-2], 3, (), choose=lambda logits: 0) for probe in _PROBES]
    scheduler.waiting.extend(sequences)
    run_pass(model, pool, chunks := scheduler.schedule())
    for chunk, probe in zip(chunks, _PROBES, strict=True):
        chunk.sequence.tokens.extend(probe[-2:])
        scheduler.settle(chunk)
    logits = run_pass(model, pool, scheduler.schedule(), is_probe=True)
    return [rows[0].float() for rows in logits], sequences[0].state


def _check_config(model: Any) -> None:
    """What a short probe cannot reveal."""
    config = model.config.get_text_config()
    if not type(model).__module__.startswith("transformers.models."):
        raise Unsupported("it runs remote code")
    others = [kind for kind in getattr(config, "layer_types", None) or () if kind not in _ATTENTION_LAYERS]
    if len(others) > len(mixers := find_mixers(model)):
        raise Unsupported(f"it has {', '.join(sorted(set(others)))} layers".replace("_", " "))
    if not (model._supports_attention_backend or mixers):
        raise Unsupported("its attention cannot be replaced")


def _check_layers(config: Any, windows: list[int | None]) -> None:
    """Some models put a window only in their own mask, which we never see, and a probe is too short to miss it."""
    if len(windows) != config.num_hidden_layers:
        raise Unsupported("not all of its layers can be packed")
    window = getattr(config, "sliding_window", None) or None
    kinds = getattr(config, "layer_types", None) or ["sliding_attention"] * len(windows)
    if [each or None for each in windows] != [window if kind == "sliding_attention" else None for kind in kinds]:
        raise Unsupported("its attention is not told of its sliding window")
