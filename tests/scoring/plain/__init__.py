"""The default model's features in plain, slow Python, which the compiled code must agree with.

Each function returns a dict by feature name. The *speaker* wrote the message, and the *author*
wrote the candidate. Lists of earlier lines run from the latest back.
"""
