"""How documents reach the model: passages before the question, or a search tool. Also the worked examples of both."""

from collections.abc import Callable, Sequence

from toolboard.llm.chat import Message
from toolboard.rag.retriever import Retriever
from toolboard.records import Case, Mode, Passage, PlayedCall, Retrieval
from toolboard.records.pages import read_pages
from toolboard.text import mentions

_RULE = 'Give the answer alone, in a few words. If the documents do not say, answer "I don\'t know."'
INSTRUCTIONS: dict[Mode, str] = {
    "agentic": f"Search the documents, and answer from what you find. {_RULE}",
    "closed-book": 'Give the answer alone, in a few words. If you do not know it, answer "I don\'t know."',
}

_FOR_PAGES = "Answer the question from the pages that come with it. Give the answer alone, in a few words."

# Invented, and from no task's documents, so that they serve a user's own as well.
_EXAMPLES = (
    (
        "Who designed the Marrow Bridge?",
        "Edda Voss",
        "The Marrow Bridge was designed by Edda Voss. The Tull Bridge, by Ian Crake, is older.",
    ),
    (
        "Who founded the Alder bakery?",
        "I don't know.",
        "The Alder bakery is known for its rye loaves, and opens early.",
    ),
    (
        "How many seats does the Blue Hall have?",
        "340",
        "| Hall | Seats | Exits |\n| Red Hall | 120 | 2 |\n| Blue Hall | 340 | 4 |",
    ),
)


def instructions_for(mode: Mode) -> str:
    if Retrieval(mode=mode).shows_pages:
        return f'{_FOR_PAGES} If the pages do not say, answer "I don\'t know."'
    return INSTRUCTIONS.get(mode, f"Answer from the documents that come with the question. {_RULE}")


def examples_for(mode: Mode) -> list[tuple[str, list[PlayedCall], str]]:
    """Each as a question, calls and an answer."""
    examples: list[tuple[str, list[PlayedCall], str]] = []
    for question, answer, text in () if mode == "closed-book" or Retrieval(mode=mode).shows_pages else _EXAMPLES:
        passages = [Passage(text=text, source="example.md")]
        search = PlayedCall(name="search", arguments={"query": question}, observation=show(passages))
        examples.append(
            (question, [search], answer) if mode == "agentic" else (with_passages(question, passages), [], answer)
        )
    return examples


def opening(case: Case, variant: Retrieval | None) -> list[Message]:
    """With a closed book, it has no images either."""
    if variant and variant.mode == "closed-book":
        return [{key: value for key, value in turn.items() if key != "images"} for turn in case.conversation]
    return list(case.conversation)


def with_found(turn: Message, passages: Sequence[Passage]) -> Message:
    """Pages come before the turn's own images, and passages of text before its question."""
    pages = [each.image for each in passages if each.image]
    content = with_passages(turn["content"], [each for each in passages if not each.image])
    return {**turn, "content": content, **({"images": [*pages, *turn.get("images", ())]} if pages else {})}


def with_passages(question: str, passages: Sequence[Passage]) -> str:
    """The question comes last, so that episodes with the same documents share their prompt up to it."""
    return f"Documents:\n\n{show(passages)}\n\nQuestion: {question}" if passages else question


def show(passages: Sequence[Passage]) -> str:
    return "\n\n".join(f"[{each.source}{f', page {each.page}' if each.page else ''}]\n{each.text}" for each in passages)


def marked(passages: Sequence[Passage], case: Case) -> list[Passage]:
    quotes = case.evidence or ([case.reference_text] if case.reference is not None else [])
    names = read_pages(case.pages)

    def holds_answer(passage: Passage) -> bool:
        if passage.image:
            return any(name.fits(passage.source, passage.page) for name in names)
        return any(mentions(passage.text, quote) for quote in quotes)

    return [each.model_copy(update={"holds_answer": holds_answer(each)}) for each in passages]


class Reading:
    """The passages that one episode has been shown. The mark on the one with the answer never reaches the model."""

    def __init__(self, retriever: Retriever, case: Case, on_context: Callable[[list[Passage]], None]) -> None:
        self.passages: list[Passage] = []
        self._retriever, self._case, self._on_context = retriever, case, on_context

    def retrieve(self, query: str) -> list[Passage]:
        for_case = self._retriever.for_case
        found = marked(for_case(self._case) if for_case else self._retriever.search(query), self._case)
        self.passages = list(dict.fromkeys([*self.passages, *found]))
        self._on_context(self.passages)
        return found

    def search(self, query: str) -> str:
        """Search the documents for passages about something."""
        return show(self.retrieve(query))
