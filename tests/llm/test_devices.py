"""What differs from one device to another. A CPU runs the GPU's code too, wherever it can."""

import random

import numpy as np
import pytest
import torch

from tests.llm.tiny import DEVICES, tiny_model
from toolboard.errors import ModelError
from toolboard.llm import hardware
from toolboard.llm.constraints import GrammarMask, Vocabulary
from toolboard.llm.engine import attention
from toolboard.llm.engine.forward import switch_to_packed_attention
from toolboard.llm.engine.plain import PlainEngine
from toolboard.llm.engine.sampling import Sampler
from toolboard.llm.hardware import Device
from toolboard.llm.memory import Size, device_map


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_large_keys_do_not_ruin_attention_in_16_bits(monkeypatch, dtype, device):
    monkeypatch.setattr(attention, "_FUSED", None)
    query, keys, values = torch.randn(3, 2, 1, 40, 64, generator=torch.Generator().manual_seed(0))
    query, keys, values = (query / 4).to(dtype), (keys + 200).to(dtype), values.to(dtype)
    scores = query.double() @ keys.double().mT
    expected = scores.softmax(-1) @ values.double()
    output, mass = attention._attend_to_part(query.to(device), keys.to(device), values.to(device))
    assert (output.cpu() - expected).norm() < 0.005 * expected.norm()
    assert (mass.cpu() - scores.logsumexp(-1)).abs().max() < 0.005


@pytest.mark.parametrize("start", [switch_to_packed_attention, PlainEngine])
def test_neither_engine_leaves_attention_to_cudnn(start):
    torch.backends.cuda.enable_cudnn_sdp(True)
    start(tiny_model())
    assert not torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_seed_picks_the_same_tokens_on_every_device(dtype, device):
    rows = (3 * torch.randn(40, 50_000, generator=torch.Generator().manual_seed(0))).to(dtype)
    totals = np.exp(rows.double().numpy() / 0.8).cumsum(axis=1)
    numbers, sampler = random.Random(7), Sampler(0.8, seed=7)
    expected = [row.searchsorted(numbers.random() * row[-1], side="right") for row in totals]
    assert [sampler(row) for row in rows.to(device)] == expected


@pytest.mark.parametrize("device", DEVICES)
def test_a_tie_goes_to_the_first_token(device):
    row = torch.zeros(150_000, device=device)
    row[[70_001, 9_000, 149_999]] = 1
    assert Sampler()(row) == 9_000


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("row", [[0, torch.nan, 1], [0, torch.inf, 1], [-torch.inf] * 3])
def test_logits_that_are_not_finite_are_our_fault(row, device):
    with pytest.raises(ModelError, match="not finite"):
        Sampler()(torch.tensor(row, device=device))


def test_a_fault_that_the_device_reports_late_is_ours_too(monkeypatch):
    def run_out(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(torch.Tensor, "cumsum", run_out)
    with pytest.raises(ModelError, match=r"could not be run.*out of memory"):
        Sampler(1.0)(torch.zeros(3))


@pytest.fixture(scope="module")
def vocabulary(tokenizer):
    return Vocabulary(tokenizer, len(tokenizer), [tokenizer.eos_token_id])


@pytest.mark.slow
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("temperature", [0, 1.5])
def test_a_grammar_holds_on_every_device_and_leaves_the_logits_alone(tokenizer, vocabulary, temperature, device):
    with torch.inference_mode():
        rows = torch.randn(5, len(tokenizer), generator=torch.Generator().manual_seed(0)).to(device)
    sampler = Sampler(temperature, 0, GrammarMask(vocabulary, "start: /[0-9]{4}/"))
    *digits, last = [sampler(row) for row in rows]
    assert tokenizer.decode(digits).isdecimal()
    assert last == tokenizer.eos_token_id
    assert rows.isfinite().all()


@pytest.mark.parametrize(
    ("gigabytes", "precision", "place"),
    [
        ([17], "bf16", "cuda:0"),
        ([24, 24], "bf16", "cuda:0"),
        ([10, 24], "bf16", "cuda:1"),
        ([17, 17], "bf16", "auto"),
        ([24, 24], "fp32", "auto"),
        ([8, 8], "nf4", "cuda:0"),
        ([24, 24], "auto", "cuda:0"),
        ([8], "auto", "auto"),
    ],
)
def test_a_model_that_fits_on_one_gpu_is_not_split(gigabytes, precision, place):
    free = tuple(each * 10**9 for each in gigabytes)
    assert device_map(Size(7 * 10**9), precision, Device("cuda", sum(free), free_by_gpu=free)) == place


def test_only_the_gpus_that_hold_a_model_count_for_its_cache(monkeypatch):
    class Weight:
        device = torch.device("cuda:1")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda gpu: ([20, 5][gpu], 24))
    monkeypatch.setattr(model := torch.nn.Module(), "parameters", lambda: [Weight])
    assert (hardware.find_device().free_bytes, hardware.find_device(model).free_bytes) == (25, 5)
