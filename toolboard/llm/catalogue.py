"""The models that a user can pick from: presets, then whatever else is downloaded."""

from dataclasses import dataclass

from toolboard.llm.memory import Size, fitting_precision
from toolboard.llm.presets import presets
from toolboard.text import count_of, gigabytes


@dataclass(frozen=True)
class Listing:
    name: str
    model: str
    parameters: int | None
    downloaded: bool
    fits: str | None
    """The fastest precision that fits this machine, by a rough count; None if none does."""
    description: str = ""
    file_size: int | None = None
    """Of a GGUF model, which is listed without being read."""
    tested: bool | None = None
    """Of a preset: whether its real weights have been run through Toolboard."""

    @property
    def size(self) -> str:
        return gigabytes(self.file_size) if self.file_size else count_of(self.parameters or 0)

    @property
    def label(self) -> str:
        fit = {None: "too large", "nf4": "fits in nf4"}.get(self.fits, "fits")
        marks = {"on disk": self.downloaded, "untested": self.tested is False}
        return " · ".join([self.name, self.size, fit, *(mark for mark, applies in marks.items() if applies)])


def catalogue(with_downloads: bool = True) -> list[Listing]:
    from toolboard.llm.gguf import engine, sources
    from toolboard.llm.hardware import find_device
    from toolboard.llm.hub import downloaded_models

    device, downloaded, known = find_device(), downloaded_models(), presets()

    def fits(parameters: int, wanted: str = "auto") -> str | None:
        size = Size(parameters, unquantised=parameters // 15, cached_values=min(parameters // 10_000, 65_536))
        found = fitting_precision(size, device)
        return wanted if found and wanted == "nf4" else found

    listings = [
        Listing(
            name,
            each.model,
            each.parameters,
            each.model in downloaded,
            fits(each.parameters or 0, each.precision),
            each.description,
            tested=bool(each.tested_on),
        )
        for name, each in known.items()
    ]
    others = sorted(downloaded.keys() - {each.model for each in known.values()}) if with_downloads else []
    listings += [Listing(name, name, downloaded[name], True, fits(downloaded[name])) for name in others]
    for name, size in sources.downloaded().items() if with_downloads else ():
        fit = "GGUF" if engine.needs(size) <= engine.free_memory() else None
        listings.append(Listing(name, name, None, True, fit, file_size=size))
    return listings
