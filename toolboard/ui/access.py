"""Who may do what. It is checked here, on the server: a hidden control stops nobody from calling its route."""

import contextlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from toolboard.errors import InputError
from toolboard.planning.quotas import MOST_IMAGE_PIXELS, TOO_MANY_IMAGES, check_options
from toolboard.records.image_files import checking_at_most


@dataclass(frozen=True)
class Access:
    mode: Literal["owner", "public", "read-only"]
    why_read_only: str = "This board is read-only."
    trusted: bool = False
    """A read-only board on loopback or behind a password is looked at by its owner, who may see every run."""

    @property
    def is_owner(self) -> bool:
        return self.mode == "owner"

    @property
    def sees_all_runs(self) -> bool:
        return self.is_owner or self.trusted

    def require_owner(self) -> None:
        self.require_running()
        if not self.is_owner:
            raise InputError("Only the owner of this app can do that.")

    def require_running(self) -> None:
        if self.mode == "read-only":
            raise InputError(self.why_read_only)

    def reading(self) -> contextlib.AbstractContextManager[None]:
        """Around the reading of cases, which comes before their run can be measured."""
        return contextlib.nullcontext() if self.is_owner else checking_at_most(MOST_IMAGE_PIXELS, TOO_MANY_IMAGES)

    def check(self, options: Mapping[str, Any], tasks: Collection[str]) -> None:
        self.require_running()
        if not self.is_owner:
            check_options(options, tasks)
