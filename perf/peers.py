"""The engine and its peers, each as a function from a prompt and a length to a greedy reply. Each starts cold."""

import importlib
import json
import socket
import subprocess
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, ContinuousBatchingConfig, GenerationConfig

from toolboard.llm.engine.sampling import Sampler
from toolboard.llm.engine.sequence import Sequence
from toolboard.llm.hardware import find_device
from toolboard.llm.loading import start_engine
from toolboard.threads import EventLoop, on_brief_thread

Generate = Callable[[list[int], int], list[int]]
Episodes = list[list[tuple[list[int], int]]]
"""For each step, the prompt and the length of the reply."""


def load(name: str, dtype: torch.dtype = torch.float32) -> Any:
    return on_brief_thread(
        lambda: AutoModelForCausalLM.from_pretrained(name, dtype=dtype, device_map=find_device().kind)
    )


@contextmanager
def engine(name: str, dtype: torch.dtype = torch.float32, spent: dict[str, float] | None = None) -> Iterator[Generate]:
    """The seconds of its matrix products on a CPU are added to `spent`, under "layers" and "logits"."""
    model = load(name, dtype)
    with closing(on_brief_thread(lambda: start_engine(model, context=8192))) as running:
        for part, layer in model.named_modules():
            if spent is not None and type(layer).__name__ == "Linear":
                layer.forward = _timed(layer.forward, "logits" if part == "lm_head" else "layers", spent)

        def generate(prompt: list[int], length: int) -> list[int]:
            running.generate(sequence := Sequence(prompt, length, (), Sampler()))
            return sequence.generated

        yield generate


def _timed(product: Callable[[Any], Any], kind: str, spent: dict[str, float]) -> Callable[[Any], Any]:
    def timed(rows: Any) -> Any:
        start = time.perf_counter()
        result = product(rows)
        spent[kind] += time.perf_counter() - start
        return result

    return timed


@contextmanager
def plain_generate(name: str) -> Iterator[Generate]:
    model = load(name)

    def generate(prompt: list[int], length: int) -> list[int]:
        ids = torch.tensor([prompt], device=model.device)
        output = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=length, do_sample=False)
        return list(output[0, len(prompt) :].tolist())

    yield generate


@contextmanager
def continuous_batching(name: str) -> Iterator[Generate]:
    settings = ContinuousBatchingConfig(page_size=16, num_blocks=2048, max_batch_tokens=256)
    greedy = GenerationConfig(do_sample=False, eos_token_id=-1)
    with load(name).continuous_batching_context_manager(
        generation_config=greedy, continuous_batching_config=settings
    ) as manager:
        finished: dict[str, list[int]] = {}

        def generate(prompt: list[int], length: int) -> list[int]:
            request = manager.add_request(prompt, max_new_tokens=length)
            while request not in finished:
                if result := manager.get_result(timeout=0.05):
                    finished[result.request_id] = result.generated_tokens
            return finished[request]

        yield generate


@contextmanager
def llama_server(program: str, gguf: str, slots: int) -> Iterator[Generate]:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} -np {slots} -c {2048 * slots} -t {torch.get_num_threads()}"
    server = subprocess.Popen(
        [program, "-m", gguf, *options.split()], stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
    )

    def generate(prompt: list[int], length: int) -> list[int]:
        body = {"prompt": prompt, "n_predict": length, "temperature": 0, "cache_prompt": True, "return_tokens": True}
        body["ignore_eos"] = True  # or a quantised model's other reply could be less work
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/completion", json.dumps(body).encode()) as response:
            return list(json.load(response)["tokens"])

    try:
        for _ in range(240):
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                break
            time.sleep(0.5)
        yield generate
    finally:
        server.terminate()
        server.wait()


@contextmanager
def inspect_hf(name: str, episodes: Episodes) -> Iterator[Generate]:
    """Inspect AI's `hf` provider, which batches the requests that wait and have the same settings.

    A batch runs until its longest reply ends. So each round of steps is allowed just that length, which is the least
    work that any stop string could leave it.
    """
    inspect = importlib.import_module("inspect_ai.model")
    tokenizer = AutoTokenizer.from_pretrained(name)
    allowed = {
        tuple(prompt): max(others[turn][1] for others in episodes if turn < len(others))
        for steps in episodes
        for turn, (prompt, _) in enumerate(steps)
    }
    options = {"dtype": torch.float32, "do_sample": False, "chat_template": "{{ messages[0].content }}"}
    model = on_brief_thread(lambda: inspect.get_model(f"hf/{name}", memoize=False, **options))

    def generate(prompt: list[int], length: int) -> list[int]:
        config = inspect.GenerateConfig(max_tokens=allowed[tuple(prompt)])
        output = loop.run(model.generate(tokenizer.decode(prompt), config=config), threading.Event())
        return list(tokenizer.encode(output.completion, add_special_tokens=False)[:length])

    with closing(EventLoop()) as loop:
        yield generate
