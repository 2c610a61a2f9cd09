"""Mounts a job's folders where a `docker://` step expects them. It runs, privileged, in the DaemonSet `job-hooks`.

A container that is added to a running pod can mount only whole volumes, and links would not do: `find` and its like see
no files below one, without an error. A mount gives the container only a second name for a folder that it has.

Agents start this, with a pod that an admission policy has checked. The job has made the container's files, so we read
none of them and follow no link there.
"""

import ctypes
import json
import os
import re
import sys
from pathlib import Path

from .folders import WORK, Folders

_CONTAINERS = "run/containerd/io.containerd.runtime.v2.task/k8s.io"
_CLONE_NEWNS, _MS_BIND = 0x20000, ctypes.c_ulong(0x1000)
_LIBC = ctypes.CDLL(None, use_errno=True)


def mount_folders(pod: str, container_id: str, workspace: str) -> None:
    """Make the mounts that a running container lacks. They end with it. `pod` is NAMESPACE_NAME."""
    process = _first_process(pod, container_id)
    job = Folders(WORK, workspace)
    mounts = [
        (_open_folder(process, job.absolute(path)), _open_folder(process, alias))
        for alias, path in job.of_container_steps.items()
    ]
    # Tests get further only on real nodes, whose containers are not measured.
    _enter_mounts(process)  # pragma: no cover
    for source, target in mounts:  # pragma: no cover
        if not os.path.sameopenfile(source, target):
            _check(_LIBC.mount(b"/proc/self/fd/%d" % source, b"/proc/self/fd/%d" % target, None, _MS_BIND, None))


def _first_process(pod: str, container_id: str) -> Path:
    """Return the folder, in the node's /proc, of the first process of a container of this pod."""
    processes = Path(os.environ["OSDC_NODE_PROCESSES"])
    bundle = processes / "1/root" / _CONTAINERS / container_id
    if re.fullmatch(r"[0-9a-f]{64}", container_id) and bundle.is_dir():
        annotations = json.loads((bundle / "config.json").read_bytes())["annotations"]
        if pod == "_".join(annotations[f"io.kubernetes.cri.sandbox-{part}"] for part in ("namespace", "name")):
            return processes / str(int((bundle / "init.pid").read_bytes()))
    sys.exit("The job's pod runs no such container.")


def _open_folder(process: Path, path: str) -> int:
    """Open a container's folder one name at a time, so that nothing can lead elsewhere."""
    folder = os.open(process / "root", os.O_PATH)
    for name in path.split("/")[1:]:
        if name == "..":
            sys.exit(f"{path} leaves the job's folders.")
        try:
            folder = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
        except (FileNotFoundError, NotADirectoryError):
            sys.exit(f"A docker:// step needs {path} to be a folder, with no link on the way to it.")
    return folder


def _enter_mounts(process: Path) -> None:  # pragma: no cover
    """Join a container's mounts, but keep our own root. Otherwise Python could load code from the job's image."""
    own_root = os.open("/", os.O_PATH)
    _check(_LIBC.setns(os.open(process / "ns/mnt", os.O_RDONLY), _CLONE_NEWNS))
    os.fchdir(own_root)
    os.chroot(".")


def _check(result: int) -> None:  # pragma: no cover
    if result:
        sys.exit(f"The job's folders cannot be mounted for the step: {os.strerror(ctypes.get_errno())}.")
