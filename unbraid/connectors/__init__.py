"""One module or package for each live platform, whose quirks go no further, and their registry."""

from unbraid.connectors.contract import ConnectorSettings
from unbraid.registry import Registry

#: Each connector's settings class, by the name of its table in the settings file.
CONNECTORS = Registry[type[ConnectorSettings]](__name__)
