"""Finds the passages for a question. The index is exact, and is cached on disk by its content and its settings."""

import contextlib
import itertools
import json
import os
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from toolboard.files import cache_folder
from toolboard.rag.documents import Corpus
from toolboard.records import Case, Passage, Retrieval, fingerprint
from toolboard.threads import Report, abandonable

_INDEX_REVISION = 1
MOST_CACHE_BYTES = 1_000_000_000
"""Beside the newest index. Visitors' documents are indexed too."""


@dataclass(frozen=True)
class Retriever:
    settings: Retrieval
    search: Callable[[str], list[Passage]]
    notes: list[str]
    for_case: Callable[[Case], list[Passage]] | None = None
    """In place of a search: the pages that the case itself names."""


def open_retriever(corpus: Corpus | None, settings: Retrieval, report: Callable[[str], None]) -> Retriever:
    if corpus is None or settings.mode == "closed-book":
        return Retriever(settings, lambda question: [], [])

    def work(relay: Report) -> Retriever:
        relay("Reading the documents")
        return _open(corpus, settings, relay)

    return abandonable(work, report, cancel=None)


def _open(corpus: Corpus, settings: Retrieval, report: Report) -> Retriever:
    from toolboard.rag.chunks import whole_text

    if settings.mode == "long-context":
        blocks, notes = corpus.read(report)
        everything = [Passage(text=whole_text(block), source=block.source, page=block.page) for block in blocks]
        return Retriever(settings, lambda question: everything, [*corpus.notes, *notes])

    from toolboard.rag.embedding import Embedder

    embedder = Embedder(settings.embedder, report)
    key = [corpus.hash, settings.chunk_size, settings.chunk_overlap, settings.mode == "multi-vector", embedder.revision]
    path = cache_folder() / f"index-{fingerprint([_INDEX_REVISION, *key])}.npz"
    contents, vectors = _read_cache(path) or _write_cache(path, *_build(corpus, settings, embedder, report))
    passages, owners = [Passage(**each) for each in contents["passages"]], contents["owners"]
    nearest = vector_index(vectors)
    most_pieces = int(np.bincount(owners).max())

    def search(question: str) -> list[Passage]:
        found = dict.fromkeys(owners[piece] for piece in nearest(embedder.query(question), settings.k * most_pieces))
        return [passages[owner] for owner in list(found)[: settings.k]]

    return Retriever(settings, search, [*corpus.notes, *contents["notes"]])


def vector_index(vectors: Any) -> Callable[[Any, int], list[int]]:
    """From a query of one row to the nearest rows. perf/retrieval.py shows why it is FAISS."""
    import faiss

    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    return lambda query, count: list(index.search(query, min(count, index.ntotal))[1][0].tolist())


def _build(
    corpus: Corpus, settings: Retrieval, embedder: Any, report: Callable[[str], None]
) -> tuple[dict[str, Any], Any]:
    from toolboard.rag.chunks import cut

    blocks, notes = corpus.read(report)
    chunks = list(cut(blocks, settings))
    pieces = [piece for chunk in chunks for piece in chunk.pieces]
    if truncated := embedder.count_truncated(pieces):
        notes.append(
            f"{truncated:,} chunks are longer than the embedder reads, so only their start is searched. "
            "A smaller chunk size avoids that."
        )
    contents = {
        "passages": [chunk.passage.given() for chunk in chunks],
        "owners": [owner for owner, chunk in enumerate(chunks) for _ in chunk.pieces],
        "notes": notes,
    }
    return contents, embedder.documents(pieces, report)


def _read_cache(path: Path) -> tuple[dict[str, Any], Any] | None:
    with contextlib.suppress(Exception), np.load(path) as stored:  # a damaged index is simply made again
        return json.loads(stored["contents"].tobytes()), stored["vectors"]
    return None


def _write_cache(path: Path, contents: dict[str, Any], vectors: Any) -> tuple[dict[str, Any], Any]:
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{secrets.token_hex(4)}.npz")
        np.savez(draft, contents=np.frombuffer(json.dumps(contents).encode(), np.uint8), vectors=vectors)
        draft.replace(path)
        others = sorted(set(path.parent.glob("index-*.npz")) - {path}, key=os.path.getmtime, reverse=True)
        for other, total in zip(others, itertools.accumulate(map(os.path.getsize, others)), strict=True):
            if total > MOST_CACHE_BYTES:
                other.unlink()
    return contents, vectors
