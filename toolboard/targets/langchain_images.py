"""Images in LangChain's messages, both ways, and a check that an agent passes them on to its model."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages

from toolboard.errors import InputError, ToolboardError
from toolboard.llm.chat import Message
from toolboard.records.images import Image

_LOST = (
    "The agent did not pass the image {name} on to its model. An agent that takes `messages`, as LangGraph's do, gets "
    "images in them; any other gets them as `images`. See docs/models.md."
)


class AgentImages:
    """One episode's."""

    def __init__(self) -> None:
        self._by_url: dict[str, Image] = {}
        self._unseen: dict[Image, None] = {}
        self._passed_over = False
        """Whether the model has been asked since an image was handed to the agent, and without it."""

    def blocks(self, images: Sequence[Image], text: str = "") -> list[str | dict[Any, Any]]:
        """A message's content, in the form that every LangChain model takes."""
        urls = [image.data_url() for image in images]
        self._by_url = dict(zip(urls, images, strict=True)) | self._by_url
        self._unseen |= dict.fromkeys(self._by_url[url] for url in urls)
        shown: list[str | dict[Any, Any]] = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        return [*shown, {"type": "text", "text": text}] if text else shown

    def messages(self, turns: Sequence[Any]) -> list[BaseMessage]:
        """Those that are LangChain's already stay as they are."""
        return convert_to_messages([self._with_blocks(turn) if isinstance(turn, dict) else turn for turn in turns])

    def found_in(self, message: BaseMessage) -> list[Image]:
        """Ours, and any that the agent added itself. Raises `InputError` for one that is only named."""
        blocks = [] if isinstance(message.content, str) else message.content_blocks
        return [self._read(dict(block)) for block in blocks if block["type"] == "image" or _is_image_file(block)]

    def note_request(self, messages: Sequence[Message]) -> None:
        for image in (image for turn in messages for image in turn.get("images", ())):
            self._unseen.pop(image, None)
        self._passed_over = bool(self._unseen)

    def check(self) -> None:
        """An answer without the image says nothing of the model, so it is not scored."""
        if self._passed_over:
            lost = next(iter(self._unseen))
            raise ToolboardError(_LOST.format(name=lost.name or lost.id))

    def _with_blocks(self, turn: Message) -> Message:
        plain = {key: value for key, value in turn.items() if key != "images"}
        return {**plain, "content": self.blocks(turn["images"], turn["content"])} if turn.get("images") else plain

    def _read(self, block: dict[str, Any]) -> Image:
        url = f"data:{block.get('mime_type')};base64,{block['base64']}" if block.get("base64") else block.get("url", "")
        if not url.startswith("data:"):
            raise InputError("The agent gave its model an image by a URL or an id; none is fetched, so send its data.")
        return self._by_url.get(url) or Image.of(url)


def _is_image_file(block: Any) -> bool:
    return bool(block["type"] == "file" and str(block.get("mime_type")).startswith("image/"))
