"""A job whose container is running, and what happens around each of its steps."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from . import container_step, refusals, script_step
from .agent_disk import AgentDisk
from .call import Call
from .errors import HookError
from .folders import WORK, Folders
from .link import Link, expect, nonsense
from .log import Log
from .mirror import Mirror
from .outbound import Outbound
from .request import Container, ScriptStep


def work_folders(container: Container) -> tuple[Path, Folders]:
    """The agent's work folder and the pod's folders, as the request for the job's container gives them."""
    workspace = container.working_directory or ""
    for mount in container.system_mounts:
        if mount.source and mount.target.endswith(WORK) and workspace.startswith(f"{mount.target}/"):
            return Path(mount.source), Folders(mount.target, workspace.removeprefix(f"{mount.target}/"))
    raise HookError("The hooks cannot use the runner's request: it mounts no /__w that holds the working directory.")


class Job:
    """The job's container as the agent sees it. Its methods may be called from several threads."""

    def __init__(self, link: Link, agent_work: Path, folders: Folders) -> None:
        self.link = link
        self._agent_work = agent_work
        self._folders = folders
        disk = AgentDisk(agent_work)
        self._outbound = Outbound(link, folders, agent_work, disk.written)
        self._mirror = Mirror(link, folders, disk)

    def read_ahead(self, call: Call) -> None:
        """Read the actions while the pod starts. This comes before `set_up`."""
        self._outbound.read_everything(call)

    def set_up(self, call: Call, variables: Mapping[str, str]) -> bool:
        """Give the container its variables, folders and actions, and return whether its image is Alpine."""
        answer, _ = self.link.ask(
            call,
            "set_up",
            work=self._folders.work,
            workspace=self._folders.workspace,
            variables={"CI": "true", **variables, "GITHUB_ACTIONS": "true"},
        )
        self._outbound.send_everything(call)
        return expect(answer.get("alpine"), bool)

    def run_script(self, call: Call, step: ScriptStep) -> int:
        """Run a script or a JavaScript action, and return its exit code."""
        with self._step(call, step.command, step.variables) as log:
            return script_step.run(self.link, call, log.write, step)

    def run_container(self, call: Call, container: Container) -> int:
        """Run a `docker://` step, and return its exit code."""
        if container.dockerfile:
            raise HookError(str(refusals.DOCKERFILE_ACTION))
        with self._step(call, (), container.variables, in_own_container=True) as log:
            return container_step.run(self.link, self._folders, call, log, container)

    def hash_files(self, call: Call, patterns: str, follow_links: bool) -> str:
        """The value of `hashFiles()` in the pod's workspace."""
        patterns = patterns.replace(f"{self._agent_work}/", f"{self._folders.work}/")
        answer, _ = self.link.ask(call, "hash", patterns=patterns, follow_links=follow_links)
        digest = expect(answer.get("digest"), str)
        if len(digest) not in (0, 64) or digest.strip("0123456789abcdef"):
            raise nonsense()
        return digest

    @contextmanager
    def _step(
        self, call: Call, command: Sequence[str], variables: Mapping[str, str], *, in_own_container: bool = False
    ) -> Iterator[Log]:
        """Send what a step needs, give it a log, and then fetch what the runner reads."""
        command_files = self._outbound.send_for_step(call, command, variables)
        with closing(Log(call, self._folders, self._mirror, of_container_step=in_own_container)) as log:
            yield log
        # The runner reads these after a failure and a cancellation too.
        self._mirror.fetch_command_files(call, command_files)
        self._mirror.fetch_local_actions(call)
        call.check()
