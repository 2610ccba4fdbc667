"""The daemon's own log: standard error, and never a word of chat."""

import logging
import sys

import structlog


def configure_logging(level: int = logging.INFO) -> None:
    """For people on a terminal; otherwise one JSON object a line."""
    renderer: structlog.typing.Processor = structlog.processors.JSONRenderer()
    if sys.stderr.isatty():
        renderer = structlog.dev.ConsoleRenderer(pad_event_to=14)
    # Libraries quote payloads and tokens in their logs. Connectors report their failures for them.
    logging.getLogger().addHandler(logging.NullHandler())
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
