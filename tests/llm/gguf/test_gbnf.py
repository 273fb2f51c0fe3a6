"""A terminal's rules accept what the terminal does."""

import re

from hypothesis import given
from hypothesis import strategies as st

from toolboard.llm.gguf.gbnf import to_gbnf

NEGATED = to_gbnf("start: A\nA: /[^\\n]+/ & ~/(?s:.*)((?i:ab) *:|<\\/?t>)(?s:.*)/", str)
LAZY = to_gbnf('start: a\nT: /(?s:.*)/\na[lazy]: T "</t>"', str)
TEXTS = st.lists(st.sampled_from(["a", "B", "ab", " ", ":", "<", "</t>", "t>", "\n", "é"]), max_size=6).map("".join)


def accepts(grammar, rule, text):
    options = dict(line.split(" ::= ") for line in grammar.splitlines())[rule].split(" | ")
    steps = [option.split() for option in options if option != '""']
    if not text:
        return '""' in options
    return any(re.fullmatch(characters, text[0]) and accepts(grammar, then, text[1:]) for characters, then in steps)


@given(TEXTS)
def test_negation(text):
    assert accepts(NEGATED, "r-A--0", text) == (bool(text) and not re.search(r"\n|(?i:ab) *:|</?t>", text))


@given(TEXTS)
def test_a_lazy_terminal_ends_at_its_first_closing(text):
    assert accepts(LAZY, "r-a--0", text) == (text.count("</t>") == 1 and text.endswith("</t>"))
