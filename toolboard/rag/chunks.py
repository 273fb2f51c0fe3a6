"""Cuts blocks into the passages that are retrieved, and into the pieces by which they are found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from langchain_text_splitters import RecursiveCharacterTextSplitter

from toolboard.rag.documents import Block
from toolboard.records import Passage, Retrieval

PIECE_SIZE = 160
_BREAKS = ["\n#", "\n\n", "\n", ". ", " ", ""]


@dataclass(frozen=True)
class Chunk:
    passage: Passage
    pieces: list[str]
    """The texts to embed. A match on any of them retrieves the passage."""


def cut(blocks: Sequence[Block], settings: Retrieval) -> Iterator[Chunk]:
    splitter, small = _splitter(settings.chunk_size, settings.chunk_overlap), _splitter(PIECE_SIZE, 0)
    for block in blocks:
        title = title_of(block.source)
        if block.rows:
            parts = [
                (whole_text(block, rows), _table_pieces(block, rows))
                for rows in _row_groups(block, settings.chunk_size)
            ]
        else:
            parts = [
                (text.strip(". \n") if text.startswith(".") else text, []) for text in splitter.split_text(block.text)
            ]
        for text, pieces in parts:
            keys = (pieces or small.split_text(text)) if settings.mode == "multi-vector" else [text]
            yield Chunk(Passage(text=text, source=block.source, page=block.page), [f"{title}: {key}" for key in keys])


def title_of(source: str) -> str:
    """A file's name often says what its pages leave unsaid, such as the year."""
    return PurePosixPath(source).stem.replace("-", " ").replace("_", " ")


def whole_text(block: Block, rows: Sequence[str] | None = None) -> str:
    return "\n".join([block.text, *(block.rows if rows is None else rows)])


def _splitter(size: int, overlap: int) -> RecursiveCharacterTextSplitter:
    return RecursiveCharacterTextSplitter(_BREAKS, chunk_size=size, chunk_overlap=overlap)


def _row_groups(table: Block, size: int) -> Iterator[list[str]]:
    """Whole rows, to go under a copy of the header. A row that is longer than a chunk is still kept whole."""
    group: list[str] = []
    for row in table.rows:
        if group and len(whole_text(table, [*group, row])) > size:
            yield group
            group = []
        group.append(row)
    yield group


def _table_pieces(table: Block, rows: list[str]) -> list[str]:
    """A summary, made of the caption, the header and the rows' labels; and each row under the header."""
    labels = ", ".join(row.strip("| ").split("|")[0].strip() for row in rows)
    return [f"{table.text}\nRows: {labels}", *(whole_text(table, [row]) for row in rows)]
