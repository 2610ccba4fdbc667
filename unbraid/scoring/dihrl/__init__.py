"""DiHRL in full: Li et al., "Revisiting Conversation Discourse for Dialogue Disentanglement".

Equation and section numbers are the paper's. docs/reference/models.md lists where the paper had to
be interpreted. The loss and the noise of §5 are in `unbraid.training.dihrl`.
"""
