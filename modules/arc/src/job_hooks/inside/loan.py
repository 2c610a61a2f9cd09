"""Moves the job's folders to where a `docker://` step expects them, and back.

Docker would mount each folder a second time. A container that is added to a running pod can mount only whole volumes,
and a link would not do: `find` and its like see no files below one, without an error. So the step has the work folder
at /github too, and while it runs the workspace is that folder's `workspace`, with a link in its usual place.
"""

import ctypes
import os
from pathlib import Path

from ..errors import HookError
from ..folders import Folders

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def lend(job: Folders) -> None:
    """Move the folders, each by one rename. Call this once the step's container has started."""
    for usual, lent in _places(job):
        try:
            # The runtime makes an image's VOLUME, and mounts an empty folder over it. Both go with this.
            if lent.is_dir():
                lent.rmdir()
            lent.symlink_to(lent)
        except OSError as error:
            raise HookError(
                f"a docker:// step needs the name {lent}, which is taken. Use a runner in `docker` mode."
            ) from error
        try:
            usual.mkdir(parents=True, exist_ok=True)
            _exchange(usual, lent)
        except OSError:
            lent.unlink()
            raise


def take_back(job: Folders) -> None:
    """Return whichever folders are lent."""
    for usual, lent in reversed(_places(job)):
        if usual.is_symlink() and usual.readlink() == lent:
            # The step may have removed it.
            lent.mkdir(exist_ok=True)
            _exchange(usual, lent)
            lent.unlink()


def _places(job: Folders) -> list[tuple[Path, Path]]:
    return [
        (Path(job.absolute(path)), Path(job.work, Path(alias).name)) for alias, path in job.of_container_steps.items()
    ]


def _exchange(one: Path, other: Path) -> None:
    """Swap two names at once, so that a process in the background never finds its folder missing."""
    if ctypes.CDLL(None, use_errno=True).renameat2(_AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE):
        number = ctypes.get_errno()
        raise OSError(number, f"{os.strerror(number)}: {one} cannot change places with {other}")
