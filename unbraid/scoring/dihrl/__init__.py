"""DiHRL in full: Li et al., "Revisiting Conversation Discourse for Dialogue Disentanglement".

Equations and sections are the paper's. docs/dihrl.md lists where it had to be interpreted.

    clip.py     the 2ω + 1 messages around one, and their speaker, mention and reply graphs (§3.2)
    pairs.py    a vector for each pair: a transformer's, or the default model's features (§4.1)
    layers.py   biaffine attention, the distance graph, the EGCN and the BiLSTM (§3.2, §4.2, §4.3)
    network.py  from a clip's vectors and graphs to a score for each candidate (§4)
    model.py    the network as the core's scorer, and its folder

The loss and the noise of §5 are in `unbraid.training.dihrl`.
"""
