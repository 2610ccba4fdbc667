"""Reads the CPU time and the memory of other processes from /proc."""

import os
from contextlib import suppress
from pathlib import Path


def megabytes(pid: int, field: str) -> float:
    """`field` is one of /proc/PID/status, such as VmHWM for the peak. An ended process has none."""
    words = Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()
    return int(words[0]) * 1024 / 1e6 if words else 0.0


def cpu_seconds(pid: int) -> float:
    """Return the CPU time of a process and of its children, whether or not they have ended."""
    ticks = 0
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = file.read_text().rpartition(")")[2].split()
            if str(pid) in (file.parent.name, fields[1]):
                ticks += sum(map(int, fields[11:15]))  # utime, stime, cutime and cstime in proc(5)
    return ticks / os.sysconf("SC_CLK_TCK")
