from collections import Counter

import numpy as np
import pypdfium2
import pytest

from benchmarks.chart_qa.charts import NAMES
from benchmarks.chart_qa.drawing import draw_chart
from scripts.make_slides import SEED, make_cases, make_slides
from tests.support import finish, in_turn, play, scripted_queue
from toolboard import Case, registry
from toolboard.analysis.board import build_board
from toolboard.planning.sweeps import plan_sweep
from toolboard.rag.documents import Corpus
from toolboard.text import mentions

TASK = registry["slides-qa"]


def reading(messages):
    """Answers only from the page that a case names."""
    case = next(case for case in TASK.cases if messages[-1]["content"].endswith(case.question))
    return case.reference_text if case.pages[0] in [each.name for each in messages[-1].get("images", ())] else "5"


def test_the_cases_are_the_seed_s_and_no_answer_is_common():
    assert list(TASK.cases) == [Case(**case) for case in make_cases(SEED)]
    assert (len({case.question for case in TASK.cases}), len({case.pages[0] for case in TASK.cases})) == (48, 36)
    assert max(Counter(case.reference for case in TASK.cases).values()) <= 3


def test_each_slide_shows_the_chart_that_its_answers_were_computed_from():
    with pypdfium2.PdfDocument(TASK.documents[0]) as deck:
        for page, slide in zip(deck, make_slides(SEED), strict=True):
            [picture] = page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])
            kept = np.asarray(picture.get_bitmap().to_pil().convert("L"), int)
            drawn = np.asarray(draw_chart(slide.chart, len(kept)).convert("L"), int)
            assert np.abs(kept - drawn).max() < 128  # the deck has fewer colours


def test_the_text_layer_has_every_title_and_no_answer():
    blocks, notes = Corpus.find(TASK.documents).read(lambda message: None)
    text = " ".join(block.text for block in blocks)
    assert [note.partition(" on page 1, 2,")[0] for note in notes] == ["review.pdf is mostly pictures"]
    for block, slide in zip(blocks, make_slides(SEED), strict=True):
        assert mentions(block.text, f"{slide.product} {slide.measure} by {slide.chart.noun}")
    assert not any(sign.isdigit() for sign in text)
    assert [name for names in NAMES.values() for name in names if mentions(text, name)] == []


@pytest.mark.slow
def test_the_default_finds_most_pages_and_alone_counts_on_the_board(tmp_path):
    queue = scripted_queue(tmp_path, a=reading, b=reading)
    modes = ["page-images", "right-page", "chunks"]
    finish(queue, plan_sweep({"model": "org/a", "task": "slides-qa", "retrieval": modes, "limit": 24}))
    finish(queue, plan_sweep({"model": "org/b", "task": "slides-qa", "retrieval": modes[1:], "limit": 24}))
    runs = {run.info.variant.mode: run for run in queue.results.scan()[0]}
    default = runs["page-images"]
    assert default.metrics["correct"] == default.metrics["recall"] >= 0.6
    assert {each.failure for each in default.episodes()} <= {None, "retrieval_miss"}
    assert (runs["right-page"].metrics["correct"], runs["right-page"].metrics["recall"]) == (1, 1)
    assert (runs["chunks"].metrics["correct"], runs["chunks"].metrics["recall"] > 0.8) == (0, True)
    assert "misread_context" not in {each.failure for each in runs["chunks"].episodes()}
    board = build_board(queue.results.scan()[0])
    assert [row.overall and row.overall.value for row in board.rows] == [default.metrics["correct"], None]


def test_its_default_is_the_joint_embedding():
    [plan] = plan_sweep({"model": "org/a", "task": "slides-qa"})
    assert (plan.variant.label, plan.title, plan.preset.with_images) == ("page-images", "slides-qa", True)


def test_listing_all_that_could_be_on_a_slide_fails(tmp_path):
    everything = ", ".join([*map(str, range(100)), *(name for names in NAMES.values() for name in names)])
    assert play(tmp_path, in_turn(everything), "slides-qa", retrieval="closed-book").metrics["correct"] == 0
