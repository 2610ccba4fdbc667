"""An example of a scorer plug-in. Install this folder with pip, and use `--model mentions`."""

from unbraid.plugins import Prediction, Scorer, ScoreRequest


class Mentions(Scorer):
    """A message answers the person whose name it starts with, or else continues its speaker's."""

    reach = 50

    def score(self, request: ScoreRequest) -> list[Prediction]:
        return [self.predict(request.window, position) for position in request.positions]

    def predict(self, window, position: int) -> Prediction:
        message = window[position].message
        named = message.text.partition(" ")[0].strip("@:,")
        distances = range(1, min(position - window.start, self.reach) + 1)
        for speaker, probability in ((named, 0.9), (message.speaker, 0.6)):
            for distance in distances:
                earlier = window[position - distance].message
                if earlier.speaker == speaker and "system" not in (earlier.kind, message.kind):
                    return Prediction([distance, 0], [probability, 1 - probability], "mentions")
        return Prediction([0], [1.0], "mentions")
