"""The pages of PDFs, and image files, as pictures. Through PDFium, which only one thread may use at a time."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pypdfium2

from toolboard.errors import InputError, describe
from toolboard.rag import cache
from toolboard.rag.documents import Corpus
from toolboard.records import Passage
from toolboard.records.images import Image
from toolboard.records.pages import PageName

MOST_PAGES = 2000
"""In all the documents together. Each one goes through a vision model."""
_SCALE, _LEAST_EDGE, _MOST_EDGE = 2, 1024, 2048
"""A page is drawn at 144 dots an inch, as long as its longer edge then has between so many pixels."""
_PDFIUM = threading.Lock()


@dataclass(frozen=True)
class Page:
    source: str
    number: int | None
    """None for an image file."""
    file: Path
    digest: str
    """Of that file."""

    @property
    def name(self) -> str:
        return str(PageName(self.source, self.number))

    def image(self) -> Image:
        if self.number is None:
            return Image.of(self.file, self.source)
        with _opened(self.file, self.source) as pdf:
            pdf.init_forms()  # or what was typed into a form is not drawn
            page = pdf[self.number - 1]
            if not (edge := max(page.get_size())):
                raise ValueError(f"page {self.number} is cropped to nothing")
            drawn = page.render(min(max(_SCALE * edge, _LEAST_EDGE), _MOST_EDGE) / edge).to_pil().copy()
        return Image.of(drawn, self.name)

    def passage(self) -> Passage:
        """It has no text, as the model is shown none."""
        return Passage(text="", source=self.source, page=self.number, image=self.image())

    def content_id(self) -> str:
        """Of its picture, so that the other pages of an edited file are still known. It is drawn only once for this."""
        key = "id", self.digest, self.number, str(pypdfium2.PDFIUM_INFO), _SCALE, _LEAST_EDGE, _MOST_EDGE
        return (cache.recall(*key) or cache.keep(self.image().id.encode(), *key)).decode()


def list_pages(corpus: Corpus, most: int | None = MOST_PAGES) -> list[Page]:
    """Draws none of them. Names every file that cannot be read."""
    pages: list[Page] = []
    faults = []
    for name, file in corpus.with_pages.items():
        try:
            numbers = _numbers(file, name)
        except InputError as error:
            faults.append(str(error))
            continue
        if most and len(pages) + len(numbers) > most:
            raise InputError(
                f"The documents have over {most:,} pages, the most that can be shown as images; use fewer."
            )
        pages += [Page(name, number, file, corpus.digests[name]) for number in numbers]
    if faults:
        raise InputError(" ".join(faults[:10]))
    return pages


def scans_in(corpus: Corpus) -> list[str]:
    """The PDFs that have no text at all. One that cannot be opened is refused when it is read."""
    scans = []
    for name, file in corpus.with_pages.items():
        if file.suffix.lower() == ".pdf":
            with contextlib.suppress(InputError), _opened(file, name) as pdf:
                if not any(page.get_textpage().get_text_range().strip() for page in pdf):
                    scans.append(name)
    return scans


def _numbers(file: Path, name: str) -> range | list[None]:
    if file.suffix.lower() != ".pdf":
        Image.of(file, name)
        return [None]
    with _opened(file, name) as pdf:
        return range(1, len(pdf) + 1)


@contextlib.contextmanager
def _opened(file: Path, name: str) -> Iterator[pypdfium2.PdfDocument]:
    """Closing it closes its pages too, so nothing of PDFium's is left for another thread to collect."""
    with _PDFIUM:
        try:
            with contextlib.closing(pypdfium2.PdfDocument(file)) as pdf:
                yield pdf
        except (pypdfium2.PdfiumError, OSError, ValueError) as error:
            if "password" in str(error).lower():
                raise InputError(f"{name} is encrypted; save a copy with no password.") from error
            raise InputError(f"{name} is a broken PDF ({describe(error)[:80]}); export it again.") from error
