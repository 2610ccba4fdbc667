"""Tests against a real llama.cpp server."""

import pytest

from tests.chat import said
from tests.llm.asking import PAIR, scorer, thread
from tests.servers.llama import Llama
from unbraid.scoring.models import llm_of

pytestmark = pytest.mark.slow


@pytest.fixture
def llama(tmp_path):
    with Llama(tmp_path, context=512) as server:
        yield server


def test_every_variant_and_review_get_valid_answers_from_llama_cpp(llama):
    for by in ("dialogue", "utterance"):
        for names, lookahead in (
            (("llm:smol",), 0),
            (("llm:smol",), 1),
            (("default", "llm:smol", 1), 0),
        ):
            cascade = scorer(*names, base_url=llama.url, by=by)
            # A stated reply is not asked about. As later context it overflows, so the prompt
            # shrinks.
            later = [said(2, "ana", "thanks", reply_to="1"), said(3, text="?!" * 300, reply_to="1")]
            answer = thread(PAIR + later, cascade, 2 * lookahead)[1]
            assert answer.decided_by.endswith("llm:smol")
            assert answer.reason
            usage = llm_of(cascade).client.usage
            assert (usage.calls, usage.prompt_tokens > 200) == (1 + lookahead, True)
    cascade = scorer("llm:smol", base_url=llama.url, by="stretch")
    assert {each.decided_by for each in thread(PAIR, cascade)} == {"llm:smol"}
    assert llm_of(cascade).client.usage.calls == 1
