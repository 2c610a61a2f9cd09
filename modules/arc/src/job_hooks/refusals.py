"""The one list of what a job in a pod cannot or may not have. `osdc check --workflows` reads it too."""

from collections.abc import Iterable
from typing import NamedTuple

from .errors import HookError


class Refusal(NamedTuple):
    """What a workflow asks for, why it cannot have it, and what to do. None of the three ends in a full stop.

    `needs_docker` says that the workflow would run as it is on a runner in `docker` mode.
    """

    subject: str
    reason: str
    remedy: str
    needs_docker: bool = True

    def __str__(self) -> str:
        other_way = ", or use a runner in `docker` mode" if self.needs_docker else ""
        return f"{self.subject} {self.reason}. {self.remedy}{other_way}."


NO_CONTAINER = Refusal(
    "A job without `container:`",
    "would run its steps in the agent's own pod",
    "Add `container: IMAGE`",
)
DOCKERFILE_ACTION = Refusal(
    "An action that is built from a Dockerfile",
    "needs a builder, which a pod lacks",
    "Publish its image and write `uses: docker://IMAGE`",
)
TAKEN_PORT = Refusal(
    "Its port",
    "was taken, as the containers of a pod share one network, so its name led the job to another program",
    "Have it listen on another port",
)
# The word is not shown, since it may be a part of a secret.
STRAY_WORD = Refusal(
    "A word in `options`",
    "belongs to no option",
    "Put double quotes around a value with spaces; single ones do not group",
    needs_docker=False,
)

_PRIVILEGE = "gives a privilege on a node that other jobs share", "Remove it"
_NO_EQUIVALENT = "has no equivalent in a pod", "Remove it"
_ONE_NETWORK = "has no equivalent in a pod, whose containers share one network", "Remove it"

# Each of Docker's options that takes a value and is refused whatever that is, with the reason and the remedy.
OPTIONS: dict[str, tuple[str, str]] = {
    **dict.fromkeys(("--device", "--device-cgroup-rule", "--cgroup-parent", "--sysctl"), _PRIVILEGE),
    **dict.fromkeys(("--pid", "--uts", "--userns", "--cgroupns", "--oom-score-adj"), _PRIVILEGE),
    **dict.fromkeys(("--network", "--net", "--link", "--ip", "--ip6", "--mac-address"), _ONE_NETWORK),
    **dict.fromkeys(("--dns", "--dns-search", "--dns-option", "--domainname"), _NO_EQUIVALENT),
    **dict.fromkeys(("--volumes-from", "--volume-driver", "--storage-opt", "--pids-limit"), _NO_EQUIVALENT),
    **dict.fromkeys(
        ("--cpuset-cpus", "--cpuset-mems", "--cpu-shares", "--cpu-quota", "--cpu-period"),
        ("has no equivalent in a pod, whose cores the node chooses", "Write `--cpus N`"),
    ),
    "--ulimit": ("has no equivalent in a pod", "Remove it, and run `ulimit` in the step that needs it"),
    "--env-file": ("names a file that the job cannot have yet", "Put the variables under `env:`"),
    "--platform": ("cannot choose the processor, which is the runner's", "Remove it, and choose with `runs-on`"),
}


def option(name: str) -> Refusal:
    """Refuse an option that the hooks do not apply, be it one of Docker's or not."""
    unknown = "is no option that the hooks know", "Correct or remove it"
    return Refusal(f"`{name}`", *OPTIONS.get(name, unknown))


def privilege(text: str) -> Refusal:
    """Refuse an option, written as `text`, that would let the job reach beyond its pod."""
    return Refusal(f"`{text}`", *_PRIVILEGE)


def host_ipc(text: str) -> Refusal:
    """Refuse `--ipc`, which workflows use for a larger /dev/shm."""
    return Refusal(f"`{text}`", _PRIVILEGE[0], "Remove it. For more shared memory, write `--shm-size`")


def host_folder(source: str) -> Refusal:
    """Refuse a volume that is a folder or a socket of the machine's."""
    remedy = "Use a named volume, as in `data:/data`"
    return Refusal(f"The volume `{source}`", "is a path on the host, which a job may not reach", remedy)


def user_name(text: str) -> Refusal:
    """Refuse a user or a group by name, since Kubernetes takes only numbers."""
    return Refusal(
        f"`{text}`", "has a name, where a pod takes only numbers", "Write the number that the image gives it"
    )


def above_limit(text: str, key: str, limit: str) -> Refusal:
    """Refuse to give more than the runner's definition has under `key`."""
    remedy = f"Ask for less, choose a larger runner, or have this one's `{key}` raised"
    return Refusal(f"`{text}`", f"is more than this runner's `{key}` of {limit}", remedy, needs_docker=False)


def malformed(text: str, expected: str) -> Refusal:
    """Refuse text that the hooks cannot read."""
    return Refusal(f"`{text}`", "cannot be read", f"Write {expected}", needs_docker=False)


def own_path(target: str) -> Refusal:
    """Refuse a volume at a path that the job's files, or another volume, already have."""
    return Refusal(f"A volume at `{target}`", "would hide files that are already mounted there", "Choose another path")


def shared_port(port: str) -> Refusal:
    """Refuse two services that listen on one port."""
    reason = "is that of two services, and the containers of a pod share one network"
    return Refusal(f"The port {port}", reason, "Have one of them listen on another port")


def raise_all(refused: Iterable[tuple[str, Refusal]]) -> None:
    """Raise one HookError with every refusal, each after the name of what it is about, if there are any."""
    if lines := [f"{owner}: {refusal}" for owner, refusal in refused]:
        raise HookError("\n".join(lines))
