"""Starts a job's pod, and removes it."""

import json
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from . import docker_options, manifest, refusals, services, waiting
from .api import Api, Object
from .call import Call
from .errors import ApiError, Cancelled, HookError
from .health import Health
from .manifest import JOB_CONTAINER
from .options import Limits, Options
from .request import Container, PrepareJob
from .services import Service
from .template import Template

__all__ = ["JOB_CONTAINER", "Started", "remove", "start", "step_container", "why_ended"]

_JOB = "the job's container"
# The least that a kubelet grants. It is not the pod's own, so job-ledger can tell our deletion from anyone else's.
_GRACE_SECONDS = 2
_TEMPLATE_LAG_SECONDS = 120
_PORT_IS_TAKEN = re.compile(rb"address (already )?in use|EADDRINUSE", re.IGNORECASE)


@dataclass(frozen=True)
class Started:
    """A running pod. `variables` are for every step, and `services` for the workflow's `job.services`."""

    name: str
    variables: Mapping[str, str] = field(repr=False)
    services: list[Object]


def start(api: Api, call: Call, job: PrepareJob, meanwhile: Callable[[], None] = lambda: None) -> Started:
    """Create the job's pod, and wait until its container runs and its services are healthy.

    `meanwhile` is called while the node starts the pod. Raises HookError, and leaves no pod, if the job asks for what
    it cannot have or if the pod will never start.
    """
    container = job.container
    template = Template.of_agent(call.environ)
    own = _read_options(container, template.limits)
    names = services.find_names(call, job.services)
    limits = template.limits.of_a_service()
    others = [
        Service(f"service-{position}", name, request, _read_options(request, limits))
        for position, (name, request) in enumerate(zip(names.by_position, job.services, strict=True))
    ]
    refusals.raise_all(_refused(own, others))
    for note in _notes(own, others):
        call.say(note)
    if not names.are_complete:
        message = "Not every service's name is written out in the workflow, so the job may have to use `localhost`."
        call.annotate("warning", f"{message} The option `--network-alias NAME` gives a service a name.")

    wanted, created = _create(
        api, call, lambda now: manifest.JobPod(now, call.environ, container, own, others, names.hosts)
    )
    try:
        for secret in wanted.secrets(created):
            api.create("secrets", secret)
        call.say(f"Created the pod {wanted.name}")
        meanwhile()
        _wait(api, call, wanted.name, others)
    except (HookError, OSError, Cancelled):
        api.delete(f"pods/{wanted.name}", gracePeriodSeconds=_GRACE_SECONDS)
        raise
    return Started(wanted.name, {**own.variables, **container.variables}, [each.context for each in others])


def remove(api: Api, call: Call) -> None:
    """Print the services' logs, and delete the job's pod if there is one. Its Secrets go with it.

    Raises HookError if a service has ended for want of its port, since its name then led the job to another one.
    """
    name = manifest.pod_name(call.environ)
    pod = api.find(f"pods/{name}")
    if pod is None or "deletionTimestamp" in pod["metadata"]:
        return
    statuses = waiting.container_statuses(pod)
    displaced = []
    try:
        for container, service in json.loads(pod["metadata"]["annotations"][manifest.SERVICES_ANNOTATION]).items():
            log = services.print_log(api, call, pod, container, f"the service {service}")
            if ended := statuses.get(container, {"state": {}})["state"].get("terminated"):
                call.annotate("warning", f"During the job, the service {service} {waiting.how_it_ended(ended)}.")
                if ended["exitCode"] and _PORT_IS_TAKEN.search(log[-4096:]):
                    displaced.append((f"The service {service}", refusals.TAKEN_PORT))
    finally:
        api.delete(f"pods/{name}", gracePeriodSeconds=_GRACE_SECONDS)
    refusals.raise_all(displaced)


def why_ended(api: Api, name: str, container: str = JOB_CONTAINER) -> str | None:
    """Say why no step can run in the job's container, or in a step's. Returns None while it may still be running."""
    pod = api.find(f"pods/{name}")
    if pod is None:
        return f"The pod {name} was deleted."
    if reason := waiting.why_pod_ended(pod):
        return reason
    ended = waiting.container_statuses(pod).get(container, {"state": {}})["state"].get("terminated")
    owner = "job" if container == JOB_CONTAINER else "step"
    return f"The {owner}'s container {waiting.how_it_ended(ended)}." if ended else None


def step_container(call: Call, pod: Object, name: str, image: str) -> Object:
    """Build the ephemeral container of a `docker://` step in this live pod."""
    return manifest.step_container(Template.of_agent(call.environ), pod, name, image)


def _create(api: Api, call: Call, build: Callable[[Template], manifest.JobPod]) -> tuple[manifest.JobPod, Object]:
    """Create the pod from the agent's template. Returns what was asked for, and what the API server made of it.

    A deploy changes the admission policy at once, and the agent's copy of the template about a minute later. So
    after a refusal the template is read again for a while.
    """
    deadline = time.monotonic() + _TEMPLATE_LAG_SECONDS
    while True:
        wanted = build(Template.of_agent(call.environ))
        try:
            return wanted, api.create("pods", wanted.pod)
        except ApiError as error:
            if "ValidatingAdmissionPolicy 'osdc-agents." not in str(error) or time.monotonic() > deadline:
                raise
            call.say("The pod was refused. Trying again, in case a deploy has just changed the runner.")
        call.sleep(10)


def _read_options(container: Container, limits: Limits) -> Options:
    volumes = [mount.text or mount.target for mount in container.user_mounts]
    return docker_options.read(container.options, limits, volumes=volumes, ports=container.ports)


def _refused(own: Options, others: Sequence[Service]) -> Iterator[tuple[str, refusals.Refusal]]:
    for refusal in own.refused:
        yield "The job's container", refusal
    for service in others:
        for refusal in service.options.refused:
            yield f"The service {service.name}", refusal
    for refusal in docker_options.shared_ports(service.options for service in others):
        yield "The services", refusal


def _notes(own: Options, others: Sequence[Service]) -> Iterator[str]:
    """Say what the workflow asks for to no effect, and where its services are."""
    unused = {"--entrypoint": own.entry_point, "--workdir": own.working_directory, "--health-cmd": own.health}
    for note in own.notes:
        yield f"The job's container: {note}"
    for name in (name for name, value in unused.items() if value is not None):
        yield f"The job's container: `{name}` has no effect on its steps, as with Docker."
    if own.ports:
        yield "The job's container: its ports are not published on the node. Its services reach them on localhost."
    for service in others:
        for note in service.options.notes:
            yield f"The service {service.name}: {note}"
        if ports := " ".join(dict.fromkeys(service.options.ports[:10])):
            yield f"The service {service.name}: the job reaches it by that name, or as localhost, on {ports}."


def _wait(api: Api, call: Call, name: str, others: Sequence[Service]) -> None:
    awaited = {JOB_CONTAINER: waiting.Awaited(_JOB)}
    is_over = threading.Event()
    for service in others:
        health = Health(api, call, service, is_over)
        awaited[service.container] = waiting.Awaited(f"the service {service.name}", health.reason)
    try:
        waiting.wait(api, call, name, awaited)
    except waiting.NotStarted as error:
        if error.container and (pod := api.find(f"pods/{name}")):
            title = awaited[error.container.removeprefix(manifest.FILLER)].title
            services.print_log(api, call, pod, error.container, title)
        raise
    finally:
        is_over.set()
