"""Finds the projector of a GGUF model: the second file, which encodes images."""

import re
from pathlib import Path

from toolboard.errors import InputError
from toolboard.llm.gguf import names, sources
from toolboard.llm.gguf.header import Header, read_header
from toolboard.llm.presets import Preset
from toolboard.llm.vision.viewing import blind
from toolboard.threads import Report

NONE_FOUND = "it has no projector", "if it is a vision model, give its mmproj file as --projector"
_PREFERRED = ("F16", "BF16", "F32", "Q8_0")


def find_projector(preset: Preset, report: Report) -> tuple[Path, Header] | None:
    """One that was not named is looked for only in a run with images, so it costs a run on text no memory."""
    name, file = preset.model, None
    if preset.projector:
        file = Path(preset.projector).expanduser()
    elif not preset.with_images:
        return None
    elif name.startswith(names.OLLAMA):
        known = names.ollama_models(names.OLLAMA_S_PROJECTOR)
        file = known.get(name) or known.get(f"{name}:latest")
    elif names.ON_THE_HUB.fullmatch(name):
        file = sources.fetch_beside(name, preset.revision, projector_among, report)
    elif found := projector_among(Path(name).name, [each.name for each in Path(name).parent.iterdir()]):
        file = Path(name).with_name(found)
    if not file:
        raise blind(Path(name).name, *NONE_FOUND)
    header = read_header([file])
    if header.architecture != "clip" or not header.metadata.get("clip.has_vision_encoder"):
        raise InputError(f"{file.name} is not a projector for images; give the model's mmproj file.")
    return file, header


def projector_among(model: str, files: list[str]) -> str | None:
    """One that is named after the model, or after none where no other model is. Another model's might load too."""
    projectors = sorted(file for file in files if file.lower().endswith(".gguf") and "mmproj" in file.lower())
    own = [file for file in projectors if _stem(file) == _stem(model)]
    if not own and len({_stem(file) for file in names.models_among(files)}) == 1:
        own = [file for file in projectors if not _stem(file)]
    ranks = {tag: rank for rank, tag in enumerate(_PREFERRED)}
    return min(own, key=lambda file: ranks.get(next(iter(names.by_tag([_as_model(file)]))), len(ranks)), default=None)


def _as_model(file: str) -> str:
    return re.sub("(?i)mmproj", "", file)


def _stem(file: str) -> str:
    """Without its folder, part and quantisation."""
    name = names.QUANTISATION.sub("", _as_model(Path(file).stem).upper())
    return re.sub(r"\d{5}-OF-\d{5}$|MODEL|[\W_]", "", name)
