"""Open questions from the model's threads, against the same rule on the labelled threads.

python benchmarks/open_questions.py ubuntu-irc/dev
"""

import argparse
from collections import defaultdict
from pathlib import Path

from unbraid.core.message import Assignment, Stage, StoredMessage
from unbraid.evaluation.decoding import decode, links_of
from unbraid.evaluation.metrics import threads_of
from unbraid.formats.labels.annotations import read_labelled
from unbraid.scoring.models import load_model
from unbraid.threads.thread import Thread


def open_questions(log, links):
    """Return the questions that are open after the log's last labelled message, by thread."""
    labelled = {child for _, child in log.links}
    links = {link for link in links if link[1] in labelled}
    parents = {child: str(parent) for parent, child in links if parent != child}
    threads, members = threads_of(links), defaultdict(list)
    for message in log.messages:
        if (number := int(message.id)) in labelled:
            link = Assignment(message, parents.get(number), "", 1, "", Stage.FINAL, 0)
            members[threads[number]].append(StoredMessage(number, link))
    found = (thread for thread in map(Thread, members.values()) if thread.open_question)
    return {(log.name, thread.number) for thread in found}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    logs, model = read_labelled(parser.parse_args().folder), load_model()
    links = links_of(decode(logs, model, model.deadline))
    gold = set().union(*(open_questions(log, log.links) for log in logs))
    found = set().union(*(open_questions(log, links[log.name]) for log in logs))
    both = len(gold & found)
    print(f"precision {both}/{len(found)} = {both / len(found):.1%}")
    print(f"recall {both}/{len(gold)} = {both / len(gold):.1%}")


if __name__ == "__main__":
    main()
