"""The default model: DiHRL's four structures as named features, and two small networks.

    words, roster   read a message once, in Python: its words, its cues and whom it mentions
    notes           keeps the result for each channel
    traits          features of one message
    pairs           its candidate parents, and features of each pair
    threads         features of the partial-reply graph, before and after the message
    network         the two networks: one shortlists the candidates, one ranks the shortlist
    model, weights  the scorer that the core sees, and its folder on disk

Numba renews a function's cache only when that function's own file changes. After editing
`compiled.py`, delete the `__pycache__` folder here.
"""
