"""A scratch root in which node scripts run. Programs that reach the network or the kernel are replaced by fakes."""

import shutil
import subprocess

from . import write

_HARMLESS = "awk bash cat chmod cp cut df dirname find grep head mkdir mv rm sed sh sha256sum touch"


class ScratchNode:
    def __init__(self, folder):
        self.root = write(folder / "root", {"etc/hosts": "127.0.0.1 localhost\n", "proc/modules": ""})
        self._bin, self._log = folder / "bin", folder / "calls"
        self._bin.mkdir()
        self._log.touch()
        for program in _HARMLESS.split():
            (self._bin / program).symlink_to(shutil.which(program))
        for program in ("sleep", "systemctl", "sysctl", "modprobe"):
            self.fake(program)

    def fake(self, program, body=""):
        """A program that records its arguments and then runs `body`."""
        # It may be a link to the real program, which a write would overwrite.
        (self._bin / program).unlink(missing_ok=True)
        write(self._bin, {program: f'#!/bin/sh\necho "{program} $*" >>{self._log}\n{body}\n'})

    def calls(self, program):
        return [line.partition(" ")[2] for line in self._log.read_text().splitlines() if line.split()[0] == program]

    def run(self, script, *arguments, **variables):
        """The PATH holds only harmless programs and fakes."""
        shell = "bash" if script.startswith("#!/bin/bash") else "sh"
        environ = {"PATH": str(self._bin), "OSDC_HOST_ROOT": str(self.root), **variables}
        command = [self._bin / shell, "-c", script, "script", *arguments]
        return subprocess.run(command, env=environ, cwd=self.root, capture_output=True, text=True, timeout=30)

    def files(self):
        return {
            str(file.relative_to(self.root)): file.read_text(errors="replace")
            for file in self.root.rglob("*")
            if file.is_file()
        }
