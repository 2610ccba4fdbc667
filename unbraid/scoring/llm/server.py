"""One request to a server with OpenAI's chat API, and all that can go wrong with it.

A server's own words can quote the prompt, so only `probe`, which sends no real chat, passes them
on.
"""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from time import monotonic
from typing import Any

import openai
from pydantic import BaseModel, Field, ValidationError
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception

from unbraid.config.llm import LlmSettings
from unbraid.core.errors import InputError, NoAnswerError, OutageError
from unbraid.core.message import Message
from unbraid.scoring.llm.excerpt import Earlier, Excerpt
from unbraid.scoring.llm.limits import RateLimiter, Usage
from unbraid.scoring.llm.prompt import InvalidAnswerError, Prompt
from unbraid.scoring.llm.single import SinglePrompt

FIRST_WAIT, _LONGEST_WAIT = 0.5, 60.0
#: Attempts at a request; and at one that is told to slow down, which comes to three minutes.
_ATTEMPTS, _ATTEMPTS_IF_LIMITED = 3, 10
#: In an outage, questions fail at once for so many seconds before the server is tried again.
REST = 5.0
#: In turn: OpenAI, Azure and vLLM; llama.cpp; Gemini.
_TOO_LONG = re.compile(r"context.(length|window)|context.size|maximum number of tokens", re.I)
_FILTERED = "content_filter"
#: What not every server or model takes, by the words with which it says so.
_EXTRAS = {
    "max_tokens": re.compile("max_completion_tokens"),
    "temperature": re.compile("temperature"),
    "response_format": re.compile("response_format|json_schema|response_schema"),
}


class TooLongError(Exception):
    pass


class _Said(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Said = _Said()
    finish_reason: str | None = None


class _Cost(BaseModel):
    prompt_tokens: int = 0
    total_tokens: int = 0  # Gemini counts its thinking here, and not in completion_tokens


class _Completion(BaseModel):
    """The client checks nothing of what it is sent."""

    choices: list[_Choice] | None = Field(...)
    usage: _Cost | None = None


class Server:
    def __init__(self, model: str, settings: LlmSettings, usage: Usage) -> None:
        self._model, self._settings = model, settings
        self._name = "the LLM at {}:{}".format(*settings.address)
        self._limiter = RateLimiter(settings, usage)
        try:  # chat for a local server must not leave by way of a proxy
            http = openai.DefaultAsyncHttpxClient(trust_env=not settings.is_private)
        except (ImportError, ValueError) as error:
            raise InputError(f"cannot use the environment's proxy: {error}") from None
        # Retries are ours, so that each counts against the limits.
        self._client = openai.AsyncOpenAI(
            base_url=settings.url,
            api_key=settings.api_key,
            timeout=settings.request_timeout,
            max_retries=0,
            http_client=http,
        )
        self._unwanted: set[str] = set()
        self._outage, self._resting_until = "", -math.inf

    async def complete(self, prompt: Prompt[Any], corrections: str) -> str:
        """The answer's text. An OutageError means that the fault is not this prompt's."""
        if monotonic() < self._resting_until:
            raise OutageError(self._outage)
        try:
            completion = await self._request(prompt, corrections)
        except (openai.APIError, ValidationError) as error:
            status = getattr(error, "status_code", None)
            if status == 413 or (status == 400 and _TOO_LONG.search(str(error))):
                raise TooLongError from None
            if getattr(error, "code", None) == _FILTERED:
                raise NoAnswerError("a refusal") from None
            if status == 429:
                raise self._rest(_describe(error)) from None
            await self.probe()
            raise NoAnswerError(_describe(error)) from None
        choice = (completion.choices or [_Choice()])[0]
        if choice.message.refusal or (choice.finish_reason or "").startswith(_FILTERED):
            raise NoAnswerError("a refusal")
        if choice.finish_reason == "length":
            raise InvalidAnswerError("it was too long, and was cut off")
        if not (text := (choice.message.content or "").strip()):
            raise InvalidAnswerError("it was empty")
        return text

    async def probe(self) -> None:
        """Raises an OutageError, unless the server answers a question on made-up chat."""
        hello = Message("", "", "probe", "hello", datetime.fromtimestamp(0, UTC))
        prompt = SinglePrompt(Excerpt([Earlier(hello, "", 1)], hello, []), "dialogue")
        try:
            await self._request(prompt)
        except (openai.APIError, ValidationError) as error:
            words = ""
            if isinstance(error, openai.APIStatusError) and error.status_code != 401:
                said = error.body.get("message") if isinstance(error.body, dict) else error.body
                words = " ".join(str(said or "").split()).replace(self._client.api_key, "…")[:300]
            raise self._rest(_describe(error) + f" ({words})" * bool(words)) from None

    def _rest(self, reason: str) -> OutageError:
        self._outage, self._resting_until = f"{self._name}: {reason}", monotonic() + REST
        return OutageError(self._outage)

    async def _request(self, prompt: Prompt[Any], corrections: str = "") -> _Completion:
        """What the server will not take is left out; for good, if the request then succeeds."""
        retrying = AsyncRetrying(
            retry=retry_if_exception(_may_pass), wait=_pause, stop=_has_tried_enough, reraise=True
        )
        messages = [
            {"role": "system", "content": prompt.instructions},
            {"role": "user", "content": prompt.chat + corrections},
        ]
        schema, unwanted = prompt.schema(tight=self._settings.is_local), set(self._unwanted)
        while True:
            body = {"messages": messages} | self._options(schema, unwanted)
            try:
                completion: _Completion = await retrying(self._send, body, prompt)
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                named = {extra for extra, words in _EXTRAS.items() if words.search(str(error))}
                if named <= unwanted or _TOO_LONG.search(str(error)):
                    raise
                unwanted |= named
            else:
                self._unwanted |= unwanted
                return completion

    def _options(self, schema: dict[str, Any], unwanted: set[str]) -> dict[str, Any]:
        shape = {"name": "assignment", "strict": True, "schema": schema}
        # Ollama knows only the older name, and OpenAI's reasoning models only the newer.
        limit = "max_completion_tokens" if "max_tokens" in unwanted else "max_tokens"
        options = {
            "model": self._model,
            "temperature": 0,
            "response_format": {"type": "json_schema", "json_schema": shape},
            limit: self._settings.max_answer,
            "reasoning_effort": self._settings.reasoning_effort or openai.omit,
        }
        return {key: value for key, value in options.items() if key not in unwanted}

    async def _send(self, body: dict[str, Any], prompt: Prompt[Any]) -> _Completion:
        estimate = prompt.tokens + prompt.answer_tokens
        async with self._limiter.call(estimate):
            try:
                response = await self._client.chat.completions.with_raw_response.create(**body)
            except (openai.APIStatusError, openai.APIConnectionError) as error:
                if not isinstance(error, openai.APITimeoutError):  # turned away, so not charged
                    self._limiter.settle(estimate, 0, 0)
                raise
        completion = _Completion.model_validate_json(response.content)
        if (cost := completion.usage) and cost.total_tokens:
            answer_tokens = cost.total_tokens - cost.prompt_tokens
            self._limiter.settle(estimate, cost.prompt_tokens, answer_tokens)
        else:
            self._limiter.settle(estimate, prompt.tokens, prompt.answer_tokens)
        return completion


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, openai.RateLimitError):
        return error.code != "insufficient_quota"
    return isinstance(error, openai.APIConnectionError | openai.InternalServerError)


def _has_tried_enough(state: RetryCallState) -> bool:
    limited = state.outcome and isinstance(state.outcome.exception(), openai.RateLimitError)
    return state.attempt_number >= (_ATTEMPTS_IF_LIMITED if limited else _ATTEMPTS)


def _pause(state: RetryCallState) -> float:
    seconds: float = FIRST_WAIT * 2 ** (state.attempt_number - 1)
    if state.outcome and isinstance(error := state.outcome.exception(), openai.APIStatusError):
        with suppress(KeyError, ValueError):
            seconds = max(seconds, float(error.response.headers["retry-after"]))
    return min(seconds, _LONGEST_WAIT)


def _describe(error: Exception) -> str:
    if isinstance(error, openai.APIStatusError):
        meanings = {
            401: ", the key was refused",
            404: ", no such model, or a wrong base URL",
            429: ", over the provider's rate limit or quota",
        }
        return f"HTTP {error.status_code}{meanings.get(error.status_code, '')}"
    if isinstance(error, openai.APITimeoutError):
        return "no answer within request_timeout"
    if isinstance(error, openai.APIConnectionError):
        return "no connection"
    return "a reply that is not of OpenAI's chat API"
