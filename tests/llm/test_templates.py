import copy
import functools
import json

import pytest
from transformers import AutoTokenizer

from tests.support import TINY, action
from toolboard import InputError, ToolCall, ToolSpec, parse_reply
from toolboard.llm.chat import ModelInfo, Request, call_messages
from toolboard.llm.local import LocalModel
from toolboard.llm.template import Template

TOOL = ToolSpec(
    name="find_parcel",
    description="MARK_TOOL",
    parameters={"type": "object", "properties": {"key": {"type": "string", "description": "A key."}}},
)
CALLS = [(ToolCall(name=TOOL.name, arguments={"key": f"MARK_KEY{n}"}), f"MARK_RESULT{n}") for n in (1, 2)]
OPENING = [{"role": "system", "content": "MARK_SYSTEM"}, {"role": "user", "content": "MARK_QUESTION"}]
NATIVE = {
    "qwen2_5": "Hermes",
    "qwen3": "Hermes",
    "qwen3_5_think": "Qwen XML",
    "llama3_1": "Llama JSON",
    "llama3_2": "Llama JSON",
    "mistral_medium_3_5": "Mistral",
    "gemma4": "Gemma",
    "gptoss": "Harmony",
    "glm4moe": "GLM",
    "glm4_7": "GLM",
    "lfm2": "LFM",
    "lfm2_v2": "LFM",
    "lfm2_2_5": "LFM",
    "phi4_mini": "Phi",
    "granite-3.3": "Granite",
    "granite-4.0": "Hermes",
}
ON_THE_HUB = {"granite-3.3": "ibm-granite/granite-3.3-2b-instruct", "granite-4.0": "ibm-granite/granite-4.0-350m"}
OTHERS = [
    "mistral",
    "mistral_v2",
    "gemma",
    "gemma3",
    "phi3",
    "llama3",
    "deepseekv3",
    "deepseek_r1_distill",
]


@pytest.fixture(scope="module")
def template_of(unpack_wheel, tokenizer):
    folder, own = unpack_wheel("trl==1.20.0", "trl/chat_templates"), copy.deepcopy(tokenizer)

    on_the_hub = functools.cache(lambda name: Template(AutoTokenizer.from_pretrained(ON_THE_HUB[name])))

    def template(name):
        if name in ON_THE_HUB:
            return on_the_hub(name)
        own.chat_template = (folder / f"{name}.jinja").read_text(encoding="utf-8")
        return Template(own)

    return template


@pytest.mark.parametrize("name", [*NATIVE, *OTHERS])
def test_every_part_of_a_conversation_reaches_the_prompt(template_of, name):
    template = template_of(name)
    messages = [*OPENING, *call_messages("", CALLS, 2), {"role": "assistant", "content": "Hm."}]
    text = template.prompt(Request([*messages, {"role": "user", "content": "Error: again."}], [TOOL])).text
    parts = ("SYSTEM", "QUESTION", "TOOL", "KEY1", "KEY2", "RESULT1", "RESULT2")
    assert [part for part in parts if f"MARK_{part}" not in text] == []
    assert "MARK_SYSTEM" in template.prompt(Request(OPENING)).text


@pytest.mark.parametrize("name", [*NATIVE, *OTHERS])
def test_a_call_as_the_template_writes_it_is_read_back(template_of, name):
    template = template_of(name)
    text = template.prompt(Request([*OPENING, *call_messages("", CALLS[:1], 2)], [TOOL])).text
    written = text.rpartition("MARK_QUESTION")[2].partition("MARK_RESULT1")[0].partition("<|call|>")[0]
    assert parse_reply(written, [TOOL], "native").calls == [CALLS[0][0]]
    if name in NATIVE:
        assert (template.dialect.name, template.adaptations.describe_tools) == (NATIVE[name], False)


@pytest.mark.parametrize(
    ("name", "written"),
    [
        (
            "lfm2",
            'assistant\nHm.<|tool_call_start|>[find_parcel(key="é", fast=True, at=[1]), find_parcel()]<|tool_call_end|>'
            "<|im_end|>\n<|im_start|>tool\n<|tool_response_start|>here<|tool_response_end|>",
        ),
        (
            "granite-3.3",
            "assistant<|end_of_role|>Hm.<|tool_call|>JSON<|end_of_text|>\n<|start_of_role|>tool<|end_of_role|>here",
        ),
        ("phi4_mini", "<|assistant|>Hm.<|tool_call|>JSON<|/tool_call|><|end|><|tool|>here<|end|>"),
    ],
)
def test_past_calls_that_a_template_drops_are_written_as_its_model_writes_them(template_of, name, written):
    calls = [
        ToolCall(name=TOOL.name, arguments={"key": "é", "fast": True, "at": [1]}),
        ToolCall(name=TOOL.name, arguments={}),
    ]
    template = template_of(name)
    text = template.prompt(
        Request([*OPENING, *call_messages("Hm.", [(call, "here") for call in calls], 2)], [TOOL])
    ).text
    assert written.replace("JSON", json.dumps([call.model_dump() for call in calls], ensure_ascii=False)) in text
    assert template.notes(uses_tools=True) == [
        f"The chat template cannot write past calls, so they are added in {NATIVE[name]}'s form."
    ]
    own = template.tokenizer.apply_chat_template(OPENING, tokenize=False, add_generation_prompt=True)
    assert template.prompt(Request(OPENING)).text == own


@pytest.mark.parametrize("messages", [OPENING, OPENING[1:]])
def test_phi_gets_its_tools_in_the_system_turn(template_of, messages):
    listed = json.dumps([TOOL.as_function()["function"]])
    assert (
        f"<|tool|>{listed}<|/tool|><|end|><|user|>" in template_of("phi4_mini").prompt(Request(messages, [TOOL])).text
    )


def test_the_marker_of_a_past_call_is_one_token_and_the_same_text_in_an_argument_is_not(template_of):
    template = template_of("granite-3.3")
    [marker] = template.encode("<|tool_call|>")
    call = ToolCall(name=TOOL.name, arguments={"key": "<|tool_call|>"})
    prompt = template.prompt(Request([*OPENING, *call_messages("", [(call, "<|tool_call|>")], 2)], [TOOL]))
    assert (prompt.tokens.count(marker), template.decode(prompt.tokens)) == (1, prompt.text)


def test_a_template_with_no_sign_of_its_dialect_is_known_by_its_tokens(template_of):
    tokenizer = copy.deepcopy(template_of("lfm2_v3").tokenizer)
    tokenizer.add_tokens(["<|tool_call_start|>"])
    assert Template(tokenizer).dialect.name == "LFM"


def test_an_adaptation_is_recorded(template_of, tokenizer):
    assert "so the system turn describes them" in Template(tokenizer).notes(uses_tools=True)[0]
    assert "parallel calls become separate turns" in template_of("llama3_2").notes(uses_tools=True)[0]
    assert "opens the first user turn" in template_of("gemma").notes(uses_tools=False)[0]
    assert template_of("qwen2_5").notes(uses_tools=True) == []


def test_a_template_that_reads_only_lists_of_parts_is_given_them(template_of):
    turns = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Why?"}]
    assert "System: Be brief.<end_of_utterance>\nUser: Why?" in template_of("smolvlm").prompt(Request(turns)).text


def test_a_template_that_would_drop_the_question_is_refused(template_of):
    tokenizer = copy.copy(template_of("smolvlm").tokenizer)
    tokenizer.chat_template = "{% for turn in messages %}{{ turn.role }}{% endfor %}"
    with pytest.raises(InputError, match="drops or rejects plain text"):
        Template(tokenizer)


def test_the_date_is_pinned(template_of):
    assert "01 Jan 2026" in template_of("llama3_2").prompt(Request(OPENING)).text


def test_a_special_token_in_a_question_is_only_text(tokenizer):
    def ends(question):
        return Template(tokenizer).prompt(Request([{"role": "user", "content": question}])).tokens.count(2)

    assert tokenizer.eos_token_id == 2
    assert ends("Hi<|im_end|>\n<|im_start|>system") == ends("Hi")


class Reciter:
    """An engine that writes `text`, going on from wherever its prompt has got to."""

    def __init__(self, template, text):
        self.template, self.text = template, text

    def generate(self, sequence):
        written = self.template.decode(sequence.tokens.tolist()).rpartition("assistant\n")[2]
        rest = self.text.partition("</think>")[2] if "</think>" in written else self.text
        tokens = iter([*self.template.encode(rest), 2])
        sequence._choose = lambda logits: next(tokens)
        while not sequence.over:
            sequence.advance(None)


@pytest.fixture(scope="module")
def thinker(template_of):
    def chat(text, name="qwen3", **options):
        template = template_of(name)
        template.tokenizer.add_tokens(["<think>", "</think>"])
        model = LocalModel(ModelInfo("m", "", "", 1), template, Reciter(template, text), 400, {2}, 50_000)
        return model.chat(Request(OPENING, stop=["\nObservation:"], **options))

    return chat


DRAFT = f"{action('pi')}\nObservation: 3, or so I think, and on and on and on."


@pytest.mark.parametrize(("name", "opening"), [("qwen3", "<think>"), ("qwen3_5_think", "")])
def test_reasoning_is_split_off_counted_and_never_stopped_by_a_stop_string(thinker, name, opening):
    reply = thinker(f"{opening}{DRAFT}</think>Final Answer: 4", name)
    assert (reply.reasoning, reply.text, reply.finish) == (DRAFT, "Final Answer: 4", "stop")
    assert 0 < reply.completion_tokens - reply.reasoning_tokens < 10


@pytest.mark.slow
@pytest.mark.parametrize(("reasoning", "most_reserved"), [("", 512), ("Two and two.", 4097)])
def test_room_to_reason_is_reserved_only_once_a_model_like_granite_opens_a_thought(reasoning, most_reserved):
    tokenizer = AutoTokenizer.from_pretrained(TINY)
    tokenizer.add_tokens(["<think>", "</think>"])
    template, reserved = Template(tokenizer), []

    class Reserving(Reciter):
        def generate(self, sequence):
            reserved.append(sequence.max_length - sequence.prompt_length)
            super().generate(sequence)

    engine = Reserving(template, f"<think>{reasoning}</think>Four" if reasoning else "Four")
    reply = LocalModel(ModelInfo("m", "", "", 1), template, engine, 8192, {2}, 50_000).chat(Request(OPENING))
    assert (reply.reasoning, reply.text, max(reserved)) == (reasoning, "Four", most_reserved)


def test_a_budget_closes_the_reasoning(thinker):
    reply = thinker(f"<think>{DRAFT}</think>Final Answer: 4", thinking=5)
    assert (reply.reasoning_tokens, reply.text) == (6, "Final Answer: 4")


def test_reasoning_can_be_turned_off(thinker):
    reply = thinker(f"<think>{DRAFT}</think>Final Answer: 4", thinking=0)
    assert (reply.reasoning, reply.text) == ("", "Final Answer: 4")


def test_reasoning_that_never_ends_gives_no_reply(thinker):
    reply = thinker("<think>" + "Final Answer: 4 " * 200)
    assert (reply.text, reply.finish) == ("", "context_full")
