"""Sends one request to a server with OpenAI's chat API, and handles its failures.

A server's error text can quote the prompt, so only `probe`, which sends no real chat, reports it.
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
#: How often a request is tried, and how often if it is rate-limited (three minutes in all).
_ATTEMPTS, _ATTEMPTS_IF_LIMITED = 3, 10
#: In an outage, requests fail at once for this many seconds before the server is tried again.
COOL_DOWN = 5.0
_TOO_LONG = re.compile(
    r"context.(length|window)"  # OpenAI, Azure and vLLM
    r"|context.size"  # llama.cpp
    r"|maximum number of tokens"  # Gemini
    r"|(prompt|input) is too long|exceed context limit",  # Anthropic, directly or through a gateway
    re.I,
)
_FILTERED = "content_filter"
#: Options that some servers or models reject, each with the words that name it in the error.
_OPTIONAL = {
    "max_tokens": re.compile("max_completion_tokens"),
    "temperature": re.compile("temperature"),
    "response_format": re.compile("response_format|json_schema|response_schema"),
    "no_thinking": re.compile("reasoning.(effort|value)|think value"),
}


class TooLongError(Exception):
    """The prompt does not fit in the model's context."""


class _Reply(BaseModel):
    content: str | None = None
    refusal: str | None = None
    #: What the model thought before it answered. Ollama uses the first name, llama.cpp the second.
    reasoning: object = None
    reasoning_content: object = None


class _Choice(BaseModel):
    message: _Reply = _Reply()
    finish_reason: str | None = None


class _Cost(BaseModel):
    prompt_tokens: int = 0
    total_tokens: int = 0  # Gemini counts its thinking here, and not in completion_tokens


class _Completion(BaseModel):
    """The fields of a response that we read. The openai package does not validate them."""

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
        # We do the retries ourselves, so that each one counts against the limits.
        self._client = openai.AsyncOpenAI(
            base_url=settings.url,
            api_key=settings.api_key,
            timeout=settings.request_timeout,
            max_retries=0,
            http_client=http,
        )
        self._unwanted: set[str] = set()
        self._thinks_too_long = False
        self._outage, self._retry_at = "", -math.inf

    async def complete(self, prompt: Prompt[Any], corrections: str) -> str:
        """Return the answer's text. An OutageError means that the server fails for every prompt."""
        if monotonic() < self._retry_at:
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
                raise self._start_outage(_describe(error)) from None
            await self.probe()
            raise NoAnswerError(_describe(error)) from None
        choice = (completion.choices or [_Choice()])[0]
        if choice.message.refusal or (choice.finish_reason or "").startswith(_FILTERED):
            raise NoAnswerError("a refusal")
        if choice.finish_reason == "length":
            # Thinking counts against the answer's tokens, so later requests ask for none.
            if choice.message.reasoning or choice.message.reasoning_content:
                self._thinks_too_long = True
            raise InvalidAnswerError("it was too long, and was cut off")
        if not (text := (choice.message.content or "").strip()):
            raise InvalidAnswerError("it was empty")
        return text

    async def probe(self) -> None:
        """Raise an OutageError unless the server answers a prompt with made-up chat."""
        hello = Message("", "", "probe", "hello", datetime.fromtimestamp(0, UTC))
        prompt = SinglePrompt(Excerpt([Earlier(hello, "", 1)], hello, []), "dialogue")
        try:
            await self._request(prompt)
        except (openai.APIError, ValidationError) as error:
            words = ""
            if isinstance(error, openai.APIStatusError) and error.status_code != 401:
                said = error.body.get("message") if isinstance(error.body, dict) else error.body
                words = " ".join(str(said or "").split()).replace(self._client.api_key, "…")[:300]
            raise self._start_outage(_describe(error) + f" ({words})" * bool(words)) from None

    def _start_outage(self, reason: str) -> OutageError:
        self._outage, self._retry_at = f"{self._name}: {reason}", monotonic() + COOL_DOWN
        return OutageError(self._outage)

    async def _request(self, prompt: Prompt[Any], corrections: str = "") -> _Completion:
        """Retry without any option that the server rejects. If that works, never send it again."""
        retrying = AsyncRetrying(
            retry=retry_if_exception(_is_transient), wait=_pause, stop=_should_stop, reraise=True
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
                named = {option for option, words in _OPTIONAL.items() if words.search(str(error))}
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
        effort = "none" if self._thinks_too_long and "no_thinking" not in unwanted else None
        options = {
            "model": self._model,
            "temperature": 0,
            "response_format": {"type": "json_schema", "json_schema": shape},
            limit: self._settings.max_answer,
            "reasoning_effort": self._settings.reasoning_effort or effort or openai.omit,
        }
        return {key: value for key, value in options.items() if key not in unwanted}

    async def _send(self, body: dict[str, Any], prompt: Prompt[Any]) -> _Completion:
        estimate = prompt.tokens + prompt.answer_tokens
        async with self._limiter.call(estimate):
            try:
                response = await self._client.chat.completions.with_raw_response.create(**body)
            except (openai.APIStatusError, openai.APIConnectionError) as error:
                if not isinstance(error, openai.APITimeoutError):  # A rejected call costs nothing.
                    self._limiter.charge(estimate, 0, 0)
                raise
        completion = _Completion.model_validate_json(response.content)
        if (cost := completion.usage) and cost.total_tokens:
            answer_tokens = cost.total_tokens - cost.prompt_tokens
            self._limiter.charge(estimate, cost.prompt_tokens, answer_tokens)
        else:
            self._limiter.charge(estimate, prompt.tokens, prompt.answer_tokens)
        return completion


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, openai.RateLimitError):
        return error.code != "insufficient_quota"
    return isinstance(error, openai.APIConnectionError | openai.InternalServerError)


def _should_stop(state: RetryCallState) -> bool:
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
    return "a reply that does not follow OpenAI's chat API"
