"""Where a job's files are in its pod. Both ends name a file by its path below the work folder, `/__w`."""

import posixpath

WORK = "/__w"
ACTIONS = "_actions"
TEMP = "_temp"
TOOLS = "_tool"
COMMANDS = "_temp/_runner_file_commands"
HOME = "_temp/_github_home"
WORKFLOW = "_temp/_github_workflow"


class Folders:
    """The folders of a job's pod. `work` is absolute, and `workspace` is below it."""

    def __init__(self, work: str, workspace: str) -> None:
        self.work = work
        self.workspace = workspace
        self.root = posixpath.dirname(work)
        self.github = posixpath.join(self.root, "github")
        # The folders that have a second name in /github. The runner knows only the first two by it, in our case.
        self.of_every_step = {f"{self.github}/home": HOME, f"{self.github}/workflow": WORKFLOW}
        self.of_container_steps = {
            f"{self.github}/workspace": workspace,
            f"{self.github}/file_commands": COMMANDS,
            f"{self.github}/runner_temp": TEMP,
        }

    def absolute(self, path: str) -> str:
        """The whole name, in the pod, of a path below the work folder."""
        return f"{self.work}/{path}"

    def as_in_job(self, text: str) -> str:
        """Give a path of a `docker://` step the name that the job has for it. Any other text stays as it is."""
        for alias, path in self.of_container_steps.items():
            if f"{text}/".startswith(f"{alias}/"):
                return self.absolute(path) + text.removeprefix(alias)
        return text

    def below_work(self, name: str) -> str | None:
        """The path below the work folder of a file that a step names, or None if it is elsewhere.

        A relative name starts at the workspace, as it does for the runner.
        """
        whole = posixpath.normpath(posixpath.join(self.work, self.workspace, name))
        for alias, path in (self.of_every_step | self.of_container_steps).items():
            if whole.startswith(f"{alias}/"):
                return path + whole.removeprefix(alias)
        return whole.removeprefix(f"{self.work}/") if whole.startswith(f"{self.work}/") else None
