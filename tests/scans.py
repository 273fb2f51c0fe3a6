"""Scans whose pages are plain colours, and embedders that know a page and a text by their colour."""

import numpy as np
import PIL.Image

from tests.pictures import COLOURS, colour_of, colours_in
from toolboard.rag.embedding import JointEmbedder


def scan(path, *colours):
    first, *rest = (PIL.Image.new("RGB", (60, 20), colour) for colour in colours)
    first.save(path, **({"save_all": True, "append_images": rest} if path.suffix == ".pdf" else {}))
    return path


def first_colour(messages):
    """A script that answers with the colour of the first page that it was shown."""
    return f"{(colours_in(messages) or ['nothing'])[0]} paint"


def embed_by_colour(tmp_path, monkeypatch):
    """With an empty cache. Returns a list, which gets the colour of each page that is embedded."""
    embedded = []

    def vectors(texts):
        return np.array([[colour in text for colour in COLOURS] for text in texts], np.float32)

    class Joint(JointEmbedder):
        def __init__(self, report):
            pass

        def images(self, pictures):
            embedded.extend(map(colour_of, pictures))
            return vectors(map(colour_of, pictures))

        def texts(self, texts):
            return vectors(texts)

    class Text:
        revision = "by colour"

        def __init__(self, name, report):
            self.documents, self.query = lambda texts, report: vectors(texts), lambda text: vectors([text])
            self.count_truncated = lambda texts: 0

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr("toolboard.rag.joint.JointEmbedder", Joint)
    for module in ("embedding", "page_retriever"):
        monkeypatch.setattr(f"toolboard.rag.{module}.Embedder", Text)
    return embedded
