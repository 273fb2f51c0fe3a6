"""What this machine has for Toolboard and what it lacks, each with its remedy. It names paths, so it is the owner's."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from packaging.requirements import Requirement

from toolboard.errors import InputError, describe
from toolboard.llm.presets import presets
from toolboard.store.results import Results
from toolboard.text import gigabytes

_DISK_FOR_MODELS = 10_000_000_000
"""A model of four billion parameters, in 16 bits."""
_DISK_FOR_RESULTS = 500_000_000
_FIRST_PRESET = "smollm2-360m"


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "note", "problem"]
    """A note is about something that can be done without."""
    found: str
    remedy: str | None = None


def examine(results: Results) -> Iterator[Finding]:
    from huggingface_hub import constants

    yield from device_findings()
    yield _memory()
    yield _disk("disk for models", Path(constants.HF_HUB_CACHE), _DISK_FOR_MODELS, "set HF_HOME to another folder")
    yield _disk("disk for results", results.path, _DISK_FOR_RESULTS, "set TOOLBOARD_RESULTS to another folder")
    yield _llama_server()
    yield _hub()
    yield from _extras()


def device_findings() -> list[Finding]:
    """The device, and the precision where `auto` is not the fastest."""
    try:
        from toolboard.llm.device_choice import bf16_is_faster, explain_device
    except (ImportError, OSError) as error:
        remedy = "Run `pip install --force-reinstall torch`. On Windows it also needs the Visual C++ Redistributable."
        return [Finding("device", "problem", f"torch does not load ({describe(error)}).", remedy)]
    choice = explain_device()
    findings = [Finding("device", "problem" if choice.remedy else "ok", choice.reason, choice.remedy)]
    if bf16_is_faster(choice):
        found = "This CPU has bf16 arithmetic, so bf16 should be faster than the fp32 that auto takes."
        findings.append(Finding("precision", "note", found, "Choose the precision bf16. A few replies may differ."))
    return findings


def _memory() -> Finding:
    try:
        from toolboard.llm.catalogue import catalogue
        from toolboard.llm.hardware import find_device, free_ram
    except (ImportError, OSError):
        return Finding("memory", "note", "It is not measured without torch.", "Repair torch first.")
    device, listings = find_device(), catalogue(with_downloads=False)
    on_gpu = "" if device.kind == "cpu" else f", and {gigabytes(device.free_bytes)} on the GPU"
    found = f"{gigabytes(free_ram())} of RAM is free{on_gpu}."
    if whole := [each for each in listings if each.fits not in (None, "nf4")]:
        fitting = f"{len(whole)} of {len(listings)} presets fit without quantising, up to {whole[-1].name}."
        return Finding("memory", "ok", f"{found} {fitting}")
    remedy = "Close other programs, or use a GGUF file or --endpoint."
    return Finding("memory", "problem", f"{found} No preset fits without quantising.", remedy)


def _disk(check: str, folder: Path, wanted: int, elsewhere: str) -> Finding:
    """Makes no folder: one that is not there yet is judged by the nearest above it that is."""
    try:
        nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
        free = shutil.disk_usage(nearest).free
        with tempfile.TemporaryFile(dir=nearest):
            pass
    except (OSError, StopIteration) as error:
        found = f"{folder} cannot be written ({getattr(error, 'strerror', 'there is no such drive')})."
        return Finding(check, "problem", found, f"Change its permissions, or {elsewhere}.")
    found = f"{gigabytes(free)} is free for {folder}."
    if free < wanted:
        return Finding(check, "problem", found, f"Make room for {gigabytes(wanted)}, or {elsewhere}.")
    return Finding(check, "ok", found)


def _llama_server() -> Finding:
    from toolboard.llm.gguf.server import find_program

    try:
        program = find_program()
    except InputError as error:
        found, _, remedy = str(error).rpartition("; ")
        status: Literal["note", "problem"] = "problem" if os.environ.get("TOOLBOARD_LLAMA_SERVER") else "note"
        return Finding("llama-server", status, f"{found}.", remedy[:1].upper() + remedy[1:])
    try:
        ran = subprocess.run([program, "--version"], capture_output=True, text=True, errors="replace", timeout=30)
        lines, failed = (ran.stdout + ran.stderr).strip().splitlines(), bool(ran.returncode)
    except (OSError, subprocess.TimeoutExpired) as error:
        lines, failed = [describe(error)], True
    if failed:
        found = f"{program} does not start ({lines[-1][:200] if lines else 'it gives no reason'})."
        return Finding("llama-server", "problem", found, "Install llama.cpp again, in a build for this machine.")
    version = next((line for line in lines if line.startswith("version")), "no version given")
    return Finding("llama-server", "ok", f"{program} ({version}) will run GGUF files.")


def _hub() -> Finding:
    """One look-up of a preset, as a run would make."""
    from huggingface_hub import HfApi, constants, get_token

    if constants.HF_HUB_OFFLINE:
        found = "Offline mode is on, so only what is downloaded will run."
        return Finding("hub", "note", found, "Unset HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE.")
    host = urlsplit(constants.ENDPOINT).hostname
    try:
        HfApi().model_info(presets()[_FIRST_PRESET].model, timeout=10)
    except Exception as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        found = f"{host} answers {status}" if status else f"{host} cannot be reached ({type(error).__name__})"
        remedy = (
            "Run `hf auth login` with a valid token, and check any proxy."
            if status in (401, 403)
            else "Check your network, HTTPS_PROXY and HF_ENDPOINT."
        )
        return Finding("hub", "problem", f"{found}, so only what is downloaded will run.", remedy)
    if get_token():
        return Finding("hub", "ok", f"{host} answers, and a token is set.")
    return Finding("hub", "note", f"{host} answers. No token is set.", "For gated models, run `hf auth login`.")


def _extras() -> Iterator[Finding]:
    try:
        package = metadata.distribution("toolboard")
    except metadata.PackageNotFoundError:
        found = "Toolboard runs from its source, so its extras are not known."
        yield Finding("extras", "note", found, "Run `pip install -e .` in its folder.")
        return
    requirements = [Requirement(text) for text in package.requires or ()]
    for extra in package.metadata.get_all("Provides-Extra") or ():
        yield _extra(extra, [each for each in requirements if _belongs(each, extra)])


def _belongs(requirement: Requirement, extra: str) -> bool:
    marker = requirement.marker
    return bool(marker and marker.evaluate({"extra": extra}) and not marker.evaluate({"extra": ""}))


def _extra(extra: str, requirements: list[Requirement]) -> Finding:
    found, wanted, is_unfit = [], [], False
    for each in requirements:
        try:
            version = metadata.version(each.name)
        except metadata.PackageNotFoundError:
            version = None
        fits = version is not None and each.specifier.contains(version, prereleases=True)
        if version is None:
            found.append(f"{each.name} is not installed.")
        else:
            found.append(f"{each.name} {version} is installed{'' if fits else f', and {each.specifier} is needed'}.")
        if not fits:
            wanted.append('"' + str(each).partition(";")[0] + '"')
            is_unfit |= version is not None
    if not wanted:
        return Finding(f"extra {extra}", "ok", " ".join(found))
    remedy = f"To use it, run `pip install {' '.join(wanted)}`."
    return Finding(f"extra {extra}", "problem" if is_unfit else "note", " ".join(found), remedy)
