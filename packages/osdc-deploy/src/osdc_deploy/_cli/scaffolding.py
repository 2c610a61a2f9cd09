"""Commands that write files for a consumer's repository."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from osdc_config import Workspace
from osdc_config._internal import NODEPOOLS, RUNNERS, find_root
from osdc_generators import kube

from .._engine.rendering import check
from .._repository.scaffold import definitions, modules, repository
from .output import finish, print_findings
from .shared import AsJson

app = typer.Typer()
new = typer.Typer(help="Add a module, a runner or a fleet.", no_args_is_help=True)
app.add_typer(new, name="new")

Name = Annotated[str, typer.Argument(metavar="NAME", help="What to call it.")]
_HOURS_EXAMPLE = "mon-fri 08:00-18:00 Europe/Berlin 5"
InModule = Annotated[str, typer.Option(help="The module to add it to; a variant's name makes a new one.")]


def _print_paths(files: Iterable[Path]) -> None:
    print(*map(os.path.relpath, files), sep="\n", flush=True)


def _report(files: Iterable[Path], module: str) -> None:
    """Print the new files, and what `check` now finds in the clusters that have the module."""
    _print_paths(files)
    workspace = Workspace.open()
    is_base = workspace.catalog.get(module).spec.base
    clusters = [
        each for each in workspace.cluster_ids if is_base or module in (workspace.written(each).get("modules") or ())
    ]
    if not clusters:
        print(f"To deploy it, add {module} to a cluster's modules in {workspace.file.name}", file=sys.stderr)
    print_findings(findings := check(workspace, clusters))
    raise typer.Exit(int(any(finding.severity == "error" for finding in findings)))


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, or a repository of yours.")],
) -> None:
    """Start a repository with a cluster `demo`.

    It also writes editor schemas and workflows. Your own files are kept.
    """
    had_project = (folder / "pyproject.toml").exists()
    _print_paths(repository.init(folder))
    if had_project:
        print("pyproject.toml was kept; the workflow needs it to depend on OSDC", file=sys.stderr)
    print("Next, in that folder: osdc check && osdc rehearse demo", file=sys.stderr)


@new.command("module")
def new_module(
    name: Name, extends: Annotated[str | None, typer.Option(metavar="MODULE", help="Wrap this one's steps.")] = None
) -> None:
    """Add a module with typed settings, a rule, a test and a smoke test."""
    _report(modules.new_module(Workspace.open(), name, extends=extends), name)


def _variables(assignments: Iterable[str]) -> dict[str, str]:
    variables = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise typer.BadParameter(f"'{assignment}' is not NAME=VALUE", param_hint="--env")
        variables[name] = text
    return variables


def _warm_hours(text: str) -> dict[str, str | int]:
    match = re.fullmatch(r"\s*(.+?)\s+(\S+)-(\S+)\s+(\S+)\s+([0-9]+)\s*", text)
    if not match:
        raise typer.BadParameter(f"'{text}' is not like '{_HOURS_EXAMPLE}'", param_hint="--warm-hours")
    days, start, end, timezone, number = match.groups()
    return {"days": days, "from": start, "to": end, "timezone": timezone, "min_runners": int(number)}


@new.command()
def runner(
    name: Name,
    fleet: Annotated[
        str | None, typer.Option(help="The fleet to run on. By default, the instance type's family.")
    ] = None,
    instance_type: Annotated[
        str | None, typer.Option(help="The type that it is sized for. By default the fleet's first, or m7i.8xlarge.")
    ] = None,
    vcpu: Annotated[int, typer.Option(help="The vCPUs of each job.")] = 4,
    memory: Annotated[str, typer.Option(help="The memory of each job.")] = "14Gi",
    gpu: Annotated[int, typer.Option(help="The GPUs of each job.")] = 0,
    module: InModule = RUNNERS,
    mode: Annotated[
        str | None,
        typer.Option(help="container, direct or docker. By default direct, or docker on a privileged fleet."),
    ] = None,
    image: Annotated[str | None, typer.Option(help="The runner image, for direct and docker.")] = None,
    tools_image: Annotated[
        str | None, typer.Option(help="The image of their steps. By default Ubuntu with tools.")
    ] = None,
    label: Annotated[list[str] | None, typer.Option(help="A further runs-on label. Repeatable.")] = None,
    env: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A variable for every job. Repeatable.")
    ] = None,
    iam_role: Annotated[str | None, typer.Option(metavar="ARN", help="A role that only its jobs get.")] = None,
    runner_group: Annotated[str | None, typer.Option(help="Its group at GitHub. With a role, by default NAME.")] = None,
    service_cpu: Annotated[str | None, typer.Option(help="The CPU of each service, in container mode.")] = None,
    service_memory: Annotated[str | None, typer.Option(help="The memory of each service, in container mode.")] = None,
    min_runners: Annotated[int | None, typer.Option(help="Idle runners to keep ready.")] = None,
    max_runners: Annotated[int | None, typer.Option(help="The most jobs at once. By default 10.")] = None,
    warm_hours: Annotated[
        list[str] | None, typer.Option(help=f"When to keep how many ready, as in '{_HOURS_EXAMPLE}'. Repeatable.")
    ] = None,
) -> None:
    """Add a runs-on label, beside the inherited ones.

    If the runner cannot run, it keeps the file and exits 1.
    """
    files = definitions.new_runner(
        Workspace.open(),
        name,
        fleet=fleet,
        instance_type=instance_type,
        vcpu=vcpu,
        memory=memory,
        gpu=gpu,
        module=module,
        mode=mode,
        image=image,
        tools_image=tools_image,
        labels=label or (),
        env=_variables(env or ()),
        iam_role=iam_role,
        runner_group=runner_group,
        service_resources=kube.present({"cpu": service_cpu, "memory": service_memory}),
        min_runners=min_runners,
        max_runners=max_runners,
        warm_hours=[_warm_hours(text) for text in warm_hours or ()],
    )
    if iam_role:
        print(f"Create the runner group '{runner_group or name}' at GitHub, for the role's users.", file=sys.stderr)
        print(f"For the role's trust policy, run: osdc trust-policy CLUSTER {name}", file=sys.stderr)
    _report(files, module)


@new.command()
def fleet(
    name: Name,
    instance_type: Annotated[
        list[str] | None,
        typer.Option(help="A type for its nodes. Repeatable, best first. By default NAME.8xlarge, or m7i.8xlarge."),
    ] = None,
    module: InModule = NODEPOOLS,
    privileged: Annotated[
        bool, typer.Option("--privileged", help="Reserve it for docker runners, and no others.")
    ] = False,
    spot: Annotated[bool, typer.Option("--spot", help="Try each type as spot before on-demand.")] = False,
    volume_iops: Annotated[int | None, typer.Option(help="The IOPS of the root volume.")] = None,
    volume_throughput: Annotated[int | None, typer.Option(help="The throughput of the root volume, in MiB/s.")] = None,
    fast_image_pull: Annotated[bool, typer.Option("--fast-image-pull", help="Pull more layers at once.")] = False,
) -> None:
    """Add a fleet of nodes, beside the inherited ones."""
    files = definitions.new_fleet(
        Workspace.open(),
        name,
        instance_types=instance_type or (),
        module=module,
        privileged=privileged,
        spot=spot,
        volume=kube.present({"iops": volume_iops, "throughput": volume_throughput}),
        fast_image_pull=fast_image_pull,
    )
    _report(files, module)


@app.command()
def eject(module: Annotated[str, typer.Argument(metavar="MODULE", help="One that `osdc modules` lists.")]) -> None:
    """Copy a platform module in, to be changed. It then gets none of the platform's updates."""
    _report(modules.eject(Workspace.open(), module), module)


@app.command("migrate")
def migrate_command(
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="By default, the workspace.")] = None,
    upstream: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The checkout that it inherits from. By default, its submodule.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would change.")] = False,
    as_json: AsJson = False,
) -> None:
    """Turn a repository of PyTorch's OSDC into a workspace. Nothing is deleted."""
    from .._reference.migration.run import migrate

    migration = migrate(folder or find_root(os.environ), upstream=upstream, dry_run=dry_run)
    finish(migration, as_json=as_json, afterword="" if dry_run else "Next, in that folder: osdc check")
