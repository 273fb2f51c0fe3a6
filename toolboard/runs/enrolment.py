"""A queued run is a stored run: it has a folder before anything is loaded, so no Stop or crash can make it vanish."""

import shutil
from dataclasses import replace
from datetime import UTC, datetime

from toolboard.planning.plan import Plan
from toolboard.store.folder import RunFolder
from toolboard.store.results import Results

_KEPT_FROM_THE_PLAN = {"settings", "task_version", "former_version", "material", "examples", "scorer"}


def enrol(plan: Plan, results: Results) -> RunFolder:
    if plan.folder is None:
        return RunFolder.create(plan.results or results.path, plan.describe(), plan.cases.cases)
    if not plan.extends:
        return plan.folder
    folder = _copy(plan.folder, results) if results.find(plan.folder.id).is_reference else plan.folder
    with folder.locked():
        stored = folder.stored_cases()
        cases = replace(plan.cases, cases=[*stored, *plan.cases.cases[len(stored) :]])
        described = replace(plan, cases=cases).describe()
        folder.write_cases(cases.cases)
        names = {*_KEPT_FROM_THE_PLAN, "cases_hash", "case_count", "awaits_grading"}
        folder.update_info(**{name: getattr(described, name) for name in names})
    return folder


def _copy(reference: RunFolder, results: Results) -> RunFolder:
    """A reference run cannot be changed, so it goes on as one of the user's own."""
    info = reference.info().model_copy(update={"created": datetime.now(UTC)})
    folder = RunFolder.create(results.path, info, reference.stored_cases())
    shutil.copyfile(reference.path / "episodes.jsonl", folder.path / "episodes.jsonl")
    if reference.images.is_dir():
        shutil.copytree(reference.images, folder.images, dirs_exist_ok=True, copy_function=shutil.copyfile)
    return folder
