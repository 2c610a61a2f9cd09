"""Fail if any one source file is under 95% covered."""

import json
import sys
from pathlib import Path

FLOOR = 95

files = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))["files"]
short = {name: data for name, data in files.items() if data["summary"]["percent_covered"] < FLOOR}
for name, data in short.items():
    print(f"{name}: {data['summary']['percent_covered']:.1f}%, missing lines {data['missing_lines']}")
print(f"{len(files) - len(short)} of {len(files)} source files are at least {FLOOR}% covered")
sys.exit(1 if short or not files else 0)
