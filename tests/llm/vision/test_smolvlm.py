"""SmolVLM-256M, with its real weights."""

from concurrent.futures import ThreadPoolExecutor

import PIL.Image
import pytest

from toolboard.llm.chat import Request
from toolboard.llm.loading import load_local
from toolboard.llm.presets import find_preset
from toolboard.records import Image

pytestmark = pytest.mark.slow


def test_images_are_told_apart_within_one_batch_and_each_is_encoded_once():
    model = load_local(find_preset("smolvlm-256m"), False, lambda message: None)
    images = {colour: Image.of(PIL.Image.new("RGB", (200, 150), colour)) for colour in ("red", "blue")}
    asked = [(colour, grammar) for grammar in (None, 'start: " Red" | " Blue"') for colour in images]

    def ask(colour, grammar):
        turn = {"role": "user", "content": "What colour is this? Answer in one word.", "images": [images[colour]]}
        return model.chat(Request([turn], max_tokens=10, grammar=grammar))

    with ThreadPoolExecutor(len(asked)) as pool:
        replies = list(pool.map(ask, *zip(*asked, strict=True)))
    assert [[colour for colour in images if colour in each.text.lower()] for each in replies] == [["red"], ["blue"]] * 2
    assert model.engine.images.encoded == 2
    assert replies[0].prompt_tokens < 100  # one tile, where the processor's own default makes 13
    model.close()
