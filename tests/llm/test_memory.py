"""The weights and the cache are fitted together."""

from types import SimpleNamespace

import pytest

from toolboard.llm import hub
from toolboard.llm.memory import LEAST_CACHE_TOKENS, Size, cache_notes, cache_tokens, choose_precision, device_map

# As SmolLM2-1.7B, whose cache takes 3.2 GB in fp32 for one context.
MODEL = Size(1_711_000_000, unquantised=100_000_000, cached_values=98_304, context=8192)


def device(kind, *gigabytes):
    free = tuple(int(each * 1e9) for each in gigabytes)
    return SimpleNamespace(kind=kind, free_bytes=sum(free), has_bf16=True, free_by_gpu=free)


@pytest.mark.parametrize(
    ("kind", "gigabytes", "chosen"), [("cpu", 12, "fp32"), ("cpu", 9, "bf16"), ("cuda", 6, "bf16"), ("cuda", 5, "nf4")]
)
def test_auto_passes_over_a_precision_whose_weights_fit_without_their_cache(kind, gigabytes, chosen):
    assert choose_precision("m", "auto", MODEL, device(kind, gigabytes)) == chosen
    assert not cache_notes(MODEL, chosen, device(kind, gigabytes))


@pytest.mark.parametrize("gigabytes", [5.9, 7, 9, 11.3, 12, 40])
def test_what_auto_chooses_leaves_the_cache_that_it_counted_on(gigabytes):
    width = {"fp32": 4, "bf16": 2}[choose_precision("m", "auto", MODEL, device("cpu", gigabytes))]
    loaded = device("cpu", gigabytes - 1.1 * width * MODEL.parameters / 1e9)
    assert cache_tokens(width * MODEL.cached_values, MODEL.context, loaded) >= LEAST_CACHE_TOKENS


@pytest.mark.parametrize(("wanted", "gigabytes", "chosen"), [("fp32", 9, "fp32"), ("auto", 3, "nf4")])
def test_weights_that_fit_only_with_a_small_cache_run_with_a_warning(wanted, gigabytes, chosen):
    assert choose_precision("m", wanted, MODEL, device("cpu", gigabytes)) == chosen
    assert "left unscored" in cache_notes(MODEL, chosen, device("cpu", gigabytes))[0]


def test_a_short_context_needs_only_its_own_length_of_cache():
    short = Size(MODEL.parameters, MODEL.unquantised, MODEL.cached_values, context=2048)
    assert choose_precision("m", "auto", short, device("cpu", 9)) == "fp32"


@pytest.mark.parametrize(("gigabytes", "place"), [([6, 6], "cuda:0"), ([5, 5], "auto"), ([5], "cuda:0")])
def test_a_model_is_split_only_if_no_gpu_holds_it_with_its_cache(gigabytes, place):
    assert device_map(MODEL, "bf16", device("cuda", *gigabytes)) == place


def test_weights_are_sized_before_they_are_downloaded(tmp_path, monkeypatch):
    (tmp_path / "a.safetensors").write_bytes(b"12345")
    on_the_hub = {hub.hf_hub_url("org/m", "b.safetensors", revision="abc"): SimpleNamespace(size=700)}
    monkeypatch.setattr(hub, "get_hf_file_metadata", lambda url, timeout: on_the_hub[url])
    assert hub.Checkpoint("org/m", tmp_path, "abc", ("a.safetensors", "b.safetensors")).weight_bytes() == 705
