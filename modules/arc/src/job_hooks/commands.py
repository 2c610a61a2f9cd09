"""The four commands of the hooks, and `hashFiles()`."""

import json
from pathlib import Path

from . import manifest, pod
from .api import Api, Object
from .call import STDERR, Call
from .errors import HookError
from .inside.hashing import hash_files
from .job import Job, work_folders
from .link import Link
from .request import CleanupJob, ContainerStep, PrepareJob, Request, ScriptStep

# Longer than an API server takes to restart, or to be replaced.
_LEASE_SECONDS = 300


class Commands:
    """Serves the calls of one job, from `prepare_job` to `cleanup_job`."""

    def __init__(self, has_lost_job: bool) -> None:
        self._has_lost_job = has_lost_job
        self.is_done = False
        self._job: Job | None = None

    def run(self, call: Call, request: Request) -> int:
        """Carry out a request, and return the hook's exit code."""
        match request.command:
            case PrepareJob() as command:
                Path(request.response_file).write_text(json.dumps(self._prepare(call, command)))
            case ScriptStep() as step:
                return self._prepared().run_script(call, step)
            case ContainerStep(container):
                return self._prepared().run_container(call, container)
            case CleanupJob():
                self._clean_up(call)
        return 0

    def hash_files(self, call: Call, agent_workspace: str) -> int:
        """Answer as the runner's own program for `hashFiles()` would. Until a container starts, the files are here."""
        patterns = call.environ.get("patterns", "")
        follow_links = call.environ.get("followSymbolicLinks") == "true"
        if self._job or self._has_lost_job:
            digest = self._prepared().hash_files(call, patterns, follow_links)
        else:
            digest = hash_files(agent_workspace, patterns, follow_links)
        call.write(f"__OUTPUT__{digest}__OUTPUT__\n".encode(), STDERR)
        return 0

    def _prepare(self, call: Call, command: PrepareJob) -> Object:
        folders = work_folders(command.container)
        api = Api(call.environ)
        lease = float(call.environ.get("OSDC_HOOKS_LEASE_SECONDS", _LEASE_SECONDS))
        job = Job(Link(api, manifest.pod_name(call.environ), lease), *folders)
        started = pod.start(api, call, command, meanwhile=lambda: job.read_ahead(call))
        self._job = job
        is_alpine = job.set_up(call, started.variables)
        context = {"services": started.services, "container": {"id": started.name, "network": started.name}}
        return {"state": {"pod": started.name}, "context": context, "isAlpine": is_alpine}

    def _prepared(self) -> Job:
        if self._job:
            return self._job
        if self._has_lost_job:
            raise HookError("The hooks' process on the agent was killed during the job. Run the job again.")
        raise HookError("This step needs the job's container, which has not started. Does the job name a `container:`?")

    def _clean_up(self, call: Call) -> None:
        self.is_done = True
        try:
            pod.remove(Api(call.environ), call)
        finally:
            if self._job:
                self._job.link.dismiss()
