from itertools import chain

from tests.chat import said
from unbraid.config.llm import LlmSettings
from unbraid.runtime.replay import Replay
from unbraid.scoring.models import load_model

PAIR = [said(0, "ana", "is the kiln free?"), said(1, "bo", "ana: until noon")]


def scorer(model="llm:test", review=None, review_below=None, **settings):
    return load_model(model, review, review_below, LlmSettings(**{"cache": ""} | settings))


def thread(messages, cascade=None, lookahead=None, **settings):
    cascade = cascade or scorer(**settings)
    player = Replay(cascade, cascade.deadline.override(lookahead, None))
    return list(chain.from_iterable(player.play("log", messages)))
