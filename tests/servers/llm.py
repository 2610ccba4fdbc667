"""A scripted server with OpenAI's chat API."""

import asyncio
import inspect
import json

from aiohttp import web

from tests.servers.background import Background
from tests.servers.process import free_port


def completion(content, finish_reason="stop", **message):
    choice = {"message": {"content": content} | message, "finish_reason": finish_reason}
    return web.json_response(
        {"choices": [choice], "usage": {"prompt_tokens": 100, "total_tokens": 110}}
    )


def failure(status, message="no", headers=None, **fields):
    body = {"error": {"message": message} | fields}
    return web.json_response(body, status=status, headers=headers)


class Request(dict):
    @property
    def chat(self):
        return self["messages"][-1]["content"]

    def section(self, title):
        """The JSON values under a heading of the prompt."""
        found = next(
            (part for part in f"\n{self.chat}".split("\n# ") if part.startswith(title)), ""
        )
        return [json.loads(line) for line in found.split("\n") if line.startswith(("{", "["))]

    @property
    def target(self):
        return self.section("Target")[0]

    @property
    def to_decide(self):
        """The ids that a prompt about a stretch asks for."""
        return next(iter(self.section("To decide")), [])

    @property
    def field(self):
        return "dialogue_id" if self.section("Dialogues") else "utterance_id"

    @property
    def offered(self):
        lines = self.section("Dialogues") or self.section("Earlier")
        return [line[self.field] for line in lines if self.field in line]

    def choose(self, choice, reason="because"):
        answer = {"is_new_dialogue": choice is None, self.field: choice, "reason": reason}
        return completion(json.dumps(answer))


class ScriptedLlm(Background):
    """`script` answers each Request. If it returns None, the first offered choice is the answer.

    A probe is answered by `on_probe`, and is not among the `requests`.
    """

    def __init__(self):
        self.port, self.requests, self.keys = free_port(), [], set()
        self.url = f"http://127.0.0.1:{self.port}/v1"
        self.script = self.on_probe = lambda _: None
        self.most_at_once = self.at_once = 0

    def play(self, *responses):
        """Answer with these responses in order, and with the default answer after that."""
        left = iter(responses)
        self.script = lambda _: next(left, None)

    async def open(self):
        app = web.Application()
        app.router.add_post("/v1/chat/completions", self._answer)
        self._runner = web.AppRunner(app, shutdown_timeout=0.01, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()

    async def close(self):
        await self._runner.cleanup()

    async def _answer(self, http):
        request = Request(await http.json())
        self.keys.add(http.headers["Authorization"])
        if not request.to_decide and request.target["speaker"] == "probe":
            response = self.on_probe(request)
            return completion("{}") if response is None else response
        self.requests.append(request)
        self.at_once += 1
        self.most_at_once = max(self.most_at_once, self.at_once)
        try:
            await asyncio.sleep(0)
            response = self.script(request)
            response = await response if inspect.isawaitable(response) else response
        finally:
            self.at_once -= 1
        return request.choose(request.offered[0]) if response is None else response
