"""What makes two cases the same: what the model is shown. The answer key is hashed apart, as it may be corrected."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from toolboard.records.base import fingerprint
from toolboard.records.cases import Case

NO_KEY = "-"
_SHOWN = {"question", "messages", "tools", "turns", "user_goal", "user_facts", "images"}
_NO_PART_OF_THE_KEY = {*_SHOWN, "id", "difficulty", "output", "thoughts"}
_NO_PART_OF_THE_WORLD = ("inputs", "outputs", "_local")
"""Of the metadata. `_local` says where things lie on one machine, so that runs from two machines still pair."""


def case_hashes(cases: Iterable[Case], family: str) -> list[str]:
    """A case that is asked twice gets two. Where tools run, metadata counts, as the environment may be made from it."""
    seen: Counter[str] = Counter()
    hashes = []
    for case in cases:
        has_world = family == "tool use" and case.tools is None
        world = {key: value for key, value in case.metadata.items() if has_world and key not in _NO_PART_OF_THE_WORLD}
        asked = [by_content(turn) for turn in case.conversation]
        shown = fingerprint([asked, [tool.given() for tool in case.tools or ()], world, *case.user_side])
        seen[shown] += 1
        hashes.append(shown if seen[shown] == 1 else fingerprint([shown, seen[shown]]))
    return hashes


def by_content(turn: dict[str, Any]) -> dict[str, Any]:
    return {**turn, "images": [image.id for image in turn["images"]]} if "images" in turn else turn


def label_name(cases: Iterable[Case]) -> str | None:
    """The name that LangSmith examples give their reference, unless it is a usual one."""
    found = [{key for key, value in case.example_part("outputs").items() if value == case.reference} for case in cases]
    names = set.intersection(*found) if found else set()
    return None if names & {"answer", "output", "reference"} else min(names, default=None)


def material_hash(schema: object, documents: str | None) -> str:
    """Of what cases are about: their schema, and the hash of their documents."""
    return fingerprint([schema, documents])


def set_hash(material: str, cases: Iterable[Case]) -> str:
    """Of whole cases and of what they are about, as format 1 made it. Never change this."""
    return fingerprint([material, *({**case.given(), "output": None} for case in cases)])


def key_hash(case: Case) -> str:
    key = {name: value for name, value in case.given().items() if name in _key_fields(case)}
    return fingerprint(key) if key else NO_KEY


def with_key_of(case: Case, newer: Case) -> Case:
    return case.model_copy(update={name: getattr(newer, name) for name in _key_fields(case) & _key_fields(newer)})


def _key_fields(case: Case) -> set[str]:
    """A log's other columns describe its own answer, so they are no part of the key."""
    return set(Case.model_fields) - _NO_PART_OF_THE_KEY - (set() if case.output is None else {"metadata"})
