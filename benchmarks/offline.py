"""Time `osdc render` of PyTorch's largest cluster, and `osdc check` of all eight, beside the import floor.

Run: uv run python benchmarks/offline.py. It exits 1 if a budget is exceeded.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.pytorch import copy_pytorch

ROUNDS = 15
FLOOR = [sys.executable, "-c", "from pydantic import BaseModel; import ruamel.yaml, jinja2"]
OSDC = str(Path(sys.executable).with_name("osdc"))
# Each command, and its budget in import floors.
BUDGETS = {("render", "meta-prod-aws-ue2"): 4, ("check",): 6}


def multiply_definitions(root: Path, times: int) -> Path:
    for file in list(root.glob("modules/*/defs/*.yaml")):
        text = file.read_text(encoding="utf-8")
        for copy in range(1, times):
            renamed = re.sub(r"(?m)^(  name: \S+)", rf"\1-{copy}", text)
            file.with_stem(f"{file.stem}-{copy}").write_text(renamed, encoding="utf-8")
    return root


def measure(command: list[str], root: Path) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    environ = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=root, env=environ, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - started, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def is_in_budget(arguments: tuple[str, ...], budget: int) -> bool:
    title, command = arguments[0], [OSDC, *arguments, "--json"]
    with tempfile.TemporaryDirectory() as folder:
        real, tenfold = copy_pytorch(Path(folder, "real")), multiply_definitions(copy_pytorch(Path(folder, "ten")), 10)
        cases = {"import floor": (FLOOR, real), title: (command, real), "tenfold": (command, tenfold)}
        # The cases take turns, so that drift hits them alike. The first round compiles the bytecode.
        rounds = [{name: measure(*case) for name, case in cases.items()} for _ in range(1 + ROUNDS)][1:]
    seconds = {name: statistics.median(each[name][0] for each in rounds) for name in cases}
    memory = {name: max(each[name][1] for each in rounds) for name in cases}
    for name in cases:
        print(f"{name:14}{seconds[name]:7.3f} s{memory[name]:6.0f} MB")
    floor, real_time, tenfold_time = seconds.values()
    ratio, growth = real_time / floor, (tenfold_time - floor) / (real_time - floor)
    print(f"{title} takes {ratio:.2f} times the floor (budget {budget})")
    print(f"ten times the definitions take {growth:.2f} times the time above the floor (budget 12)")
    return ratio <= budget and growth <= 12 and memory["tenfold"] < 300


if __name__ == "__main__":
    sys.exit(not all(list(map(is_in_budget, BUDGETS, BUDGETS.values()))))
