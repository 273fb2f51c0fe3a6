"""What the engine gives to the timing of one user."""

import threading
from types import SimpleNamespace

import pytest
import torch

from tests.llm.tiny import DEVICES, tiny_model
from toolboard.llm import hardware
from toolboard.llm.chat import Request
from toolboard.llm.engine import loop
from toolboard.llm.engine.packing import KeyValuePool
from toolboard.llm.engine.scheduler import work_alone
from toolboard.llm.engine.sequence import Sequence
from toolboard.llm.loading import start_engine

pytestmark = pytest.mark.slow


def ask(engine, prompt, length=40):
    engine.generate(sequence := Sequence(prompt, length, (), lambda logits: int(logits.argmax())))
    return sequence


@pytest.mark.parametrize("device", DEVICES)
def test_a_reset_keeps_only_the_shared_start_and_the_reply_is_the_same(device):
    engine, start = start_engine(tiny_model().to(device), 512), list(range(10, 40))
    ask(engine, [5, 6, 7])  # so that the start is not in the first slots
    before = ask(engine, [*start, 50, 51, 52])
    engine.reset(keep=[*start, 90])
    held, per_token = engine.cache_bytes()
    after = ask(engine, [*start, 50, 51, 52])
    engine.close()
    assert (after.cached_tokens, after.generated) == (30, before.generated)
    assert per_token == 2 * 2 * 2 * 16 * 4
    assert 30 <= held / per_token < 40


def test_the_work_counted_for_a_reply_is_what_the_engine_does_alone(monkeypatch):
    engine, outputs, run_pass = start_engine(tiny_model(), 512), [], loop.run_pass
    monkeypatch.setattr(loop, "run_pass", lambda *given: outputs.append(given[2][0].outputs) or run_pass(*given))
    script = iter([3, 4, 5, 6, 7] * 6 + [9, 8, 3, 4, 9, 1] * 5)
    engine.generate(sequence := Sequence([1, 2, 3, 4], 60, (), lambda logits: next(script)))
    engine.close()
    assert work_alone(sequence) == (len(outputs), sum(outputs) - len(outputs))
    assert len(outputs) < 40


def test_a_model_forgets_the_conversations_and_not_the_instructions(real_model):
    system = {"role": "system", "content": "Answer in one word, and never explain. " * 5}
    requests = [Request([system, {"role": "user", "content": text}], max_tokens=3) for text in ("Name a fish.", "Hi.")]
    real_model.prepare(uses_tools=False)
    first, second = map(real_model.chat, requests)
    real_model.forget_all_but_start_of(requests)
    again = real_model.chat(requests[0])
    assert (again.text, again.cached_tokens) == (first.text, second.cached_tokens)
    assert 0 < real_model.memory_alone()[0] < real_model.peak_memory()


def test_a_grader_s_weights_are_no_part_of_an_entrant_s_memory(monkeypatch):
    process = SimpleNamespace(memory_info=lambda: SimpleNamespace(rss=10**10))
    monkeypatch.setattr(hardware.psutil, "Process", lambda: process)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    before, grader = hardware.PeakMemory().sample(), torch.nn.Linear(100, 100, bias=False)
    hardware.set_aside(grader)
    assert hardware.PeakMemory().sample() == before - 40_000
    del grader
    assert hardware.PeakMemory().sample() == before


def test_the_thread_that_times_a_model_does_none_of_its_arithmetic(real_model, monkeypatch):
    """It would keep a team of OpenMP threads, and the model would be timed as slower than it is."""
    threads, write = set(), KeyValuePool.write
    monkeypatch.setattr(KeyValuePool, "write", lambda *given: threads.add(threading.current_thread()) or write(*given))
    requests = [Request(messages=[{"role": "user", "content": word}], max_tokens=1) for word in ("Hello", "Bye")]
    real_model.chat(requests[0])
    threads.clear()
    real_model.forget_all_but_start_of(requests)
    assert threads
    assert not any(thread.is_alive() for thread in threads)
