"""Builds the FastAPI application, which serves the page, the API, health and metrics."""

from importlib.metadata import version

import structlog
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from unbraid.core.errors import ConflictError, InputError, NotFoundError, StorageError, describe
from unbraid.formats.payload import storable
from unbraid.web import schemas
from unbraid.web.api import Submit, router
from unbraid.web.events import Events
from unbraid.web.page import render
from unbraid.web.reader import Reader
from unbraid.web.redaction import RedactedResponse

_STATUSES: dict[type[InputError], int] = {NotFoundError: 404, ConflictError: 409}

log = structlog.get_logger()


def create_app(reader: Reader, events: Events, submit: Submit | None) -> FastAPI:
    # FastAPI's documentation pages are off, because they load their scripts from a CDN.
    app = FastAPI(title="Unbraid", version=version("unbraid"), docs_url=None, redoc_url=None)
    if reader.is_read_only:
        app.router.default_response_class = RedactedResponse
    else:
        app.get("/metrics", response_class=PlainTextResponse)(metrics)
    app.include_router(router(reader, events, submit))
    page = render()

    @app.get("/", include_in_schema=False)
    async def show_page() -> HTMLResponse:
        return HTMLResponse(page)

    @app.get("/healthz", responses={503: {"model": schemas.Failure}})
    def health() -> dict[str, str]:
        """Report whether the database answers. The connectors' state is in /metrics."""
        reader.cursor()
        return {"status": "ok"}

    for kind in (RequestValidationError, InputError, StorageError, Exception):
        app.add_exception_handler(kind, _error_response)
    return app


def metrics() -> Response:
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


def _error_response(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        status, detail = 422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    elif isinstance(error, InputError):
        status, detail = _STATUSES.get(type(error), 422), str(error)
    else:
        log.warning("cannot answer a request", reason=describe(error))
        status, detail = 500, "an unexpected error occurred"
        if isinstance(error, StorageError):
            status, detail = 503, "the database is unavailable"
    return JSONResponse({"detail": storable(detail)}, status)
