import json

import pytest

from osdc_deploy import deploy_status
from support.arc import CONTROLLER, Fleet, arc_kinds
from support.proxy import proxied


@pytest.fixture(scope="module")
def kinds(api):
    with arc_kinds(api):
        yield
        api.delete(*CONTROLLER)


@pytest.fixture
def fleet(api, kinds):
    fleet = Fleet(api)
    yield fleet
    fleet.clear()


@pytest.fixture
def proxy(project):
    """From here on, the project's requests pass through it."""
    with proxied(project) as proxy:
        yield proxy


@pytest.fixture
def run(project, osdc):
    """A command on the project's cluster; keywords are environment variables. `document` is what `--json` printed."""

    def run(command, *arguments, stdin="", **variables):
        result = osdc(command, "demo", *arguments, env=project.environ | variables, stdin=stdin)
        result.document = json.loads(result.out) if "--json" in arguments and result.out else None
        return result

    return run


@pytest.fixture
def recorded(project):
    """The last audit entry of a command."""

    def recorded(command):
        with project.target() as target:
            return deploy_status(target, command).records[0].latest

    return recorded


@pytest.fixture
def new_writes(bare_stack):
    """What runs have written to the API server since the last call."""
    seen = 0

    def new_writes():
        nonlocal seen
        writes = bare_stack.writes()
        fresh, seen = writes[seen:], len(writes)
        return fresh

    return new_writes
