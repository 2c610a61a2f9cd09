"""Scripts and custom actions."""

from osdc_generators import Action, Change, Script, blaming

from .._errors import ToolError
from .._results import Consequence
from .run import Run


def diff_script(run: Run, script: Script) -> None:
    run.record(Change("run", "script", script.path.name))
    message = f"{run.module.name} runs {script.path.name}, and a plan cannot tell what a script will do"
    run.consequences.append(Consequence("unproved", message))


def run_script(run: Run, script: Script) -> None:
    target, cluster = run.target, run.target.cluster
    environ = target.script_environ()
    command = [str(script.path), cluster.id, cluster.cluster_name, cluster.region]
    target.emit("script", f"running {script.path.name}", run.module.name)
    if code := target.processes.attached(command, cwd=target.workspace.root, env=environ, stdout=target.script_stdout):
        raise ToolError(command, code, "")
    run.record(Change("run", "script", script.path.name))


def _changes(run: Run, action: Action) -> list[Change]:
    with blaming(run.module.path("module.py")):
        return list(action.diff(run))


def diff_action(run: Run, action: Action) -> None:
    if run.target.exists():
        run.changes += _changes(run, action)
    else:
        run.record(Change("run", "action", action.name, detail="known once the cluster exists"))


def apply_action(run: Run, action: Action) -> None:
    if changes := _changes(run, action):
        with blaming(run.module.path("module.py")):
            action.apply(run)
        for change in changes:
            run.record(change)
