"""What a GGUF file says about itself. `gguf.GGUFReader` is too slow over a large vocabulary to be used here."""

import math
import mmap
import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gguf.constants import GGML_QUANT_SIZES, GGUFValueType, LlamaFileType

from toolboard.errors import InputError

_FORMATS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_FILE_TYPES = {each.value: each.name.partition("_")[2] for each in LlamaFileType if each.name != "GUESSED"}


@dataclass(frozen=True)
class Header:
    metadata: dict[str, Any]
    parameters: int
    size: int
    """Bytes on disk."""

    @property
    def architecture(self) -> str:
        return str(self.metadata.get("general.architecture", "unknown"))

    @property
    def name(self) -> str:
        """Never the file's own name, which anyone can change."""
        name = "-".join(str(self.metadata.get("general.name", "")).split())
        # The converter names a model after its folder, which in the Hub's cache is a commit.
        if not name or re.fullmatch(r"[0-9a-f]{40}", name, re.IGNORECASE):
            name = f"{self.architecture}-{self.metadata.get('general.size_label', 'gguf')}"
        return name[:80]

    @property
    def quantisation(self) -> str:
        return _FILE_TYPES.get(self.metadata.get("general.file_type", -1), "GGUF")

    @property
    def context(self) -> int:
        return int(self._own("context_length") or 4096)

    @property
    def bytes_per_token(self) -> int:
        """Of the cache of keys and values. Too high for a model with a sliding window."""
        heads, layers = self._own("attention.head_count") or 1, self._own("block_count") or 0
        width = (self._own("embedding_length") or 0) // (max(heads) if isinstance(heads, list) else heads)
        shared = self._own("attention.head_count_kv") or heads
        both = (self._own("attention.key_length") or width) + (self._own("attention.value_length") or width)
        return int(2 * both * (sum(shared) if isinstance(shared, list) else shared * layers))

    def _own(self, key: str) -> Any:
        return self.metadata.get(f"{self.architecture}.{key}")


def read_header(parts: Sequence[Path]) -> Header:
    """Raises `InputError` unless every part is a whole GGUF file."""
    headers = [_read_part(part) for part in parts]
    if (wanted := headers[0].metadata.get("split.count") or 1) != len(parts):
        raise InputError(f"{parts[0].name} is one of {wanted} parts; keep the names that they were split with.")
    return Header(headers[0].metadata, sum(each.parameters for each in headers), sum(each.size for each in headers))


def _read_part(path: Path) -> Header:
    try:
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise InputError(f"{path.name} is not a GGUF file; it may be a web page or a Git LFS pointer.")
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                metadata, parameters, needed = _Reader(data).header()
                size = len(data)
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}); check the path.") from error
    except (struct.error, LookupError, ValueError, ArithmeticError, TypeError, RecursionError) as error:
        raise InputError(f"{path.name} is cut short or damaged in its header; download it again.") from error
    if size < needed:
        raise InputError(f"{path.name} is cut short, with {size:,} of {needed:,} bytes; download it again.")
    return Header(metadata, parameters, size)


class _Reader:
    def __init__(self, data: mmap.mmap) -> None:
        self._data, self._position = data, 4

    def header(self) -> tuple[dict[str, Any], int, int]:
        """The metadata, the number of parameters, and where the last tensor ends."""
        version, tensors, entries = self._unpack("IQQ")
        if version not in (2, 3):
            raise ValueError(f"version {version}")
        metadata = {self._text(): self._value(*self._unpack("I")) for _ in range(entries)}
        parameters = end = 0
        for _ in range(tensors):
            self._text()
            *shape, kind, offset = self._unpack(f"{self._unpack('I')[0]}QIQ")
            block, block_bytes = GGML_QUANT_SIZES.get(kind, (1, 0))  # a newer type is left to the server
            parameters += math.prod(shape)
            end = max(end, offset + math.prod(shape) // block * block_bytes)
        padding = -self._position % metadata.get("general.alignment", 32) if tensors else 0
        return metadata, parameters, self._position + padding + end

    def _value(self, kind: int) -> Any:
        if kind == GGUFValueType.STRING:
            return self._text()
        if kind != GGUFValueType.ARRAY:
            return self._unpack(_FORMATS[kind])[0]
        kind, count = self._unpack("IQ")
        if kind in _FORMATS:
            return list(self._unpack(f"{count}{_FORMATS[kind]}"))
        return [self._value(kind) for _ in range(count)]

    def _text(self) -> str:
        start = self._position + 8
        self._position = start + struct.unpack_from("<Q", self._data, self._position)[0]
        return self._data[start : self._position].decode(errors="replace")

    def _unpack(self, form: str) -> tuple[Any, ...]:
        values = struct.unpack_from(f"<{form}", self._data, self._position)
        self._position += struct.calcsize(f"<{form}")
        return values
