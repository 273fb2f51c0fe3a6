"""One run on another machine: what is sent there, and what comes back."""

import os
import tempfile
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from toolboard.errors import InputError, ToolboardError, describe
from toolboard.llm.holder import ModelHolder
from toolboard.llm.presets import Preset
from toolboard.planning.entrants import AgentPlan, pinned_preset, plan_entrant
from toolboard.planning.plan import Plan
from toolboard.planning.resuming import subject_again
from toolboard.planning.settings import several
from toolboard.records import Case, Entrant, Episode, Image, RunInfo, Settings, Timing
from toolboard.records.images import images_in
from toolboard.runs.choosing import decided
from toolboard.runs.jobs import Job
from toolboard.runs.playing import describe_run, play_all, prepare
from toolboard.runs.progress import Key, Live
from toolboard.store.folder import RunFolder
from toolboard.store.images import FOLDER, keep_file
from toolboard.tasks.registry import registry
from toolboard.tasks.selection import CaseSet
from toolboard.usercode.imports import modules_of
from toolboard.usercode.references import Reference, in_code

_FILE_SETTINGS = ("task", "agent", "output_schema", "documents", "examples")


@dataclass(frozen=True)
class Order:
    settings: Settings
    """Its paths are relative to wherever `files` are unpacked."""
    files: dict[str, bytes]
    preset: Preset
    cases: CaseSet
    task_version: str
    waiting: list[Key]
    no_examples_of: Collection[str] | None
    user: Preset | None
    prompt_revision: int
    images: dict[str, bytes]
    """The files of the cases' images, by name."""
    earlier: Sequence[RunInfo] = ()
    """Runs whose choice of strategy it may keep."""

    @classmethod
    def of(cls, plan: Plan, waiting: list[Key], entrant: Entrant | None, stored: Sequence[Case] = ()) -> "Order":
        """`stored` are the run's own copies of its cases."""
        files: dict[str, bytes] = {}
        named = images_in([plan.task.cases, plan.task.examples, plan.examples and plan.examples.cases])
        beside = {Path(os.path.normpath(image.path)) for image in named if image.path}

        def pack(reference: str) -> str:
            """A file goes with the user's modules that it imports and the images below it, and a folder goes whole."""
            if in_code(reference):
                raise InputError("A task or an agent that was made in code cannot go to a cluster; put it in a file.")
            found, place = Reference.parse(reference), f"{len(files)}/"
            path = found.path
            own = (each for each in (path.rglob("*") if path.is_dir() else [path]) if each.is_file())
            sent = {each.relative_to(path.parent).as_posix(): each for each in own}
            for module, file in (modules_of(path) if path.suffix == ".py" else {}).items():
                sent[module.replace(".", "/") + ("/__init__.py" if file.name == "__init__.py" else ".py")] = file
            sent |= {
                each.relative_to(path.parent).as_posix(): each for each in beside if each.is_relative_to(path.parent)
            }
            files.update({place + name: file.read_bytes() for name, file in sent.items()})
            return str(Reference(Path(place, path.name), found.name))

        preset = pinned_preset(plan.settings, entrant) if entrant else plan.preset
        assert preset
        settings = _moved(plan.settings, pack)
        version, revision = plan.subject.version, plan.describe().entrant.prompt_revision
        reading = plan.cases.reading and replace(plan.cases.reading, cases=[])
        cases = replace(plan.cases, cases=stored or plan.cases.cases, reading=reading)
        images = {image.file_name: image.content() for image in images_in(cases.cases)}
        return cls(settings, files, preset, cases, version, waiting, plan.no_examples_of, plan.user, revision, images)


@dataclass(frozen=True)
class Update:
    message: str = ""
    info: RunInfo | None = None
    live: dict[Key, Live] = field(default_factory=dict)
    tokens: int = 0
    episodes: list[Episode | Timing] = field(default_factory=list)
    """Those that ended since the last update."""
    peak_memory: int | None = None
    done: bool = False
    error: ToolboardError | None = None
    images: dict[str, bytes] = field(default_factory=dict)
    """The files of those that the run's folder may not have yet, by name."""

    def unpack(self, folder: RunFolder) -> None:
        for name, content in self.images.items():
            keep_file(folder.path, name, content)
        for image in _images_of(self.live, self.episodes):
            image.move_to(folder.images / image.file_name)


def _images_of(live: dict[Key, Live], episodes: list[Episode | Timing]) -> Iterator[Image]:
    return images_in([[vars(each) for each in live.values()], episodes])


class Worker:
    def __init__(self) -> None:
        self._job: Job | None = None
        self._info: RunInfo | None = None
        self._episodes: list[Episode | Timing] = []
        self._peak: int | None = None
        self._done = False
        self._error: ToolboardError | None = None
        self._folder = tempfile.TemporaryDirectory()

    def start(self, order: Order) -> None:
        threading.Thread(target=self._work, args=[order], daemon=True).start()

    def poll(self) -> Update:
        # In this order, so that an update which says it is done has every episode, and none comes before the info.
        done, error, info, job = self._done, self._error, self._info, self._job
        if job is None or info is None:
            return Update(job.message if job else "Starting a worker", error=error)
        episodes = [self._episodes.pop(0) for _ in range(len(self._episodes))]
        live = dict(job.progress.live)
        images = self._not_yet_sent(_images_of(live, episodes))
        return Update("", info, live, job.progress.tokens, episodes, self._peak, done, error, images)

    def _not_yet_sent(self, images: Iterable[Image]) -> dict[str, bytes]:
        """Each is put on the disk here, so that its record no longer takes its file along in every update."""
        root, files = Path(self._folder.name), {}
        for image in images:
            if not (copy := root / FOLDER / image.file_name).exists():
                files[image.file_name] = image.content()
                keep_file(root, image.file_name, files[image.file_name])
            image.move_to(copy)
        return files

    def _work(self, order: Order) -> None:
        try:
            root = Path(self._folder.name)
            for name, content in order.files.items():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_bytes(content)
            for name, content in order.images.items():
                keep_file(root, name, content)
            for image in images_in(order.cases.cases):
                image.move_to(root / FOLDER / image.file_name)
            settings = _moved(order.settings, lambda reference: str(root / reference))
            subject = subject_again(settings, None, order.task_version)
            entrant = plan_entrant(settings, preset=order.preset, schema=subject.task.schema)
            assert isinstance(entrant, AgentPlan)
            entrant = replace(entrant, began_with=order.prompt_revision)
            plan = Plan(settings, subject, order.cases, entrant, no_examples_of=order.no_examples_of, user=order.user)
            job = self._job = Job(plan)
            job.progress.cells = dict.fromkeys(order.waiting, "waiting")
            plan = decided(job, plan, models := ModelHolder(), order.earlier)
            player = prepare(job, plan, models)
            self._info = describe_run(job, plan, player)
            for episode in play_all(job, plan, player):
                self._peak = player.target.peak_memory()
                if isinstance(episode, Episode):
                    job.progress.record(episode)
                self._episodes.append(episode)
        except Exception as error:
            self._error = (InputError if isinstance(error, InputError) else ToolboardError)(describe(error))
        self._done = True


def _moved(settings: Settings, move: Callable[[str], str]) -> Settings:
    paths = {
        key: several(getattr(settings, key)) for key in _FILE_SETTINGS if key != "task" or settings.task not in registry
    }
    moved = {key: tuple(map(move, values)) for key, values in paths.items() if values}
    return settings.model_copy(
        update={key: values if key == "documents" else values[0] for key, values in moved.items()}
    )
