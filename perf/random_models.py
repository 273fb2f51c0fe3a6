"""Models of a real size with random weights, and requests shaped like an agent's, for a host with no network."""

import random
from dataclasses import dataclass
from typing import Any

import torch
from transformers import AutoModelForCausalLM, Qwen2Config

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
