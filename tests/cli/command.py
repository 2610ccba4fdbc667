import os
import subprocess
import sys

COMMAND = [sys.executable, "-m", "unbraid"]


def unbraid(*arguments, stdin="", fails=False, env=None, cwd=None):
    """Run the real command. A failure must be one line, with no traceback."""
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env=os.environ | (env or {}),
        cwd=cwd,
        timeout=180,
        check=False,
    )
    assert bool(result.returncode) == fails, result.stderr
    assert "Traceback" not in result.stderr
    if fails:
        assert result.stderr.splitlines()[-1].startswith("unbraid: error: ")
    return result
