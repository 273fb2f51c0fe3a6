"""Writes the folder of a Hugging Face Space, and uploads it."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

import toolboard
from toolboard.analysis.query import Query
from toolboard.errors import InputError, ToolboardError, describe
from toolboard.files import builtin_folder, read_text, write_output
from toolboard.sharing.export import export
from toolboard.sharing.opening import VIEW, opening_view
from toolboard.sharing.redaction import copy_run, has_own_cases
from toolboard.store.run import Run

Kind = Literal["static", "read-only", "runnable"]

PUBLISHED = "published.txt"
"""In a results folder: the ids of runs on the owner's own cases that visitors may see."""

# What showing results needs. Pydantic is left to Gradio, whose Space builds cap it.
_READ_ONLY = (
    "chardet",
    "filelock",
    "gradio",
    "jsonschema",
    "langchain-core",
    "numpy",
    "pillow",
    "plotly",
    "pypdfium2",
    "rapidfuzz",
    "regex",
    "rich",
    "scipy",
    "typer",
)
_APP = '''"""The entry point of this Space."""

from toolboard.cli import main

main({arguments!r})
'''


@dataclass(frozen=True)
class Space:
    name: str
    kind: Kind
    private: bool = False
    hardware: str | None = None
    bucket: str | None = None
    dataset: str | None = None
    query: Query = Query()  # noqa: RUF009
    """What its leaderboard opens with."""

    def __post_init__(self) -> None:
        for name in filter(None, (self.name, self.bucket, self.dataset)):
            if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name, re.ASCII):
                raise InputError(f"{name!r} is not a name on the Hub; write it as OWNER/NAME.")
        if self.kind != "runnable" and (self.hardware or self.bucket or self.dataset):
            raise InputError("--hardware, --bucket and --dataset are for a Space that runs models; add --runnable.")
        if self.bucket and self.dataset:
            raise InputError("Results are kept in a bucket or in a dataset; choose one.")
        if self.hardware:
            from huggingface_hub import SpaceHardware

            if self.hardware.startswith("zero"):
                raise InputError(ZERO_GPU)
            if self.hardware not in set(SpaceHardware):
                raise InputError(f"There is no hardware called {self.hardware!r}; see `hf spaces hardware`.")


ZERO_GPU = (
    "ZeroGPU lends a GPU only for the length of one visitor's request, and runs go on in the background; "
    "use a Space with a CPU or a dedicated GPU."
)


def choose_runs(runs: Sequence[Run], ids: Sequence[str], include_own: bool) -> tuple[list[Run], int]:
    """The runs to publish, and how many are held back because they hold the user's own cases."""
    if unknown := set(ids) - {run.id for run in runs}:
        raise InputError(f"There is no run {unknown.pop()!r}; a run's id is the name of its folder.")
    chosen = [run for run in runs if (run.id in ids if ids else include_own or not has_own_cases(run))]
    return chosen, 0 if ids else len(runs) - len(chosen)


def write_space(space: Space, runs: Sequence[Run], folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder; choose a new one.")
    if not runs and space.kind != "runnable":
        raise InputError("There are no runs to publish; runs on your own cases need --include-own.")
    if space.kind == "static":
        export(runs, "html", folder / "index.html", space.query)
    else:
        _write_app(space, runs, folder)
    (folder / "README.md").write_text(_readme(space), encoding="utf-8")


def _write_app(space: Space, runs: Sequence[Run], folder: Path) -> None:
    view = opening_view(runs, space.query)
    caches = shutil.ignore_patterns("__pycache__", "builtin", ".*")
    shutil.copytree(Path(toolboard.__file__).parent, folder / "toolboard", ignore=caches)
    for name in ("benchmarks", "models"):
        shutil.copytree(builtin_folder(name), folder / "toolboard" / "builtin" / name, ignore=caches)
    for run in runs:
        copy_run(run, folder / "results" / ("reference" if run.is_reference else ""))
    if space.query.given():
        write_output(folder / "results" / VIEW, view)
    if own := [f"{run.id}\n" for run in runs if has_own_cases(run)]:
        (folder / "results" / PUBLISHED).write_text("".join(own), encoding="utf-8")
    arguments = ["ui", *(["--read-only"] if space.kind == "read-only" else [])]
    if space.bucket or space.dataset:
        arguments += ["--mirror", "/data" if space.bucket else f"dataset:{space.dataset}"]
    (folder / "app.py").write_text(_APP.format(arguments=arguments), encoding="utf-8")
    (folder / "requirements.txt").write_text(
        "".join(f"{line}\n" for line in _requirements(space.kind)), encoding="utf-8"
    )


def published_ids(results: Path) -> list[str]:
    path = results / PUBLISHED
    return read_text(path).splitlines() if path.is_file() else []


def refuse_if_public(name: str, kind: Literal["space", "dataset", "bucket"]) -> None:
    """The Hub ignores `private` for something that exists already."""
    from huggingface_hub import HfApi, errors

    try:
        found = HfApi().bucket_info(name) if kind == "bucket" else HfApi().repo_info(name, repo_type=kind)
    except (errors.RepositoryNotFoundError, errors.BucketNotFoundError):
        return
    if found.private is False:
        raise InputError(
            f"The {kind} {name} exists and is public, so nothing was uploaded; "
            "make it private in its settings on the Hub, or choose another name."
        )


def publish_space(space: Space, runs: Sequence[Run]) -> str:
    """Returns its address."""
    from huggingface_hub import HfApi, SpaceHardware, Volume

    api = HfApi()
    with tempfile.TemporaryDirectory() as folder:
        write_space(space, runs, Path(folder))
        try:
            if space.private:
                refuse_if_public(space.name, "space")
            if space.dataset:
                refuse_if_public(space.dataset, "dataset")
            if space.bucket:
                refuse_if_public(space.bucket, "bucket")
            sdk = "static" if space.kind == "static" else "gradio"
            url = api.create_repo(
                space.name, repo_type="space", space_sdk=sdk, private=space.private or None, exist_ok=True
            )
            if space.hardware:
                api.request_space_hardware(space.name, SpaceHardware(space.hardware))
            if space.bucket:
                api.create_bucket(space.bucket, private=True, exist_ok=True)
                api.set_space_volumes(space.name, [Volume(type="bucket", source=space.bucket, mount_path="/data")])
            if space.dataset:
                api.create_repo(space.dataset, repo_type="dataset", private=True, exist_ok=True)
            # What an earlier publication held and this one does not must not stay behind.
            api.upload_folder(
                repo_id=space.name,
                repo_type="space",
                folder_path=folder,
                delete_patterns=["results/**", "toolboard/**"],
            )
        except InputError:
            raise
        except Exception as error:
            raise _explain(error) from error
    return str(url)


def _explain(error: Any) -> ToolboardError:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status == 402:
        return ToolboardError("The Hub says that this Space needs a paid plan; `toolboard publish static` is free.")
    if status in (401, 403):
        return ToolboardError("The Hub refused; run `hf auth login` with a token that may write under that owner.")
    return ToolboardError(f"The Space could not be published ({describe(error)}); check your network, and try again.")


def _readme(space: Space) -> str:
    sdk = "sdk: static\napp_file: index.html"
    if space.kind != "static":
        sdk = f'sdk: gradio\nsdk_version: {metadata.version("gradio")}\npython_version: "3.12"\napp_file: app.py'
    return (
        f'---\ntitle: "{space.name.partition("/")[2]}"\nemoji: 🧰\ncolorFrom: blue\ncolorTo: gray\n{sdk}\n'
        "short_description: Which local model should run your agent?\n---\n\nA leaderboard made with Toolboard.\n"
    )


def _requirements(kind: Kind) -> list[str]:
    """At the versions that made these results. None refers to the repository, which is not there yet at install."""
    needed = [re.split(r"[^\w-]", line)[0] for line in metadata.requires("toolboard") or () if "extra" not in line]
    names = _READ_ONLY if kind == "read-only" else [name for name in needed if name != "pydantic"]
    return [f"{name}=={metadata.version(name).partition('+')[0]}" for name in names]
