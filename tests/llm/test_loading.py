import json
import re

import psutil
import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

import toolboard
from tests.llm.tiny import load, plain_generate, save_tiny
from tests.server import Loopback
from tests.support import ROOT, TINY
from toolboard import InputError
from toolboard.llm.catalogue import catalogue
from toolboard.llm.chat import Request
from toolboard.llm.device_choice import DeviceChoice
from toolboard.llm.hardware import Device
from toolboard.llm.memory import Size, choose_precision
from toolboard.llm.presets import find_preset, presets
from toolboard.planning.sweeps import plan_sweep

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.mark.parametrize("precision", ["bf16", "int8", "nf4"])
def test_a_real_model_answers_at_a_lower_precision(precision):
    model = load(TINY, precision)
    reply = model.chat(Request([{"role": "user", "content": "What is the capital of France?"}], max_tokens=9))
    model.close()
    assert "Paris" in reply.text
    assert (model.info.precision, model.info.engine) == (precision, "batched")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")
@pytest.mark.parametrize("precision", ["auto", "fp16", "int8", "nf4"])
def test_a_run_on_the_gpu_gives_its_memory_back(tmp_path, precision):
    before = torch.cuda.memory_allocated()
    run = toolboard.run(TINY, "multiverse-math", precision=precision, results=tmp_path)
    assert (run.status, run.metrics["format"] > 0.5) == ("complete", True)
    assert torch.cuda.memory_allocated() - before < 0.5 * run.info.peak_memory


def test_ten_loads_leave_memory_flat(tmp_path, tokenizer):
    folder, held = save_tiny(tmp_path, tokenizer, hidden_size=256), []  # 100 MB of weights
    for _ in range(10):
        model = load(folder)
        model.chat(Request(HELLO, max_tokens=2))
        model.close()
        del model
        held.append(psutil.Process().memory_info().rss)
    assert held[-1] - held[1] < 50e6


def test_a_lora_adapter_is_applied_to_its_base(tmp_path, tokenizer):
    base = save_tiny(tmp_path / "base", tokenizer)
    settings = LoraConfig(target_modules=["q_proj", "v_proj"], init_lora_weights=False, lora_alpha=64)
    tuned = get_peft_model(AutoModelForCausalLM.from_pretrained(base), settings).eval()
    tuned.save_pretrained(tmp_path / "adapter")
    prompt = tokenizer.apply_chat_template(HELLO, add_generation_prompt=True, return_dict=False)
    texts = [load(folder).chat(Request(HELLO, max_tokens=8)).text for folder in (tmp_path / "adapter", base)]
    assert texts[0] == tokenizer.decode(plain_generate(tuned, prompt, 8)) != texts[1]


def test_a_run_says_when_it_falls_back_to_generate(tmp_path, tokenizer):
    folder = save_tiny(tmp_path / "model", tokenizer, "llama4_text", num_local_experts=2, intermediate_size_mlp=64)
    run = toolboard.run(folder, "typewriter-1", limit=1, shots=0, max_tokens=3, results=tmp_path)
    assert (run.info.engine, run.status) == ("generate", "complete")
    assert "through transformers' generate, because it has chunked attention" in run.info.notes[0]


def test_a_prompt_that_outgrows_the_context_is_an_outcome(tmp_path, tokenizer):
    folder = save_tiny(tmp_path / "model", tokenizer)
    [episode] = toolboard.run(folder, "docs-qa", retrieval="long-context", limit=1, results=tmp_path).episodes()
    assert (episode.failure, episode.scores["correct"]) == ("context_full", 0)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("chat_template.jinja", None, "is not a chat model"),
        ("config.json", None, "has no config.json"),
        ("model.safetensors", "broken", "could not be loaded"),
        ("config.json", json.dumps({"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}), "own code"),
    ],
)
def test_a_folder_that_will_not_do_is_explained(tmp_path, tokenizer, file, content, message):
    save_tiny(tmp_path, tokenizer)
    (tmp_path / file).write_text(content) if content else (tmp_path / file).unlink()
    with pytest.raises(InputError, match=message):
        load(tmp_path)


class Hub(Loopback):
    def __init__(self, status, code):
        self.status, self.code = status, code

    def answer(self, request):
        return self.status, {"error": "No."}, {"X-Error-Code": self.code}


@pytest.mark.parametrize(
    ("status", "code", "message"),
    [
        (404, "RepoNotFound", "check the spelling"),
        (403, "GatedRepo", "accept its terms"),
        (503, "", "check your network"),
    ],
)
def test_a_model_that_cannot_be_fetched_is_explained(monkeypatch, status, code, message):
    with Hub(status, code) as hub:
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", hub.url)
        with pytest.raises(InputError, match=f"org/absent .*{message}"):
            load("org/absent")


def test_a_downloaded_model_loads_with_no_network(monkeypatch, real_model):
    with Hub(503, "") as hub:
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", hub.url)
        assert load(TINY).info.revision == real_model.info.revision


@pytest.mark.parametrize(
    ("kind", "gigabytes", "chosen"),
    [("cpu", 64, "fp32"), ("cpu", 20, "bf16"), ("cuda", 80, "bf16"), ("cuda", 8, "nf4")],
)
def test_auto_is_the_fastest_precision_that_fits(kind, gigabytes, chosen):
    assert choose_precision("m", "auto", Size(7 * 10**9), Device(kind, gigabytes * 10**9)) == chosen


def test_what_cannot_fit_is_refused_with_the_numbers_and_a_way_out():
    with pytest.raises(InputError, match=r"31\.3 GB in fp32, and the CUDA has 8\.0 GB free; use --precision nf4"):
        choose_precision("m", "fp32", Size(7 * 10**9), Device("cuda", 8 * 10**9))


def test_released_presets_keep_their_names():
    released = (
        "smollm2-135m smollm2-360m smollm2-1.7b qwen3-0.6b qwen3-1.7b qwen3-4b smollm3-3b llama-3.2-3b phi-4-mini "
        "granite-3.3-2b mistral-7b-nf4 decilm-7b-nf4"
    )
    assert set(released.split()) <= presets().keys()


def test_the_manual_and_the_list_agree_on_which_presets_have_been_run():
    rows = re.findall(r"(?m)^\| (`.+`) \| (Yes|No)\b[^|]*\|$", (ROOT / "docs/limits.md").read_text(encoding="utf-8"))
    manual = {name.strip("`"): answer == "Yes" for names, answer in rows for name in names.split(", ")}
    listings = catalogue(with_downloads=False)
    assert {each.name: manual.get(each.name) for each in listings} == {each.name: each.tested for each in listings}
    assert all(each.label.endswith("untested") != each.tested for each in listings)


def test_a_load_beside_an_idle_gpu_warns_and_stores_nothing_of_it(tmp_path, tokenizer, monkeypatch, caplog):
    monkeypatch.setattr("toolboard.llm.loading.explain_device", lambda: DeviceChoice("cpu", "It is idle.", "Do this."))
    assert load(save_tiny(tmp_path, tokenizer)).notes == []
    assert "It is idle. Do this." in caplog.text


def test_presets():
    assert find_preset("SmolLM2-135M").model == TINY
    assert presets()["mistral-7b-nf4"].precision == "nf4"
    with pytest.raises(InputError, match="did you mean smollm2-360m"):
        find_preset("smolm2-360m")
    with pytest.raises(InputError, match="--trust-remote-code"):
        plan_sweep({"model": "decilm-7b-nf4", "task": "typewriter-1"})
