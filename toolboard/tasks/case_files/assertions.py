"""promptfoo's assertions as a reference and rules. They keep its meaning: `contains` is a substring, in its case."""

import re
from collections.abc import Iterator
from typing import Any

from toolboard.tasks.case_files.lists import as_text
from toolboard.tasks.case_files.yaml_rows import first_document

HONOURED = (
    "equals, contains, icontains, their -any and -all forms, starts-with, regex, is-json, contains-json, is-refusal"
)

# In a cell, text that starts with none of promptfoo's types is the expected answer itself.
_TYPED = re.compile(
    r"(?P<type>(?:not-)?(?:equals|regex|starts-with|i?contains(?:-[a-z]+)?|is-[a-z-]+|similar(?::[a-z]+(?=[:(]))?"
    r"|javascript|python|ruby|fn|eval|file|webhook|grade|llm-rubric|g-eval|factuality|model-graded-[a-z]+|pi"
    r"|answer-relevance|context-[a-z]+|conversation-relevance|classifier|moderation|guardrails|select-best|max-score"
    r"|cost|latency|levenshtein|perplexity(?:-score)?|rouge-[nls]|bleu|gleu|meteor|finish-reason|word-count"
    r"|tool-call-f1|trace-[a-z-]+|trajectory|search-rubric))(?:\([\d.]+\))?(?::(?P<value>.*))?",
    re.DOTALL,
)
_ONLY_JSON = r'\A\s*(?:[\[{"](?s:.*)[\]}"]|[-+.\deE]+|true|false|null)\s*\Z'


def read_assertions(given: list[Any]) -> tuple[Any, dict[str, Any]]:
    """The reference, if one asserts it, and the rules. Raises `ValueError` for one that cannot be honoured."""
    reference, rules = None, dict[str, Any]()
    patterns: list[tuple[str, bool]] = []
    for check in _flat(given):
        name, value = str(check.get("type")), check.get("value")
        kind, wanted = name.removeprefix("not-"), not name.startswith("not-")
        if check.get("transform") or str(value).startswith("file://"):
            raise ValueError(f"the assertion `{name}` needs a transform or a file, and neither is supported; remove it")
        if name == "equals" and reference is None and value not in (None, ""):
            reference = value if isinstance(value, dict) else as_text(value)
            rules |= {} if isinstance(value, dict) else {"match": "exact"}
        elif kind == "is-refusal":
            rules["must_refuse"] = wanted
        elif name in ("is-json", "contains-json"):
            schema = (first_document(name, value) if isinstance(value, str) else value) or {}
            earlier = rules.get("json_schema")
            rules["json_schema"] = {"allOf": [earlier, schema]} if earlier else schema
            patterns += [(_ONLY_JSON, True)] if name == "is-json" else []
        else:
            patterns.append((_pattern(name, kind, value), wanted))
    if len(patterns) == 1 and patterns[0][1]:
        rules["regex"] = patterns[0][0]
    elif patterns:
        if any(re.search(r"\\[1-9]", pattern) for pattern, _ in patterns[1:]):
            raise ValueError("a `regex` assertion with a back-reference must be the test's first")
        rules["regex"] = r"\A" + "".join(_ahead(pattern, wanted) for pattern, wanted in patterns)
    return reference, rules


def _flat(given: list[Any]) -> Iterator[dict[str, Any]]:
    for check in given:
        if isinstance(check, list):
            yield from _flat(check)
        elif not isinstance(check, dict):
            if text := as_text(check).strip():
                found = _TYPED.fullmatch(text)
                yield (
                    {"type": found["type"], "value": (found["value"] or "").strip()}
                    if found
                    else {"type": "equals", "value": text}
                )
        elif check.get("type") == "assert-set" and not check.get("threshold"):
            yield from _flat([check.get("assert")])
        elif check.get("weight") != 0:  # which promptfoo always passes
            yield check


def _pattern(name: str, kind: str, value: Any) -> str:
    contains = re.fullmatch(r"(i?)contains(-any|-all)?", kind)
    if not contains and kind not in ("equals", "starts-with", "regex"):
        raise ValueError(
            f"the assertion `{name}` is not supported; remove it, and use a judge's criterion or an evaluator in its "
            f"place. These are supported: {HONOURED}"
        )
    if value in (None, "", []):
        raise ValueError(f"the assertion `{name}` has no value")
    if not contains:
        text = as_text(value)
        return {"regex": text, "starts-with": rf"\A{_literal(text)}", "equals": rf"\A{_literal(text)}\Z"}[kind]
    if contains[2] and not isinstance(value, list):
        value = [item.strip().strip('"') for item in re.findall(r'\s*"[^"]*"|[^,]+', as_text(value)) if item.strip()]
    items = [_literal(as_text(item)) for item in (value if contains[2] else [value])]
    pattern = r"\A" + "".join(_ahead(item, True) for item in items) if contains[2] == "-all" else "|".join(items)
    return f"(?i:{pattern})" if contains[1] else pattern


def _ahead(pattern: str, wanted: bool) -> str:
    return f"(?{'=' if wanted else '!'}(?s:.*?)(?:{pattern}))"


def _literal(text: str) -> str:
    """With spaces left readable, as the pattern is shown to the user."""
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text)
