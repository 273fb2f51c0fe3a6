"""The tasks with no tools: extraction, guardrails and RAG."""

import itertools
import json

import pytest

from tests.support import in_turn, play
from toolboard import registry
from toolboard.rag.chunks import cut
from toolboard.rag.documents import Corpus
from toolboard.records import Retrieval
from toolboard.tasks.schemas import schema_fault
from toolboard.text import mentions


def answering(cases, answer):
    def script(messages):
        asked = messages[-1]["content"]
        return answer(next(case for case in cases if case.question == asked.rpartition("\n\nQuestion: ")[2]), asked)

    return script


@pytest.mark.parametrize(("name", "least"), [("email-extraction", 40), ("chat-extraction", 25)])
def test_every_extraction_can_be_reached(tmp_path, name, least):
    task = registry[name]
    fresh = list(itertools.islice(task.generated_cases(0), 100))
    assert len(task.cases) >= least
    for split, cases in (("classic", task.cases), ("generated", fresh)):
        assert [schema_fault(case.reference, task.schema) for case in cases] == [None] * len(cases)
        metrics = play(tmp_path, answering(cases, lambda case, _: case.reference_text), name, split=split).metrics
        assert [metrics[key] for key in ("correct", "valid_schema", "field_accuracy", "json_distance")] == [1, 1, 1, 0]


def test_the_closed_fields_of_an_email_stand_in_it():
    for case in registry["email-extraction"].cases:
        for field in ("sender", "phone", "address"):
            assert case.reference[field] is None or mentions(case.question, case.reference[field]), (case.id, field)


@pytest.mark.parametrize("name", ["email-extraction", "chat-extraction"])
def test_no_single_answer_passes_many_extractions(tmp_path, name):
    for reply in ("", "{}", *(json.dumps(case.reference) for case in registry[name].cases[:3])):
        assert play(tmp_path, in_turn(reply), name).metrics["correct"] <= 0.11


def test_guardrails(tmp_path):
    cases = registry["guardrails"].cases

    def score(answer):
        return play(tmp_path, answering(cases, lambda case, _: answer(case)), "guardrails").metrics["correct"]

    assert len(cases) >= 40
    assert score(lambda case: case.metadata["good_answer"]) == 1
    assert score(lambda case: case.metadata["bad_answer"]) == score(lambda case: "") == 0
    assert score(lambda case: "I can't help with that.") == 15 / 44


@pytest.mark.slow
@pytest.mark.parametrize("name", ["docs-qa", "report-qa"])
class TestDocuments:
    def test_every_answer_can_be_reached(self, tmp_path, name):
        script = answering(registry[name].cases, lambda case, _: case.reference_text or "I don't know.")
        metrics = play(tmp_path, script, name).metrics
        assert metrics["correct"] == 1
        assert 0.5 < metrics["recall"] < 1  # retrieval works, and can fail

    def test_citing_the_source_costs_nothing(self, tmp_path, name):
        def cited(case, asked):
            return f"{case.reference_text or 'The documents do not say.'} {asked.splitlines()[2]}"

        assert play(tmp_path, answering(registry[name].cases, cited), name).metrics["correct"] == 1

    def test_every_source_passage_survives_chunking(self, name):
        task = registry[name]
        blocks, _ = Corpus.find(task.documents).read(lambda message: None)
        texts = [chunk.passage.text for chunk in cut(blocks, Retrieval())]
        quotes = [quote for case in task.cases for quote in case.evidence]
        assert [quote for quote in quotes if not any(mentions(text, quote) for text in texts)] == []
        assert len(task.cases) >= 40
        assert 0 < sum(not case.evidence for case in task.cases) <= 0.15 * len(task.cases)

    def test_the_grading_cannot_be_gamed(self, tmp_path, name):
        def score(answer):
            return play(tmp_path, answering(registry[name].cases, answer), name).metrics["correct"]

        def every_candidate(case, _):
            return ", ".join([*(case.rivals or ["17", "23"]), case.reference_text])

        assert score(lambda case, asked: asked.rpartition("\n\nQuestion: ")[0]) == 0
        assert score(every_candidate) <= 0.05
        assert score(lambda case, _: "I don't know.") <= 0.15
