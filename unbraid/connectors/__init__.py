"""The connectors and their registry. Each platform's quirks stay inside its own module."""

from unbraid.connectors.contract import ConnectorSettings
from unbraid.registry import Registry

#: Each connector's settings class, by the name of its table in the settings file.
CONNECTORS = Registry[type[ConnectorSettings]](__name__)
