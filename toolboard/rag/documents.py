"""Reads PDF, Markdown, HTML and text into blocks of prose and tables, each with its file and page."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from toolboard.errors import InputError
from toolboard.files import MAX_FILE_BYTES, read_text
from toolboard.records import fingerprint
from toolboard.text import table_row

SUFFIXES = (".pdf", ".md", ".markdown", ".html", ".htm", ".txt")
MAX_FILES = 10_000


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
    hash: str
    notes: tuple[str, ...] = ()

    @classmethod
    def find(cls, paths: Sequence[str | Path]) -> "Corpus":
        files: dict[str, Path] = {}
        skipped = []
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
                    skipped.append(name)
                elif file.stat().st_size > MAX_FILE_BYTES:
                    raise InputError(f"{name} is over the limit of {MAX_FILE_BYTES // 10**6} MB; split it.")
                elif files.setdefault(name, file) != file:
                    raise InputError(f"Two documents are called {name}; rename one.")
        if not 0 < len(files) <= MAX_FILES:
            raise InputError(
                f"Found {len(files):,} documents; give between 1 and {MAX_FILES:,} of {', '.join(SUFFIXES)}."
            )
        files = dict(sorted(files.items()))
        digest = fingerprint({name: hashlib.sha256(_content(file)).hexdigest() for name, file in files.items()})
        return cls(
            files, digest, (f"Not read, as they are of other kinds: {', '.join(skipped[:10])}.",) * bool(skipped)
        )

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
    return file.read_bytes() if file.suffix.lower() == ".pdf" else file.read_bytes().replace(b"\r\n", b"\n")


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
