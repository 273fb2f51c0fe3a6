"""Finds documents, and reads PDF, Markdown, HTML and text into blocks of prose and tables, with their pages."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from toolboard.errors import InputError
from toolboard.files import MAX_FILE_BYTES, read_bytes, read_text
from toolboard.records import fingerprint
from toolboard.text import table_row

_IMAGES = (".png", ".jpg", ".jpeg", ".webp")
_WITH_PAGES = (".pdf", *_IMAGES)
SUFFIXES = (".pdf", ".md", ".markdown", ".html", ".htm", ".txt", *_IMAGES)
MAX_FILES = 10_000
SHOW_PAGES = "set Retrieval to page-images or page-summaries, which show the model the pages themselves"


@dataclass(frozen=True)
class Block:
    """Prose, or a table: then `text` is its caption and header, and `rows` are never split."""

    source: str
    page: int | None
    text: str
    rows: tuple[str, ...] = ()


@dataclass(frozen=True)
class Corpus:
    files: dict[str, Path]
    """By the name that passages show."""
    images: dict[str, Path] = field(default_factory=dict)
    """Image files that lie among them, and are left out."""
    others: tuple[str, ...] = ()
    """Files of kinds that are never read."""

    @classmethod
    def find(cls, paths: Sequence[str | Path]) -> "Corpus":
        files: dict[str, Path] = {}
        images: dict[str, Path] = {}
        others = []
        for path in map(Path, paths):
            if not path.exists():
                raise InputError(f"There are no documents at {path}; check the path.")
            found = (
                {each.relative_to(path).as_posix(): each for each in path.rglob("*")}
                if path.is_dir()
                else {path.name: path}
            )
            for name, file in sorted(found.items()):
                if not file.is_file() or re.search(r"(^|/)(\.|__)", name):
                    continue
                if file.suffix.lower() not in SUFFIXES:
                    others.append(name)
                elif file.suffix.lower() in _IMAGES:
                    while images.setdefault(name, file) != file:  # no refusal, as a search of text never reads them
                        name = f"{path.parent.name if path.is_file() else path.name}/{name}"
                elif file.stat().st_size > MAX_FILE_BYTES:
                    raise InputError(f"{name} is over the limit of {MAX_FILE_BYTES // 10**6} MB; split it.")
                elif files.setdefault(name, file) != file:
                    raise InputError(f"Two documents are called {name}; rename one.")
        if not 0 < (count := len(files or images)) <= MAX_FILES:
            raise InputError(
                f"Found {count:,} documents; give between 1 and {MAX_FILES:,} files that end in {', '.join(SUFFIXES)}."
            )
        return cls(dict(sorted(files.items())), images, tuple(others))

    @cached_property
    def digests(self) -> dict[str, str]:
        return {name: hashlib.sha256(_content(file)).hexdigest() for name, file in self.files.items()}

    @property
    def hash(self) -> str:
        return fingerprint(self.digests)

    @property
    def notes(self) -> list[str]:
        notes = [f"Not read, as they are of other kinds: {some(self.others)}."] if self.others else []
        if self.images:
            notes.append(f"Not read, as they are images: {some(list(self.images))}. To use them, {SHOW_PAGES}.")
        return notes

    @property
    def with_pages(self) -> dict[str, Path]:
        return {name: file for name, file in self.files.items() if file.suffix.lower() in _WITH_PAGES}

    @property
    def image_files(self) -> list[str]:
        return [name for name, file in self.files.items() if file.suffix.lower() in _IMAGES]

    def with_images(self) -> "Corpus":
        return replace(self, files=dict(sorted((self.files | self.images).items())), images={})

    def without_pages(self) -> "Corpus":
        return Corpus({name: file for name, file in self.files.items() if file.suffix.lower() not in _WITH_PAGES})

    def read(self, report: Callable[[str], None]) -> tuple[list[Block], list[str]]:
        """The blocks, and notes on pages that had no text. Names every file that cannot be read."""
        blocks: list[Block] = []
        notes: list[str] = []
        faults = []
        for name, file in self.files.items():
            report(f"Reading {name}")
            try:
                if file.suffix.lower() == ".pdf":
                    from toolboard.rag.pdf import pdf_pages

                    for page, text in pdf_pages(file, name, report, notes):
                        blocks += _blocks(text, name, page)
                else:
                    text = read_text(file)
                    blocks += _blocks(_from_html(text) if ".htm" in file.suffix.lower() else text, name, None)
            except InputError as error:
                faults.append(str(error))
        if faults or not blocks:
            raise InputError(" ".join(faults[:10]) or "The documents hold no text; check the files.")
        return blocks, notes


def _content(file: Path) -> bytes:
    """Line ends are left out of a text file's hash, because a checkout on Windows may change them."""
    return read_bytes(file) if file.suffix.lower() in _WITH_PAGES else read_bytes(file).replace(b"\r\n", b"\n")


def some(names: Sequence[object]) -> str:
    return ", ".join(map(str, names[:10])) + (f" and {len(names) - 10:,} more" if names[10:] else "")


def _blocks(text: str, source: str, page: int | None) -> Iterator[Block]:
    """From Markdown, which the other formats are turned into. The line above a table is its caption."""
    caption = ""
    for index, part in enumerate(re.split(r"(?m)((?:^[ \t]*\|.*\|[ \t]*(?:\n|\Z)){2,})", text)):
        lines = [line.strip() for line in part.split("\n") if line.strip()]
        if index % 2:
            header, *rows = [line for line in lines if not re.fullmatch(r"[-|: ]+", line)] or [""]
            yield Block(source, page, f"{caption}\n{header}".strip(), tuple(rows))
        elif lines:
            caption = lines[-1][-200:]
            yield Block(source, page, part.strip())


def _from_html(html: str) -> str:
    from bs4 import BeautifulSoup

    soup = BeautifulSoup(html, "html.parser")
    for hidden in soup(["script", "style", "head", "template", "noscript"]):
        hidden.decompose()
    for string in soup.find_all(string=True):
        if type(string).__name__ == "NavigableString" and not string.find_parent("pre"):
            string.replace_with(re.sub(r"\s+", " ", str(string)))
    for table in reversed(soup("table")):
        rows = [table_row([cell.get_text(" ") for cell in row(["td", "th"])]) for row in table("tr")]
        table.replace_with("\n".join(["\n", *(each.get_text() for each in table("caption")), *rows, "\n"]))
    for element in soup(["p", "div", "li", "br", "pre", "section", "dt", "dd", "h1", "h2", "h3", "h4", "h5", "h6"]):
        element.insert_before("\n" if element.name in ("li", "br") else "\n\n")
        element.insert_after("\n")
    return re.sub(r" *\n[ \n]*\n *", "\n\n", soup.get_text())
