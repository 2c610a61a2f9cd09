"""Runs a step's program under a supervisor, and follows it to its end."""

import itertools
import uuid
from collections.abc import Callable
from operator import itemgetter

from .call import STDERR, STDOUT, Call
from .errors import HookError
from .link import Link, expect, nonsense
from .messages import Fields
from .request import ScriptStep


def run(link: Link, call: Call, write: Callable[[bytes, int], None], step: ScriptStep) -> int:
    """Run the step and return its exit code, which comes only after `write` has had the whole log, with its streams.

    Each question says how much of the log has arrived, so a cut loses and repeats nothing. It also renews the step's
    lease, and tells the supervisor if the call is cancelled.
    """
    name = uuid.uuid4().hex
    start: Fields | None = {
        "command": step.command,
        "variables": step.variables,
        "prepend_path": step.prepend_path,
        "folder": step.working_directory,
        "lease_seconds": link.lease_seconds,
    }
    received = 0
    while True:
        answer, body = link.ask(call, "follow", step=name, start=start, received=received)
        start = None
        chunks = _chunks(answer, body)
        received += len(chunks)
        for stream, neighbours in itertools.groupby(chunks, itemgetter(0)):
            write(b"".join(data for _, data in neighbours), stream)
        if answer.get("exit") is not None:
            return _exit_code(answer, link.lease_seconds)


def _chunks(answer: Fields, body: bytes) -> list[tuple[int, bytes]]:
    chunks = []
    position = 0
    for chunk in expect(answer.get("chunks"), list):
        match chunk:
            case [int(stream), int(size)] if stream in (STDOUT, STDERR) and size > 0:
                chunks.append((stream, body[position : position + size]))
                position += size
            case _:
                raise nonsense()
    return chunks


def _exit_code(answer: Fields, lease_seconds: float) -> int:
    if answer.get("abandoned"):
        raise HookError(
            f"The step was ended, since its pod had not heard from the agent for {lease_seconds:g} seconds."
        )
    code = expect(answer["exit"], int)
    # Only the last byte would reach the runner, so 256 would be a success.
    if not 0 <= code <= 255:
        raise nonsense()
    return code
