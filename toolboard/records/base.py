"""What all records share."""

import hashlib
import json
from typing import Any

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)

    def given(self) -> dict[str, Any]:
        """The fields that differ from their defaults: adding a field with a default changes no fingerprint."""
        return self.model_dump(mode="json", exclude_defaults=True)


def fingerprint(value: object) -> str:
    """A short hash of JSON data, the same on every machine."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
