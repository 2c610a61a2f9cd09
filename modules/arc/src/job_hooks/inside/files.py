"""The supervisor's work with files: it lays out the job's folders, takes files from the agent and reads some back."""

import io
import os
import stat
from pathlib import Path

from .. import folders
from ..folders import Folders
from ..messages import PIECE, Fields


def lay_out(job: Folders) -> None:
    """Make the folders that a job expects, as its own user."""
    for path in (job.workspace, folders.ACTIONS, folders.TOOLS, folders.COMMANDS):
        Path(job.absolute(path)).mkdir(parents=True, exist_ok=True)
    for alias, path in job.of_every_step.items():
        Path(alias).mkdir(parents=True, exist_ok=True)
        Path(job.absolute(path)).symlink_to(alias)


def is_alpine(job: Folders) -> bool:
    """Whether the image needs the Node that is built for musl, by the test that GitHub's Docker runner makes."""
    for release in Path(job.root, "etc").glob("*release"):
        if os.access(release, os.R_OK) and release.is_file():
            lines = release.read_bytes().lower().splitlines()
            if any(line.startswith(b"id") and b"alpine" in line for line in lines):
                return True
    return False


def put(job: Folders, entries: list[Fields], body: bytes) -> None:
    """Make folders, links and files. A file may come in pieces, and gets its name when it is whole."""
    # An action may have thousands of files, and pathlib would take half of the time.
    content = io.BytesIO(body)
    made = set()
    for entry in entries:
        path = job.absolute(entry["path"])
        folder = path if entry["kind"] == "folder" else path.rpartition("/")[0]
        if folder not in made:
            Path(folder).mkdir(parents=True, exist_ok=True)
            made.add(folder)
        unfinished = f"{folder}/.osdc-unfinished"
        if entry["kind"] == "link":
            Path(unfinished).unlink(missing_ok=True)
            Path(unfinished).symlink_to(entry["target"])
            Path(unfinished).replace(path)
        elif entry["kind"] == "file":
            with open(unfinished, "ab" if entry["continues"] else "wb") as file:  # noqa: PTH123
                file.write(content.read(entry["size"]))
            if entry["ends"]:
                os.chmod(unfinished, entry["mode"])  # noqa: PTH101
                os.replace(unfinished, path)  # noqa: PTH105


def size(job: Folders, path: str) -> int | None:
    """The size of a regular file, or None if there is none."""
    try:
        status = Path(job.absolute(path)).stat()
    except (OSError, ValueError):
        return None
    return status.st_size if stat.S_ISREG(status.st_mode) else None


def read(job: Folders, path: str, offset: int) -> tuple[Fields, bytes]:
    """A piece of a file, and whether it is the last."""
    try:
        # Opening a named pipe would wait for a writer.
        descriptor = os.open(job.absolute(path), os.O_RDONLY | os.O_NONBLOCK)
    except (FileNotFoundError, NotADirectoryError):
        return {"missing": True}, b""
    try:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise OSError(f"{job.absolute(path)} is not a regular file")
        data = os.pread(descriptor, PIECE, offset)
    finally:
        os.close(descriptor)
    return {"ends": len(data) < PIECE}, data
