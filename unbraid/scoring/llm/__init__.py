"""Assignment by an LLM: Takada and Mori, "Rethinking Dialogue Disentanglement for LLMs" (2026).

excerpt.py        which messages it is shown, and may choose from
prompt.py      how chat is quoted to it, and how its answer is found
single.py      the paper's prompts, about one message
stretch.py     a prompt about many messages
client.py     one question from start to end: cache, shrinking, corrective retries
server.py      one request, and all that can go wrong with it
limits.py   limits on requests and tokens
reviewer.py    all this as the cascade sees it
"""
