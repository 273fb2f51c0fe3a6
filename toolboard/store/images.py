"""A run's own copy of each image that its cases, calls and passages hold: one file for each content."""

from pathlib import Path
from typing import Any

from toolboard.files import write_whole
from toolboard.records.images import images_in

FOLDER = "images"


def keep_images(run: Path, records: Any) -> None:
    """Before the records themselves are written, so that none is ever without its file."""
    for image in images_in(records):
        if not (run / FOLDER / image.file_name).exists():
            keep_file(run, image.file_name, image.content())


def keep_file(run: Path, name: str, content: bytes) -> None:
    (run / FOLDER).mkdir(exist_ok=True)
    write_whole(run / FOLDER / name, content)
