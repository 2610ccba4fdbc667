"""The default model's features, said plainly and slowly, for the compiled code to be held to.

Each statement is a dict by the feature's name. The *speaker* wrote the message, and the *author*
wrote the candidate. Lists of earlier lines run from the latest back.
"""
