"""Sends the pod the files that the runner writes on the agent: actions, scripts, the event and the command files."""

import itertools
import os
import re
import stat
import threading
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from . import folders
from .call import Call
from .folders import Folders
from .link import Link
from .messages import PIECE, Fields

# The runner writes this beside an action's folder once it has unpacked it.
_COMPLETED = ".completed"
_BEING_UNPACKED = f"{folders.ACTIONS}/_temp_"
_ENTRY_BYTES = 200
# About 32 MiB of the agent's memory.
_BATCHES_READ_AHEAD = 64

# What the supervisor is to make, and its content.
_Piece = tuple[Fields, bytes]
# The pieces of one message.
_Batch = tuple[list[Fields], bytes]
# The inode and the time of change of each path.
_Versions = dict[str, tuple[int, int]]


class Outbound:
    """What the pod has been sent. A step's cost does not grow with the files that the earlier ones needed."""

    def __init__(self, link: Link, job: Folders, agent_work: Path, from_pod: Container[str]) -> None:
        """`from_pod` has the paths that were copied from the pod, which must not go back over what is there now."""
        self._from_pod = from_pod
        self._link = link
        self._job = job
        self._agent_work = agent_work
        self._sent: _Versions = {}
        self._first: Iterable[_Batch] = ()
        self._lock = threading.Lock()

    def read_everything(self, call: Call) -> None:
        """Begin to read all that is in the agent's work folder as the job begins. The pod need not run yet."""
        batches = _batches(self._news(call, "", [], self._sent))
        self._first = itertools.chain(list(itertools.islice(batches, _BATCHES_READ_AHEAD)), batches)

    def send_everything(self, call: Call) -> None:
        """Send what `read_everything` has begun to read."""
        self._put(call, self._first)

    def send_for_step(self, call: Call, command: Sequence[str], variables: Mapping[str, str]) -> dict[str, str]:
        """Send what a step needs, and return the path of each of its command files, by its variable."""
        command_files = {}
        for name, value in variables.items():
            path = self._job.below_work(value) if name.startswith("GITHUB_") else None
            if path and path.rpartition("/")[0] == folders.COMMANDS and self._is_file(path):
                command_files[name] = path
        in_temp = re.escape(self._job.absolute(folders.TEMP)) + r"/([\w.-]+)"
        scripts = [f"{folders.TEMP}/{name}" for name in re.findall(in_temp, " ".join(command))]
        others = [path for path in scripts if path not in self._from_pod] + [f"{folders.WORKFLOW}/event.json"]
        files = [*command_files.values(), *filter(self._is_file, others)]
        with self._lock:
            seen: _Versions = {}
            # A local composite action has the runner download more actions in mid-job.
            self._put(call, _batches(self._news(call, folders.ACTIONS, files, seen)))
            self._sent |= seen
        return command_files

    def _is_file(self, path: str) -> bool:
        return (self._agent_work / path).is_file()

    def _news(self, call: Call, folder: str, files: list[str], seen: _Versions) -> Iterator[_Piece]:
        """Yield what is new below `folder`, noting each version in `seen`, and then these files."""
        if (self._agent_work / folder).is_dir():
            yield from self._walk(folder, call.environ.get("ACTIONS_RUNNER_ACTION_ARCHIVE_CACHE"), seen)
        for path in files:
            # A step may switch to another user, and a `docker://` step has its image's.
            yield from self._pieces(path, 0o666 if path.startswith(folders.COMMANDS) else 0o644)

    def _walk(self, folder: str, cache: str | None, seen: _Versions) -> Iterator[_Piece]:
        with os.scandir(self._agent_work / folder) as listing:
            entries = {entry.name: entry for entry in listing}
        for name, entry in entries.items():
            path = f"{folder}/{name}" if folder else name
            if path.startswith(_BEING_UNPACKED):
                continue
            completed = entries.get(name + _COMPLETED)
            status = (completed or entry).stat(follow_symlinks=False)
            version = (status.st_ino, status.st_mtime_ns)
            is_new = self._sent.get(path) != version
            seen[path] = version
            # A whole action may be a link into the runner's cache, which the pod cannot see. No other link is followed:
            # the job chooses its actions, and one could lead to the agent's token.
            is_cached = completed and cache and Path(entry).resolve().is_relative_to(Path(cache).resolve())
            if entry.is_dir(follow_symlinks=bool(is_cached)):
                if is_new:
                    yield {"kind": "folder", "path": path}, b""
                if is_new or not completed:
                    yield from self._walk(path, cache, seen)
            elif is_new and entry.is_symlink():
                yield {"kind": "link", "path": path, "target": str(Path(entry).readlink())}, b""
            elif is_new and entry.is_file() and path not in self._from_pod:
                yield from self._pieces(path, stat.S_IMODE(entry.stat().st_mode))

    def _pieces(self, path: str, mode: int) -> Iterator[_Piece]:
        with (self._agent_work / path).open("rb") as file:
            data = file.read(PIECE)
            yield _file_entry(path, mode, data, False), data
            while len(data) == PIECE:
                data = file.read(PIECE)
                yield _file_entry(path, mode, data, True), data

    def _put(self, call: Call, batches: Iterable[_Batch]) -> None:
        for number, (entries, body) in enumerate(batches):
            # One message goes through even so, since a step that is cancelled still has command files.
            if number:
                call.check()
            self._link.ask(call, "put", body, entries=entries)


def _batches(pieces: Iterable[_Piece]) -> Iterator[_Batch]:
    entries: list[Fields] = []
    body = bytearray()
    for entry, data in pieces:
        if len(body) + _ENTRY_BYTES * len(entries) >= PIECE:
            yield entries, bytes(body)
            entries, body = [], bytearray()
        entries.append(entry)
        body += data
    yield entries, bytes(body)


def _file_entry(path: str, mode: int, data: bytes, continues: bool) -> Fields:
    size = len(data)
    return {"kind": "file", "path": path, "mode": mode, "size": size, "continues": continues, "ends": size < PIECE}
