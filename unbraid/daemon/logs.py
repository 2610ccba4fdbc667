"""The daemon's log, which goes to standard error and never quotes chat."""

import logging
import sys

import structlog

from unbraid.storage import waiting


def configure_logging(level: int = logging.INFO) -> None:
    """Write readable lines on a terminal, and otherwise one JSON object per line."""
    renderer: structlog.typing.Processor = structlog.processors.JSONRenderer()
    if sys.stderr.isatty():
        renderer = structlog.dev.ConsoleRenderer(pad_event_to=14)
    # Silence libraries, whose logs quote payloads and tokens. Connectors report their failures.
    logging.getLogger().addHandler(logging.NullHandler())
    waiting.announce = lambda line: structlog.get_logger().warning("waiting", reason=line)
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
