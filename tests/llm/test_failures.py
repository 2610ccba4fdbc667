"""The ways in which an LLM's server can fail, and the limits on requests to it."""

import asyncio

import pytest
from aiohttp import web
from msgspec.structs import replace

from tests.chat import random_chat
from tests.daemon.test_service import Source, serving, until
from tests.llm.asking import PAIR, scorer, thread
from tests.servers.llm import completion, failure
from tests.servers.process import free_port
from unbraid.config.llm import LlmSettings
from unbraid.core.deadline import Deadline
from unbraid.core.errors import OutageError
from unbraid.scoring.llm import limits, server
from unbraid.scoring.models import llm_of

pytestmark = pytest.mark.slow

CHAT = [replace(message, kind="message") for message in random_chat(30, replies=False)]
INVALID = {
    "not JSON": lambda _: completion("the first one"),
    "not on offer": lambda request: request.choose("2"),
    "empty": lambda _: completion(None),
    "no choices": lambda _: web.json_response({"choices": []}),
    "cut off": lambda _: completion('{"is_new_dialogue": true, "reason": "a"}', "length"),
}


def decider(**settings):
    return thread(PAIR, **settings)[1].decided_by


@pytest.mark.parametrize("fault", INVALID)
def test_an_invalid_answer_gets_five_corrections_and_then_the_default_model_decides(llm, fault):
    llm.script = INVALID[fault]
    answer = thread(PAIR)[1]
    assert (answer.decided_by, answer.parent, answer.reason) == ("fallback", "0", None)
    assert [request.chat.count("was invalid") for request in llm.requests] == [0, 1, 2, 3, 4, 5]
    llm.script = lambda request: INVALID[fault](request) if "answer 5" not in request.chat else None
    assert decider() == "llm:test"


@pytest.mark.parametrize(
    "refusal",
    [
        lambda _: completion(None, refusal="I cannot help with that"),
        lambda _: completion(None, "content_filter"),
        lambda _: failure(400, code="content_filter"),
    ],
)
def test_a_refusal_is_not_retried(llm, refusal):
    llm.script = refusal
    assert (decider(), len(llm.requests)) == ("fallback", 1)


def test_a_429_is_waited_out_for_as_long_as_the_server_says(llm, monkeypatch):
    pauses, real = [], server._pause
    monkeypatch.setattr(server, "_pause", lambda state: pauses.append(real(state)) or 0)
    llm.play(*(failure(429, headers={"Retry-After": wait}) for wait in ("7", "999", "soon", "1")))
    assert (decider(), pauses) == ("llm:test", [7, 60, 0, 1])


def test_a_server_error_or_a_time_out_is_tried_again(llm):
    llm.play(failure(503), asyncio.sleep(999))
    assert (decider(request_timeout=2), len(llm.requests)) == ("llm:test", 3)


@pytest.mark.parametrize(
    ("trouble", "settings"),
    [
        (lambda request: failure(500, request.chat), {}),
        (lambda request: failure(400, request.chat), {}),
        (lambda _: web.Response(text="<html>"), {}),
        (lambda _: asyncio.sleep(999), {"request_timeout": 1}),
    ],
)
def test_trouble_with_one_prompt_costs_one_link_and_quotes_no_chat(llm, trouble, settings):
    llm.script, cascade = trouble, scorer(**settings)
    assert thread(PAIR, cascade)[1].decided_by == "fallback"
    (reason,) = llm_of(cascade).client.usage.failures
    assert "kiln" not in reason


@pytest.mark.parametrize(
    ("trouble", "complaint"),
    [
        (lambda _: failure(401, "sk-hunter2 is wrong"), "key was refused$"),
        (lambda _: failure(400, "sk-hunter2 is wrong"), r"400 \(… is wrong"),
        (lambda _: failure(404, "try 'pull'"), "no such model.*try 'pull'"),
        (lambda _: failure(429, code="insufficient_quota"), "quota"),
        (lambda _: failure(429), "rate limit"),
        (lambda _: failure(502), "HTTP 502"),
    ],
)
def test_a_server_that_answers_nothing_stops_a_replay(llm, monkeypatch, trouble, complaint):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-hunter2")
    llm.script = llm.on_probe = trouble
    with pytest.raises(OutageError, match=complaint):
        thread(PAIR)
    assert llm.keys == {"Bearer sk-hunter2"}


@pytest.mark.parametrize(
    "words",
    [
        "This model's maximum context length is 4096 tokens. Lower max_completion_tokens",
        "request (5000 tokens) exceeds the available context size",
        "The input token count exceeds the maximum number of tokens allowed",
        "prompt is too long: 208310 tokens > 200000 maximum",
        "input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000",
    ],
)
def test_a_prompt_that_is_too_long_loses_its_furthest_messages(llm, words):
    llm.script = lambda request: failure(400, words) if len(request.offered) > 9 else None
    decided = thread(CHAT[:14], by="utterance")
    assert {each.decided_by for each in decided[1:]} == {"llm:test"}
    assert llm.requests[-1].section("Earlier")[-1]["text"] == CHAT[12].text
    assert "max_tokens" in llm.requests[-1]
    llm.script = lambda _: failure(400, words)
    assert decider() == "fallback"


def test_a_prompt_is_fitted_to_a_context_that_would_cut_it_silently(llm):
    thread(CHAT, context=1000)
    sizes = [sum(len(m["content"]) for m in each["messages"]) for each in llm.requests]
    assert 1500 < max(sizes) < 2500
    assert llm.requests[0]["max_tokens"] == 250


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_a_model_that_thinks_until_its_tokens_are_spent_is_told_not_to_think(llm, field):
    def think(request):
        thoughts = completion("", "length", **{field: "Let me see."})
        return None if request.get("reasoning_effort") == "none" else thoughts

    llm.script = think
    assert {each.decided_by for each in thread(CHAT[:4])[1:]} == {"llm:test"}
    assert [each.get("reasoning_effort") for each in llm.requests] == [None, *["none"] * 3]
    assert decider(reasoning_effort="low") == "fallback"  # The user's choice is kept.


def test_a_model_that_must_think_is_still_asked(llm):
    llm.play(completion("", "length", reasoning="Hm."), failure(400, "invalid reasoning value"))
    assert decider() == "llm:test"
    assert [each.get("reasoning_effort") for each in llm.requests] == [None, "none", None]


def test_what_a_model_does_not_take_is_left_out_from_then_on(llm):
    complaints = {
        "max_tokens": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        "temperature": "Unsupported value: 'temperature' does not support 0",
        "response_format": "'response_format' of type 'json_schema' is not supported",
    }
    llm.script = lambda r: next((failure(400, complaints[k]) for k in complaints if k in r), None)
    assert {each.decided_by for each in thread(CHAT[:4])[1:]} == {"llm:test"}
    assert len(llm.requests) == 3 + 3
    assert "max_completion_tokens" in llm.requests[-1]


def test_chat_that_a_server_echoes_changes_no_later_request(llm):
    llm.script = lambda r: failure(400, r.chat) if r.target["text"] == "temperature" else None
    thread([CHAT[0], replace(CHAT[1], text="temperature"), CHAT[2]])
    assert llm.requests[-1]["temperature"] == 0


def test_channels_are_asked_about_side_by_side_up_to_the_limit(llm):
    async def hold(request):
        while llm.most_at_once < 3:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.01 * (len(request.chat) % 3))

    llm.script = hold
    chats = [[replace(each, channel=f"#{n}") for each in CHAT[n : n + 8]] for n in range(6)]
    together = thread([each for chat in chats for each in chat], concurrency=3)
    assert llm.most_at_once == 3
    assert together == [each for chat in chats for each in thread(chat)]


def test_once_the_budget_is_spent_the_default_model_decides_until_the_next_day(llm, monkeypatch):
    cascade = scorer(budget=1000)
    deciders = [each.decided_by for each in thread(CHAT, cascade)[1:]]
    asked = len(llm.requests)
    assert 1 < asked <= 1000 // 110
    assert deciders == ["llm:test"] * asked + ["fallback"] * (29 - asked)
    monkeypatch.setattr(limits, "monotonic", lambda: 1e12)
    assert thread(PAIR, cascade)[1].decided_by == "llm:test"


@pytest.mark.parametrize("limit", [{"requests_per_minute": 1}, {"tokens_per_minute": 100}])
async def test_a_request_over_a_rate_limit_waits(limit):
    limiter = limits.RateLimiter(LlmSettings(**limit), limits.Usage())

    async def call():
        async with limiter.call(1000):
            pass

    await call()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(call(), 0.05)


def test_a_replay_that_an_outage_stopped_goes_on_from_the_cache(llm, tmp_path):
    def cramped(request):
        return failure(400, "context size") if len(request.chat) > 1500 else None

    llm.script, cache = cramped, str(tmp_path / "answers")
    whole, calls = thread(CHAT), len(llm.requests)
    assert calls > len(CHAT)
    llm.requests.clear()
    llm.on_probe = lambda _: failure(401)
    llm.script = lambda r: failure(401) if r.target["text"] == CHAT[25].text else cramped(r)
    with pytest.raises(OutageError):
        thread(CHAT, cache=cache)
    llm.script = cramped
    assert thread(CHAT, cache=cache) == whole
    assert len(llm.requests) == calls + 1


def test_a_failure_is_not_cached_nor_an_answer_given_for_another_model(llm, tmp_path):
    llm.play(*(completion("?") for _ in range(6)))
    cache = str(tmp_path / "answers")
    assert [decider(cache=cache) for _ in range(3)] == ["fallback", "llm:test", "llm:test"]
    assert len(llm.requests) == 7
    thread(PAIR, scorer("llm:other", cache=cache))
    assert len(llm.requests) == 8


def test_a_local_server_is_not_reached_through_a_proxy(llm, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    assert decider() == "llm:test"


@pytest.mark.parametrize("names", [("llm:test", None, None), ("default", "llm:test", 1)])
async def test_an_outage_in_the_middle_of_a_live_stream_loses_nothing(llm, store, names):
    def final():
        return [each for each in store.export() if each.final]

    cascade = scorer(*names, by="utterance")
    async with serving(Source(), cascade, store, Deadline(0, 0)) as daemon:
        for start, then in ((0, llm.close), (10, llm.open), (20, None)):
            for message in CHAT[start : start + 10]:
                daemon.inbox.offer(message)
            await until(lambda start=start: len(final()) == start + 10)
            if then:
                llm.do(then())
    assert [each.message for each in final()] == CHAT
    before, during, after = ({a.decided_by for a in final()[n : n + 10]} for n in (0, 10, 20))
    assert (
        before - {"default"} == after - {"default"} == {("review:" * bool(names[1])) + "llm:test"}
    )
    assert during - {"default"} == {"fallback"}


async def test_live_a_late_answer_is_dropped_and_its_request_ended(llm, store):
    llm.script = lambda _: asyncio.sleep(999)
    async with serving(Source(), scorer(), store, Deadline(0, 0), timeout=1) as daemon:
        for message in PAIR:
            daemon.inbox.offer(message)
        await until(lambda: [each.final for each in store.export()] == [True, True])
        await until(lambda: llm.at_once == 0)
    assert list(store.export())[1].decided_by == "fallback"
