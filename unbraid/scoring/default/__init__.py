"""The default model: DiHRL's four structures as named features, and two small networks.

Once for each message, as it arrives:

    roster          who has been in the channel, and whom the message mentions
    words, cues     its words in any script, and the signs of what it is for
    meaning         what it is about, from word vectors
    traits          features of the message, its speaker and the channel
    acts            what it reads as, such as a new question or an answer
    state           puts all that in a row, and keeps each channel's latest rows

Once for each message that is scored:

    likeness        how like its words are to each recent message's
    pairs           its candidate parents, and features of each pair

Each time that it is scored:

    threads, later  features of the partial-reply graph, before the message and after it
    graph           both kinds, for each candidate

And around them:

    network         the layers of a network, in plain loops
    passes          one network shortlists the candidates, and another ranks the shortlist
    compiled        what the compiled code shares: its decorators, horizons and scales
    lexicon         all that a model knows about words
    model, weights  the scorer that the core sees, and its folder on disk
    features        matches a saved model's weights to today's features, by name

`tests/scoring/plain` states every feature in plain Python, and the compiled code is held to it.
"""
