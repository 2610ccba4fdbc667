"""The models that tell the core how likely each link is, and their registry."""

from collections.abc import Callable
from typing import Any

from unbraid.core.scorer import Scorer
from unbraid.registry import Registry

#: `--model NAME` calls the function with no argument, and `--model NAME:TEXT` with the text.
SCORERS = Registry[Callable[..., Scorer[Any]]](__name__)
