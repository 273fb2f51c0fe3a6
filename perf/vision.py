"""Asks several questions about each of a few charts, through the engine and through `generate`, and prints the ratio.

    python -m perf.vision [--model M] [--images N] [--size PIXELS]

Both start cold from the same pictures, in fp32, and decode greedily. `generate` gets its inputs from the model's own
processor, one question at a time. Loading is not timed. The engine is timed before and after it, and the ratio is to
the mean of the two. CPU time is given too, as it depends less on what else the machine is doing.
"""

import argparse
import random
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import PIL.Image
import PIL.ImageDraw
import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

from toolboard.llm.chat import Request
from toolboard.llm.hardware import describe_hardware
from toolboard.llm.loading import load_local
from toolboard.llm.local import LocalModel
from toolboard.llm.presets import Preset
from toolboard.records import Image

QUESTIONS = (
    "What is the title?",
    "How many bars are there?",
    "What colour is the tallest bar?",
    "What is the value of the first bar?",
    "Which bar is the shortest?",
    "What kind of chart is this?",
)
MOST_TOKENS = 16

Asked = list[tuple[Image, str]]


@dataclass(frozen=True)
class Timed:
    replies: list[str]
    seconds: float
    cpu_seconds: float


def chart(seed: int, size: int) -> Image:
    rng, picture = random.Random(seed), PIL.Image.new("RGB", (512, 384), "white")
    draw = PIL.ImageDraw.Draw(picture)
    draw.text((20, 10), f"Sales in {2010 + seed}", "black", font_size=32)
    for place, colour in enumerate(rng.sample(["red", "blue", "green", "orange", "purple"], 4)):
        value, left = rng.randrange(10, 90), 40 + 115 * place
        draw.rectangle((left, 370 - 3 * value, left + 80, 370), colour)
        draw.text((left + 25, 340 - 3 * value), str(value), "black", font_size=24)
    return Image.of(picture.resize((size, size * 3 // 4)))


def by_engine(model: LocalModel, asked: Asked) -> list[str]:
    requests = [
        Request([{"role": "user", "content": text, "images": [image]}], (), MOST_TOKENS) for image, text in asked
    ]
    with ThreadPoolExecutor(len(requests)) as pool:
        return [reply.text for reply in pool.map(model.chat, requests)]


def by_generate(model: Any, processor: Any, asked: Asked) -> list[str]:
    replies = []
    for image, question in asked:
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}
        text, picture = processor.apply_chat_template([turn], add_generation_prompt=True), image.pixels()
        inputs = processor(text=text, images=[picture], size={"longest_edge": max(picture.size)}, return_tensors="pt")
        tokens = model.generate(**inputs, max_new_tokens=MOST_TOKENS, do_sample=False)
        replies.append(processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True))
    return replies


def timed(work: Callable[[], list[str]]) -> Timed:
    wall, cpu = time.perf_counter(), time.process_time()
    return Timed(work(), time.perf_counter() - wall, time.process_time() - cpu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct", help="of the Idefics3 family")
    parser.add_argument("--images", type=int, default=3)
    parser.add_argument("--size", type=int, default=512)
    options = parser.parse_args()
    asked = [(chart(seed, options.size), question) for seed in range(options.images) for question in QUESTIONS]
    ours = load_local(Preset(model=options.model, precision="fp32", with_images=True), False, lambda message: None)
    stock = AutoModelForImageTextToText.from_pretrained(options.model, dtype=torch.float32)

    def engine() -> Timed:
        ours.prepare(uses_tools=False)
        return timed(partial(by_engine, ours, asked))

    before = engine()
    plain = timed(partial(by_generate, stock, AutoProcessor.from_pretrained(options.model), asked))
    after = engine()
    same = sum(a == b == c for a, b, c in zip(before.replies, plain.replies, after.replies, strict=True))
    print(f"{options.model} on {describe_hardware()}: {options.images} images, {len(asked)} questions")
    for name in ("seconds", "cpu_seconds"):
        first, last, theirs = (getattr(each, name) for each in (before, after, plain))
        ratio = theirs / statistics.mean([first, last])
        print(f"{name}: the engine {first:.1f} and {last:.1f}, generate {theirs:.1f}, ratio {ratio:.1f}")
    print(f"Identical replies: {same} of {len(asked)}, of which {len(set(plain.replies))} differ from each other")


if __name__ == "__main__":
    main()
