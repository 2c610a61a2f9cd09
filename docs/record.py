"""Rehearse the demo, and draw the end of its output as the README's picture."""

import io
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.text import Text

COMMAND = "osdc rehearse demo"
# Rich's own frame fetches a font.
FRAME = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}">
<style>.{unique_id}-matrix {{ font: {char_height}px monospace; white-space: pre }} {styles}</style>
<defs>{lines}</defs>{chrome}
<g transform="translate({terminal_x}, {terminal_y})">{backgrounds}<g class="{unique_id}-matrix">{matrix}</g></g>
</svg>
"""

run = subprocess.run(
    [sys.executable, "-m", "osdc_deploy", *COMMAND.split()[1:]], check=True, stdout=subprocess.PIPE, text=True
)
report = Text(run.stdout.strip())
report.highlight_regex(r"(?m)^\w[\w ]+:$", "bold")
report.highlight_regex(r"(?m)^Rehearsal of .*", "green")
console = Console(record=True, width=132, file=io.StringIO())
console.print(Text(f"$ {COMMAND}\n…", "bold"), report, sep="\n")
console.save_svg(str(Path(__file__).with_name("rehearsal.svg")), title="", code_format=FRAME, unique_id="osdc")
