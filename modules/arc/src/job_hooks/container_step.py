"""Runs a `docker://` step in an ephemeral container of the job's pod, where it has the job's own files and network.

That container has a supervisor of its own, so the step is run, followed and cancelled as a script is.
"""

import uuid
from contextlib import suppress

from . import action_preload, node, pod, script_step, waiting
from .api import Api, Object
from .call import Call
from .errors import HookError
from .folders import Folders
from .link import Link
from .log import Log
from .request import Container, ScriptStep


def run(job: Link, folders: Folders, call: Call, log: Log, container: Container) -> int:
    """Run the step and return its exit code, after its whole log."""
    api, name, path = job.api, f"step-{uuid.uuid4().hex[:12]}", f"pods/{job.pod_name}"
    ephemeral = pod.step_container(call, api.get(path), name, container.image)
    api.patch(f"{path}/ephemeralcontainers", {"spec": {"ephemeralContainers": [ephemeral]}})
    started = waiting.wait(api, call, job.pod_name, {name: waiting.Awaited("the step's container")})
    variables = {"CI": "true", **container.variables, "GITHUB_ACTIONS": "true"}
    link = Link(api, job.pod_name, job.lease_seconds, name)
    try:
        if action_preload.is_wanted(ephemeral, variables):
            variables = action_preload.applied(job, folders, call, log, variables)
        command = _command(api, call, started, name, container)
        # As Docker does, make a folder that the job has removed.
        job.ask(call, "put", entries=[{"kind": "folder", "path": each} for each in folders.of_container_steps.values()])
        node.mount_folders(api, call, started, waiting.container_statuses(started)[name], folders.workspace)
        step = ScriptStep(command, variables, (), container.working_directory or "/")
        code = script_step.run(link, call, log.write, step)
        # What the step has left running ends with its container, so this must get through a cut too.
        with suppress(HookError):
            link.ask(call, "dismiss")
        return code
    finally:
        link.dismiss()


def _command(api: Api, call: Call, job_pod: Object, name: str, container: Container) -> tuple[str, ...]:
    """As with Docker, arguments replace the image's, and an entry point replaces both of the image's."""
    if container.entry_point:
        return container.entry_point, *container.arguments
    image = node.read_image(api, call, job_pod, waiting.container_statuses(job_pod)[name])
    entry_point = () if image.entry_point == ("",) else image.entry_point
    if command := (*entry_point, *(container.arguments or image.arguments)):
        return command
    raise HookError(f"The image {container.image} has no command. Give the step an `entrypoint` or `args`.")
