"""A user's own scans and images as documents."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reportlab.pdfgen.canvas import Canvas

from tests.pictures import colours, colours_in
from tests.scans import first_colour, scan
from tests.support import ScriptedModel, finish, in_turn, play, scripted_queue
from toolboard import Case, InputError
from toolboard.llm.vision.viewing import blind
from toolboard.planning.preview import preview_run
from toolboard.planning.quotas import check_options, check_room
from toolboard.planning.sweeps import plan_sweep
from toolboard.rag import cache
from toolboard.rag.documents import Corpus
from toolboard.rag.pages import list_pages
from toolboard.records import Retrieval
from toolboard.records.pages import PageName, read_pages
from toolboard.store.run import Run
from toolboard.tasks.case_files import read_file

ASKED = "question,answer,page\nWhich is blue?,blue paint,2\nWhich is red?,red paint,1\nNot red but?,lime paint,3\n"


@pytest.fixture
def own(tmp_path, embedded):
    (folder := tmp_path / "documents").mkdir()
    scan(folder / "scan.pdf", "red", "blue", "lime")

    def options(asked=ASKED, **more):
        (tmp_path / "asked.csv").write_text(asked)
        return {"cases": tmp_path / "asked.csv", "documents": [folder], "grader": "rules", **more}

    options.folder = folder
    return options


def planned(options):
    return plan_sweep({"model": "org/a", **options})


def text_pdf(path, **options):
    canvas = Canvas(str(path), **options)
    canvas.drawString(72, 720, "The door is blue.")
    canvas.save()


def test_a_scan_is_shown_page_by_page_and_a_miss_is_put_down_to_the_retrieval(tmp_path, own):
    run = play(tmp_path / "results", first_colour, "qa", **own(k=1))
    assert (run.info.variant.label, run.info.default_mode) == ("page-images, k 1", "page-images")
    assert [
        (colours(each.image for each in episode.context), episode.scores["recall"], episode.failure)
        for episode in run.episodes()
    ] == [(["blue"], 1, None), (["red"], 1, None), (["red"], 0, "retrieval_miss")]


def test_a_wrong_answer_beside_the_right_page_is_the_model_s(tmp_path, own):
    episodes = play(tmp_path / "results", in_turn("grey"), "qa", **own(retrieval="right-page")).episodes()
    assert [([each.page for each in episode.context], episode.failure) for episode in episodes] == [
        ([page], "misread_context") for page in (2, 1, 3)
    ]


def test_with_no_page_named_there_is_no_recall_and_the_run_says_so(tmp_path, own):
    run = play(tmp_path / "results", in_turn("grey"), "qa", **own("question,answer,evidence\nBlue?,blue,is blue"))
    [episode] = run.episodes()
    assert ("recall" in episode.scores, episode.failure) == (False, "wrong_answer")
    assert any("add a page column" in note for note in run.info.notes)


def test_a_page_is_embedded_once_whichever_file_it_is_in(tmp_path, own, embedded):
    for pages in (("red", "blue", "blue"), ("red", "blue", "blue"), ("blue", "red", "lime")):
        scan(own.folder / "scan.pdf", *pages)
        run = play(tmp_path / "results", first_colour, "qa", **own(limit=2))
        assert run.metrics["correct"] == 1
    assert embedded == ["red", "blue", "lime"]


def test_summaries_are_kept_by_page_writer_and_prompt_and_the_model_gets_the_page(tmp_path, own, monkeypatch):
    written = []

    def writer(messages):
        written.append(colours_in(messages))
        return f"A {written[-1][0]} page"

    def writes(name):
        written.clear()
        queue = scripted_queue(tmp_path / "results", a=first_colour, one=writer, two=writer)
        [job] = finish(queue, planned(own(retrieval="page-summaries", summariser=f"org/{name}", k=1, limit=2)))
        run = Run.open(job.folder)
        assert (run.metrics["correct"], run.info.variant.label) == (1, f"page-summaries, k 1, summariser org/{name}")
        assert not any("page" in request.messages[-1]["content"] for request in queue.loads[0].requests)
        return len(written)

    assert [writes("one"), writes("one"), writes("two")] == [3, 0, 3]
    scan(own.folder / "scan.pdf", "red", "blue", "#00f000")
    assert writes("one") == 1
    monkeypatch.setattr("toolboard.rag.summaries.PROMPT", "Describe it.")
    assert writes("one") == 3


@pytest.mark.parametrize("unseeing", ["a", "writer"])
def test_a_model_that_cannot_see_is_refused_before_any_page_is_summarised(tmp_path, own, monkeypatch, unseeing):
    def check_sight(model, viewing):
        if model.info.name == f"org/{unseeing}":
            raise blind(model.info.name)

    monkeypatch.setattr(ScriptedModel, "check_sight", check_sight, raising=False)
    queue = scripted_queue(tmp_path / "results", a=first_colour, writer=first_colour)
    [job] = finish(queue, planned(own(retrieval="page-summaries", summariser="org/writer")))
    assert str(job.error).startswith(f"org/{unseeing} cannot see images")
    assert not any(model.requests for model in queue.loads)


def test_a_damaged_or_old_entry_of_the_cache_is_dropped(embedded, monkeypatch):
    for name in "abc":
        cache.keep(b"value", name)
    cache._path(("a",)).write_bytes(cache._path(("a",)).read_bytes()[:-1])
    assert [cache.recall(name) for name in "abc"] == [None, b"value", b"value"]
    monkeypatch.setattr(cache, "MOST_ENTRIES", 1)
    cache.prune()
    assert len(list(cache._path(()).parent.iterdir())) == 1


@pytest.mark.parametrize("mode", ["page-images", "right-page"])
def test_a_mixed_folder_loses_nothing_silently(tmp_path, own, mode):
    scan(own.folder / "scan.pdf", "red")
    scan(own.folder / "photo.png", "blue")
    (own.folder / "notes.md").write_text("The gate is lime.")
    (own.folder / "deck.pptx").write_text("")
    options = own(
        "question,answer,page\nWhich is blue?,blue,photo.png\nIs what lime?,gate,notes.md", retrieval=mode, k=1
    )
    run = play(tmp_path / "results", in_turn("gate"), "qa", **options)
    photo, notes = run.episodes()
    assert (photo.context[0].source, photo.scores["recall"]) == ("photo.png", 1)
    assert ("The gate is lime." in notes.prompts[0], notes.scores["correct"]) == (True, 1)
    preview = preview_run({"model": "org/a", **options})
    assert preview.warnings == run.info.notes
    assert ["deck.pptx" in preview.warnings[0], "notes.md" in preview.warnings[1]] == [True, True]


def test_text_documents_keep_their_default_and_their_hash_beside_images(own):
    text_pdf(own.folder / "scan.pdf")
    alone = Corpus.find([own.folder]).hash
    scan(own.folder / "logo.png", "red")
    chunks, pages = planned(own("question,answer\nDoor?,blue", retrieval=["chunks", "page-images"]))
    [default] = planned(own("question,answer\nDoor?,blue"))
    assert default.variant == chunks.variant == Retrieval()
    assert default.corpus.hash == alone != pages.corpus.hash
    assert "logo.png. To use them, set Retrieval to page-images" in default.corpus.notes[0]


@pytest.mark.parametrize(
    ("asked", "settings", "said"),
    [
        (ASKED, {"retrieval": "chunks"}, "scan.pdf has no text.*page-images"),
        (ASKED, {"retrieval": "long-context"}, "scan.pdf has no text.*page-images"),
        ("question,answer\nQ?,a", {"retrieval": "right-page"}, "case 1 has none; add a page column"),
        ("question,answer,page\nQ?,a,4", {}, "Case 1 names page 4, which the documents do not have"),
        ("question,answer,page\nQ?,a,scan.pdf", {}, "fits 3 pages; write it in full, as scan.pdf, page 1"),
        ("question,answer,at\nQ?,a,the end", {"columns": ["pages=at"]}, "name a page as 3"),
    ],
)
def test_what_cannot_be_played_is_refused_by_the_plan_and_so_by_the_preview(own, asked, settings, said):
    with pytest.raises(InputError, match=said):
        preview_run({"model": "org/a", **own(asked, **settings)})


def test_files_that_cannot_be_shown_are_named_and_pages_are_limited(own, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(InputError, match="over 2 pages"):
        patch.setattr("toolboard.rag.pages.list_pages.__defaults__", (2,))
        planned(own())
    text_pdf(own.folder / "locked.pdf", encrypt="word")
    (own.folder / "torn.pdf").write_bytes((own.folder / "scan.pdf").read_bytes()[:200])
    (own.folder / "torn.png").write_bytes(b"\x89PNG")
    with pytest.raises(InputError, match=r"locked.pdf is encrypted.*torn.pdf is a broken.*torn.png is broken"):
        planned(own())


def test_a_visitor_gets_fewer_pages_and_only_the_default_summariser(own):
    check_room(planned(own()), "visitor", [])
    scan(own.folder / "scan.pdf", *["red"] * 51)
    with pytest.raises(InputError, match="at most 50 pages"):
        check_room(planned(own()), "visitor", [])
    with pytest.raises(InputError, match="cannot set Summariser"):
        check_options({"summariser": "org/other"}, [])


def test_the_command_previews_a_mode(own, cli):
    line = f"tasks --cases {own()['cases']} --documents {own.folder} --retrieval"
    assert "Its right pages are added as images" in " ".join(cli(line, "right-page").out.split())
    assert "page-images" in cli(line, "chunks").err


def test_images_alone_have_no_text_and_text_alone_has_no_pages(own):
    (own.folder / "scan.pdf").unlink()
    scan(own.folder / "a.jpg", "red")
    assert planned(own("question,answer\nQ?,a"))[0].variant.mode == "page-images"
    with pytest.raises(InputError, match=r"a\.jpg is an image.*page-images"):
        planned(own("question,answer\nQ?,a", retrieval="chunks"))
    (own.folder / "a.jpg").rename(own.folder / "a.txt").write_text("Words.")
    with pytest.raises(InputError, match="these documents are text"):
        planned(own("question,answer\nQ?,a", retrieval="page-images"))


@pytest.mark.parametrize(
    ("headers", "cells", "player", "pages"),
    [
        ("Page", "3.0", "model", []),
        ("Page number", '"3, 5-6"', "rag", ["page 3", "page 5", "page 6"]),
        ("slide,file", "2,Q3 review.pdf", "rag", ["Q3 review.pdf, page 2"]),
        ("pages", '"a 2.pdf#page=4; b.PNG"', "rag", ["a 2.pdf, page 4", "b.PNG"]),
        ("page,source", "7,the handbook", "rag", ["page 7"]),
        ("page", "https://example.com/help", "rag", []),
        ("source", "a.pdf", "rag", []),
    ],
)
def test_a_column_names_the_right_page_only_beside_documents_and_stays_metadata(
    tmp_path, headers, cells, player, pages
):
    (tmp_path / "asked.csv").write_text(f"question,answer,{headers}\nQ?,a,{cells}")
    [case] = read_file(tmp_path / "asked.csv", player=player).cases
    assert (case.pages, list(case.metadata)) == (pages, headers.split(","))


@given(st.none() | st.from_regex(r"[a-z0-9][a-z0-9 ,#-]{0,8}[a-z]\.pdf", fullmatch=True), st.integers(1, 99_999))
def test_a_page_s_name_reads_back_and_fits_that_page_alone(source, page):
    name = PageName(source and " ".join(source.split()), page)
    assert read_pages(Case(question="?", pages=str(name)).pages) == [name]
    assert [name.fits(f"folder/{name.source}", number) for number in (page, page + 1)] == [True, False]
    assert name.fits(f"other{name.source}", page) == (source is None)


@given(st.text("0123456789 ,-;.pdfage#\n", max_size=30))
def test_any_text_is_pages_or_a_plain_refusal(text):
    with contextlib.suppress(ValueError):
        assert all(name.source or name.page > 0 for name in read_pages(text))


def test_a_page_number_alone_is_not_found_in_a_text_file(tmp_path, own):
    (own.folder / "notes.md").write_text("The gate is grey.")
    run = play(tmp_path / "results", first_colour, "qa", **own("question,answer,page\nNot blue but?,red,1", k=1))
    [episode] = run.episodes()
    assert [(each.source, each.page) for each in episode.context] == [("scan.pdf", 2), ("notes.md", None)]
    assert (episode.scores["recall"], episode.scores["reciprocal_rank"], episode.failure) == (0, 0, "retrieval_miss")


def test_of_two_files_with_one_name_each_can_be_named_as_the_refusal_says(tmp_path, own):
    (own.folder / "old").mkdir()
    scan(own.folder / "old" / "scan.pdf", "lime")
    with pytest.raises(InputError, match=r"fits 2 pages; write it in full, as \./scan.pdf, page 1"):
        planned(own("question,answer,page\nQ?,red,scan.pdf#1"))
    asked = 'question,answer,page\nQ?,red,"./scan.pdf, page 1"\nR?,lime,old/scan.pdf#1'
    run = play(tmp_path / "results", first_colour, "qa", **own(asked, retrieval="right-page"))
    assert [(len(each.context), each.scores["correct"]) for each in run.episodes()] == [(1, 1), (1, 1)]


def test_a_page_that_is_cropped_to_nothing_is_named(own):
    text_pdf(own.folder / "scan.pdf", cropBox=(2000, 2000, 2100, 2100))
    with pytest.raises(InputError, match=r"scan.pdf is a broken PDF.*page 1 is cropped"):
        list_pages(Corpus.find([own.folder]))[0].image()
