"""Tiny random checkpoints of the families that see, each with its real processor."""

import copy
import json
import random
import sys
from importlib import import_module

import PIL.Image
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForImageTextToText, TokenizersBackend

from tests.llm.test_families import DELTA, GEMMA_4, SLIDING
from tests.llm.tiny import SIZES
from toolboard.records import Image

TEMPLATE = (
    "{% for turn in messages %}<|turn|>{{ turn.role }}\n"
    "{% if turn.content is string %}{{ turn.content }}{% else %}{% for part in turn.content %}"
    "{% if part.type == 'image' %}IMAGE{% else %}{{ part.text }}{% endif %}{% endfor %}{% endif %}<|end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)
NAMED = {"image_token": "<image>", "boi_token": "<boi>", "eoi_token": "<eoi>", "boa_token": "<a>", "eoa_token": "</a>"}
SPECIAL = [
    *("<|turn|>", "<|end|>", "<fake_token_around_image>", "<end_of_utterance>", "<global-img>", "[BREAK]", "[END]"),
    *("<|video_pad|>", "<|video|>", *(f"<row_{row}_col_{column}>" for row in (1, 2) for column in (1, 2))),
]
PLACEHOLDERS = {"gemma3": "<boi>"}
TOWER = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
SQUARE = TOWER | {"image_size": 32, "patch_size": 8}
QWEN_TOWER = {"depth": 2, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "patch_size": 4}
QWEN_3_TOWER = QWEN_TOWER | {"out_hidden_size": 64, "num_position_embeddings": 16}
AXES = {"rope_parameters": {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}}
QWEN_PIXELS = ("Qwen2VL", {"patch_size": 4, "size": {"shortest_edge": 64, "longest_edge": 4096}})
TILES = {"max_image_size": {"longest_edge": 32}, "size": {"longest_edge": 128}}
SQUARE_PIXELS = {"size": {"height": 32, "width": 32}}

# The text's config, the tower's, the whole's; the image processor and its settings; the processor and its settings.
FAMILIES = {
    "idefics3": (
        {"model_type": "llama"},
        SQUARE,
        {"scale_factor": 2},
        ("Idefics3", TILES),
        ("Idefics3", {"image_seq_len": 4}),
    ),
    "llava": (
        {"model_type": "llama"},
        SQUARE | {"model_type": "clip_vision_model"},
        {},
        ("CLIP", {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}),
        ("Llava", {"patch_size": 8, "vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}),
    ),
    "mistral3": (
        {"model_type": "mistral", "sliding_window": None},
        TOWER | {"model_type": "pixtral", "image_size": 64, "patch_size": 4, "head_dim": 16},
        {},
        ("Pixtral", {"size": {"longest_edge": 64}, "patch_size": {"height": 4, "width": 4}}),
        (
            "Pixtral",
            {
                "patch_size": 4,
                "spatial_merge_size": 2,
                "image_token": "<image>",
                "image_break_token": "[BREAK]",
                "image_end_token": "[END]",
            },
        ),
    ),
    "qwen2_vl": (
        AXES,
        {"depth": 2, "embed_dim": 32, "hidden_size": 64, "num_heads": 2, "patch_size": 4},
        {},
        QWEN_PIXELS,
        ("Qwen2VL", {}),
    ),
    "qwen2_5_vl": (
        AXES,
        QWEN_TOWER | {"out_hidden_size": 64, "window_size": 16, "fullatt_block_indexes": [1]},
        {},
        QWEN_PIXELS,
        ("Qwen2_5_VL", {}),
    ),
    "qwen3_vl": (AXES, QWEN_3_TOWER | {"deepstack_visual_indexes": [0, 1]}, {}, QWEN_PIXELS, ("Qwen3VL", {})),
    "qwen3_5": (
        DELTA | {"rope_parameters": AXES["rope_parameters"] | {"partial_rotary_factor": 1.0}},
        QWEN_3_TOWER,
        {},
        QWEN_PIXELS,
        ("Qwen3VL", {}),
    ),
    "gemma3": (
        SLIDING | {"query_pre_attn_scalar": 16, "sliding_window": 3},
        SQUARE,
        {"mm_tokens_per_image": 4},
        ("Gemma3", SQUARE_PIXELS),
        ("Gemma3", {"image_seq_length": 4}),
    ),
    "gemma4": (
        GEMMA_4 | {"global_head_dim": 32, "vocab_size_per_layer_input": 320},
        TOWER | {"num_key_value_heads": 2, "head_dim": 16, "patch_size": 4, "position_embedding_size": 128},
        {},
        ("Gemma4", {"patch_size": 4, "max_soft_tokens": 70}),
        ("Gemma4", {}),
    ),
}


def noise(seed, size=(40, 24)):
    return Image.of(PIL.Image.frombytes("RGB", size, random.Random(seed).randbytes(3 * size[0] * size[1])))


def save_family(folder, kind, template=TEMPLATE, **of_text):
    """Returns the model and its processor, as transformers has them."""
    text, tower, whole, (pixels, of_pixels), (processor, settings) = copy.deepcopy(FAMILIES[kind])
    tokenizer = _tokenizer()
    tokenizer.chat_template = template.replace(
        "IMAGE", PLACEHOLDERS.get(kind, "<boi><image><eoi>" if "qwen" in kind else "<image>")
    )
    processor = _pixtral() if processor == "Pixtral" else getattr(transformers, f"{processor}Processor")
    parts = {
        "image_processor": getattr(transformers, f"{pixels}ImageProcessorPil")(**of_pixels),
        "tokenizer": tokenizer,
    }
    parts |= {"feature_extractor": transformers.Gemma4AudioFeatureExtractor()} if kind == "gemma4" else {}
    lenient = {"check_argument_for_proper_class": lambda *_: None}
    videos = {"video_processor": None} if "video_processor" in processor.get_attributes() else {}
    made = type(processor.__name__, (processor,), lenient)(**parts, **videos, **settings)
    tokenizer.save_pretrained(folder)
    nested = {name: json.loads(part.to_json_string()) for name, part in parts.items() if part is not tokenizer}
    (folder / "processor_config.json").write_text(json.dumps(settings | nested))
    config = AutoConfig.for_model(
        kind,
        text_config=SIZES | {"vocab_size": 320, "max_position_embeddings": 4096} | text | of_text,
        vision_config=tower | {"initializer_range": 0.2},
        image_token_id=tokenizer.image_token_id,
        pad_token_id=0,
        tie_word_embeddings=False,
        **whole,
    )
    torch.manual_seed(0)
    model = AutoModelForImageTextToText.from_config(config, dtype=torch.float32).eval().requires_grad_(False)
    for name, weight in model.named_parameters():
        if "mm_input_projection" in name:  # it starts as zeros, which would hide every image
            weight.normal_()
    model.save_pretrained(folder)
    return model, made


def _pixtral():
    """transformers' own, with the one function that it takes from torchvision's side taken from Pillow's."""
    package = "transformers.models.pixtral"
    sys.modules[f"{package}.image_processing_pixtral"] = import_module(f"{package}.image_processing_pil_pixtral")
    try:
        return import_module(f"{package}.processing_pixtral").PixtralProcessor
    finally:
        del sys.modules[f"{package}.image_processing_pixtral"]


def _tokenizer():
    """Of bytes. Two line ends are one token, so that it shows where a prompt was encoded in pieces."""
    words = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "ĊĊ"]
    backend = Tokenizer(models.BPE({word: number for number, word in enumerate(words)}, [("Ċ", "Ċ")]))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    backend.decoder = decoders.ByteLevel()
    tokenizer = TokenizersBackend(tokenizer_object=backend, extra_special_tokens=NAMED, pad_token="<pad>")
    tokenizer.add_tokens(SPECIAL, special_tokens=True)
    return tokenizer
