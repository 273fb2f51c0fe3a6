"""The three ways to name a GGUF model: FILE.gguf, OWNER/REPO:QUANT and ollama:NAME. Nothing here reads a model."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from toolboard.errors import InputError

OLLAMA = "ollama:"
ON_THE_HUB = re.compile(r"(?P<repo>\w[\w.-]*/[\w.-]+):(?P<tag>[\w./-]+)")

_PART = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)", re.IGNORECASE)
QUANTISATION = re.compile(r"(?<![A-Z0-9])(UD-)?([IT]?Q\d(_[A-Z0-9]{1,3})*|B?FP?(16|32)|MXFP4(_MOE)?)(?![A-Z0-9])")
_OLLAMA_S_WEIGHTS = "application/vnd.ollama.image.model"
OLLAMA_S_PROJECTOR = "application/vnd.ollama.image.projector"


def is_file_name(name: str) -> bool:
    return name.lower().endswith(".gguf") and not ON_THE_HUB.fullmatch(name)


def is_gguf(name: str) -> bool:
    named = is_file_name(name) or name.startswith(OLLAMA) or bool(ON_THE_HUB.fullmatch(name))
    return named and not os.path.isdir(name)  # noqa: PTH112  (which, unlike `Path`, takes any text)


def parts_of(file: str) -> list[str]:
    """A split model's files, from any of them."""
    if not (found := _PART.search(file)):
        return [file]
    return [_PART.sub(f"-{number:05d}-of-{found[2]}", file) for number in range(1, int(found[2]) + 1)] or [file]


def models_among(files: Iterable[str]) -> list[str]:
    """The first part of each. A vision projector or an importance matrix is a GGUF file too, but no model."""
    wanted = (file for file in files if file.lower().endswith(".gguf") and not re.search("mmproj|imatrix\\.", file))
    return sorted({parts_of(file)[0] for file in wanted})


def by_tag(files: Iterable[str]) -> dict[str, str]:
    """A repo's models by the quantisation in their names, or by their whole names where that is not enough."""
    tags = {}
    for file in models_among(files):
        found = list(QUANTISATION.finditer(file.upper()))
        tags[file] = found[-1][0] if found else file
    return {tag if list(tags.values()).count(tag) == 1 else file: file for file, tag in tags.items()}


def in_folder(folder: Path) -> list[str]:
    return models_among(str(path) for path in folder.glob("*"))


def holds_checkpoint(files: Iterable[str]) -> bool:
    """Many a repo of GGUF files has a config.json too, so it is the weights that tell."""
    return any(file.endswith((".safetensors", ".bin")) for file in files)


def choice_needed(source: str, models: list[str]) -> InputError:
    return InputError(f"{source} holds GGUF models; choose among {', '.join(models)}.")


def ollama_models(layer: str = _OLLAMA_S_WEIGHTS) -> dict[str, Path]:
    """The weights, or another layer, of each model in Ollama's store, by `ollama:NAME:TAG`."""
    homes = [Path.home(), Path("/usr/share/ollama")]  # the second is the Linux service's
    chosen = os.environ.get("OLLAMA_MODELS")
    found: dict[str, Path] = {}
    for store in [Path(chosen)] if chosen else [home / ".ollama" / "models" for home in homes]:
        try:
            manifests = sorted(store.glob("manifests/*/*/*/*"))
        except OSError:
            continue
        for manifest in manifests:
            if weights := _weights_in(manifest, store, layer):
                owner, model, tag = manifest.parts[-3:]
                found.setdefault(f"{OLLAMA}{owner}/{model}:{tag}".replace(":library/", ":"), weights)
    return found


def _weights_in(manifest: Path, store: Path, wanted: str) -> Path | None:
    """None too for a model with an adapter, whose weights alone would be another model."""
    try:
        layers = {layer["mediaType"]: layer["digest"] for layer in json.loads(manifest.read_bytes())["layers"]}
        blob: Path = store / "blobs" / layers[wanted].replace(":", "-")
        return blob if blob.is_file() and "application/vnd.ollama.image.adapter" not in layers else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None
