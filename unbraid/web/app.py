"""The whole application: the page, the API, health and metrics, behind the guard."""

from collections.abc import Callable
from importlib.metadata import version

import structlog
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from unbraid.core.errors import InputError, NotFoundError, StorageError, describe
from unbraid.formats.payload import storable
from unbraid.web import schemas
from unbraid.web.api import Submit, router
from unbraid.web.events import Events
from unbraid.web.page import render
from unbraid.web.reader import Reader

log = structlog.get_logger()


def create_app(reader: Reader, events: Events, submit: Submit | None) -> FastAPI:
    # FastAPI's own pages of docs would load their scripts from a CDN.
    app = FastAPI(title="Unbraid", version=version("unbraid"), docs_url=None, redoc_url=None)
    app.include_router(router(reader, events, submit))
    page = render()

    @app.get("/", include_in_schema=False)
    async def show_page() -> HTMLResponse:
        return HTMLResponse(page)

    @app.get("/healthz", responses={503: {"model": schemas.Failure}})
    def health() -> dict[str, str]:
        """Whether storage answers. The connectors' state is in /metrics."""
        reader.cursor()
        return {"status": "ok"}

    @app.get("/metrics", response_class=PlainTextResponse)
    def metrics() -> Response:
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    for kind, status, words in _FAILURES:
        app.add_exception_handler(kind, _answering(status, words))
    return app


def _answering(status: int, words: Callable[..., str]) -> Callable[[Request, Exception], Response]:
    return lambda _, error: JSONResponse({"detail": storable(words(error))}, status)


def _first_fault(error: RequestValidationError) -> str:
    fault = error.errors()[0]
    return f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"


def _logged(error: Exception) -> str:
    log.warning("cannot answer a request", reason=describe(error))
    return "storage is away" if isinstance(error, StorageError) else "an unexpected error"


_FAILURES: list[tuple[type[Exception], int, Callable[..., str]]] = [
    (RequestValidationError, 422, _first_fault),
    (InputError, 422, str),
    (NotFoundError, 404, str),
    (StorageError, 503, _logged),
    (Exception, 500, _logged),
]
