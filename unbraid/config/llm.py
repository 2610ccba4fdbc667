"""[llm], or `--llm KEY=VALUE`."""

import os
from contextlib import suppress
from ipaddress import ip_address
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field

from unbraid.config.table import Table
from unbraid.core.deadline import MAX_LOOKAHEAD
from unbraid.core.errors import InputError

_OPENAI = "https://api.openai.com/v1"
_KEY = "OPENAI_API_KEY"
_OLLAMA_PORT = 11434
#: What Ollama gives a model on most machines. It cuts a longer prompt short, and says nothing.
_OLLAMA_CONTEXT = 4096

_SMALLEST_PROMPT = 500
#: The last message of a stretch is decided with so many later ones in view.
_AFTER_STRETCH = 10

By = Literal["dialogue", "utterance", "stretch"]


class LlmSettings(Table):
    base_url: str | None = Field(None, repr=False)
    api_key_env: str = _KEY
    #: Whether the model is a small one; if unset, whether its address is a private one.
    local: bool | None = None
    by: By = "dialogue"
    back: int | None = Field(None, ge=1, le=255)
    #: With by=stretch, the most messages that one call decides.
    stretch: int | None = Field(None, ge=1, le=MAX_LOOKAHEAD - _AFTER_STRETCH)
    #: The tokens that a prompt and its answer must fit in.
    context: int | None = Field(None, ge=1000)
    answer_tokens: int | None = Field(None, ge=16)
    reasoning_effort: str | None = None

    request_timeout: float = Field(60, gt=0, le=3600)
    concurrency: int | None = Field(None, ge=1, le=64)
    requests_per_minute: int | None = Field(None, ge=1)
    tokens_per_minute: int | None = Field(None, ge=1)
    #: The tokens that a run may spend; and one that lasts, each day.
    budget: int | None = Field(None, ge=0)
    #: A file, or "" for none.
    cache: str | None = None

    @property
    def url(self) -> str:
        return self.base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI

    @property
    def api_key(self) -> str:
        """A server of the user's own may want none, but the client wants something to send."""
        key = os.environ.get(self.api_key_env, "").strip()
        if not key and self.api_key_env != _KEY:
            raise InputError("the variable that api_key_env names is not set")
        if not key and self.url == _OPENAI:
            raise InputError(
                f"an LLM needs a server: set OPENAI_BASE_URL to yours, or {self.api_key_env} "
                "to use OpenAI's"
            )
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{self.api_key_env} holds a character that no key has")
        return key or "none"

    @property
    def address(self) -> tuple[str, int]:
        """The host and port: all of the URL that is sure to hold no secret."""
        with suppress(ValueError):
            parts = urlsplit(self.url)
            if self.url.isprintable() and parts.hostname and parts.scheme in ("http", "https"):
                return parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
        raise InputError("the LLM's base URL must be like http://127.0.0.1:8080/v1")

    @property
    def is_private(self) -> bool:
        host, _ = self.address
        with suppress(ValueError):
            return ip_address(host).is_private
        return "." not in host

    @property
    def is_local(self) -> bool:
        if self.local is not None:
            return self.local
        return self.is_private or self.address[1] == _OLLAMA_PORT

    @property
    def window(self) -> tuple[int, int]:
        """Back and ahead. The paper's open models lost their way in its larger one."""
        back, ahead = (40, 5) if self.is_local else (70, 50)
        return self.back or back, self.per_call + _AFTER_STRETCH if self.by == "stretch" else ahead

    @property
    def per_call(self) -> int:
        """How many messages one call may decide."""
        return (self.stretch or (20 if self.is_local else 60)) if self.by == "stretch" else 1

    @property
    def max_answer(self) -> int:
        return self.answer_tokens or min(1024 if self.is_local else 8192, self._context // 4)

    @property
    def max_prompt(self) -> int:
        if (room := self._context - self.max_answer) < _SMALLEST_PROMPT:
            raise InputError(
                f"answer_tokens leaves no room for a prompt in a context of {self._context}"
            )
        return room

    @property
    def at_once(self) -> int:
        return self.concurrency or (2 if self.is_local else 8)

    @property
    def _context(self) -> int:
        return self.context or (_OLLAMA_CONTEXT if self.address[1] == _OLLAMA_PORT else 128_000)
