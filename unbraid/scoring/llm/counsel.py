"""One question to the LLM, from start to end."""

import hashlib
import json
from typing import NamedTuple

from unbraid.config.llm import LlmSettings
from unbraid.core.errors import NoAnswerError
from unbraid.scoring.llm.allowance import ANSWER_TOKENS, Usage
from unbraid.scoring.llm.cache import Cache, cache_file
from unbraid.scoring.llm.case import Case, Earlier
from unbraid.scoring.llm.prompt import Answer, InvalidAnswerError, Prompt
from unbraid.scoring.llm.server import RefusalError, Server, TooLongError

#: After the first try, as in the paper.
RETRIES = 5


class Advice(NamedTuple):
    #: The parent, or the latest message of the dialogue; None for a new one.
    choice: Earlier | None
    reason: str


class Counsel:
    """A `dry_run` only counts what it would send, and has no advice but the cache's."""

    def __init__(self, model: str, settings: LlmSettings, dry_run: bool) -> None:
        self.usage = Usage()
        self.server = None if dry_run else Server(model, settings, self.usage)
        self._settings = settings
        self._identity = [model, settings.url, settings.max_answer, settings.reasoning_effort]
        file = cache_file(settings.cache)
        self._cache = Cache(file) if file and (file.exists() or not dry_run) else None

    async def advise(self, case: Case) -> Advice | None:
        shown: Case | None = case
        try:
            while shown:
                prompt = Prompt(shown, self._settings.by)
                try:
                    if prompt.tokens <= self._settings.max_prompt:
                        return await self._advise(shown, prompt)
                except TooLongError:
                    pass
                shown = shown.smaller()
            raise NoAnswerError("a prompt too long for the model's context")
        except NoAnswerError as error:
            self.usage.failures[str(error)] += 1
            raise

    async def _advise(self, case: Case, prompt: Prompt) -> Advice | None:
        """What the LLM would only say again is cached, even if it is of no use."""
        asked = json.dumps([*self._identity, prompt.instructions, prompt.chat])
        question = hashlib.sha256(asked.encode()).digest()
        if self._cache and (kept := self._cache.get(question)):
            self.usage.cached += 1
            outcome = json.loads(kept)
        elif self.server:
            outcome = await self._ask(self.server, prompt)
            if self._cache:
                messages = [*(each.message for each in case.earlier), case.target, *case.later]
                self._cache.put(question, json.dumps(outcome), {each.speaker for each in messages})
        else:
            self.usage.calls += 1
            self.usage.prompt_tokens += prompt.tokens
            self.usage.answer_tokens += ANSWER_TOKENS
            return None
        if isinstance(outcome, str):
            raise NoAnswerError(outcome)
        choice, reason = outcome
        return Advice(None if choice is None else prompt.choices[choice], reason)

    async def _ask(self, server: Server, prompt: Prompt) -> Answer | str:
        """The answer, or why there is none. Each retry differs, since the temperature is 0."""
        chat, schema = prompt.chat, prompt.schema(tight=self._settings.is_local)
        for attempt in range(1, RETRIES + 2):
            messages = [
                {"role": "system", "content": prompt.instructions},
                {"role": "user", "content": chat},
            ]
            try:
                return prompt.read(await server.complete(messages, schema, prompt.tokens))
            except RefusalError as refusal:
                return str(refusal)
            except InvalidAnswerError as error:
                fault = str(error)
                chat += f"\n\nYour answer {attempt} was invalid: {fault}. Answer again, briefly."
        return "no valid answer" + " (cut off: raise answer_tokens)" * ("cut off" in fault)
