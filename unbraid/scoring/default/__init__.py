"""The default model: DiHRL's four structures as named features, and two small networks.

When a message arrives, `rows` turns it into a row, with the features of `traits` and `acts`. When
it is first scored, `pairs` finds its candidate parents, and one network in `passes` shortlists
them. At every scoring, `graph` describes the links around the shortlist, and the other network
ranks it. `tests/scoring/plain` states every feature in plain Python, to check the compiled code.

`packing` drops what no feature reads from old rows, so a feature that looks further back than
RECENT must agree with it.
"""
