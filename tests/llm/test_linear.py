"""Packed products give what the layers gave, whichever kernel wins on this CPU."""

import copy

import pytest
import torch
from peft import LoraConfig
from torch import nn
from transformers import AutoModelForCausalLM

from tests.llm.tiny import tiny_model
from toolboard.llm.engine import linear

TYPES = [torch.float32, torch.bfloat16, torch.float16]


def layer_of(dtype):
    torch.manual_seed(0)
    return nn.Linear(96, 200).bfloat16().to(dtype).requires_grad_(False)


def only(monkeypatch, packer, dtype):
    if linear._seconds(packer, [layer_of(dtype).weight]) == float("inf"):
        pytest.skip("this CPU lacks the kernel")
    monkeypatch.setattr(linear, "_faster_than_default", lambda layers: [packer])


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("packer", [linear._onednn, linear._half_storage], ids=lambda packer: packer.__name__)
@pytest.mark.parametrize("at_once", [2**24, 96 * 64])
def test_a_packed_layer_is_off_by_no_more_than_the_rounding_of_its_type(monkeypatch, packer, dtype, at_once):
    only(monkeypatch, packer, dtype)
    monkeypatch.setattr(linear, "_MOST_WEIGHTS_AT_ONCE", at_once)
    layer, rows = layer_of(dtype), torch.randn(1, 7, 96).to(dtype)
    exact = copy.deepcopy(layer).double()(rows.double())
    linear.pack_linear_layers(layer, lambda: layer(rows))
    assert (layer.weight.numel(), layer.weight.dtype, layer(rows).dtype) == (0, dtype, dtype)
    torch.testing.assert_close(layer(rows).double(), exact, atol=1e-5, rtol=torch.finfo(dtype).eps)


def test_a_block_that_16_bits_cannot_hold_keeps_all_32(monkeypatch):
    only(monkeypatch, linear._half_storage, torch.float32)
    monkeypatch.setattr(linear, "_MOST_WEIGHTS_AT_ONCE", 96 * 64)
    layer, rows = layer_of(torch.float32), torch.eye(96)
    layer.weight[70, 3], layer.bias = 0.1234567, None
    expected = layer(rows)
    linear.pack_linear_layers(layer, lambda: layer(rows))
    assert torch.equal(layer(rows), expected)


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_a_kernel_that_is_wrong_or_missing_is_never_chosen(monkeypatch, dtype):
    monkeypatch.setattr(linear, "_onednn", lambda weight, bias: linear._default(weight * 1.05, bias))
    monkeypatch.setattr(linear, "_half_storage", lambda weight, bias: torch.ops.no_such.kernel(weight))
    assert linear._faster_than_default([layer_of(dtype)]) == []


def test_packed_weights_do_not_keep_the_checkpoint_in_memory_too(tmp_path, monkeypatch):
    only(monkeypatch, linear._half_storage, torch.bfloat16)
    tiny_model().bfloat16().save_pretrained(tmp_path)
    model = AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.bfloat16, device_map="cpu")
    linear.pack_linear_layers(model, lambda: model(torch.tensor([[5, 6]])))
    assert all(weight.untyped_storage().resizable() for weight in model.parameters())


@pytest.mark.parametrize("use_dora", [False, True])
def test_a_model_that_reads_the_weights_of_layers_that_it_calls_is_not_packed(monkeypatch, use_dora):
    only(monkeypatch, linear._onednn, torch.float32)
    model, tokens = tiny_model(), torch.tensor([[5, 6]])
    model.add_adapter(LoraConfig(target_modules=["q_proj"], init_lora_weights=False, use_dora=use_dora))
    expected = model.eval().requires_grad_(False)(tokens).logits
    linear.pack_linear_layers(model, lambda: model(tokens))
    torch.testing.assert_close(model(tokens).logits, expected, atol=1e-4, rtol=1e-4)
    assert bool(model.lm_head.weight.numel()) == use_dora
