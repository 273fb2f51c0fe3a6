"""The columns that hold images, and which turn of a case each image goes with."""

import base64
import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import PIL.Image

from toolboard.errors import InputError
from toolboard.records import Image
from toolboard.records.image_files import SUFFIXES, looks_like_one
from toolboard.records.image_marks import as_url, marked
from toolboard.records.messages import listed
from toolboard.tasks.case_files.chats import SLOT
from toolboard.tasks.case_files.columns import Columns, bare, squeeze
from toolboard.tasks.case_files.conventions import Player
from toolboard.tasks.case_files.draft import Draft
from toolboard.tasks.case_files.lists import parsed
from toolboard.tasks.case_files.rows import MAX_DEPTH, Row, Table

MOST_IMAGES = 100
"""Of one case."""
NO_TEXT = "See the image."
"""Asked where there is nothing but an image, as of a receipt to extract from."""

_HEADER = re.compile(r"(input)?(image|img|picture|photo|screenshot)s?(path|file|filename|name|url|base64)?s?\d*")
_SUFFIX = r"\.(?:png|jpe?g|jfif|webp|gif|bmp|tiff?|heic|heif|avif|svg)"
_TAG = re.compile(r"<image>\n?")
_NO_FILES = (
    "The column {!r} names no image file, so no image is shown. Give each one's path there: a picture that is pasted "
    "into a sheet is not read."
)
_PLAIN_DATA = "No image in the column {!r} can be read from here, so its cells are kept as text."
_LINKS = "The column {!r} holds URLs. None is fetched or given to your target; download the images, and give paths."
_UNUSED = "The column {0!r} names image files, and they are not shown; show them with --column images={0}."


@dataclass(frozen=True)
class ImageColumns:
    headers: list[str]
    warnings: list[str]
    tried: dict[str, Image]
    """By their source, those that were read to learn whether a column holds images."""

    def without(self, row: Row) -> Row:
        if not self.headers:
            return row
        cells, roles = ({key: each[key] for key in each if key not in self.headers} for each in (row.cells, row.roles))
        return replace(row, cells=cells, roles=roles)

    def images_of(self, row: Row, columns: Columns) -> list[Image]:
        images: list[Image] = []
        for header in self.headers:
            try:
                sources = _limited(_sources(row.cells.get(header)))
                images += (self.tried.pop(each) if each in self.tried else Image.of(each) for each in sources)
            except InputError as error:
                if columns.name_for(header):
                    raise
                raise InputError(f"{error} Or leave the column out with --column ignore={header}.") from error
        return images


def is_image_header(header: str, columns: Columns) -> bool:
    if columns.name_for(header):
        return columns.role(header) == "images"
    is_output = header.startswith("outputs.")
    return bool(_HEADER.fullmatch(squeeze(bare(header)))) and not is_output and "images" not in columns.named.values()


def image_columns(table: Table, headers: list[str], columns: Columns, player: Player, fields: Any) -> ImageColumns:
    """A header is not enough: `image` may name a container. `fields` are those of the schema to extract into."""
    found, warnings, tried = [], [], dict[str, Image]()
    free = [header for header in headers if squeeze(bare(header)) not in map(squeeze, fields)]
    for header in (header for header in headers if is_image_header(header, columns)):
        sources = [each for row in table.rows for each in _sources(row.cells.get(header))]
        if columns.name_for(header):
            found.append(header)
        elif header not in free:
            continue
        elif not any(re.search(rf"(?i)^data:[^,\s]*,|^https?://|{_SUFFIX}$", each) for each in sources):
            warnings += [_NO_FILES.format(header)] if squeeze(bare(header)) in ("image", "images") else []
        elif _needs_no_image(header, table, player) and not _read_one(sources, into=tried):
            warnings.append(_PLAIN_DATA.format(header))
        elif player == "target" and all(re.match(r"(?i)https?://", each) for each in sources):
            warnings.append(_LINKS.format(header))
        else:
            found.append(header)
    if not found and player != "log":
        unknown = (each for each in free if not (columns.role(each) or is_image_header(each, columns)))
        warnings += [_UNUSED.format(each) for each in unknown if _names_images(each, table)]
    return ImageColumns(found, warnings, tried)


def _needs_no_image(header: str, table: Table, player: Player) -> bool:
    """A log is shown nothing. A target gets a LangSmith example's inputs as they are, and may find the file itself."""
    is_input = any(isinstance(own := row.kept.get("inputs"), dict) and bare(header) in own for row in table.rows)
    return player == "log" or (player == "target" and is_input)


def _read_one(sources: list[str], into: dict[str, Image]) -> bool:
    """Whether any can be read."""
    for source in sources:
        with contextlib.suppress(InputError):
            into[source] = Image.of(source)
            return True
    return False


def _names_images(header: str, table: Table) -> bool:
    cells = [row.cells[header] for row in table.rows if row.cells.get(header)]
    named = (isinstance(cell, str) and cell.lower().endswith(SUFFIXES) for cell in cells)
    return bool(cells) and all(named) and not header.startswith("outputs.")


def attach(draft: Draft, images: list[Image], is_extraction: bool) -> None:
    """Each goes where the text has `<image>` or an empty image part for it, or else with the question."""
    fields = draft.fields
    turns = [turn for role in ("history", "messages") for turn in fields.get(role, ())]
    for turn in turns if images else ():
        if turn["role"] in ("user", "tool") and isinstance(turn["content"], str):
            turn["content"], tags = _TAG.subn("", turn["content"])
            turn["images"] = turn.get("images") or [SLOT] * tags
    slots = sum(turn.get("images", []).count(SLOT) for turn in turns)
    if slots and slots != len(images):
        raise ValueError(f"its messages have places for {slots} images, and its columns give {len(images)}")
    waiting = iter(images)
    for turn in (turn for turn in turns if turn.get("images")):
        turn["images"] = [next(waiting) if each == SLOT else Image.of(each) for each in _limited(turn["images"])]
        if turn["role"] == "user":
            turn["content"] = (turn["content"] or "").strip() or NO_TEXT
    if images and isinstance(fields.get("question"), str):
        fields["question"] = _TAG.sub("", fields["question"]).strip() or NO_TEXT
    # Every input of a LangSmith example is shown, so no question can have been overlooked there.
    needs_no_question = is_extraction or isinstance(draft.rest.get("inputs"), dict)
    if images and needs_no_question and not draft.headers.keys() & {"question", "messages", "variable", "turns"}:
        fields["question"], draft.headers["question"] = NO_TEXT, []
    if rest := list(waiting):
        fields["images"] = rest
    if shown := _limited([*rest, *(image for turn in turns for image in turn.get("images", ()))]):
        draft.rest.update(marked(draft.rest, shown))


def with_data_urls(value: Any, depth: int = 0) -> Any:
    """A row from Python or Parquet, with each image in it as text, as JSON would hold it."""
    if isinstance(value, Image | PIL.Image.Image):
        value = Image.of(value).content()
    if isinstance(value, bytes) and looks_like_one(value):
        return f"data:;base64,{base64.b64encode(value).decode()}"
    if depth <= MAX_DEPTH and isinstance(value, Mapping):
        if isinstance(content := value.get("bytes"), bytes):  # as Hugging Face's datasets have one, whatever its format
            return {**value, "bytes": f"data:;base64,{base64.b64encode(content).decode()}"}
        return {key: with_data_urls(each, depth + 1) for key, each in value.items()}
    is_list = depth <= MAX_DEPTH and isinstance(value, list | tuple)
    return [with_data_urls(each, depth + 1) for each in value] if is_list else value


def _sources(cell: Any) -> list[str]:
    """The paths and data URLs in a cell."""
    sources = []
    for each in listed(parsed(cell)):
        if isinstance(each, dict):
            each = next(
                (each[key] for key in ("bytes", "path", "url", "src") if each.get(key)),
                each if any(each.values()) else "",
            )
        text = "" if each is None else as_url(str(each).strip())
        between = r"[\s|;,](?=data:)" if text.startswith("data:") else rf"(?i)({_SUFFIX})\s*+[,;]|[\n|]"
        sources += re.sub(between, lambda found: "".join(found.groups("")) + "\0\0", text).split("\0\0")
    return [each.strip().strip('"') for each in sources if each.strip()]


def _limited(images: list[Any]) -> list[Any]:
    if len(images) > MOST_IMAGES:
        raise ValueError(f"it has more than the limit of {MOST_IMAGES} images")
    return images
