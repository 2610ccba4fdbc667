"""Gets the LLM's choices for an excerpt, with the cache, shorter prompts and corrective retries."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import tee
from typing import Any

from unbraid.config.llm import By, LlmSettings
from unbraid.core.errors import NoAnswerError
from unbraid.scoring.llm.cache import Cache, cache_file
from unbraid.scoring.llm.excerpt import Excerpt, LlmChoice
from unbraid.scoring.llm.limits import Usage
from unbraid.scoring.llm.prompt import AnswerT, InvalidAnswerError, Prompt
from unbraid.scoring.llm.server import Server, TooLongError
from unbraid.scoring.llm.single import SinglePrompt
from unbraid.scoring.llm.stretch import StretchPrompt

#: How often an invalid answer is retried after the first attempt, as in the paper.
RETRIES = 5


class LlmClient:
    """In a `dry_run`, the client only counts what it would send, and answers from the cache."""

    def __init__(self, model: str, settings: LlmSettings, dry_run: bool) -> None:
        self.usage = Usage()
        self.server = None if dry_run else Server(model, settings, self.usage)
        self._by, self._max_prompt = settings.by, settings.max_prompt
        self._identity = [model, settings.url, settings.is_local, settings.reasoning_effort]
        file = cache_file(settings.cache)
        self._cache = Cache(file) if file and (file.exists() or not dry_run) else None

    async def choose(self, excerpt: Excerpt) -> list[LlmChoice] | None:
        to_look_up, to_send = tee(self._prompts(excerpt))
        if choices := self._from_cache(to_look_up):
            return choices
        try:
            for prompt in to_send:
                with suppress(TooLongError):
                    return await self._call(excerpt, prompt)
            raise NoAnswerError("a prompt too long for the model's context")
        except NoAnswerError as error:
            self.usage.failures[str(error)] += 1
            raise

    def _prompts(self, excerpt: Excerpt | None) -> Iterator[Prompt[Any]]:
        """Yield ever shorter prompts for an excerpt, skipping any whose estimate is too long."""
        while excerpt:
            if (prompt := prompt_for(excerpt, self._by)).tokens <= self._max_prompt:
                yield prompt
            excerpt = excerpt.smaller()

    def _from_cache(self, prompts: Iterator[Prompt[Any]]) -> list[LlmChoice] | None:
        """Look up prompts of all lengths, or a resumed run would resend those that are too long."""
        if self._cache:
            for prompt in prompts:
                if kept := self._cache.get(self._key(prompt)):
                    self.usage.cached += 1
                    return prompt.to_choices(json.loads(kept))
        return None

    async def _call(self, excerpt: Excerpt, prompt: Prompt[Any]) -> list[LlmChoice] | None:
        if self.server is None:
            self.usage.calls += 1
            self.usage.prompt_tokens += prompt.tokens
            self.usage.answer_tokens += prompt.answer_tokens
            return None
        answer = await _ask(self.server, prompt)
        if self._cache:
            speakers = {message.speaker for message in excerpt.messages}
            self._cache.put(self._key(prompt), json.dumps(answer), speakers)
        return prompt.to_choices(answer)

    def _key(self, prompt: Prompt[Any]) -> bytes:
        asked = json.dumps([*self._identity, prompt.instructions, prompt.chat])
        return hashlib.sha256(asked.encode()).digest()


async def _ask(server: Server, prompt: Prompt[AnswerT]) -> AnswerT:
    """Add a correction to each retry, since at temperature 0 the same prompt would fail again."""
    corrections = fault = ""
    for attempt in range(1, RETRIES + 2):
        try:
            return prompt.parse(await server.complete(prompt, corrections))
        except InvalidAnswerError as error:
            fault = str(error)
            corrections += f"\n\nYour answer {attempt} was invalid: {fault}. Answer again, briefly."
    raise NoAnswerError("no valid answer" + " (raise answer_tokens)" * ("cut off" in fault))


def prompt_for(excerpt: Excerpt, by: By) -> Prompt[Any]:
    return StretchPrompt(excerpt) if by == "stretch" else SinglePrompt(excerpt, by)
