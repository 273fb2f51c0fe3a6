"""The rows of a Parquet file, which is measured before it is unpacked."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toolboard.errors import InputError, describe
from toolboard.files import read_bytes
from toolboard.tasks.case_files.columns import Columns
from toolboard.tasks.case_files.images import is_image_header, with_data_urls
from toolboard.tasks.case_files.rows import MAX_CASES, MAX_CHARACTERS, Row, as_json, too_large, too_many

MAX_VALUES = 5_000_000
_BATCH = 256


def parquet_rows(path: Path, columns: Columns) -> Iterator[Row]:
    import pyarrow

    try:
        items = (item for batch in _batches(path, columns) for item in batch.to_pylist())
        yield from (Row(f"row {number}", as_json(with_data_urls(item))) for number, item in enumerate(items, 1))
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{path.name} cannot be read as Parquet ({describe(error)}).") from error


def _batches(path: Path, columns: Columns) -> Iterator[Any]:
    import pyarrow
    from pyarrow import parquet

    data = pyarrow.BufferReader(read_bytes(path))
    about = parquet.read_metadata(data)
    if about.num_rows > MAX_CASES:
        raise too_many(path.name)
    leaves = [about.schema.column(index) for index in range(about.num_columns)]
    binary = {
        leaf.path.split(".")[0]
        for leaf in leaves
        if leaf.physical_type.endswith("BYTE_ARRAY") and leaf.logical_type.type == "NONE"
    }
    binary = {name for name in binary if not is_image_header(name, columns)}
    if unread := sorted(name for name in binary if columns.role(name) != "ignore"):
        raise InputError(
            f"{path.name}: the column {unread[0]!r} holds bytes; say whether they are images or are left out "
            f"with --column images={unread[0]} or ignore={unread[0]}."
        )
    groups = map(about.row_group, range(about.num_row_groups))
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    if sum(chunk.num_values for chunk in chunks) > MAX_VALUES:
        raise too_large(path.name)
    if sum(chunk.total_uncompressed_size for chunk in chunks) > MAX_CHARACTERS:
        raise too_large(path.name)
    # A text that is stored once and repeated stays so until it has been counted. Text that is stored as the
    # difference from the one before cannot, so it is read a row at a time.
    deltas = {chunk.path_in_schema for chunk in chunks if any("BYTE_ARRAY" in each for each in chunk.encodings)}
    texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY" and leaf.path not in deltas]
    file = parquet.ParquetFile(data, metadata=about, read_dictionary=texts)
    wanted, size = [name for name in file.schema_arrow.names if name not in binary], 0
    for batch in file.iter_batches(1 if deltas else _BATCH, columns=wanted, use_threads=False):
        size += sum(map(_unpacked_size, batch.columns))
        if size > MAX_CHARACTERS:
            raise too_large(path.name)
        for name in sorted(binary):
            batch = batch.append_column(name, pyarrow.nulls(len(batch)))
        yield batch


def _unpacked_size(array: Any) -> int:
    import pyarrow
    from pyarrow import compute

    if pyarrow.types.is_dictionary(array.type):
        return compute.sum(compute.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if pyarrow.types.is_struct(array.type):
        return sum(map(_unpacked_size, array.flatten()))
    return _unpacked_size(array.values) if pyarrow.types.is_nested(array.type) else int(array.nbytes)
