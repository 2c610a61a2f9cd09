"""Lets a module's script for JavaScript actions choose the results service of a `docker://` step too."""

import posixpath
from collections.abc import Mapping

from . import script_step
from .api import Object
from .call import STDOUT, Call
from .folders import Folders
from .link import Link
from .log import Log
from .request import ScriptStep

_RESULTS_URL, _PROTOCOL = "ACTIONS_RESULTS_URL", "ACTIONS_CACHE_SERVICE_V2"
_BOTH = f'[process.env.{_RESULTS_URL}, process.env.{_PROTOCOL}].join(" ")'
# The job can print anything in the script's place.
_MOST_BYTES = 4096


def is_wanted(container: Object, variables: Mapping[str, str]) -> bool:
    """Whether the runner gives its containers such a script, and the step has an address to change."""
    return _RESULTS_URL in variables and any(each["name"] == "OSDC_ACTION_PRELOAD" for each in container["env"])


def applied(job: Link, folders: Folders, call: Call, log: Log, variables: Mapping[str, str]) -> dict[str, str]:
    """Return the step's variables, with the address and protocol that the script leaves, if it can run.

    It runs in the job's container, since the step's image need not be able to run Node.js.
    """
    # The workflow's own, such as NODE_OPTIONS and PATH, are meant for the step's image.
    prefixes = "ACTIONS_", "GITHUB_", "RUNNER_"
    agents = {name: folders.as_in_job(text) for name, text in variables.items() if name.startswith(prefixes)}
    printed = bytearray()

    def keep(data: bytes, stream: int) -> None:
        if stream == STDOUT:
            printed.extend(data[: _MOST_BYTES - len(printed)])

    for node in ("node24", "node24_alpine"):
        printed.clear()
        command = posixpath.join(folders.root, f"__e/{node}/bin/node"), "--print", _BOTH
        if script_step.run(job, call, keep, ScriptStep(command, agents | {"NODE_OPTIONS": ""}, (), "/")) == 0:
            warnings, newline, last_line = bytes(printed).rstrip(b"\n").rpartition(b"\n")
            log.write(warnings + newline)
            address, _, protocol = last_line.decode(errors="replace").rpartition(" ")
            return {**variables, _RESULTS_URL: address} | ({_PROTOCOL: protocol} if protocol else {})
    return dict(variables)
