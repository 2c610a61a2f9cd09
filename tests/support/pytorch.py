"""PyTorch's configuration, as far as the platform has its modules."""

import re
import shutil

from . import SHARED

NOT_PROVIDED = ("agent-sandbox",)


def copy_pytorch(folder):
    """A writable copy whose only change is that the missing modules are off the lists."""
    shutil.copytree(SHARED / "reference/pytorch", folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    for directory in (folder, *folder.rglob("*/")):
        directory.chmod(0o755)
    file = folder / "clusters.yaml"
    file.write_text(
        re.sub(rf"(?m)^ +- ({'|'.join(NOT_PROVIDED)})\n", "", file.read_text(encoding="utf-8")), encoding="utf-8"
    )
    return folder
