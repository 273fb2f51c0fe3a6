"""Any sentence-transformers model, by its Hub id or folder."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from toolboard.errors import InputError, describe
from toolboard.llm.hub import LOADING, open_checkpoint
from toolboard.threads import on_brief_thread

_BATCH = 128


class Embedder:
    def __init__(self, name: str, report: Callable[[str], None]) -> None:
        import transformers
        from sentence_transformers import SentenceTransformer

        transformers.logging.disable_progress_bar()
        checkpoint = open_checkpoint(name, None, report)
        checkpoint.fetch_weights(report)
        self.revision = checkpoint.revision
        self._lock = threading.Lock()
        try:
            with LOADING:
                report(f"Loading {name}")
                self._model = SentenceTransformer(str(checkpoint.folder))
        except Exception as error:
            raise InputError(f"{name} could not be loaded as an embedding model ({describe(error)}).") from error

    def documents(self, texts: Sequence[str], report: Callable[[str], None]) -> Any:
        """Unit vectors, a row for each text."""
        parts = []
        for start in range(0, len(texts), _BATCH):
            report(f"Indexing: {start:,} of {len(texts):,} pieces")
            parts.append(self._model.encode_document(list(texts[start : start + _BATCH]), normalize_embeddings=True))
        return np.concatenate(parts).astype(np.float32)

    def query(self, text: str) -> Any:
        with self._lock:
            vector = on_brief_thread(lambda: self._model.encode_query([text], normalize_embeddings=True))
        return np.asarray(vector, dtype=np.float32)

    def count_truncated(self, texts: Sequence[str]) -> int:
        """How many of the texts are longer than the model reads."""
        limit = self._model.max_seq_length or 10**9
        return sum(
            len(self._model.tokenizer.tokenize(text, verbose=False)) > limit for text in texts if len(text) > limit
        )
