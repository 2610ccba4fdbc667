import pytest

from unbraid.questions import model, phrases
from unbraid.questions.speech import same_person


@pytest.fixture(autouse=True)
def plain_question_model(monkeypatch):
    """Rules stand in for the question model, so that retraining it changes no test of a query."""

    def probabilities(chat, wanted):
        return [float(phrases.asks_for_help(chat[at].message.text)) for at in wanted]

    def judge_one(question, evidence, _):
        replies = [each for each in evidence if each.link.thread == question.link.thread]
        others = (each for each in replies if not same_person(each.message, question.message))
        if answer := next(others, None):
            return model.Verdict("answered", answer, answer)
        if replies and replies[-1].message.text == "never mind":
            return model.Verdict("solved", replies[-1], None)
        return model.Verdict("open", None, None)

    monkeypatch.setattr(model, "probabilities", probabilities)
    monkeypatch.setattr(model, "judge", lambda cases: [judge_one(*each) for each in cases])
