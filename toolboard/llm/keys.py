"""Which key a server gets. A key goes to the host that it is for, and to another only when that one demands a key."""

import logging
import os
import threading
from urllib.parse import urlsplit

from toolboard.errors import InputError
from toolboard.llm.presets import Preset

SHARED, JUDGE, OPENAI = "TOOLBOARD_API_KEY", "TOOLBOARD_JUDGE_API_KEY", "OPENAI_API_KEY"


def as_judge(judge: Preset, key_env: str | None, entrant_endpoint: str | None) -> Preset:
    """The preset, with the judge's own key if there is one. Otherwise it only borrows a key of another server's."""
    if not judge.endpoint:
        return judge
    own = key_env or judge.api_key_env or (JUDGE if os.environ.get(JUDGE) else None)
    elsewhere = entrant_endpoint is not None and not same_server(entrant_endpoint, judge.endpoint)
    return judge.model_copy(update={"api_key_env": own, "borrows_key": elsewhere})


def as_user(user: Preset, key_env: str | None, entrant_endpoint: str | None) -> Preset:
    """The same for the model that plays the user, which never gets the judge's key."""
    return as_judge(user, None, entrant_endpoint).model_copy(update={"api_key_env": key_env or user.api_key_env})


def same_server(first: str, second: str) -> bool:
    def origin(url: str) -> tuple[str, str | None, int]:
        parts = urlsplit(url.strip())
        return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)

    try:
        return origin(first) == origin(second)
    except ValueError:
        return False


def is_openai(url: str) -> bool:
    return same_server(url, "https://api.openai.com") or same_server(url, os.environ.get("OPENAI_BASE_URL", ""))


def _account_headers() -> set[tuple[str, str]]:
    lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    lines.append(f"OpenAI-Organization: {os.environ.get('OPENAI_ORG_ID', '')}")
    lines.append(f"OpenAI-Project: {os.environ.get('OPENAI_PROJECT_ID', '')}")
    return {(name.strip().lower(), value.strip()) for name, _, value in (line.partition(":") for line in lines)}


class Keys:
    """One server's. `current` is the key to send now."""

    def __init__(self, url: str, own: str | None = None, borrows: bool = False) -> None:
        self._url, self._host = url, urlsplit(url).netloc
        if own and not os.environ.get(own):
            # The name is left out, as it may be the key itself, given by mistake.
            raise InputError(f"The variable that should hold the key for {self._host} is not set; check its name.")
        self.variable = own or (f"{JUDGE} (or see --user-key-env)" if borrows else SHARED)
        """Where the user should put this server's key."""
        self._found = {name: key for name in ([own] if own else [SHARED, OPENAI]) if (key := os.environ.get(name))}
        meant = [name for name in self._found if name == own or (is_openai(url) if name == OPENAI else not borrows)]
        self.current = self._found[meant[0]] if meant else None
        # Only the first choice is ever lent, so that a server cannot collect one key after another.
        self._spare = next((name for name in list(self._found)[:1] if name not in meant), None)
        self.warnings: list[str] = []
        self._lock = threading.Lock()

    def after_401(self, refused: str | None) -> bool:
        """Whether there is another key to try."""
        with self._lock:
            if self._spare:
                self.warnings.append(
                    f"{self._host} demanded a key, so it was sent {self._spare}, which is meant for another server; "
                    f"put its own key in {self.variable}."
                )
                logging.getLogger("toolboard").warning(self.warnings[-1])
                self.current, self._spare = self._found[self._spare], None
            return refused != self.current

    def withheld_from(self, url: str) -> set[tuple[str, str]]:
        """The headers of the user's OpenAI account, unless this is a server that OPENAI_API_KEY may go to."""
        lent = self.current is not None and self.current == self._found.get(OPENAI)
        if same_server(url, self._url) and (lent or is_openai(url)):
            return set()
        return _account_headers() - {("authorization", f"Bearer {self.current}"), ("content-type", "application/json")}

    def hide(self, text: str) -> str:
        """Some servers repeat the key in their errors."""
        for key in self._found.values():
            text = text.replace(key, "[key]")
        return text
