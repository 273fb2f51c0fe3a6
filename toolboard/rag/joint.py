"""Finds pages by a joint embedding of images and text.

The questions are embedded before the run, and every vector is cached. So the embedder is not in memory while the
entrant's is measured, and a second entrant does not load it at all.
"""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from toolboard.rag import cache
from toolboard.rag.embedding import JointEmbedder
from toolboard.rag.pages import Page
from toolboard.threads import Report, on_brief_thread

_BATCH = 8


class JointVectors:
    def __init__(self) -> None:
        self._embedder: JointEmbedder | None = None
        self._known: dict[tuple[str, str], bytes | None] = {}
        self._lock = threading.Lock()

    def prepare(self, pages: Sequence[Page], ids: Sequence[str], questions: Sequence[str], report: Report) -> Any:
        """A row for each page. `ids` are of their pictures."""
        by_id = dict(zip(ids, pages, strict=True))

        def embed(embedder: JointEmbedder, batch: list[str]) -> Any:
            return embedder.images([by_id[each].image().pixels() for each in batch])

        vectors = self._vectors("pages", ids, embed, report)
        self._vectors("questions", questions, JointEmbedder.texts, report)
        self._embedder = None
        return vectors

    def query(self, text: str) -> Any:
        """A user's later turn is not known beforehand, and loads the embedder again."""
        with self._lock:
            return on_brief_thread(lambda: self._vectors("questions", [text], JointEmbedder.texts, lambda _: None))

    def _vectors(
        self, kind: str, items: Sequence[str], embed: Callable[[JointEmbedder, list[str]], Any], report: Report
    ) -> Any:
        key, known = ("vector", JointEmbedder.NAME, JointEmbedder.REVISION, kind), self._known
        known |= {(kind, item): cache.recall(*key, item) for item in items if (kind, item) not in known}
        missing = [item for item in dict.fromkeys(items) if not known[kind, item]]
        for start in range(0, len(missing), _BATCH):
            self._embedder = self._embedder or JointEmbedder(report)
            report(f"Indexing: {start:,} of {len(missing):,} {kind}")
            batch = missing[start : start + _BATCH]
            for item, vector in zip(batch, embed(self._embedder, batch), strict=True):
                known[kind, item] = cache.keep(vector.astype("<f4").tobytes(), *key, item)
        return np.array([np.frombuffer(known[kind, item] or b"", "<f4") for item in items], np.float32)
