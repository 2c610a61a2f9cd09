"""Time `osdc check --json` of PyTorch's eight clusters as a whole process, beside the import floor.

Run: uv run python benchmarks/check.py. It exits 1 if a budget is exceeded.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from render import FLOOR, ROUNDS, copy_pytorch, measure, multiply_definitions

CHECK = [str(Path(sys.executable).with_name("osdc")), "check", "--json"]


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        real, tenfold = copy_pytorch(Path(folder, "real")), multiply_definitions(copy_pytorch(Path(folder, "ten")), 10)
        cases = {"import floor": (FLOOR, real), "check": (CHECK, real), "check, 10x": (CHECK, tenfold)}
        # The cases take turns, so that drift hits them alike. The first round compiles the bytecode.
        rounds = [{name: measure(*case) for name, case in cases.items()} for _ in range(1 + ROUNDS)][1:]
    seconds = {name: statistics.median(each[name][0] for each in rounds) for name in cases}
    memory = {name: max(each[name][1] for each in rounds) for name in cases}
    for name in cases:
        print(f"{name:14}{seconds[name]:7.3f} s{memory[name]:6.0f} MB")
    floor, real_time, tenfold_time = seconds.values()
    ratio, growth = real_time / floor, (tenfold_time - floor) / (real_time - floor)
    print(f"check takes {ratio:.2f} times the floor (budget 6)")
    print(f"ten times the definitions take {growth:.2f} times the time above the floor (budget 12)")
    return int(ratio > 6 or growth > 12 or memory["check, 10x"] >= 300)


if __name__ == "__main__":
    sys.exit(main())
