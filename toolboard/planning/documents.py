"""How a run's documents reach the model: the variant, its default, and what it refuses or leaves out."""

from collections.abc import Sequence

from toolboard.errors import InputError
from toolboard.llm.presets import Preset, find_preset, remote_code_refusal
from toolboard.rag.documents import SHOW_PAGES, Corpus, some
from toolboard.rag.pages import list_pages, scans_in
from toolboard.records import Case, Mode, Retrieval, Settings
from toolboard.records.fields import SETTINGS
from toolboard.records.pages import PageName, read_pages
from toolboard.tasks.task import Task

_ADD_PAGES = "add a page column, in which every cell is empty or a page, counting from 1"
_SIZES = ("chunk_size", "chunk_overlap")
_OPTIONS: dict[Mode, tuple[str, ...]] = {
    "long-context": (),
    "closed-book": (),
    "right-page": (),
    "page-images": ("k",),
    "page-summaries": ("k", "embedder", "summariser"),
}
"""Those that make a difference, where they are not the chunks'."""


def corpus_of(task: Task, settings: Settings) -> tuple[Corpus | None, Mode]:
    """With the default mode. Image files are among the documents only where pages are shown, or nothing else is."""
    if not task.documents:
        return None, "chunks"
    corpus = Corpus.find(task.documents)
    default = task.retrieval or ("page-images" if not corpus.files or scans_in(corpus) else "chunks")
    shows_pages = Retrieval(mode=settings.retrieval or default).shows_pages
    return corpus.with_images() if shows_pages or not corpus.files else corpus, default


def variant_of(settings: Settings, default: Mode = "chunks") -> Retrieval:
    mode = settings.retrieval or default
    chosen = settings.model_dump(include=set(_OPTIONS.get(mode, (*_SIZES, "k", "embedder"))), exclude_none=True)
    variant = Retrieval(mode=mode, **chosen)
    if variant.chunk_overlap >= variant.chunk_size:
        title = SETTINGS["chunk_overlap"].title
        raise InputError(
            f"{title} is {variant.chunk_overlap}, and must be under the chunk size of {variant.chunk_size}; lower it."
        )
    return variant


def summariser_of(variant: Retrieval | None, settings: Settings) -> Preset | None:
    if not variant or variant.mode != "page-summaries":
        return None
    preset = find_preset(variant.summariser)
    if preset.needs_remote_code and not settings.trust_remote_code:
        raise remote_code_refusal(preset.model)
    return preset.model_copy(update={"with_images": True})


def check_documents(corpus: Corpus, variant: Retrieval, cases: Sequence[Case]) -> list[str]:
    """Refuses what this variant could not play, before any model is loaded. Returns what the user should know."""
    if variant.mode == "closed-book":
        return []
    if not variant.shows_pages:
        if scans := scans_in(corpus):
            raise InputError(f"{scans[0]} has no text, so it is probably scanned; {SHOW_PAGES}.")
        if images := corpus.image_files:
            raise InputError(f"{images[0]} is an image, and has no text to search; {SHOW_PAGES}.")
        fault = _misnamed_page(corpus, cases)
        return [f"{fault} Until then, its recall cannot be trusted."] if fault else []
    if not (pages := list_pages(corpus)):
        raise InputError(
            f"{variant.mode} shows the pages of PDFs and images, and these documents are text; use chunks."
        )
    if fault := _misnamed_page(corpus, cases):
        raise InputError(fault)
    unnamed = [case for case in cases if not case.pages and not case.rules.must_refuse]
    if unnamed and variant.mode == "right-page":
        raise InputError(f"right-page needs each case's page, and case {unnamed[0].id} has none; {_ADD_PAGES}.")
    notes = list(corpus.notes)
    if texts := list(corpus.without_pages().files):
        notes.append(f"Given as text beside the {len(pages):,} pages, as they have no pages to show: {some(texts)}.")
    if unnamed:
        notes.append(
            f"Recall is measured only where a case names its page, and {len(unnamed):,} of {len(cases):,} do not; "
            f"{_ADD_PAGES}."
        )
    return notes


def _misnamed_page(corpus: Corpus, cases: Sequence[Case]) -> str | None:
    """Each name must fit exactly one page."""
    names = {name: case for case in reversed(cases) for name in read_pages(case.pages)}
    pages = [(page.source, page.number) for page in list_pages(corpus, most=None)] if names else []
    pages += [(source, None) for source in corpus.without_pages().files]
    for name, case in reversed(names.items()):
        found = [page for page in pages if name.fits(*page)]
        if not found:
            return f"Case {case.id} names {name}, which the documents do not have; correct it, counting from 1."
        if len(found) > 1:
            source, number = min(found, key=lambda page: len(page[0]))
            is_ambiguous = sum(PageName(source, number).fits(*page) for page in pages) > 1
            example = PageName(f"./{source}" if is_ambiguous else source, number)
            return f"Case {case.id} names {name}, which fits {len(found):,} pages; write it in full, as {example}."
    return None
