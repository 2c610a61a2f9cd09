"""What a change does to the rendered clusters, worked out from git alone."""

import json
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from osdc_config import ConfigError, Workspace
from osdc_config._internal import dump_yaml
from osdc_generators import TerraformRoot

from .._adapters.process import Processes
from .._engine.rendering import render_all
from .export import rendered_files

# GitHub drops a step's summary that is over 1 MiB.
_MOST_CHARACTERS = 500_000
_NO_GIT_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def _files(workspace: Workspace, environ: Mapping[str, str]) -> dict[str, str]:
    """Render every cluster's objects, Helm values and terraform variables, by file name.

    The documents are kept as JSON, which is many times quicker to write than YAML, since most files do not change.
    """
    files: dict[str, str] = {}
    for rendering in render_all(workspace, environ=environ):
        documents = rendered_files(rendering)
        for step in (step for component in rendering.components for step in component.steps):
            if isinstance(step, TerraformRoot):
                documents[f"terraform/{step.slot}.yaml"] = [step.variables]
        for name, each in documents.items():
            files[f"{rendering.blueprint.cluster.id}/{name}"] = json.dumps(each, default=dict)
    return files


def _files_at(workspace: Workspace, revision: str, environ: Mapping[str, str]) -> dict[str, str]:
    """Render the workspace as it was at a revision. It has no files if it did not exist yet."""
    processes = Processes(environ)
    git = ["git", "-C", str(workspace.root)]
    commit = processes.output([*git, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"]).strip()
    repository = Path(processes.output([*git, "rev-parse", "--show-toplevel"]).strip()).resolve()
    with tempfile.TemporaryDirectory(prefix="osdc-diff-") as folder:
        processes.output(["git", "clone", "--quiet", "--no-checkout", "--", str(repository), folder])
        processes.output(["git", "-C", folder, "checkout", "--quiet", "--detach", commit])
        root = folder / workspace.root.resolve().relative_to(repository)
        return _files(Workspace(root), environ) if (root / "clusters.yaml").exists() else {}


def _diff(before: Mapping[str, str], after: Mapping[str, str], environ: Mapping[str, str]) -> str:
    """Return the unified diff of the files as YAML. It is git's, since difflib is quadratic on repetitive text."""
    changed = [name for name in before.keys() | after.keys() if before.get(name) != after.get(name)]
    if not changed:
        return ""
    with tempfile.TemporaryDirectory(prefix="osdc-diff-") as folder:
        for side, files in (("old", before), ("new", after)):
            for name in changed:
                file = Path(folder, side, name)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(dump_yaml(*json.loads(files.get(name, "[]"))), encoding="utf-8")
        command = ["git", "diff", "--no-index", "--no-ext-diff", "--no-prefix", "--output=diff", "old", "new"]
        # It exits 1 if there is a difference.
        Processes(environ).stream(command, lambda _: None, cwd=Path(folder), env=_NO_GIT_SETTINGS, accept=(0, 1))
        text = Path(folder, "diff").read_text(encoding="utf-8")
    # Each file keeps its name and its hunks, and loses git's other headers.
    return re.sub(r"(?m)^diff --git .*\nindex .*\n--- old/(.*)\n.*", r"--- \1\n+++ \1", text).removesuffix("\n")


def offline_diff(workspace: Workspace, revision: str, *, environ: Mapping[str, str] = os.environ) -> str:
    """Describe in Markdown how the rendered clusters differ from those of a git revision.

    Both sides are rendered by the installed OSDC. Raises ConfigError if the workspace has mistakes now.
    """
    after = _files(workspace, environ)
    try:
        before = _files_at(workspace, revision, environ)
    except ConfigError:
        return f"There is nothing to compare with, since `osdc check` fails at {revision}."
    diff = _diff(before, after, environ)
    if not diff:
        return "No cluster's objects, Helm values or terraform variables change."
    cut = "\n\n_The rest is cut._" if len(diff) > _MOST_CHARACTERS else ""
    # Tildes, since a rendered file may hold backticks.
    return f"~~~~~~diff\n{diff[:_MOST_CHARACTERS]}\n~~~~~~{cut}"
