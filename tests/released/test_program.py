import pytest

from tests.released.observe import program_output
from tests.released.releases import for_each_release, read_json, with_tolerance, without_new_keys

pytestmark = pytest.mark.slow


@for_each_release
def test_a_program_written_against_the_release_prints_what_it_printed(release, tmp_path, llm):
    released = read_json(release / "program.json")
    printed = program_output(release, tmp_path, llm)
    assert without_new_keys(printed, released) == with_tolerance(released)
