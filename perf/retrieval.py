"""The vector index at 50,000 chunks, and indexing at 100 and 1,000 pages: `python -m perf.retrieval`."""

import os
import random
import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from huggingface_hub import constants
from langchain_core.embeddings import FakeEmbeddings
from langchain_core.vectorstores import InMemoryVectorStore
from reportlab.pdfgen.canvas import Canvas

from toolboard.llm.hardware import release_memory
from toolboard.rag.documents import Corpus
from toolboard.rag.retriever import open_retriever, vector_index
from toolboard.records import Retrieval

WORDS = "the pump valve opens when pressure in a tank rises above its limit and closes after ten minutes"


def cost(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float, float]:
    """The result, the seconds, and the most megabytes that it added."""
    release_memory()
    samples, done = [psutil.Process().memory_info().rss], threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            samples.append(psutil.Process().memory_info().rss)

    threading.Thread(target=watch).start()
    start, result = time.perf_counter(), work(*arguments)
    done.set()
    return result, time.perf_counter() - start, (max(*samples, psutil.Process().memory_info().rss) - samples[0]) / 1e6


def langchain_index(vectors: Any) -> Callable[[Any, int], list[int]]:
    store = InMemoryVectorStore(FakeEmbeddings(size=1))
    store.store = {
        str(row): {"id": str(row), "vector": vector, "text": "", "metadata": {}}
        for row, vector in enumerate(vectors.tolist())
    }
    return lambda query, count: [int(each.id or 0) for each in store.similarity_search_by_vector(query[0], count)]


def compare_indexes() -> None:
    vectors = np.random.default_rng(0).standard_normal((50_000, 384), dtype=np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    vector_index(vectors[:1])  # so that importing is not counted
    first = None
    for name, build in (("FAISS", vector_index), ("InMemoryVectorStore", langchain_index)):
        search, _, megabytes = cost(build, vectors)
        found, times, _ = zip(*(cost(search, vectors[row : row + 1], 3) for row in range(5)), strict=True)
        first = first or (statistics.median(times), megabytes, found)
        print(
            f"{name}: {statistics.median(times) * 1000:.0f} ms a query ({statistics.median(times) / first[0]:.0f} ×), "
            f"{megabytes:.0f} MB ({megabytes / first[1]:.0f} ×), the same results: {found == first[2]}",
            flush=True,
        )


def write_pdf(path: Path, pages: int) -> Corpus:
    rng, canvas = random.Random(pages), Canvas(str(path))
    for _ in range(pages):
        for line in range(20):
            canvas.drawString(60, 760 - 14 * line, " ".join(rng.choices(WORDS.split(), k=14)) + ".")
        canvas.showPage()
    canvas.save()
    return Corpus.find([path])


def compare_sizes(folder: Path) -> None:
    os.environ |= {"HF_HOME": constants.HF_HOME, "XDG_CACHE_HOME": str(folder)}  # an empty cache of indexes
    _, small, large = (
        cost(open_retriever, write_pdf(folder / "manual.pdf", pages), Retrieval(), lambda message: None)[1:]
        for pages in (1, 100, 1000)  # the first loads the libraries
    )
    print(
        f"Indexing 100 to 1,000 pages: {small[0]:.0f} to {large[0]:.0f} s ({large[0] / small[0]:.1f} ×), "
        f"{small[1]:.0f} to {large[1]:.0f} MB ({large[1] / small[1]:.1f} ×)"
    )


if __name__ == "__main__":
    compare_indexes()
    with tempfile.TemporaryDirectory() as scratch:
        compare_sizes(Path(scratch))
