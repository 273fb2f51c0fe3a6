"""Random walks through each grammar, on a real tokenizer: whatever a constrained model writes must be usable."""

import numpy as np
import pytest
from transformers import AutoTokenizer

from tests.support import TINY
from toolboard import ToolSpec, parse_reply
from toolboard.errors import ModelError
from toolboard.llm.constraints import GrammarMask, Vocabulary
from toolboard.llm.dialects.grammar import native_grammar
from toolboard.llm.dialects.table import DIALECTS, MARKERS
from toolboard.targets.react import react_grammar

PROPERTIES = {
    "count": {"type": "integer", "minimum": 0, "maximum": 99},
    "note": {"type": "string"},
    "unit": {"type": "string", "enum": ["kg", "lb"]},
    "rush": {"type": "boolean"},
}
TOOLS = [
    ToolSpec(name="order", parameters={"type": "object", "properties": PROPERTIES, "required": ["count"]}),
    ToolSpec(name="pi"),
]
# What a confused model might try to write.
TEMPTATIONS = [
    *MARKERS,
    '{"name": "nope", ',
    "Final Answer:",
    "Action: ",
    "\n",
    '"',
    "}",
    "]",
    ")",
    " ok",
    "7",
    "order(",
]
TEMPTATIONS += ["\n</parameter>\n", "<escape>", '<|"|>', "</think>", "Thought: ", "<|im_end|>", "</function>"]
TEMPTATIONS += ["<parameter=", "<arg_key>", "</arg_value>"]


def vocabulary(markers_are_tokens):
    tokenizer = AutoTokenizer.from_pretrained(TINY)
    if markers_are_tokens:
        extra = ["<escape>", '<|"|>', "</tool_call>", "<|channel|>", "<|message|>", "<arg_key>", "</arg_value>"]
        tokenizer.add_tokens([each for each in MARKERS if each[-1] in ">]"] + extra, special_tokens=True)
    return tokenizer, Vocabulary(tokenizer, len(tokenizer), [tokenizer.eos_token_id])


@pytest.fixture(scope="module", params=[False, True], ids=["markers as text", "markers as tokens"])
def tokens(request):
    return vocabulary(request.param)


def walk(tokenizer, vocabulary, grammar, seed, opening=""):
    """The text, or None if it did not end."""
    rng, mask, written = np.random.default_rng(seed), GrammarMask(vocabulary, grammar), []
    wish = tokenizer.encode(opening, add_special_tokens=False)
    for _ in range(160):
        logits = rng.random(len(tokenizer), dtype=np.float32)
        wish = wish or tokenizer.encode(str(rng.choice(TEMPTATIONS)), add_special_tokens=False)
        logits[wish[0]] = 2
        mask.apply(logits)
        token = int(logits.argmax())
        if token == tokenizer.eos_token_id:
            return tokenizer.decode(written)
        wish = wish[1:] if token == wish[0] else []
        mask.accept(token)
        written.append(token)
    return None


def errors_of(replies):
    """An answer is free text, so no grammar keeps it from holding a call in a form that is not known."""
    return {text: reply.error for text, reply in replies.items() if reply.error and "is not known" not in reply.error}


@pytest.mark.parametrize("dialect", DIALECTS.values(), ids=list(DIALECTS))
def test_a_constrained_native_reply_is_a_valid_call_or_an_answer(tokens, dialect):
    grammar = native_grammar(dialect, TOOLS, tokens[1].special)
    call = dialect.opening + dialect.call.split("NAME")[0]
    texts = [walk(*tokens, grammar, seed, opening) for seed, opening in enumerate([call] * 5 + ["Fine"] * 3 + [""] * 2)]
    replies = {text: parse_reply(text, TOOLS, "native") for text in texts if text}
    assert errors_of(replies) == {}
    assert any(reply.calls for reply in replies.values())
    assert any(reply.final for reply in replies.values())


def test_a_constrained_react_reply_is_a_valid_call_or_an_answer(tokens):
    openings = ["Thought: any words, even {5}", "Action: ", "Final Answer: 5", ""] * 8
    texts = [walk(*tokens, react_grammar(TOOLS, several=False), seed, each) for seed, each in enumerate(openings)]
    replies = {text: parse_reply(text, TOOLS, "react") for text in texts if text}
    assert errors_of(replies) == {}
    assert any(reply.calls for reply in replies.values())
    assert any(reply.final for reply in replies.values())
    assert any(reply.thought.startswith("any words, even {5}") for reply in replies.values())


def test_a_grammar_that_does_not_compile_is_an_error(tokens):
    with pytest.raises(ModelError, match="could not be constrained"):
        GrammarMask(tokens[1], "start: missing")
