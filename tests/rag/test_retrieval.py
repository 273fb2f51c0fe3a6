import os

import pytest
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import PageBreak, Paragraph, SimpleDocTemplate, Table

from tests.support import action, finish, in_turn, play, scripted_queue
from toolboard import InputError, registry
from toolboard.analysis.board import build_board
from toolboard.planning.sweeps import plan_sweep
from toolboard.rag import retriever
from toolboard.rag.chunks import cut
from toolboard.rag.documents import Corpus
from toolboard.rag.retriever import open_retriever
from toolboard.records import Retrieval
from toolboard.views.plots import plots

ROWS = [["Boat", "Seats"], *([f"Boat {number}", str(100 + number)] for number in range(12))]


def passages(path, **settings):
    blocks, _ = Corpus.find([path]).read(lambda message: None)
    return [chunk.passage for chunk in cut(blocks, Retrieval(**settings))]


@pytest.mark.parametrize("kind", ["pdf", "md", "html"])
def test_a_table_is_cut_between_rows_and_each_part_keeps_the_header(tmp_path, kind):
    file = tmp_path / f"fleet.{kind}"
    if kind == "pdf":
        text = Paragraph("The fleet.", getSampleStyleSheet()["Normal"])
        table = Table(ROWS, style=[("GRID", (0, 0), (-1, -1), 1, "black")])
        SimpleDocTemplate(str(file)).build([text, PageBreak(), table])
    elif kind == "md":
        file.write_text("\r\n".join(f"| {a} | {b} |" for a, b in [ROWS[0], ["---"] * 2, *ROWS[1:]]), encoding="utf-16")
    else:
        file.write_text("<script>x()</script><table>" + "".join(f"<tr><td>{a}</td><td>{b}</td></tr>" for a, b in ROWS))
    parts = [each for each in passages(file, chunk_size=80, chunk_overlap=0) if each.text != "The fleet."]
    assert len(parts) > 1
    assert {(each.text.split("\n")[0], each.page) for each in parts} == {
        ("| Boat | Seats |", 2 if kind == "pdf" else None)
    }
    assert [row for each in parts for row in each.text.split("\n")[1:]] == [f"| {a} | {b} |" for a, b in ROWS[1:]]


def test_each_pdf_that_cannot_be_read_is_named_with_its_reason(tmp_path):
    for name, options in (("locked", {"encrypt": "word"}), ("scan", {})):
        canvas = Canvas(str(tmp_path / f"{name}.pdf"), **options)
        canvas.rect(9, 9, 99, 99)
        canvas.save()
    (tmp_path / "torn.pdf").write_bytes((tmp_path / "scan.pdf").read_bytes()[:300])
    with pytest.raises(InputError, match=r"locked.pdf is encrypted.*scan.pdf .*probably scanned.*torn.pdf is a broken"):
        passages(tmp_path)


def test_an_index_is_cached_by_its_content_and_its_settings(tmp_path, monkeypatch):
    monkeypatch.setattr("toolboard.rag.retriever.cache_folder", lambda: tmp_path / "cache")
    file = tmp_path / "notes.txt"

    def indexes(text, **settings):
        file.write_text(text)
        said = []
        assert open_retriever(Corpus.find([file]), Retrieval(**settings), said.append).search("?")[0].text == text
        return any(each.startswith("Indexing") for each in said)

    assert [indexes("one"), indexes("one", k=5), indexes("two"), indexes("two", chunk_size=99)] == [1, 0, 1, 1]


@pytest.mark.parametrize("mode", ["chunks", "multi-vector", "long-context", "agentic", "closed-book"])
def test_each_mode_puts_its_own_passages_before_the_model(tmp_path, mode):
    question = registry["docs-qa"].cases[0].question
    script = (
        in_turn(action("search", query=question), "Final Answer: maroon") if mode == "agentic" else in_turn("maroon")
    )
    [episode] = play(tmp_path, script, "docs-qa", limit=1, retrieval=mode).episodes()
    assert episode.scores["correct"] == 1
    assert ("in a maroon case" in episode.prompts[-1]) == any(each.holds_answer for each in episode.context)
    assert episode.scores.get("recall") == (None if mode == "closed-book" else 1)
    assert min(len(episode.context), 20) == {"long-context": 20, "closed-book": 0}.get(mode, 3)


def test_a_wrong_answer_is_put_down_to_the_retrieval_or_to_the_model(tmp_path):
    episodes = play(tmp_path, in_turn("Something else"), "docs-qa").episodes()
    assert {(each.scores.get("recall") == 1, each.failure) for each in episodes if "recall" in each.scores} == {
        (True, "misread_context"),
        (False, "retrieval_miss"),
    }
    assert {each.failure for each in episodes if "recall" not in each.scores} == {"failed_to_decline"}


def test_a_sweep_of_chunk_sizes_is_compared_within_its_task(tmp_path):
    queue = scripted_queue(tmp_path, a=lambda messages: "maroon" if len(messages[-1]["content"]) > 700 else "no")
    finish(queue, plan_sweep({"model": "org/a", "task": "docs-qa", "limit": 1, "chunk_size": [500, 150]}))
    board = build_board(queue.results.scan()[0])
    assert [row.overall.value for row in board.rows] == [1]
    assert [(line["x"], line["y"]) for line in plots(board)["chunks"]["data"]] == [([150, 500], [0, 1])]


def test_a_sweep_without_the_default_size_is_ranked_on_its_first(tmp_path):
    queue = scripted_queue(tmp_path, a=lambda messages: "maroon" if len(messages[-1]["content"]) > 700 else "no")
    finish(queue, plan_sweep({"model": "org/a", "task": "docs-qa", "limit": 1, "chunk_size": [150, 600]}))
    board = build_board(queue.results.scan()[0])
    assert [row.overall.value for row in board.rows] == [0]
    assert board.columns["docs-qa"].description.endswith("(chunks, chunk size 150)")


def test_the_cache_of_indexes_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(retriever, "MOST_CACHE_BYTES", 6000)
    for age, name in enumerate("abcd"):
        retriever._write_cache(path := tmp_path / f"index-{name}.npz", {}, bytes(2000))
        os.utime(path, (age, age))
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["index-b", "index-c", "index-d"]
