"""Timing whole processes, for the benchmarks of offline commands."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

ROUNDS = int(os.environ.get("ROUNDS", "15"))
FLOOR = [sys.executable, "-c", "from pydantic import BaseModel; import ruamel.yaml, jinja2"]
OSDC = str(Path(sys.executable).with_name("osdc"))


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:7.3f} s{self.cpu_seconds:8.3f} s CPU{self.megabytes:6.0f} MB"


def measure(
    command: list[str],
    root: Path,
    stdout: int = subprocess.DEVNULL,
    stderr: int = subprocess.DEVNULL,
    exit_code: int = 0,
    environ: Mapping[str, str] | None = None,
) -> Usage:
    """Run a command in `root`, and end the benchmark if it does not exit with `exit_code`."""
    environ = {name: value for name, value in (environ or os.environ).items() if name != "PYTHONDONTWRITEBYTECODE"}
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=root, env=environ, stdout=stdout, stderr=stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != exit_code:
        sys.exit(f"{command} failed")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Usage(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, megabytes)


def medians(cases: Mapping[str, tuple[list[str], Path]]) -> dict[str, Usage]:
    """Measure each named command in its folder, and return the median of each figure."""
    usages: dict[str, list[Usage]] = {name: [] for name in cases}
    # The cases take turns, so that drift hits them alike. The first round only compiles the bytecode.
    for _ in range(1 + ROUNDS):
        for name, (command, root) in cases.items():
            usages[name].append(measure(command, root))
    return {name: Usage(*map(statistics.median, zip(*each[1:], strict=True))) for name, each in usages.items()}
