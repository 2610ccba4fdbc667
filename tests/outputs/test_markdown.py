import io

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.chat import START, said
from unbraid import Assignment
from unbraid.core.message import UNPRINTABLE, StoredMessage
from unbraid.outputs.threads import thread_outputs
from unbraid.threads.thread import Outcome, Thread
from unbraid.threads.whole import WholeThread

MARKUP = [
    *"\n\n\n\r\t \xa0\x1b\u2028#>-+=*_`~|\\:&!<a1.)",
    *("    ", "\n\n", "```", "---", "===", "1. ", "- ", "<b>", "<!--", "&amp;", "[a](b)"),
    *("![a](b)", "[a]: b", "<http://a.test>", "a|b\n-|-", "\n:-", "**"),
]
chat = st.lists(st.sampled_from(MARKUP), max_size=8).map("".join)


def as_markdown(channel, title, speaker, text):
    messages = [said(0, speaker, text), said(1, speaker, text, seconds=86_400)]
    stored = [StoredMessage(n, Assignment.pending(each)) for n, each in enumerate(messages, 1)]
    outcome = Outcome(1, "0", speaker, "solved", "1", False)
    thread = Thread(messages[0].key, "0", 1, 2, title, [speaker], 2, START, START, outcome=outcome)
    write = thread_outputs({thread.key: channel})["markdown"]
    write([WholeThread(thread, stored)], out := io.StringIO())
    return out.getvalue()


def parse(markdown):
    """Return the structure, and the visible characters."""
    blocks = MarkdownIt("js-default", {"html": True}).parse(markdown)
    inline = [each for block in blocks for each in block.children or []]
    marks = [each.type for each in inline if each.type not in ("text", "hardbreak")]
    return [each.type for each in blocks], marks, visible("".join(each.content for each in inline))


def visible(text):
    return "".join(UNPRINTABLE.sub("", text).split())


def test_a_thread_reads_as_its_title_status_answer_and_messages():
    assert as_markdown("#kiln", "too hot?", "ana", "try\n  this").split("\n") == [
        *("# \\#kiln", "", "## too hot?", ""),
        *("**Solved** · 2026-03-01 10:00 UTC · 2 messages · number 1", ""),
        *("> Answer by **ana**: try\\", "> \xa0\xa0this", ""),
        *("- 10:00 **ana**: try\\", "  \xa0\xa0this"),
        *("- 2026-03-02 10:00 **ana**: try\\", "  \xa0\xa0this", "", ""),
    ]


@settings(max_examples=150)
@given(st.tuples(*[chat.filter(visible)] * 4))
def test_chat_stays_text_wherever_it_stands(parts):
    *structure, text = parse(as_markdown("C", "T", "P", "X"))
    expected = text.replace("UTC", "\0").translate(
        dict(zip(b"CTPX", parts, strict=True)) | {0: "UTC"}
    )
    printed = as_markdown(*parts)
    assert parse(printed) == (*structure, visible(expected))
    assert set(UNPRINTABLE.findall(printed)) == {"\n"}
