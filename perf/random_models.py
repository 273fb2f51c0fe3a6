"""Models of a real size with random weights, and requests shaped like an agent's, for a host with no network."""

import copy
import random
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, Qwen2Config

_SIZES = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads")
# Those of Qwen2.5, and one for trying the command on a CPU.
SHAPES = {
    "tiny": (64, 128, 2, 4, 2),
    "0.5B": (896, 4864, 24, 14, 2),
    "1.5B": (1536, 8960, 28, 12, 2),
    "7B": (3584, 18944, 28, 28, 4),
}
_LARGE_KEY = 256
# Larger queries make attention selective, so that a token in the wrong place changes the reply.
_QUERY_GAIN = 2.0


def random_model(shape: str, dtype: torch.dtype, device: str) -> Any:
    """The weights are the same in every type, because they are rounded to bf16, as a checkpoint's are.

    The first layer's keys hold a large constant, in the channel that turns most slowly with position. Exact
    attention all but ignores it, and attention with 16-bit scores is ruined by it.
    """
    config = Qwen2Config(
        **dict(zip(_SIZES, SHAPES[shape], strict=True)),
        vocab_size=2000 if shape == "tiny" else 151_936,
        tie_word_embeddings=shape != "7B",
        rope_parameters={"rope_type": "default", "rope_theta": 1e6},
    )
    with torch.device(device):
        model = AutoModelForCausalLM.from_config(config, dtype=dtype).eval().requires_grad_(False)
    generator = torch.Generator(device).manual_seed(0)
    for name, weight in model.named_parameters():
        if weight.dim() == 2:
            spread = config.hidden_size**-0.5 * (_QUERY_GAIN if "q_proj" in name else 1)
            weight.copy_((spread * torch.randn(weight.shape, generator=generator, device=device)).bfloat16())
    keys = model.model.layers[0].self_attn.k_proj
    width = config.hidden_size // config.num_attention_heads
    keys.weight[width - 1 :: width], keys.bias[width - 1 :: width] = 0, _LARGE_KEY
    return model


@dataclass(frozen=True)
class Family:
    kind: str
    sizes: tuple[int, int, int, int, int]
    vocabulary: int
    settings: dict[str, Any]
    cpu_layers: int | None = None
    """Where the whole model is too slow to time on a small CPU, its first few layers stand for it."""


def _layers(count: int, usual: str, full_attention: Iterable[int]) -> dict[str, list[str]]:
    full = set(full_attention)
    return {"layer_types": ["full_attention" if layer in full else usual for layer in range(count)]}


_LONG_ROPE = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 48, "long_factor": [4.0] * 48}
# Each is sized like the smallest model of its family. gpt-oss-20b has 24 layers, which no one GPU holds in fp32.
FAMILIES = {
    "gemma-3": Family(
        "gemma3_text",
        (640, 2048, 18, 4, 1),
        262_144,
        _layers(18, "sliding_attention", range(5, 18, 6)) | {"sliding_window": 512},
    ),
    "gemma-4": Family(
        "gemma4_text",
        (1536, 6144, 35, 8, 1),
        262_144,
        _layers(35, "sliding_attention", range(4, 35, 5))
        | {"num_kv_shared_layers": 20, "use_double_wide_mlp": True, "final_logit_softcapping": 30.0},
        cpu_layers=10,
    ),
    "phi-4-mini": Family(
        "phi3",
        (3072, 8192, 32, 24, 8),
        200_064,
        {
            "max_position_embeddings": 131_072,
            "rope_parameters": _LONG_ROPE | {"partial_rotary_factor": 0.75},
            "tie_word_embeddings": True,
        },
        cpu_layers=4,
    ),
    "gpt-oss": Family("gpt_oss", (2880, 2880, 8, 64, 8), 201_088, {"num_local_experts": 32}, cpu_layers=2),
    "lfm2": Family("lfm2", (1024, 6656, 16, 16, 8), 65_536, _layers(16, "conv", (2, 5, 8, 10, 12, 14))),
    "granite-4-h": Family(
        "granitemoehybrid",
        (768, 2048, 32, 12, 4),
        100_352,
        _layers(32, "linear_attention", (10, 13, 17, 27))
        | {"mamba_n_heads": 48, "mamba_d_state": 128, "num_local_experts": 0, "shared_intermediate_size": 2048}
        | {"attention_multiplier": 1 / 64, "residual_multiplier": 0.25, "tie_word_embeddings": True},
    ),
    "qwen3.5": Family(
        "qwen3_5_text",
        (1024, 3584, 24, 8, 2),
        248_320,
        _layers(24, "linear_attention", range(3, 24, 4)) | {"linear_num_value_heads": 16, "tie_word_embeddings": True},
    ),
}


def family_model(name: str, dtype: torch.dtype, device: str) -> Any:
    """With the random weights that transformers begins from, rounded to bf16 to be the same in every type."""
    family = FAMILIES[name]
    settings: dict[str, Any] = dict(zip(_SIZES, family.sizes, strict=True)) | copy.deepcopy(family.settings)
    if device == "cpu" and (layers := family.cpu_layers):
        settings["num_hidden_layers"] = layers
        if "layer_types" in settings:
            settings["layer_types"] = settings["layer_types"][:layers]
        if "num_kv_shared_layers" in settings:
            settings["num_kv_shared_layers"] = layers // 2
    config = AutoConfig.for_model(family.kind, vocab_size=family.vocabulary, eos_token_id=None, **settings)
    torch.manual_seed(0)
    with torch.device(device):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.float32).eval().requires_grad_(False)
    for part, weight in model.named_parameters():
        # Gemma 4 leaves the scale of its scores to these weights. At 1, every layer would magnify rounding errors.
        if family.kind == "gemma4_text" and "q_norm" in part:
            weight /= 16
        weight.data = weight.copy_(weight.bfloat16()).to(dtype)
    return model


@dataclass(frozen=True)
class Step:
    prompt: list[int]
    reply: list[int]


def agent_episodes(vocabulary: int, copied: int = 0) -> list[list[Step]]:
    """As in `perf.engine`: 20 episodes on one long prefix, 46 requests, and 33 tokens a reply.

    Each reply holds a run of `copied` tokens from the prefix, which drafts can guess. The rest of it is random.
    """
    rng = random.Random(0)

    def text(length: int) -> list[int]:
        return rng.choices(range(vocabulary), k=length)

    prefix, episodes = text(580), []
    for number in range(20):
        history, steps = prefix, []
        for _ in range(3 if number < 6 else 2):
            start = rng.randrange(len(prefix) - copied)
            steps.append(Step(history + text(26), prefix[start : start + copied] + text(33 - copied)))
            history = steps[-1].prompt + steps[-1].reply
        episodes.append(steps)
    return episodes
