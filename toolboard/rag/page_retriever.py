"""Finds whole pages, which the model is shown as images. Text files have no pages, and are searched as chunks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from toolboard.llm.chat import ChatModel
from toolboard.rag import cache
from toolboard.rag.documents import Corpus
from toolboard.rag.embedding import Embedder
from toolboard.rag.joint import JointVectors
from toolboard.rag.pages import Page, list_pages
from toolboard.rag.retriever import Retriever, open_retriever, vector_index
from toolboard.rag.summaries import summaries_of
from toolboard.records import Case, Passage, Retrieval
from toolboard.records.pages import read_pages
from toolboard.threads import Report, abandonable

_PAGES_KEPT = 64
"""Drawn, in memory."""


def open_pages(
    corpus: Corpus, settings: Retrieval, questions: Sequence[str], writer: ChatModel | None, report: Report
) -> Retriever:
    """`questions` are those that it will be asked, as far as they are known. `writer` writes the summaries."""
    found = abandonable(lambda relay: _open(corpus, settings, questions, writer, relay), report, cancel=None)
    if not (texts := corpus.without_pages()).files:
        return found
    if found.for_case is None:
        chunks = open_retriever(texts, Retrieval(k=settings.k, embedder=settings.embedder), report)
        return replace(found, search=lambda asked: found.search(asked) + chunks.search(asked), notes=chunks.notes)
    whole, pages_for = open_retriever(texts, Retrieval(mode="long-context"), report).search(""), found.for_case

    def for_case(case: Case) -> list[Passage]:
        names = read_pages(case.pages)
        return pages_for(case) + [each for each in whole if any(name.fits(each.source, None) for name in names)]

    return replace(found, for_case=for_case)


def _open(
    corpus: Corpus, settings: Retrieval, questions: Sequence[str], writer: ChatModel | None, report: Report
) -> Retriever:
    report("Reading the documents")
    pages, shown = list_pages(corpus), lru_cache(_PAGES_KEPT)(Page.passage)

    def for_case(case: Case) -> list[Passage]:
        return [shown(page) for name in read_pages(case.pages) for page in pages if name.fits(page.source, page.number)]

    if settings.mode == "right-page":
        return Retriever(settings, lambda question: [], [], for_case)
    cache.prune()
    ids = []
    for page in pages:
        report(f"Reading {page.name}")
        ids.append(page.content_id())
    query: Callable[[str], Any]
    if writer:
        from toolboard.rag.chunks import title_of  # whose splitter a read-only board does without

        summaries, embedder = summaries_of(pages, ids, writer, report), Embedder(settings.embedder, report)
        texts = [f"{title_of(page.source)}: {summary}" for page, summary in zip(pages, summaries, strict=True)]
        vectors, query = embedder.documents(texts, report), embedder.query
    else:
        joint = JointVectors()
        vectors, query = joint.prepare(pages, ids, questions, report), joint.query
    nearest = vector_index(vectors)
    return Retriever(settings, lambda asked: [shown(pages[row]) for row in nearest(query(asked), settings.k)], [])
