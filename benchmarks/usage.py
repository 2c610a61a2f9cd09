"""Time `osdc usage` over a month of a million made-up jobs, which the ledger's own code has written.

Run: uv run python benchmarks/usage.py [FOLDER]. It exits 1 if a budget is exceeded. Making the jobs takes minutes,
so they are kept in FOLDER, if one is given.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "modules/job-ledger/src"))

from measuring import FLOOR, OSDC, ROUNDS, Usage, measure, medians

from support.made_up_ledger import busy_hour, roll, store

HOURS, JOBS_AN_HOUR = 720, 1389
# The ledger rolls every hour. Here it has missed a whole day, and the tables have half of the hour before that.
UNROLLED_HOURS = 24
MOST_FLOORS, MOST_MEGABYTES = 30, 500


def make_ledger(folder: Path) -> None:
    last_rolled = HOURS - UNROLLED_HOURS - 1
    for hour in range(last_rolled):
        store(folder, busy_hour(hour, JOBS_AN_HOUR))
    roll(store(folder, busy_hour(last_rolled, JOBS_AN_HOUR, so_far=JOBS_AN_HOUR // 2)))
    for hour in range(last_rolled, HOURS):
        store(folder, busy_hour(hour, JOBS_AN_HOUR))


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        root, ledger = Path(scratch, "workspace"), Path(sys.argv[1] if sys.argv[1:] else f"{scratch}/ledger").resolve()
        subprocess.run([OSDC, "init", root], check=True, capture_output=True)
        if not ledger.exists():
            # Elsewhere, since Linux counts this process's memory towards the peak of each that it starts.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(make_ledger, ledger).result()
        command = [OSDC, "usage", "demo", "--from", str(ledger), "--by", "workflow", "--json"]
        floor, usages = medians({"floor": (FLOOR, root)})["floor"], []
        for number in range(min(ROUNDS, 5)):
            os.environ["OSDC_CACHE_DIR"] = f"{scratch}/empty-{number}"
            usages.append(measure(command, root))
        report = json.loads(subprocess.check_output(command, cwd=root))
    usage = Usage(*map(statistics.median, zip(*usages, strict=True)))
    ratio, by_cpu = usage.seconds / floor.seconds, usage.cpu_seconds / floor.cpu_seconds
    print(f"{report['all_jobs']['jobs']:,} jobs in {len(report['rows'])} rows\n{'import floor':16}{floor}")
    print(f"{'empty cache':16}{usage}{ratio:7.1f} floors ({by_cpu:.1f} by CPU, budget {MOST_FLOORS})")
    is_right = report["all_jobs"]["jobs"] == HOURS * JOBS_AN_HOUR and not report["problems"]
    return int(not (is_right and ratio <= MOST_FLOORS and usage.megabytes < MOST_MEGABYTES))


if __name__ == "__main__":
    sys.exit(main())
