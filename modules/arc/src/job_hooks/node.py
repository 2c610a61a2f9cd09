"""Asks a job's node for what the API server cannot give, or could not give without giving other jobs' too."""

import json
import time
from dataclasses import dataclass

from .api import Api, Object
from .call import Call
from .errors import ApiError, HookError, Unreachable
from .node_reader import LOG_BYTES
from .options import HealthCheck

_NAMESPACE, _READER, _MOUNTER = "arc-nodes", "reader", "mounter"
_ANSWER_SECONDS = 30
# A deploy replaces the node's pod, which then installs its release before it answers.
_REPLACEMENT_SECONDS = 600
# A log is not worth holding a finished job for.
_LOG_SECONDS = 0
_FEWEST_TRIES = 3


@dataclass(frozen=True)
class Image:
    """What an image says about running it. `test` is its HEALTHCHECK as Docker stores that, and `health` its timing."""

    entry_point: tuple[str, ...]
    arguments: tuple[str, ...]
    test: tuple[str, ...]
    health: HealthCheck


def read_image(api: Api, call: Call, pod: Object, status: Object) -> Image:
    """Read the settings of the very image that a container runs, whichever registry and login it came from."""
    answer = _ask(api, call, pod, _READER, ["read-image", status["imageID"].rpartition("@")[2]])
    try:
        settings = json.loads(answer)
        check = settings["Healthcheck"] or {}
        interval, timeout, start_period, start_interval = (
            max(check.get(key) or 0, 0) / 1e9 for key in ("Interval", "Timeout", "StartPeriod", "StartInterval")
        )
        health = HealthCheck("", interval, timeout, max(check.get("Retries") or 0, 0), start_period, start_interval)
        return Image(_words(settings["Entrypoint"]), _words(settings["Cmd"]), _words(check.get("Test")), health)
    except (AttributeError, TypeError, ValueError) as error:
        raise HookError(f"The image {status['image']} has settings that Docker would not take: {error}") from error


def read_log(api: Api, call: Call, pod: Object, container: str) -> bytes:
    """Read the end of a container's log."""
    folder = f"{api.namespace}_{pod['metadata']['name']}_{pod['metadata']['uid']}"
    return _ask(api, call, pod, _READER, ["read-log", folder, container], _LOG_SECONDS)


def mount_folders(api: Api, call: Call, pod: Object, status: Object, workspace: str) -> None:
    """Have the job's folders mounted in the running container of a `docker://` step, where Docker would put them."""
    name, container_id = f"{api.namespace}_{pod['metadata']['name']}", status["containerID"].rpartition("/")[2]
    _ask(api, call, pod, _MOUNTER, ["mount-folders", name, container_id, workspace])


def _words(value: object) -> tuple[str, ...]:
    words = value or []
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise TypeError("a command is no list of texts")
    return tuple(words)


def _ask(
    api: Api, call: Call, pod: Object, container: str, arguments: list[str], seconds: float = _REPLACEMENT_SECONDS
) -> bytes:
    node = pod["spec"]["nodeName"]
    command = [f"{call.environ['OSDC_NODE_FOLDER']}/runtime/{part}" for part in ("sh", "python.sh", "app")]
    deadline = time.monotonic() + seconds
    failures = 0
    while True:
        try:
            helper = _find_pod(api, node)
            ended = api.run(helper, container, [*command, *arguments], _ANSWER_SECONDS, 2 * LOG_BYTES, _NAMESPACE)
            if ended.code == 0:
                return ended.output
            # Any other end is not the command's own, but that of its container.
            kind = HookError if ended.code == 1 else Unreachable
            raise kind(f"On the node {node}: {' '.join(ended.errors.split())}")
        except (ApiError, Unreachable) as error:
            failures += 1
            if failures >= _FEWEST_TRIES and time.monotonic() > deadline:
                raise HookError(f"The hooks on the node {node} do not answer: {error}") from error
            if failures == 5:
                call.say(f"Waiting for the hooks on the node (DaemonSet job-hooks in {_NAMESPACE}): {error}")
            call.sleep(min(0.05 * 2**failures, 2))


def _find_pod(api: Api, node: str) -> str:
    path = f"/api/v1/namespaces/{_NAMESPACE}/pods"
    for pod in api.get(path, fieldSelector=f"spec.nodeName={node}", resourceVersion=0)["items"]:
        if pod["status"].get("phase") == "Running" and "deletionTimestamp" not in pod["metadata"]:
            return str(pod["metadata"]["name"])
    raise Unreachable("it has no running pod there")
