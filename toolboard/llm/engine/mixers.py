"""The layers that stand in attention's place in hybrid models, for a packed pass.

Each uses the stock layer's own weights, projections and norm. Only what reaches across tokens is ours.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import silu, softplus

from toolboard.llm.engine.packing import PackedPass, Unsupported, replace_in_passes
from toolboard.llm.engine.recurrence import convolve, recur


def _short_convolution(layer: Any, packed: PackedPass, hidden_states: Tensor, **_: Any) -> Any:
    """LFM2: a convolution between two gates."""
    packed.begin_layer()
    gate_in, gate_out, inputs = layer.in_proj(hidden_states)[0].chunk(3, dim=-1)
    return layer.out_proj((gate_out * convolve(packed, layer.conv, gate_in * inputs))[None])


def _mamba(layer: Any, packed: PackedPass, hidden_states: Tensor, **_: Any) -> Any:
    """Granite 4-H: Mamba-2, whose B and C are the keys and queries of linear attention."""
    packed.begin_layer()
    inner, keys = layer.intermediate_size, layer.n_groups * layer.ssm_state_size
    gate, mixed, step = layer.in_proj(hidden_states)[0].split([inner, layer.conv_dim, layer.num_heads], dim=-1)
    value, key, query = (
        silu(convolve(packed, layer.conv1d, mixed)).float().split_with_sizes([inner, keys, keys], dim=-1)
    )
    query, key, value = _heads(query, layer.n_groups), _heads(key, layer.n_groups), _heads(value, layer.num_heads)
    step = softplus(step.float() + layer.dt_bias).clamp(*layer.time_step_limit)
    output = recur(packed, query, key, value * step[..., None], log_decay=-layer.A_log.float().exp() * step)
    output = output.addcmul_(value, layer.D[:, None]).flatten(1)
    return layer.out_proj(layer.norm(output, gate).to(hidden_states.dtype)[None])


def _gated_delta_net(layer: Any, packed: PackedPass, hidden_states: Tensor, **_: Any) -> Any:
    """Qwen3.5: the delta rule, with queries and keys of unit length."""
    packed.begin_layer()
    mixed = silu(convolve(packed, layer.conv1d, layer.in_proj_qkv(hidden_states)[0])).float()
    query, key, value = mixed.split_with_sizes([layer.key_dim, layer.key_dim, layer.value_dim], dim=-1)
    query, key = (_unit(_heads(each, layer.num_k_heads)) for each in (query, key))
    log_decay = -layer.A_log.float().exp() * softplus(layer.in_proj_a(hidden_states)[0].float() + layer.dt_bias)
    rate = layer.in_proj_b(hidden_states)[0].sigmoid()
    output = recur(packed, query * layer.head_k_dim**-0.5, key, _heads(value, layer.num_v_heads), log_decay, rate)
    gate = _heads(layer.in_proj_z(hidden_states)[0], layer.num_v_heads)
    return layer.out_proj(layer.norm(output.to(gate.dtype), gate).flatten(1)[None])


def _heads(vectors: Tensor, heads: int) -> Tensor:
    return vectors.view(len(vectors), heads, -1)


def _unit(vectors: Tensor) -> Tensor:
    return vectors * (vectors.square().sum(-1, keepdim=True) + 1e-6).rsqrt()


_MIXERS = {
    "Lfm2ShortConv": _short_convolution,
    "Lfm2MoeShortConv": _short_convolution,
    "GraniteMoeHybridMambaLayer": _mamba,
    "Qwen3_5GatedDeltaNet": _gated_delta_net,
    "Qwen3_5MoeGatedDeltaNet": _gated_delta_net,
}


def find_mixers(model: torch.nn.Module) -> list[torch.nn.Module]:
    return [module for module in model.modules() if type(module).__name__ in _MIXERS]


def replace_mixers(model: torch.nn.Module) -> None:
    for module in find_mixers(model):
        if (activation := getattr(module, "activation", "silu")) != "silu":
            raise Unsupported(f"its recurrent layers use {activation}")
        replace_in_passes(module, _MIXERS[type(module).__name__])
