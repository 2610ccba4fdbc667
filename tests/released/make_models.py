"""The part of make.py that trains a small model of each kind, and records its links."""

import json
import shutil
import string
from random import Random

from tests.cli.command import unbraid
from tests.released.observe import ENCODER_PLACEHOLDER, copy_models
from tests.released.releases import REPOSITORY, default_model, json_lines, write_json

#: For each line of examples/pottery.log, the line that it answers. These are model-labelled.
_PARENTS = "0 1 0 1 2 3 4 7 8 6 8 9 10 12 11 15 13 15 16 17 18 19 21 23 23 18 24 25 28"
#: These follow the example in the chat that is threaded, and have features that it lacks.
_MORE_CHAT = """\
[09:28] <marit> bettany, dry them slowly: https://example.org/handles has pictures
=== ysolde is now known as ysolde_away
[09:29] <oskel> !kiln | wrenna
[09:29] <zoë> ¿alguien sabe dónde comprar feldespato?
[09:29] <bettany> marti: THANKS!!! :)
[09:30] <tobiah> my controller says `E-3` and /var/log/kiln.log stops at 1040
[09:30] <tobiah> it did that twice
[09:31] <ysolde_away> @zoë en la tienda del puerto
[09:31] <oskel> that is the thermocouple, tobiah
=== pell has quit
[11:45] <wrenna> hello?
[11:46] <marit> hi wrenna
[11:46] <tobiah> oskel: no, a new thermocouple didn't help
"""
_TRAINING = {
    "dihrl": "encoder=tiny-bert max_tokens=48 window=12 lookahead=4 scorer_width=32 epochs=20 "
    "batch_size=8 learning_rate=0.005 encoder_learning_rate=0.005 dropout=0 recurrent_dropout=0",
    "dihrl-narrow": "width=16 epochs=3 batch_size=8",
    "reviewer": "encoder=tiny-bert rank=2 folds=2 learn_below=1 review_below=0.95 epochs=2 "
    "learning_rate=0.01 encoder_learning_rate=0.01",
}


def make_models(release, work):
    example = (REPOSITORY / "examples" / "pottery.log").read_text("utf-8")
    _write_labelled_logs(work / "labelled", example.splitlines())
    _write_encoder(work / "tiny-bert", example)

    models = release / "models"
    shutil.rmtree(models, ignore_errors=True)
    unbraid("train", "labelled", "--from", default_model(release), "--out", models / "adapted")
    for kind, settings in _TRAINING.items():
        changes = [f"--set={each}" for each in settings.split()]
        unbraid("train", "labelled", "--kind", kind, *changes, "--out", models / kind)
    shutil.copytree(work / "tiny-bert", models / "reviewer-encoder")
    description = models / "reviewer" / "model.json"
    text = description.read_text()
    description.write_text(text.replace(str(work / "tiny-bert"), ENCODER_PLACEHOLDER))

    (work / "pottery.log").write_text(example + _MORE_CHAT, "utf-8")
    fields = "channel", "id", "speaker", "text", "time", "kind"
    chat = _replay(["pottery.log"], fields)
    write_json(models / "chat.json", chat)
    (work / "chat.jsonl").write_text("".join(json.dumps(each) + "\n" for each in chat))
    copy_models(release, work / "models")
    for name in ("default", "adapted", *_TRAINING):
        flags = ["--model", f"models/{name}"]
        if name == "reviewer":
            flags = ["--model", "models/default", "--review", "models/reviewer"]
        links = _replay(["chat.jsonl", *flags], ("id", "parent", "confidence", "decided_by"))
        write_json(models / f"{name}.links.json", links)


def _replay(arguments, fields):
    records = json_lines(unbraid("replay", *arguments, "--output", "jsonl").stdout)
    return [{field: record[field] for field in fields} for record in records]


def _write_labelled_logs(folder, lines):
    """Each log has the example's conversations, interleaved in another order."""
    parents = list(map(int, _PARENTS.split()))
    folder.mkdir()
    for seed in range(6):
        random, order = Random(seed), []
        while left := [n for n in range(len(lines)) if n not in order]:
            ready = [n for n in left if parents[n] == n or parents[n] in order]
            order.append(random.choice(ready[:3]))
        log = "".join(
            f"[09:{place // 2:02}]{lines[n][7:]}\n" if lines[n][0] == "[" else f"{lines[n]}\n"
            for place, n in enumerate(order)
        )
        links = "".join(f"{order.index(parents[n])} {place} -\n" for place, n in enumerate(order))
        (folder / f"day{seed}.ascii.txt").write_text(log)
        (folder / f"day{seed}.annotation.txt").write_text(links)


def _write_encoder(folder, text):
    """A BERT of one layer of width 8, with random weights."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    letters = string.ascii_lowercase + string.digits + string.punctuation
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    words += "".join(c if c.isalpha() else " " for c in text.lower()).split()
    vocabulary = {word: number for number, word in enumerate(dict.fromkeys(words))}
    BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        max_position_embeddings=128,
        initializer_range=0.4,  # at the usual 0.02, the output hardly depends on the text
    )
    BertModel(config).save_pretrained(folder)
