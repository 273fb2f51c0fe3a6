"""What a visitor to a public app may ask for. Whatever is not known to be harmless is refused."""

import contextlib
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from toolboard.errors import InputError
from toolboard.llm.presets import presets
from toolboard.planning.grading import Rescoring
from toolboard.planning.plan import Plan
from toolboard.planning.settings import several
from toolboard.rag.pages import list_pages
from toolboard.records.fields import SETTINGS, Setting
from toolboard.records.image_files import pixel_count
from toolboard.records.images import images_in
from toolboard.store.run import Run
from toolboard.usercode.references import Reference

MOST_JOBS = 12
MOST_JOBS_EACH = 4
MOST_EPISODES = 200
MOST_PAGES = 50
"""That are shown as images, as each goes through a vision model."""
MOST_UPLOAD_BYTES = 5_000_000
MOST_QUESTION_CHARACTERS = 4000
MOST_CASE_CHARACTERS = 5_000_000
"""Of a run, which stores its cases unpacked."""
MOST_KEPT_BYTES = 1_000_000_000
"""Of all visitors' runs on the listed tasks."""
MOST_IMAGES = 400
MOST_IMAGE_BYTES = 50_000_000
MOST_IMAGE_PIXELS = 400_000_000
TOO_MANY_IMAGES = (
    f"A visitor's cases may have at most {MOST_IMAGES} images, with {MOST_IMAGE_BYTES // 10**6} MB and "
    f"{MOST_IMAGE_PIXELS // 10**6} million pixels in all."
)


def check_options(options: Mapping[str, Any], tasks: Collection[str]) -> None:
    """The paths of cases, documents and a schema must have come from the app's upload route."""
    given = {name: several(value) for name, value in options.items() if value not in (None, "", [])}
    for name, values in given.items():
        _check_values(SETTINGS[name], values)
    open_models = [name for name, preset in presets().items() if not (preset.endpoint or preset.needs_remote_code)]
    if any(model not in open_models for model in given.get("model", []) + given.get("judge", [])):
        raise InputError("Visitors can run only the preset models.")
    if any(task not in tasks for task in given.get("task", ())):
        raise InputError("Visitors can run only the tasks that are listed.")
    if any(not str(each).endswith(".json") or Reference.parse(each).name for each in given.get("output_schema", ())):
        raise InputError("Visitors can give a schema only as a .json file.")
    runs = math.prod(len(values) for name, values in given.items() if not SETTINGS[name].is_list)
    if runs > MOST_JOBS_EACH or len(given.get("criteria", ())) > MOST_JOBS_EACH:
        raise InputError(
            f"Visitors can queue at most {MOST_JOBS_EACH} runs at a time, and give at most {MOST_JOBS_EACH} criteria."
        )


def check_room(plans: Sequence[Plan | Rescoring], visitor: str, waiting: Sequence[str | None]) -> None:
    """`waiting` are the owners of the jobs that have not ended."""
    owners = [*waiting, *[visitor] * len(plans)]
    if any(len(plan.cases.cases) * plan.settings.trials > MOST_EPISODES for plan in plans):
        raise InputError(f"A visitor's run may have at most {MOST_EPISODES} episodes.")
    if any(sum(len(case.model_dump_json()) for case in plan.cases.cases) > MOST_CASE_CHARACTERS for plan in plans):
        raise InputError(f"The cases of a visitor's run may have at most {MOST_CASE_CHARACTERS:,} characters in all.")
    for plan in (plan for plan in plans if isinstance(plan, Plan) and plan.settings.documents):
        if plan.corpus and plan.variant and plan.variant.shows_pages and len(list_pages(plan.corpus)) > MOST_PAGES:
            raise InputError(f"A visitor's documents may have at most {MOST_PAGES} pages that are shown as images.")
    if not all(map(_images_fit, plans)):
        raise InputError(TOO_MANY_IMAGES)
    if len(owners) > MOST_JOBS or owners.count(visitor) > MOST_JOBS_EACH:
        raise InputError("The queue is full; wait for a run to end.")


def check_disk(runs: Iterable[Run]) -> None:
    """Whether another visitor's run may be kept beside `runs`."""
    kept = 0
    for file in (file for run in runs if run.info.by_visitor for file in run.folder.path.rglob("*")):
        with contextlib.suppress(OSError):  # a draft is renamed when it is whole
            kept += file.stat().st_size
    if kept > MOST_KEPT_BYTES:
        raise InputError("The room for visitors' runs is full until the owner deletes some; your own cases still run.")


def _images_fit(plan: Plan | Rescoring) -> bool:
    """An image counts each time that it is shown."""
    images = list(images_in([plan.cases.cases, isinstance(plan, Plan) and plan.examples and plan.examples.cases]))
    contents = {image.id: image for image in images}
    if len(images) > MOST_IMAGES or sum(image.size for image in contents.values()) > MOST_IMAGE_BYTES:
        return False
    pixels = {key: pixel_count(image.content()) for key, image in contents.items()}
    return sum(pixels[image.id] for image in images) <= MOST_IMAGE_PIXELS


def _check_values(setting: Setting, values: list[Any]) -> None:
    label, most = setting.option.label, setting.option.visitors
    if most is False:
        raise InputError(f"Visitors cannot set {label}.")
    if most is True:
        return
    if setting.kind is str and sum(len(str(text)) for text in values) > most:
        raise InputError(f"For visitors, {label} may have at most {most:,} characters.")
    if setting.kind is not str and any(not isinstance(value, int | float) or value > most for value in values):
        raise InputError(f"For visitors, {label} is at most {most}.")
