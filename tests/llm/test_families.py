"""Each family of architectures gives the tokens of `generate`, and its logits, in every situation of the engine."""

import copy
import random
from array import array
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.llm.tiny import DEVICES, plain_generate, tiny_model
from toolboard.llm.engine import attention, layout, loop, mixers, scheduler
from toolboard.llm.engine.forward import switch_to_packed_attention
from toolboard.llm.engine.loop import Engine
from toolboard.llm.engine.packing import Unsupported
from toolboard.llm.engine.resuming import ResumingScheduler
from toolboard.llm.engine.sequence import Sequence

WINDOW = 24
SLIDING = {"sliding_window": WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
GEMMA_4 = SLIDING | {
    "num_hidden_layers": 4,
    "layer_types": 2 * SLIDING["layer_types"],
    "num_kv_shared_layers": 2,
    "vocab_size_per_layer_input": 96,
    "hidden_size_per_layer_input": 8,
    "final_logit_softcapping": 30.0,
}
HYBRID = {"num_hidden_layers": 3, "layer_types": ["linear_attention", "full_attention", "linear_attention"]}
DELTA = HYBRID | {
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 16,
}
MAMBA = HYBRID | {"mamba_n_heads": 8, "mamba_d_state": 8, "mamba_chunk_size": 16, "shared_intermediate_size": 64}
CONVOLUTIONS = {"num_hidden_layers": 3, "layer_types": ["conv", "full_attention", "conv"]}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
LONG_ROPE = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 8, "long_factor": [4.0] * 8}
FAMILIES = {
    "Mistral": ("mistral", {"sliding_window": WINDOW}),
    "Phi-4-mini": ("phi3", {"original_max_position_embeddings": WINDOW, "rope_parameters": LONG_ROPE}),
    "Gemma 2": ("gemma2", SLIDING | {"attn_logit_softcapping": 0.5, "query_pre_attn_scalar": 16}),
    "Gemma 3": ("gemma3_text", SLIDING | {"query_pre_attn_scalar": 16}),
    "Gemma 4": ("gemma4_text", GEMMA_4 | {"global_head_dim": 32}),
    "Gemma 3n": ("gemma3n_text", GEMMA_4 | {"laurel_rank": 4, "activation_sparsity_pattern": [0.9, 0.0, 0.0, 0.0]}),
    "gpt-oss": ("gpt_oss", SLIDING | {"num_local_experts": 4, "num_experts_per_tok": 2}),
    "LFM2": ("lfm2", CONVOLUTIONS | {"conv_bias": True}),
    "LFM2 with experts": ("lfm2_moe", CONVOLUTIONS | EXPERTS | {"num_dense_layers": 1}),
    "Qwen3.5": ("qwen3_5_text", DELTA),
    "Qwen3.5 with experts": ("qwen3_5_moe_text", DELTA | EXPERTS | {"shared_expert_intermediate_size": 32}),
    "Granite 4-H": ("granitemoehybrid", MAMBA | {"num_local_experts": 0}),
    "Granite 4-H with experts": ("granitemoehybrid", MAMBA | {"num_local_experts": 4, "mamba_n_groups": 2}),
}


def family_model(name):
    kind, changes = FAMILIES[name]
    model = tiny_model(kind, tie_word_embeddings=False, **copy.deepcopy(changes)).requires_grad_(False)
    for part, weight in model.named_parameters():
        if part.endswith("A_log"):  # as they are made, most heads forget at once, and a wrong state would not show
            weight.uniform_(-5, 1)
        elif part.endswith(("sinks", "bias", ".D")):
            weight.normal_()
    return model


def text(length, seed=0):
    return random.Random(seed).choices(range(2, 96), k=length)


class Pair:
    """A stock model, and an engine on a copy of it."""

    def __init__(self, model, capacity=32_768):
        self.model = model
        switch_to_packed_attention(packed := copy.deepcopy(model))
        self.engine = Engine(packed, capacity)

    def ask(self, prompt, length=6):
        rows = []
        sequence = Sequence(prompt, length, (), lambda row: rows.append(row) or int(row.argmax()))
        self.engine.generate(sequence)
        return sequence, rows

    def check(self, sequence, rows):
        prompt = torch.tensor([sequence.tokens[: sequence.prompt_length]], device=self.model.device)
        options = {"do_sample": False, "output_logits": True, "return_dict_in_generate": True}
        stock = self.model.generate(prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=len(rows), **options)
        assert sequence.tokens.tolist() == stock.sequences[0].tolist()
        torch.testing.assert_close(torch.stack(rows), torch.cat(stock.logits), atol=1e-3, rtol=1e-3)
        return sequence

    def checked(self, prompt, length=6):
        return self.check(*self.ask(prompt, length))


@pytest.fixture(scope="module", params=DEVICES)
def device(request):
    return request.param


@pytest.fixture(scope="module", params=FAMILIES)
def family(request, device):
    pair = Pair(family_model(request.param).to(device))
    yield pair
    pair.engine.close()


@pytest.fixture
def pair(family):
    family.engine.reset()
    return family


@pytest.fixture
def passes(monkeypatch):
    """The chunks of each pass."""
    seen, run_pass = [], loop.run_pass
    monkeypatch.setattr(loop, "run_pass", lambda *given: seen.append(given[2]) or run_pass(*given))
    return seen


def test_alone(pair):
    assert pair.checked(text(10)).cached_tokens == 0


def test_a_reply_that_grows_past_the_window_and_a_prompt_of_several_passes(pair):
    pair.checked(text(WINDOW - 3), 8)
    pair.checked(text(300, seed=1), 3)


def test_after_a_cache_hit(pair):
    first = pair.checked(text(40))
    assert pair.checked([*first.tokens, *text(5, seed=1)]).cached_tokens == len(first.tokens) - 1
    # A template may rewrite the last tokens of the earlier prompt.
    assert pair.checked([*text(36), *text(9, seed=2)]).cached_tokens >= 32


@pytest.mark.parametrize("fused", [True, False])
def test_in_a_batch_whose_windows_begin_before_inside_and_after_the_shared_prefix(pair, passes, monkeypatch, fused):
    monkeypatch.setattr(layout, "SHORTEST_PREFIX", 8)
    if not fused:
        monkeypatch.setattr(attention, "_FUSED", None)
    prompts = [text(30) + text(own, seed=own) for own in (1, 9, WINDOW - 2, 40)]
    if fused:  # and a second prefix, and none
        prompts += [text(12, seed=98) + text(own, seed=own) for own in (2, 3)] + [text(5, seed=99)]
    replies = together(pair, prompts)
    assert max(map(len, passes)) == len(prompts)
    assert sum(sequence.cached_tokens >= 22 for sequence, _ in replies) == 3
    for reply in replies:
        pair.check(*reply)


def together(pair, prompts):
    """They join the engine's queue at one moment."""
    replies = []
    for prompt in prompts:
        rows = []
        replies.append((Sequence(prompt, 6, (), lambda row, rows=rows: rows.append(row) or int(row.argmax())), rows))

    def join(token):
        pair.engine.scheduler.waiting.extend(sequence for sequence, _ in replies)

    pair.engine.generate(Sequence([1], 1, (), lambda row: 0, on_token=join))
    for sequence, _ in replies:
        sequence.wait()
    return replies


def test_after_drafts_that_are_right_partly_right_and_wrong(pair, passes, monkeypatch):
    prompt = text(WINDOW - 6)
    truth, right = prompt + plain_generate(pair.model, prompt, 20), iter([2, 0, 4, 1, 3] * 4)

    def draft(tokens, min_chance):
        count = next(right)
        return [(token + (at >= count)) % 96 for at, token in enumerate(truth[len(tokens) :][:4])]

    monkeypatch.setattr(scheduler, "draft", draft)
    first = pair.checked(prompt, 16)
    assert len(passes) < 10 < 16 < sum(chunks[0].outputs for chunks in passes)
    truth = []
    assert pair.checked([*first.tokens, 7]).cached_tokens == len(first.tokens) - 1


def test_a_reset_keeps_the_shared_start(pair):
    before = pair.checked(text(30) + text(20, seed=1))
    pair.engine.reset(keep=text(30))
    after, _ = pair.ask(text(30) + text(20, seed=1))
    assert (after.cached_tokens, after.generated) == (30, before.generated)


def test_a_recurrent_model_with_room_for_few_states_changes_no_reply():
    pair = Pair(family_model("Qwen3.5"), capacity=200)

    def episode(number):
        first = pair.ask(text(30) + text(12, seed=number + 1))
        return first, pair.ask([*first[0].tokens, *text(9, seed=number)])

    with ThreadPoolExecutor(4) as pool:
        replies = [reply for replies in pool.map(episode, range(4)) for reply in replies]
    assert 0 < len(pair.engine.scheduler.cache.states) <= 4
    pair.engine.close()
    for reply in replies:
        pair.check(*reply)


def test_a_restart_lets_go_of_the_states_of_sequences_that_wait_again():
    plan = ResumingScheduler(100, max_pass_tokens=8)
    plan.waiting.append(sequence := Sequence(text(20), 6, (), lambda logits: 0))
    [chunk] = plan.schedule()
    chunk.updates.append(lambda count: count)
    plan.settle(chunk)
    assert sequence.state
    plan.restart()
    assert not sequence.state


def test_layers_that_share_keys_store_them_once():
    assert switch_to_packed_attention(family_model("Gemma 4")) == 2 * 2 * (16 + 32) * 4


def test_a_recurrent_layer_that_we_get_wrong_is_refused_and_left_as_it_was(monkeypatch):
    model = family_model("LFM2")
    expected, convolve = plain_generate(model, text(10), 6), mixers.convolve
    monkeypatch.setattr(mixers, "convolve", lambda *given: convolve(*given).roll(1, 0))
    with pytest.raises(Unsupported, match="did not reproduce"):
        switch_to_packed_attention(model)
    assert plain_generate(model, text(10), 6) == expected


PIECES = st.lists(st.tuples(st.integers(0, 1), st.integers(1, 12)), min_size=1, max_size=3)


@given(st.lists(PIECES, min_size=1, max_size=10), st.integers(1, 64), st.sampled_from([45, 100, 8000]))
def test_a_chunk_always_continues_from_the_state_of_exactly_the_tokens_before_it(prompts, room, capacity):
    plan = ResumingScheduler(capacity, max_pass_tokens=room)
    for pieces in prompts:
        prompt = [token for token, count in pieces for _ in range(count)]
        plan.waiting.append(Sequence(prompt, 6, (), lambda logits: logits % 2))
    while plan.waiting or plan.running:
        chunks = plan.schedule()
        assert chunks
        for chunk in chunks:
            sequence = chunk.sequence
            before = sequence.state[0] if chunk.start else array("q")
            assert before == sequence.tokens[: chunk.start]
            chunk.updates.append(lambda count, before=before, chunk=chunk: before + chunk.tokens[:count])
            for guess in [*chunk.tokens[len(chunk.tokens) - chunk.outputs + 1 :], None][: chunk.outputs]:
                sequence.advance(len(sequence.tokens) // 3)
                if sequence.over or sequence.tokens[-1] != guess:
                    break
            plan.settle(chunk)
        plan.retire()
    assert plan.cache.available == capacity
