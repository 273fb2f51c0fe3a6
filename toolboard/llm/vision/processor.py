"""A checkpoint's own processor, which turns an image into tokens for the prompt and pixel values for the encoder."""

import functools
import re
import threading
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import PROCESSOR_MAPPING
from transformers.utils.chat_template_utils import mark_control_tokens

from toolboard.errors import InputError, ModelError, describe
from toolboard.llm.engine.sequence import Look
from toolboard.llm.vision.pixtral import PixtralProcessor
from toolboard.llm.vision.viewing import Viewing, blind
from toolboard.records.images import Image

_TILING_SWITCHES = ("do_image_splitting", "do_pan_and_scan", "crop_to_patches")
_MOST_LOOKS = 4096


class Processor:
    def __init__(self, name: str, folder: Path, config: Any, tokenizer: Any) -> None:
        """`tokenizer` is the one that the template uses. Raises `InputError`."""
        try:
            self._own = _load(config, folder)
            self.placeholder, self.image_token = str(self._own.image_token), int(config.image_token_id)
        except Exception as error:
            raise blind(name, f"its processor did not load ({describe(error)[:200]})", "check its files") from error
        self._name, self._tokenizer, self._lock = name, tokenizer, threading.RLock()
        self._switch = next((each for each in _TILING_SWITCHES if hasattr(self._own.image_processor, each)), None)
        self._looks = functools.lru_cache(_MOST_LOOKS)(self._look)
        added, source = tokenizer.added_tokens_decoder.values(), str(tokenizer.chat_template)
        control = {each.content for each in added if each.special or (each.content.strip() and each.content in source)}
        control |= {self.placeholder, tokenizer.convert_ids_to_tokens(self.image_token)}
        self._control = re.compile("|".join(map(re.escape, sorted(control, key=len, reverse=True))))

    def check(self, viewing: Viewing) -> None:
        own = "on" if hasattr(self._own.image_processor, "image_grid_pinpoints") else "off"
        if not self._switch and viewing.tiles not in ("auto", own):
            raise InputError(f"{self._name} cannot turn its tiling {viewing.tiles}; leave --image-tiles out.")

    def look(self, image: Image, viewing: Viewing) -> Look:
        with self._lock:
            return self._looks(image, viewing)

    def forget(self) -> None:
        self._looks.cache_clear()

    def marked(self, value: Any) -> Any:
        """Messages or tools whose control tokens will be encoded as text, so that none can pass for an image."""
        return mark_control_tokens(value, self._control)

    def around_images(self, marked_prompt: str) -> list[str]:
        """The text before, between and after the places that the template left for images."""
        before, _, after = self.marked(self.placeholder).partition(self.placeholder)
        return re.split(f"(?<!{before}){re.escape(self.placeholder)}(?!{after})", marked_prompt)

    def tokens(self, around: Sequence[str], looks: Sequence[Look]) -> list[int]:
        """The prompt, in which each image has tokens of its own."""
        text = around[0] + "".join(look.text + after for look, after in zip(looks, around[1:], strict=True))
        tokens = self._tokenizer(text, add_special_tokens=False, sanitize_control_tokens=True)["input_ids"]
        if tokens.count(self.image_token) != sum(len(look.tokens) for look in looks):
            raise ModelError(f"The tokenizer of {self._name} does not agree with its processor on an image's tokens.")
        own = (token for look in looks for token in look.tokens)
        return [next(own) if token == self.image_token else token for token in tokens]

    def inputs(self, looks: Sequence[Look], tokens: Collection[int]) -> dict[str, Any]:
        """What the model's own `generate` takes, for a prompt that holds these images."""
        made = self._process([look.image for look in looks], looks[0].viewing)
        del made["text_replacement_offsets"]
        own, ids = made.pop("input_ids"), [self.image_token if token < 0 else token for token in tokens]
        for name in [name for name in made if name.endswith("token_type_ids")]:
            kind = int(made[name][own == self.image_token][0])
            made[name] = torch.tensor([[kind if token < 0 else 0 for token in tokens]])
        return made | {"input_ids": torch.tensor([ids]), "attention_mask": torch.ones(1, len(ids), dtype=torch.long)}

    def _look(self, image: Image, viewing: Viewing) -> Look:
        made = self._process([image], viewing)
        [[place]] = made["text_replacement_offsets"]
        count = int((made["input_ids"] == self.image_token).sum())
        first = viewing.first_token(image)
        return Look(image, viewing, place["replacement"], range(first, first + count), made.get("image_grid_thw"))

    def _process(self, images: Sequence[Image], viewing: Viewing) -> dict[str, Any]:
        pictures, options = [viewing.picture(image) for image in images], dict[str, Any]()
        if self._switch and viewing.tiles != "auto":
            options[self._switch] = viewing.tiles == "on"
        if isinstance(getattr(self._own.image_processor, "max_image_size", None), dict):
            options["do_resize"] = False  # or SmolVLM's would enlarge every image to 2,048 pixels, and 17 tiles
        try:
            with self._lock:
                made = self._own(
                    text=[self.placeholder * len(images)],
                    images=[pictures],
                    add_special_tokens=False,
                    return_text_replacement_offsets=True,
                    return_tensors="pt",
                    **options,
                )
        except Exception as error:
            names = ", ".join(image.name or image.id for image in images)
            raise ModelError(f"The processor of {self._name} rejected {names}: {describe(error)}") from error
        return dict(made)


def _load(config: Any, folder: Path) -> Any:
    """Without its part for videos, which needs torchvision."""
    processor: Any = PixtralProcessor if config.model_type == "mistral3" else PROCESSOR_MAPPING[type(config)]
    if "video_processor" not in processor.get_attributes():
        return processor.from_pretrained(folder)
    lenient: Any = type(processor.__name__, (processor,), {"check_argument_for_proper_class": lambda *_: None})
    return lenient.from_pretrained(folder, video_processor=False)
