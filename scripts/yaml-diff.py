#!/usr/bin/env python3
# /// script
# dependencies = []
# ///
"""yaml-diff.py A B: exit 0 if the two files say the same, 1 if not, and 2 if one cannot be read."""

import os
import sys
from pathlib import Path

os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
osdc = Path(__file__).with_name("osdc.sh")
os.execv(osdc, ["osdc.sh", "shim", "yaml-diff", "--", *sys.argv[1:]])
