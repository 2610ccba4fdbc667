"""The network's shape. The defaults are the paper's (Table 2 and §6.2)."""

from typing import Literal

from pydantic import Field

from unbraid.config.table import Table
from unbraid.core.deadline import MAX_LOOKAHEAD

Graph = Literal["speaker", "mention", "distance", "reply"]
#: This value of `encoder` selects the default model's features instead of a transformer.
FEATURES = "features"


class Architecture(Table):
    encoder: str = "google-bert/bert-base-uncased"
    max_tokens: int = Field(128, ge=8)
    #: ω: a clip has this many messages on each side, and the latest ω messages are candidates.
    window: int = Field(50, ge=2, le=MAX_LOOKAHEAD)
    #: The default look-ahead, and the most later messages that the network ever sees.
    lookahead: int = Field(50, ge=0, le=MAX_LOOKAHEAD)
    max_wait: float = Field(900, ge=0)
    #: The width of the vectors that are made from features. A transformer has its own width.
    width: int = Field(32, ge=2, le=4096, multiple_of=2)
    graphs: tuple[Graph, ...] = ("speaker", "mention", "distance", "reply")
    graph_layers: int = Field(2, ge=1, le=16)
    label_width: int = Field(10, ge=1, le=4096)
    #: Eq. 7 has a sigmoid, but Table 2, which lists what the authors ran, has a ReLU.
    activation: Literal["relu", "sigmoid"] = "relu"
    lstm_layers: int = Field(2, ge=1, le=16)
    scorer_width: int = Field(300, ge=1, le=4096)
    dropout: float = Field(0.2, ge=0, lt=1)
    recurrent_dropout: float = Field(0.2, ge=0, lt=1)
