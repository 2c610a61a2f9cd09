"""The rules for what modules add to job pods: no two may claim the same variable, volume or path."""

import posixpath
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from osdc_config import Cluster, Finding, Position
from osdc_config._internal import is_dns_name

from .._runners.github_access import trusting_github
from .._runners.job_additions import JobAdditions, JobService, combine

# The job's pod, the agent's pod and the container hooks have these of their own.
_OWN_VOLUMES = ("dshm", "work", "externals", "github", "job-firewall")
_OWN_PATHS = ("/dev/shm", "/__w", "/__e", "/github", "/github/home", "/github/workflow", "/home/runner/_work")


class Contribution(NamedTuple):
    """One module's additions, and the file that they come from."""

    module: str
    position: Position
    additions: JobAdditions


def _claims(additions: JobAdditions) -> Iterator[str]:
    """Name each thing that can exist only once in a pod."""
    for variable in additions.variables:
        yield f"the variable {variable}"
    for volume in additions.volumes:
        yield f"the volume '{volume['name']}'"
    for mount in additions.mounts:
        yield f"a mount at {posixpath.normpath(mount['mountPath'])}"


def _malformed(contribution: Contribution) -> Iterator[str]:
    """Describe each part of the additions that the API server would refuse when a job starts."""
    additions = contribution.additions
    for variable in additions.variables:
        if not isinstance(variable, str) or not variable or "=" in variable:
            yield f"a variable named {variable!r}"
    volume_names = []
    for volume in additions.volumes:
        if isinstance(volume, dict) and volume.get("name"):
            volume_names.append(volume["name"])
        else:
            yield "a volume without a name"
    for mount in additions.mounts:
        if not isinstance(mount, dict) or not str(mount.get("mountPath")).startswith("/"):
            yield "a mount without an absolute mountPath"
        elif mount.get("name") not in volume_names:
            yield f"a mount of '{mount.get('name')}', which is none of its volumes"
    scripts = additions.after_agent
    if isinstance(scripts, str) or not all(isinstance(each, str) and each != "--" for each in scripts):
        yield "an after_agent that is not a list of scripts"
    for service in additions.services:
        if not isinstance(service, JobService):
            yield "a service that is no JobService"
        elif not (is_dns_name(str(service.host)) and _is_port(service.port)):
            yield f"a service at {service.host!r}, port {service.port!r}, which are not a DNS name and a port's number"
        elif not (isinstance(service.pod_ports, list | tuple) and all(map(_is_port, service.pod_ports))):
            yield f"a service whose pod_ports, {service.pod_ports!r}, are not a list of ports' numbers"


def _is_port(port: object) -> bool:
    return type(port) is int and 0 < port < 2**16


def check_additions(cluster: Cluster, contributions: Sequence[Contribution]) -> Iterator[Finding]:
    """Report additions that are malformed, or that clash with another module's or with the pod's own."""
    own = JobAdditions(
        variables={cluster.arc_runners.memory_variable: ""},
        volumes=[{"name": name} for name in _OWN_VOLUMES],
        mounts=[{"mountPath": path} for path in _OWN_PATHS],
    )
    owners = dict.fromkeys(_claims(combine([own, trusting_github(cluster)])), "OSDC")
    for contribution in contributions:
        module, position, additions = contribution
        problems = list(_malformed(contribution))
        for problem in problems:
            hint = "Build volumes and mounts with the functions of osdc_generators.kube, and services with JobService."
            yield Finding.error("invalid-object", f"'{module}' gives jobs {problem}", position, hint)
        if problems:
            continue
        for claim in _claims(additions):
            if claim in owners:
                message = f"{owners[claim]} and '{module}' both give jobs {claim}"
                hint = "A pod can have it only once. Rename one, or leave one out."
                yield Finding.error("duplicate-job-addition", message, position, hint)
            else:
                owners[claim] = f"'{module}'"
