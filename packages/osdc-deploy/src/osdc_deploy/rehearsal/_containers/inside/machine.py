"""One real node: containerd, a kubelet and kube-proxy, in namespaces of their own within the sandbox's."""

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from osdc_generators import Manifest

from ..sandbox.layout import SYSTEM_PATH, on_nodes
from .network import Network
from .node_files import NodeFiles
from .templating import TEMPLATES

_FOLDER = Path("/nodes")
_LOG_LINES, _TRACE_LINES = 8, 40
# How a Go program's last words begin. They go on with every goroutine's stack, and only the first ones matter.
_CRASH = re.compile(r"panic: |fatal error: |runtime: |SIG[A-Z]+: ")


class Machine:
    """Making it starts it. It joins the cluster under `name`, with those labels and taints."""

    def __init__(
        self,
        name: str,
        number: int,
        labels: Mapping[str, str],
        taints: list[Manifest],
        network: Network,
        files: NodeFiles,
    ) -> None:
        self.name, self._folder = name, _FOLDER / name
        files.write(self._folder, number, taints, labels)
        command: list[str | Path] = [
            *("nsenter", f"--net={network.add_node(number)}"),
            *("unshare", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"),
            *("bash", TEMPLATES / "boot.sh", self._folder, name),
            *(on_nodes(files.programs[program]) for program in ("kubelet", "kube-proxy")),
            "--kubeconfig=/etc/kubernetes/kubeconfig",
            f"--node-ip={files.addresses.node(number)}",
            f"--node-labels={','.join(f'{key}={value}' for key, value in labels.items())}",
        ]
        with (self._folder / "boot.log").open("wb") as log:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env={"PATH": SYSTEM_PATH}
            )

    def terminate(self) -> None:
        """End all of its processes at once, as terminating an instance does."""
        self._process.kill()
        self._process.wait()

    def failure(self) -> str | None:
        """If it has stopped by itself, return the end of each of its logs, or the start of a crash's trace."""
        if self._process.poll() is None:
            return None
        lines = [f"the real node {self.name} stopped"]
        for log in sorted(self._folder.glob("*.log")):
            all_lines = log.read_text(encoding="utf-8", errors="replace").splitlines()
            lines += [f"{log.stem}: {line[:300]}" for line in _last_words(all_lines)]
        return "\n".join(lines)


def _last_words(log: list[str]) -> list[str]:
    for number, line in enumerate(log):
        if _CRASH.match(line):
            return log[max(number - _LOG_LINES, 0) : number + _TRACE_LINES]
    return log[-_LOG_LINES:]
