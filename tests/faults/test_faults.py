import pytest

from tests.faults.feeds import FEEDS
from tests.faults.run import fault_run, make_chat

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("platform", FEEDS)
def test_nothing_is_lost_duplicated_or_changed_when_processes_are_killed(platform, tmp_path):
    findings = []
    chat = make_chat(3000, channels=10)
    fault_run(platform, chat, kills=4, seed=1, folder=tmp_path, report=findings.append)
    assert sum(finding.startswith("SIGKILL") for finding in findings) == 4
    assert any(finding.startswith("3,000 messages are each stored once") for finding in findings)
