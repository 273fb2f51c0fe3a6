"""Embeds text with any sentence-transformers model, by its Hub id or folder; and pages with their questions."""

import string
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from toolboard.errors import InputError, describe
from toolboard.llm.hub import LOADING, open_checkpoint
from toolboard.threads import on_brief_thread

_BATCH = 128
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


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


class JointEmbedder:
    """SigLIP, which puts pictures and texts into one space. Each method gives unit vectors, a row for each item."""

    NAME, REVISION = "google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"

    def __init__(self, report: Callable[[str], None]) -> None:
        import transformers

        transformers.logging.disable_progress_bar()
        checkpoint = open_checkpoint(self.NAME, self.REVISION, report)
        checkpoint.fetch_weights(report)
        folder = checkpoint.folder
        with LOADING:
            report(f"Loading {self.NAME}")
            self._model = transformers.SiglipModel.from_pretrained(folder).eval()
            self._processor = transformers.SiglipImageProcessorPil.from_pretrained(folder)
            # Its own tokenizer class needs sentencepiece. This file holds the same pieces.
            self._tokenizer = transformers.PreTrainedTokenizerFast(
                tokenizer_file=str(folder / "tokenizer.json"), pad_token="</s>"
            )

    def images(self, pictures: Sequence[Any]) -> Any:
        return self._unit(self._model.get_image_features, self._processor(images=pictures, return_tensors="pt"))

    def texts(self, texts: Sequence[str]) -> Any:
        """It was trained on lower-case text with no punctuation, padded to 64 tokens. It reads no further."""
        plain = [" ".join(text.lower().translate(_NO_PUNCTUATION).split()) for text in texts]
        tokens = self._tokenizer(plain, padding="max_length", max_length=64, truncation=True, return_tensors="pt")
        return self._unit(self._model.get_text_features, {"input_ids": tokens["input_ids"]})

    def _unit(self, features: Callable[..., Any], inputs: Any) -> Any:
        import torch

        with torch.inference_mode():
            return torch.nn.functional.normalize(features(**inputs).pooler_output.float()).numpy()
