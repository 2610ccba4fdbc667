import pytest

from tests.chat import EXAMPLE
from unbraid import InputError
from unbraid.connectors.irc import IrcSettings
from unbraid.connectors.irc.connector import IrcConnector
from unbraid.daemon.settings import load_settings

IRC = '[[irc]]\nhost = "127.0.0.1"\nchannels = ["#help"]\n'


@pytest.fixture
def load(tmp_path):
    def write_and_load(text):
        (tmp_path / "unbraid.toml").write_bytes(text.encode())
        return load_settings(tmp_path / "unbraid.toml", [])

    return write_and_load


def test_the_example_configuration_is_valid():
    assert load_settings(EXAMPLE.with_name("unbraid.toml"), []).irc


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load("\ufeff" + IRC.replace("\n", "\r\n")).connectors == load(IRC).connectors


def test_the_environment_overrides_the_file(load, monkeypatch):
    monkeypatch.setenv("UNBRAID_DECODING__LOOKAHEAD", "7")
    decoding = load("[decoding]\nlookahead = 3\nmax_wait = 9").decoding
    assert (decoding.lookahead, decoding.max_wait) == (7, 9)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[storge]", "storge: unknown key"),
        (IRC + 'password = "hunter2"', r"irc\[1\].password: unknown key"),
        (IRC.replace("channels", "chanels"), "chanels: unknown key"),
        (IRC.replace("[[irc]]", "[irc]"), "two brackets"),
        (IRC.replace("#help", "#help\\r\\nQUIT"), "is not a channel"),
        (IRC + IRC, "give each its own name"),
        (IRC + 'channel_key_env = {"#other" = "KEY"}', "not in channels"),
        ('[[kafka]]\nservers = ["a"]\ntopics = ["t"]\noutput_topic = "t"', "cannot be one of"),
        ('[[kafka]]\nservers = ["kafka://a"]\ntopics = ["t"]', "is not HOST:PORT"),
        ('[[mqtt]]\nhost = "a"\ntopics = ["a/#/b"]', "not an MQTT topic filter"),
        ('[[mqtt]]\nhost = "a"\ntopics = ["a"]\nfields.id = "$offset"', "is not one of"),
        ('[[mqtt]]\nhost = "a"\ntopics = ["a"]\nca_file = "ca.pem"', "need tls = true"),
        ("[[slack]]\n[[slack]]", "give each its own name"),
        ("[decoding]\nlookahead = -1", "decoding.lookahead"),
        ("url = ", "line 1|end of document"),
    ],
)
def test_a_mistake_is_named_with_its_place(load, text, complaint):
    with pytest.raises(InputError, match=f"unbraid.toml: .*({complaint})") as caught:
        load(text)
    assert "hunter2" not in str(caught.value)


def test_a_missing_secret_names_its_variable(load, monkeypatch):
    monkeypatch.delenv("IRC_SASL_PASSWORD", raising=False)
    with pytest.raises(InputError, match="IRC_SASL_PASSWORD is not set"):
        IrcConnector(load(IRC + 'sasl_user = "ana"').irc[0])


@pytest.mark.parametrize(
    ("url", "address", "nick", "channels"),
    [
        ("ircs://irc.example.org/#help", ("irc.example.org", 6697), "unbraid", ["#help"]),
        ("irc://bot@localhost/help,%23%23c++", ("localhost", 6667), "bot", ["#help", "##c++"]),
        ("IRCS://[::1]:7000/#help", ("::1", 7000), "unbraid", ["#help"]),
    ],
)
def test_a_url_stands_for_a_table(url, address, nick, channels):
    settings = IrcSettings.from_url(url)
    assert (settings.address, settings.nick, settings.channels) == (address, nick, channels)


@pytest.mark.parametrize(
    "url",
    ["ircs://localhost", "https://localhost/#a", "ircs://localhost:x/#a", "irc://a:hunter2@h/#a"],
)
def test_a_bad_url_is_refused(url):
    with pytest.raises(InputError) as caught:
        IrcSettings.from_url(url)
    assert "hunter2" not in str(caught.value)


def test_a_url_replaces_only_the_connectors_of_the_folders_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "unbraid.toml").write_text(IRC + "[privacy]\nretention_days = 30")
    urls = ["irc://localhost/#shed"]
    settings = load_settings(None, urls)
    assert [table.host for table in settings.connectors] == ["localhost"]
    assert settings.privacy.retention_days == 30
    assert len(load_settings(path, urls).connectors) == 2
