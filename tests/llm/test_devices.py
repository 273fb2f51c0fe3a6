"""What differs from one device to another. A CPU runs the GPU's code too, wherever it can."""

import random
import subprocess
import sys

import numpy as np
import pytest
import torch

import toolboard
from perf import gpu
from perf.random_models import random_model
from tests.llm.tiny import DEVICES, save_tiny, tiny_model
from tests.support import ROOT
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
        ([17, 17], "bf16", "cuda:0"),
        ([15, 15], "bf16", "auto"),
        ([24, 24], "fp32", "auto"),
        ([8, 8], "nf4", "cuda:0"),
        ([24, 24], "auto", "cuda:0"),
        ([8, 8], "auto", "auto"),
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
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda index: ([20, 5][index], 24))
    monkeypatch.setattr(model := torch.nn.Module(), "parameters", lambda: [Weight])
    assert (hardware.find_device().free_bytes, hardware.find_device(model).free_bytes) == (25, 5)
    assert hardware.describe_placement(model) == ["Runs on 1 of this machine's 2 GPUs."]


@pytest.mark.slow
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")
@pytest.mark.parametrize("precision", ["auto", "fp32", "fp16", "int8", "nf4"])
def test_a_constrained_run_of_random_weights_on_the_gpu_gives_its_memory_back(tmp_path, tokenizer, precision):
    sizes = {"hidden_size": 2048, "head_dim": 64, "max_position_embeddings": 4096, "initializer_range": 0.02}
    folder, before = save_tiny(tmp_path / "model", tokenizer, **sizes), torch.cuda.memory_allocated()
    settings = {"precision": precision, "constrained": True, "temperature": 1, "limit": 8, "max_tokens": 12}
    run = toolboard.run(folder, "multiverse-math", max_steps=2, results=tmp_path, **settings)
    assert (run.status, run.info.engine, len(run.episodes())) == ("complete", "batched", 8)
    assert torch.cuda.get_device_name() in run.info.hardware
    assert torch.cuda.memory_allocated() - before < 0.5 * run.info.peak_memory


@pytest.mark.slow
def test_the_gpu_command_passes_with_only_torch_and_transformers():
    absent = ["pydantic", "psutil", "accelerate", "llguidance", "bitsandbytes", "langchain_core", "peft", "kernels"]
    program = f"import sys; sys.modules.update(dict.fromkeys({absent})); from perf.gpu import main; main()"
    command = [sys.executable, "-c", program, "--shape", "tiny", "--device", "cpu", "--skip", "timing"]
    assert subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout.count(" ok ") == 7


@pytest.mark.slow
def test_the_gpu_command_notices_scores_in_16_bits(monkeypatch):
    def in_16_bits(query, keys, values, mask, cap):
        scores = (query @ keys.mT).float() + (0 if mask is None else mask)
        return scores.softmax(-1).to(values.dtype) @ values, scores.logsumexp(-1)

    monkeypatch.setattr(attention, "_attend_to_part", in_16_bits)
    # The probe at load would refuse it first.
    monkeypatch.setattr(
        gpu, "switch_to_packed_attention", lambda model: model.set_attn_implementation(attention.ATTENTION)
    )
    assert gpu.check_precision(lambda dtype: random_model("tiny", dtype, "cpu")) == [True, False, False]
