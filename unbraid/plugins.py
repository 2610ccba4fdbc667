"""The public names that a plug-in needs. docs/how-to/plugins.md shows how to use them."""

from unbraid.connectors.contract import Connector, ConnectorSettings, Daemon, RefusedError
from unbraid.core.deadline import Deadline
from unbraid.core.delivery import Delivery
from unbraid.core.scorer import Prediction, Scorer, ScoreRequest
from unbraid.formats import LogFormat

__all__ = [
    "Connector",
    "ConnectorSettings",
    "Daemon",
    "Deadline",
    "Delivery",
    "LogFormat",
    "Prediction",
    "RefusedError",
    "ScoreRequest",
    "Scorer",
]
