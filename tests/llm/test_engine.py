import copy
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM

from tests.llm.tiny import DEVICES, plain_generate, tiny_model
from tests.support import TINY
from toolboard.errors import Cancelled, ModelError
from toolboard.llm.chat import Request
from toolboard.llm.engine import attention, layout, loop
from toolboard.llm.engine.forward import switch_to_packed_attention
from toolboard.llm.engine.loop import Engine
from toolboard.llm.engine.packing import KeyValuePool, Unsupported
from toolboard.llm.engine.plain import PlainEngine
from toolboard.llm.engine.sampling import Sampler
from toolboard.llm.engine.scheduler import Scheduler
from toolboard.llm.engine.sequence import Sequence
from toolboard.llm.loading import start_engine

BATCHED = {
    "llama": {},
    "qwen2": {},
    "qwen3": {},
    "mistral": {"sliding_window": None},
    "gemma": {},
    "phi3": {},
    "granite": {},
    "qwen3_moe": {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32},
}
PLAIN = {
    "llama4_text": {"attention_chunk_size": 8, "num_local_experts": 2, "intermediate_size_mlp": 64},
    "mamba": {},
    # Its window is only in its mask.
    "phimoe": {"sliding_window": 12, "num_local_experts": 2},
}


@pytest.fixture(autouse=True)
def _short_prefixes_are_read_once(monkeypatch):
    monkeypatch.setattr(layout, "SHORTEST_PREFIX", 8)


def ask(engine, prompt, length=12, sampler=None, **options):
    engine.generate(sequence := Sequence(prompt, length, (), sampler or Sampler(), **options))
    return sequence


def crowd(engine, episodes=8):
    """Episodes of three steps on a shared prefix. Some join late, and every fourth is cancelled mid-reply."""
    prefix, begun = random.Random(0).choices(range(2, 96), k=40), threading.Event()

    def episode(number):
        rng, prompt, done, cancel = random.Random(number), prefix[: 40 - number % 2 * 9], [], threading.Event()
        if number > episodes / 2:
            begun.wait()
        if number % 4 == 3:
            with pytest.raises(Cancelled):
                ask(engine, [*prompt, 5], 50, on_token=lambda token: cancel.set(), cancel=cancel)
        for _ in range(3):
            prompt = prompt + rng.choices(range(2, 96), k=rng.randint(1, 20))
            reply = ask(engine, prompt, rng.randint(1, 14), on_token=lambda token: begun.set()).generated
            done.append((prompt, reply))
            prompt = prompt + reply
        return done

    with ThreadPoolExecutor(episodes) as pool:
        steps = [step for done in pool.map(episode, range(episodes)) for step in done]
    engine.close()
    return steps


def assert_as_generate(model, steps):
    assert [reply for _, reply in steps] == [plain_generate(model, prompt, len(reply)) for prompt, reply in steps]


def small_engine(model, capacity):
    switch_to_packed_attention(packed := copy.deepcopy(model))
    return Engine(packed, capacity)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", BATCHED)
def test_batched_replies_equal_those_of_generate(kind, device):
    model = tiny_model(kind, **BATCHED[kind]).to(device)
    assert_as_generate(model, crowd(start_engine(copy.deepcopy(model), context=512)))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", PLAIN)
def test_what_the_engine_cannot_serve_is_refused_and_runs_through_generate(kind, device):
    model = tiny_model(kind, **PLAIN[kind]).to(device)
    with pytest.raises(Unsupported):
        start_engine(refused := copy.deepcopy(model), context=512)
    assert_as_generate(model, crowd(PlainEngine(refused), episodes=4))


def test_the_attention_and_the_growing_pool_of_other_devices_give_the_same_on_the_cpu(monkeypatch):
    monkeypatch.setattr(attention, "_FUSED", None)
    engine = small_engine(model := tiny_model(), 4096)
    engine.pool = KeyValuePool(4096, grows=True)
    assert_as_generate(model, crowd(engine))
    assert 0 < engine.pool.size < 1000


def test_the_check_at_load_tries_a_shared_prefix(monkeypatch):
    attend = attention._attend_to_part
    monkeypatch.setattr(attention, "_attend_to_part", lambda *given: (attend(*given)[0], 0 * attend(*given)[1]))
    with pytest.raises(Unsupported, match="did not reproduce"):
        switch_to_packed_attention(tiny_model())


def test_a_run_starts_with_an_empty_cache(real_model):
    def reused():
        return real_model.chat(Request([{"role": "user", "content": "Hello"}], max_tokens=1)).cached_tokens

    real_model.prepare(uses_tools=False)
    assert reused() == 0 < reused()
    real_model.prepare(uses_tools=False)
    assert reused() == 0


def test_a_cache_that_holds_barely_one_request_changes_no_reply():
    assert_as_generate(model := tiny_model(), crowd(small_engine(model, 150)))


def test_running_out_of_memory_shrinks_the_batch_and_changes_no_reply(monkeypatch):
    run_pass, refused = loop.run_pass, []

    def limited(model, pool, chunks, images):
        if sum(len(chunk.tokens) for chunk in chunks) > 20:
            refused.append(chunks)
            raise torch.OutOfMemoryError
        return run_pass(model, pool, chunks, images)

    monkeypatch.setattr(loop, "run_pass", limited)
    assert_as_generate(model := tiny_model(), crowd(small_engine(model, 4096)))
    assert refused


def test_a_prefix_is_computed_once_and_a_request_over_the_budget_is_refused():
    engine, prompt = small_engine(tiny_model(), 100), list(range(2, 50))
    first = ask(engine, prompt)
    assert (first.cached_tokens, ask(engine, [*prompt, *first.generated, 7]).cached_tokens) == (0, len(prompt) + 11)
    with pytest.raises(ModelError, match="TOOLBOARD_CACHE_MB"):
        ask(engine, prompt, 60)
    engine.close()


def test_a_seed_gives_the_same_sample_alone_and_in_a_batch():
    engine = small_engine(tiny_model(), 4096)

    def sample(seed):
        return tuple(ask(engine, [3, 4, 5], sampler=Sampler(1.0, seed)).generated)

    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(sample, range(6)))
    assert together == [sample(seed) for seed in range(6)]
    assert len(set(together)) == 6
    engine.close()


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=12), min_size=1, max_size=10), st.integers(1, 16))
def test_the_scheduler_only_ever_reads_a_slot_that_holds_the_right_prefix(prompts, room):
    scheduler, held = Scheduler(capacity=20, max_pass_tokens=room), {}
    scheduler.waiting.extend(Sequence(prompt, 4, (), lambda logits: logits % 3) for prompt in prompts)
    while scheduler.waiting or scheduler.running:
        chunks = scheduler.schedule()
        assert chunks
        texts = [(chunk, (*chunk.sequence.tokens[: chunk.start], *chunk.tokens)) for chunk in chunks]
        for chunk, text in texts:
            held |= {chunk.sequence.slots[at]: text[: at + 1] for at in range(chunk.start, len(text))}
        for chunk, text in texts:
            assert [held[slot] for slot in chunk.sequence.slots] == [text[: at + 1] for at in range(len(text))]
            if chunk.outputs:
                chunk.sequence.advance(sum(chunk.sequence.tokens))
            scheduler.settle(chunk)
        scheduler.retire()
    assert scheduler.cache.available == 20


def test_a_real_model_replies_as_generate_does(real_model, tokenizer):
    system = {"role": "system", "content": "You repeat things. Say: the quick brown fox jumps over the lazy dog."}
    chats = [
        [system, {"role": "user", "content": text}] for text in ("Go on.", "Say it twice.", "What is 2 + 2?", "é?")
    ]
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda chat: real_model.chat(Request(chat, max_tokens=20)), chats))
    stock = AutoModelForCausalLM.from_pretrained(TINY, dtype=torch.float32)
    for chat, reply in zip(chats, replies, strict=True):
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
        tokens = plain_generate(stock, prompt, 20)
        assert reply.text == tokenizer.decode(tokens, skip_special_tokens=True)
        assert (reply.prompt_tokens, reply.completion_tokens) == (len(prompt), len(tokens))
    assert real_model.info.engine == "batched"
    assert sum(reply.cached_tokens > 15 for reply in replies) == 3
