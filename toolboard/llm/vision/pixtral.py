"""The processor of Mistral's models. transformers has one that cannot be imported without torchvision."""

from typing import Any

from transformers import ProcessorMixin


class PixtralProcessor(ProcessorMixin):  # type: ignore[misc]
    """The arguments are those that a checkpoint's processor_config.json names."""

    def __init__(
        self,
        image_processor: Any,
        tokenizer: Any,
        patch_size: int = 16,
        spatial_merge_size: int = 1,
        image_token: str = "[IMG]",
        image_break_token: str = "[IMG_BREAK]",
        image_end_token: str = "[IMG_END]",
        chat_template: str | None = None,
    ) -> None:
        super().__init__(image_processor, tokenizer, chat_template=chat_template)
        self.image_token, self.image_token_id = image_token, tokenizer.convert_tokens_to_ids(image_token)
        self._break, self._end, self._edge = image_break_token, image_end_token, patch_size * spatial_merge_size
        self.images_kwargs = {"patch_size": self._edge}

    def replace_image_token(self, image_inputs: dict[str, Any], image_idx: int, **_: Any) -> str:
        rows, columns = (int(edge) // self._edge for edge in image_inputs["image_sizes"][image_idx])
        return self._break.join([self.image_token * columns] * rows) + self._end
