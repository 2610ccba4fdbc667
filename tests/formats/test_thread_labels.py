import pytest

from unbraid.formats.labels.annotations import read_labelled


@pytest.mark.parametrize(
    "line",
    [
        "15[2017-01-01T10:01:00] <bo> b",
        "[2017-01-01\xa010:01:00]\xa0<bo> b",
        "\x1b[32m[2017-01-01 10:01:00] <bo> b\x1b[0m",
    ],
)
def test_a_slightly_malformed_gitter_line_is_not_taken_for_a_continuation(tmp_path, line):
    chat = f"[2017-01-01 10:00:00] <ana> a\n{line}\n{'-' * 70}\n"
    (path := tmp_path / "shed.txt").write_text(chat, "utf-8")
    (log,) = read_labelled(path)
    assert [(each.speaker, each.text) for each in log.messages] == [("ana", "a"), ("bo", "b")]
