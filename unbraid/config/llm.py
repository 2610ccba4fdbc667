"""The [llm] settings table, whose keys can also be given as `--llm KEY=VALUE`."""

import os
from contextlib import suppress
from ipaddress import ip_address
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field

from unbraid.config.table import Table
from unbraid.core.deadline import MAX_LOOKAHEAD
from unbraid.core.errors import InputError

_OPENAI_URL = "https://api.openai.com/v1"
_DEFAULT_KEY_ENV = "OPENAI_API_KEY"
_OLLAMA_PORT = 11434
#: Ollama's context size on most machines, in tokens. Ollama silently truncates a longer prompt.
_OLLAMA_CONTEXT = 4096

_MIN_PROMPT_TOKENS = 500
#: The LLM sees this many later messages after the last message of a stretch.
_AFTER_STRETCH = 10

By = Literal["dialogue", "utterance", "stretch"]


class LlmSettings(Table):
    base_url: str | None = Field(None, repr=False)
    api_key_env: str = _DEFAULT_KEY_ENV
    #: Whether the model is a small one. If this is unset, `is_local` guesses from the address.
    local: bool | None = None
    by: By = "dialogue"
    back: int | None = Field(None, ge=1, le=255)
    #: With by=stretch, the most messages that one call decides.
    stretch: int | None = Field(None, ge=1, le=MAX_LOOKAHEAD - _AFTER_STRETCH)
    #: The context size: a prompt and its answer must fit in this many tokens.
    context: int | None = Field(None, ge=1000)
    answer_tokens: int | None = Field(None, ge=16)
    reasoning_effort: str | None = None

    request_timeout: float = Field(60, gt=0, le=3600)
    concurrency: int | None = Field(None, ge=1, le=64)
    requests_per_minute: int | None = Field(None, ge=1)
    tokens_per_minute: int | None = Field(None, ge=1)
    #: The most tokens that a run may spend. A long-running process may spend this many each day.
    budget: int | None = Field(None, ge=0)
    #: The path of the file that caches answers, or "" for no cache.
    cache: str | None = None

    @property
    def url(self) -> str:
        return self.base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL

    @property
    def api_key(self) -> str:
        """A self-hosted server may need no key, but the client needs one, so it gets "none"."""
        key = os.environ.get(self.api_key_env, "").strip()
        if not key and self.api_key_env != _DEFAULT_KEY_ENV:
            raise InputError("the variable that api_key_env names is not set")
        if not key and self.url == _OPENAI_URL:
            raise InputError(
                f"an LLM needs a server: set OPENAI_BASE_URL to yours, or {self.api_key_env} "
                "to use OpenAI's"
            )
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{self.api_key_env} must hold only printable ASCII characters")
        return key or "none"

    @property
    def address(self) -> tuple[str, int]:
        """Return the host and port, which are the only parts of the URL that are safe to log."""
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
        """Messages shown (before, after). The paper's open models did worse with (70, 50)."""
        back, ahead = (40, 5) if self.is_local else (70, 50)
        return (
            self.back or back,
            self.messages_per_call + _AFTER_STRETCH if self.by == "stretch" else ahead,
        )

    @property
    def messages_per_call(self) -> int:
        """How many messages one call may decide."""
        return (self.stretch or (20 if self.is_local else 60)) if self.by == "stretch" else 1

    @property
    def max_answer(self) -> int:
        return self.answer_tokens or min(1024 if self.is_local else 8192, self._context // 4)

    @property
    def max_prompt(self) -> int:
        if (room := self._context - self.max_answer) < _MIN_PROMPT_TOKENS:
            raise InputError(
                f"answer_tokens leaves no room for a prompt in a context of {self._context}"
            )
        return room

    @property
    def max_concurrency(self) -> int:
        return self.concurrency or (2 if self.is_local else 8)

    @property
    def _context(self) -> int:
        return self.context or (_OLLAMA_CONTEXT if self.address[1] == _OLLAMA_PORT else 128_000)
