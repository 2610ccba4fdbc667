"""Assignment by an LLM: Takada and Mori, "Rethinking Dialogue Disentanglement for LLMs" (2026).

case.py        which messages it is shown, and may choose from
prompt.py      how chat is quoted to it, and how its answer is found
single.py      the paper's prompts, about one message
stretch.py     a prompt about many messages
counsel.py     one question from start to end: cache, shrinking, corrective retries
server.py      one request, and all that can go wrong with it
allowance.py   limits on requests and tokens
reviewer.py    all this as the panel sees it
"""
