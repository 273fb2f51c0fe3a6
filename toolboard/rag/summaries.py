"""What a vision model writes of each page, for a text index to find the page by.

The writer sees every page in the same way, whoever the entrant is, so all entrants of a variant get the same pages.
"""

from collections.abc import Sequence
from threading import Event

from toolboard.errors import InputError
from toolboard.llm.chat import ChatModel, Request, check_sight
from toolboard.llm.vision.viewing import Viewing
from toolboard.rag import cache
from toolboard.rag.pages import Page
from toolboard.threads import Report, side_by_side

PROMPT = "Describe this page for a search index: its title, its subject, and the names in it."
MOST_TOKENS = 96
_VIEWING = Viewing(tiles="off")


def summaries_of(pages: Sequence[Page], ids: Sequence[str], writer: ChatModel, report: Report) -> list[str]:
    """`ids` are of their pictures. Each summary is kept as soon as it is written, so Stop loses none."""
    info, cancel = writer.info, Event()
    key = ["summary", info.name, info.revision, info.endpoint, info.precision, info.quantisation]
    key += [PROMPT, str(MOST_TOKENS), repr(_VIEWING)]
    known = {each: cache.recall(*key, each) for each in ids}
    missing = {each: page for each, page in zip(ids, pages, strict=True) if known[each] is None}

    def write(each: str) -> None:
        asked = {"role": "user", "content": PROMPT, "images": [missing[each].image()]}
        reply = writer.chat(Request([asked], max_tokens=MOST_TOKENS, thinking=0, cancel=cancel, viewing=_VIEWING))
        if reply.finish == "context_full":
            raise InputError(
                f"{missing[each].name} does not fit the context of {info.name}; choose another summariser."
            )
        known[each] = cache.keep(reply.text.strip().encode(errors="replace"), *key, each)

    if missing:
        check_sight(writer, _VIEWING)
        writer.prepare(uses_tools=False)
        report(f"Summarising: 0 of {len(missing):,} pages")
        try:
            for done, _ in enumerate(side_by_side(write, missing, min(info.concurrency, 8), cancel), 1):
                report(f"Summarising: {done:,} of {len(missing):,} pages")
        finally:
            cancel.set()
    return [(known[each] or b"").decode() for each in ids]
