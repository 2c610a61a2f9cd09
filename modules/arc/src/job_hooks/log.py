"""A step's log on its way to the runner, which acts on some lines at once and then needs their files on the agent."""

import os
import re

from .call import STDERR, STDOUT, Call
from .errors import HookError
from .folders import Folders
from .mirror import Mirror

_LONGEST_HELD_LINE = 2**16
_ADD_MATCHER = re.compile(rb"(?:(?:^|(?<=\r))[ \t]*::add-matcher::|##\[add-matcher\])([^\r\n]+)", re.MULTILINE)
_ANNOTATED_FILE = rb"::(?:error|warning|notice) [^:\r\n]{0,500}file="
_COLOUR = re.compile(rb"\x1b\[[0-9;]*[mK]")
# How tools name a file. The matchers' own expressions would be exact, but a job could hang us with one.
_MENTIONS = (
    re.compile(rb"""(?<![^\s"'(<\[=:,])([^\s"'(<\[=:,]{1,500})(?:[:(,]|["']?,? (?:on )?line )"""),  # a.c:1, a.ts(1,2)
    re.compile(rb"^[ \t]*([^\s:(][^\r\n:(]{0,500})[:(] ?\d", re.MULTILINE),  # a name with spaces, at a line's start
    re.compile(rb"^(/[^\r\n]{1,500})\r?$", re.MULTILINE),  # a heading, as ESLint's
)
_REMEMBERED_NAMES = 50_000
_NAMES_AT_ONCE = 1000


class Log:
    """Passes on a step's output in whole lines, each after the files that it names."""

    def __init__(self, call: Call, job: Folders, mirror: Mirror, *, of_container_step: bool = False) -> None:
        self._is_of_container_step = of_container_step
        self._call = call
        self._job = job
        self._mirror = mirror
        self._held = {STDOUT: b"", STDERR: b""}
        self._names: set[bytes] = set()
        self._knows_repositories = False

    def write(self, data: bytes, stream: int = STDOUT) -> None:
        """Take the next bytes of one of the step's two streams."""
        data = self._held[stream] + data
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if len(data) - end > _LONGEST_HELD_LINE:
            end = len(data)
        self._held[stream] = data[end:]
        self._pass_on(data[:end], stream)

    def close(self) -> None:
        """Pass on the last lines, which have no end."""
        for stream, data in self._held.items():
            self._pass_on(data, stream)

    def _pass_on(self, lines: bytes, stream: int) -> None:
        if b"add-matcher" in lines:
            lines = _ADD_MATCHER.sub(self._add_matcher, lines)
        if self._is_of_container_step:
            lines = self._with_jobs_paths(lines)
        if self._mirror.has_matchers:
            self._stand_in_for_mentions(lines)
        self._call.write(lines, stream)

    def _add_matcher(self, command: re.Match[bytes]) -> bytes:
        name = os.fsdecode(command[1]).replace("%25", "%")
        try:
            self._mirror.fetch_matcher(self._call, name)
        except HookError as error:
            # The runner fails the step when it cannot read the file, but could not say why.
            self._call.annotate("error", str(error))
        return command[0].replace(command[1], os.fsencode(self._job.as_in_job(os.fsdecode(command[1]))), 1)

    def _with_jobs_paths(self, lines: bytes) -> bytes:
        """The runner ties a finding to its file only by the job's name for the workspace.

        Other text is left alone, since a secret that we had changed would not be masked.
        """
        its = f"{self._job.github}/workspace/"
        starts = [_ANNOTATED_FILE, rb"[ \t]*"] if self._mirror.has_matchers else [_ANNOTATED_FILE]
        finding = rb"(?m)^(%s)%s" % (b"|".join(starts), re.escape(os.fsencode(its)))
        return re.sub(finding, lambda found: found[1] + os.fsencode(self._job.as_in_job(its)), lines)

    def _stand_in_for_mentions(self, lines: bytes) -> None:
        """A matcher's finding names its file only if the agent has that file, below the repository's .git/config."""
        plain = _COLOUR.sub(b"", lines)
        new = {name for mention in _MENTIONS for name in mention.findall(plain)} - self._names
        if len(self._names) > _REMEMBERED_NAMES:
            self._names.clear()
        self._names |= new
        names = [os.fsdecode(name) for name in new if b"." in name or b"/" in name or name.endswith(b"file")]
        for start in range(0, len(names), _NAMES_AT_ONCE):
            found = self._mirror.stand_in_for(self._call, names[start : start + _NAMES_AT_ONCE])
            if found and not self._knows_repositories:
                self._knows_repositories = True
                self._mirror.fetch_local_actions(self._call)
