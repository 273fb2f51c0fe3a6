"""Checkpoints that are more than a language model, or are quantised already, in the layouts that their makers use."""

import json
import logging

import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText, BitsAndBytesConfig

from tests.llm.tiny import SIZES, load, plain_generate, save_tiny, tiny_model
from toolboard import InputError
from toolboard.llm import hardware
from toolboard.llm.architectures import allow_every_token, measure
from toolboard.llm.chat import Request
from toolboard.llm.hardware import Device

HELLO = [{"role": "user", "content": "Hello"}]
TOWER = {"hidden_size": 32, "intermediate_size": 32}
MROPE = {"rope_type": "default", "rope_theta": 5e6, "mrope_section": [4, 2, 2], "mrope_interleaved": True}
GEMMA_3N = {
    "num_hidden_layers": 4,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "sliding_window": 8,
    "num_kv_shared_layers": 2,
    "hidden_size_per_layer_input": 8,
    "laurel_rank": 4,
    "activation_sparsity_pattern": [0.95, 0.0, 0.0, 0.0],
}
GPT_OSS = {"num_local_experts": 2, "num_experts_per_tok": 1, "sliding_window": 8, "intermediate_size": 64}


def edit_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


def edit_weights(folder, change):
    weights = load_file(folder / "model.safetensors")
    changed = {name: tensor.clone() for each in weights.items() for name, tensor in change(*each).items()}
    save_file(changed, folder / "model.safetensors", {"format": "pt"})


def save_seeing(folder, tokenizer, kind, text, vision):
    torch.manual_seed(0)
    text = SIZES | text | {"vocab_size": len(tokenizer)}
    config = AutoConfig.for_model(kind, text_config=text, vision_config=TOWER | vision)
    model = AutoModelForImageTextToText.from_config(config, dtype=torch.float32).eval()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model


def save_ministral(folder, tokenizer):
    vision = {"num_hidden_layers": 1, "num_attention_heads": 2, "head_dim": 16, "image_size": 28}
    return save_seeing(folder, tokenizer, "mistral3", {"model_type": "ministral3"}, vision)


def save_qwen3_vl(folder, tokenizer):
    vision = {"depth": 1, "num_heads": 2, "out_hidden_size": 64, "deepstack_visual_indexes": [0]}
    model = save_seeing(folder, tokenizer, "qwen3_vl", {"rope_parameters": MROPE}, vision)
    (folder / "chat_template.jinja").unlink()
    (folder / "chat_template.json").write_text(json.dumps({"chat_template": tokenizer.chat_template}))
    return model


def save_gemma_3n(folder, tokenizer):
    """Its towers cannot be built without timm, so the language model is put among stand-ins for their weights."""
    model = tiny_model("gemma3n_text", vocab_size=len(tokenizer), vocab_size_per_layer_input=len(tokenizer), **GEMMA_3N)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    towers = dict.fromkeys(
        ["model.vision_tower.timm_model.conv_stem.conv.weight", "model.embed_audio.embedding.weight"]
    )

    def nest(name, tensor):
        name = "model.language_model." + name.removeprefix("model.").removeprefix("language_model.")
        return {name: tensor} | {tower: torch.ones(2) for tower in towers}

    edit_weights(folder, nest)
    config = {
        "model_type": "gemma3n",
        "architectures": ["Gemma3nForConditionalGeneration"],
        "text_config": model.config.to_dict(),
        "vision_config": {"model_type": "gemma3n_vision", "label_names": ["LABEL_0", "LABEL_1"], "num_classes": 2},
        "audio_config": {"model_type": "gemma3n_audio"},
    }
    (folder / "config.json").write_text(json.dumps(config))
    return model


def reply_of(model):
    return model.chat(Request(HELLO, max_tokens=8)).text


def generated_by(model, tokenizer):
    prompt = tokenizer.apply_chat_template(HELLO, add_generation_prompt=True, return_dict=False)
    return tokenizer.decode(plain_generate(model, prompt, 8))


@pytest.mark.parametrize(
    ("save", "embeddings"),
    [
        (save_ministral, "language_model.model.embed_tokens.weight"),
        (save_qwen3_vl, "model.language_model.embed_tokens.weight"),
        (save_gemma_3n, "model.language_model.embed_tokens.weight"),
    ],
)
def test_a_model_that_sees_runs_on_text(tmp_path, tokenizer, save, embeddings):
    original = save(tmp_path, tokenizer)
    assert embeddings in load_file(tmp_path / "model.safetensors")
    model = load(tmp_path)
    assert reply_of(model) == generated_by(original, tokenizer)
    assert model.context == SIZES["max_position_embeddings"]


def test_gemma_3n_can_read_a_token_that_only_its_first_table_has():
    model = tiny_model("gemma3n_text", vocab_size_per_layer_input=90, **GEMMA_3N)
    known = model(torch.tensor([[5, 89]])).logits
    allow_every_token(model)
    assert torch.allclose(model(torch.tensor([[5, 89, 93]])).logits[:, :2], known, atol=1e-4)


def test_an_adapter_whose_weights_find_no_place_is_refused(tmp_path, tokenizer):
    base = AutoModelForCausalLM.from_pretrained(save_tiny(tmp_path / "base", tokenizer))
    get_peft_model(base, LoraConfig(target_modules=["q_proj"])).save_pretrained(tmp_path / "adapter")
    file = tmp_path / "adapter" / "adapter_model.safetensors"
    save_file({name.replace("layers", "blocks"): each.clone() for name, each in load_file(file).items()}, file)
    with pytest.raises(InputError, match="does not fit its base model"):
        load(tmp_path / "adapter")


@pytest.mark.parametrize(
    ("kind", "changes"),
    [("llama", {}), ("phi3", {}), ("gpt_oss", GPT_OSS), ("lfm2", {"layer_types": ["conv", "full_attention"]})],
)
def test_the_cache_is_measured_from_the_config_alone(kind, changes):
    model = tiny_model(kind, **changes)
    [cache] = [each for each in model(torch.tensor([[5]]), use_cache=True).values() if hasattr(each, "layers")]
    held = sum(layer.keys.numel() + layer.values.numel() for layer in cache.layers if hasattr(layer, "keys"))
    assert measure(model.config, trust=False).cached_values == held > 0


def test_recurrent_states_count_towards_the_cache():
    kinds = {"num_hidden_layers": 2, "layer_types": ["linear_attention", "full_attention"]}
    sizes = {"linear_num_value_heads": 16, "linear_key_head_dim": 128, "linear_value_head_dim": 128}
    config = AutoConfig.for_model("qwen3_5_text", num_key_value_heads=2, head_dim=256, **kinds, **sizes)
    keys_and_values, state = 2 * 2 * 256, 16 * 128 * 128
    assert measure(config, trust=False).cached_values == keys_and_values + 2 * state // 512


def save_gpt_oss(folder, tokenizer):
    """In MXFP4, with experts whose weights are random among its sixteen values. Returns it with those weights."""
    model = tiny_model("gpt_oss", vocab_size=len(tokenizer), **GPT_OSS)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    values = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6])

    def quantise(name, tensor):
        if not name.endswith(("experts.gate_up_proj", "experts.down_proj")):
            return {name: tensor}
        codes = torch.randint(16, tensor.mT.shape)
        model.get_parameter(name).data = (values[codes] / 16).mT.contiguous()
        blocks = (codes[..., ::2] + 16 * codes[..., 1::2]).to(torch.uint8).unflatten(-1, (-1, 16))
        return {f"{name}_blocks": blocks, f"{name}_scales": torch.full(blocks.shape[:-1], 127 - 4, dtype=torch.uint8)}

    edit_weights(folder, quantise)
    edit_config(folder, quantization_config={"quant_method": "mxfp4", "dequantize": True})
    return model


def test_gpt_oss_is_expanded_and_says_so(tmp_path, tokenizer):
    original = save_gpt_oss(tmp_path, tokenizer)
    model = load(tmp_path, "fp32")
    assert reply_of(model) == generated_by(original, tokenizer)
    assert "(mxfp4), and is expanded to fp32" in model.notes[0]


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU may keep FP8 as it is")
def test_ministral_in_fp8_runs_as_its_expanded_weights_do(tmp_path, tokenizer):
    original = save_ministral(tmp_path, tokenizer)

    def quantise(name, tensor):
        if not (name.startswith("language_model") and name.endswith("proj.weight")):
            return {name: tensor}
        small = (tensor * 64).to(torch.float8_e4m3fn)
        original.get_parameter(name.replace("language_model.model", "model.language_model")).data = small.float() / 64
        scales = {
            f"{name}_scale_inv": torch.tensor(1 / 64),
            name.replace("weight", "activation_scale"): torch.tensor(1.0),
        }
        return {name: small, **scales}

    edit_weights(tmp_path, quantise)
    skipped = ["model.vision_tower", "model.multi_modal_projector", "lm_head"]
    method = {"quant_method": "fp8", "activation_scheme": "static", "weight_block_size": None}
    edit_config(tmp_path, quantization_config=method | {"modules_to_not_convert": skipped})
    model = load(tmp_path, "auto")
    assert (model.info.precision, reply_of(model)) == ("auto", generated_by(original, tokenizer))


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU may keep MXFP4 as it is")
@pytest.mark.parametrize(
    ("gigabytes", "advice"), [(32, "no precision fits"), (64, r"use --precision bf16, which needs 46\.5 GB")]
)
def test_gpt_oss_is_refused_before_its_weights_are_read(tmp_path, tokenizer, monkeypatch, gigabytes, advice):
    monkeypatch.setattr("transformers.quantizers.quantizer_mxfp4.is_triton_available", lambda version: False)
    monkeypatch.setattr(hardware, "find_device", lambda: Device("cpu", gigabytes * 10**9))
    config = AutoConfig.for_model("gpt_oss", num_hidden_layers=24, num_local_experts=32)  # the 20B
    config.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    edit_config(tmp_path, quantization_config={"quant_method": "mxfp4"})
    with pytest.raises(InputError, match=rf"92\.5 GB once it is expanded to fp32.*{advice}"):
        load(tmp_path, "auto")


def test_a_checkpoint_that_stays_quantised_is_held_to_its_size(tmp_path, tokenizer, monkeypatch):
    plain = save_tiny(tmp_path / "plain", tokenizer)
    four_bits = {"quant_method": "bitsandbytes", "load_in_4bit": True, "bnb_4bit_quant_type": "nf4"}
    options = {"quantization_config": BitsAndBytesConfig.from_dict(four_bits), "device_map": "cpu"}
    AutoModelForCausalLM.from_pretrained(plain, **options).save_pretrained(folder := tmp_path / "small")
    tokenizer.save_pretrained(folder)
    assert "(bitsandbytes), and runs as it is" in load(folder, "auto").notes[0]
    with pytest.raises(InputError, match="leave --precision at auto"):
        load(folder, "bf16")
    stored = (folder / "model.safetensors").stat().st_size
    monkeypatch.setattr(hardware, "find_device", lambda: Device("cpu", 500_000_000 + stored))
    with pytest.raises(InputError, match="as it is quantised, and the CPU has"):
        load(folder, "auto")


@pytest.mark.parametrize("stored", [{"quant_method": "mine"}, {"group_size": 64, "bits": 4}])
def test_a_quantisation_that_transformers_would_ignore_is_refused(tmp_path, tokenizer, stored):
    save_tiny(tmp_path, tokenizer)
    edit_config(tmp_path, quantization_config=stored)
    with pytest.raises(InputError, match=r"cannot run here .* or a GGUF file"):
        load(tmp_path, "auto")


def test_nf4_runs_layers_whose_widths_the_avx512_kernel_cannot_take(tmp_path, tokenizer, monkeypatch):
    """Each layer has rows that 32 does not divide, or columns that 64 does not, so none needs such a CPU."""
    folder = save_tiny(tmp_path, tokenizer, hidden_size=80, intermediate_size=96)
    expected = reply_of(load(folder, "nf4"))
    monkeypatch.setattr("bitsandbytes.nn.modules.has_avx512bf16", lambda: True)
    assert reply_of(load(folder, "nf4")) == expected


def test_int8_does_not_warn_at_every_product(tmp_path, tokenizer, caplog):
    model = load(save_tiny(tmp_path, tokenizer), "int8")
    with caplog.at_level(logging.WARNING):
        assert reply_of(model)
    assert "will be cast" not in caplog.text
