"""`OSDC_ACTION_PRELOAD` where the agent starts the actions itself. A scratch folder stands in for the runner's home."""

import subprocess

import pytest

from osdc_generators import render
from support import named, only, write
from support.runners import DOCKER, runner, with_runners
from support.stand_in_agent import NODE

# It prints its arguments, and the one variable that sh would drop.
ECHO = '#!/bin/bash -p\nprintf "%s\\n" "${0##*/}" "$@"\nenv | grep ^INPUT_\n'


@pytest.fixture(scope="module")
def component(tmp_path_factory):
    loading = runner(**DOCKER, env={"OSDC_ACTION_PRELOAD": "/first.js"})
    workspace = with_runners(tmp_path_factory.mktemp("preload"), loading, runner(name="plain", mode="direct"))
    return render(workspace, "demo").component("arc-runners")


def command_of(component, name):
    return only(component.release(name).values["template"]["spec"]["containers"])["command"]


@pytest.fixture
def home(component, tmp_path):
    """The runner's home, after its container's command has run in it."""
    nodes = {f"externals/{name}/bin/node": ECHO for name in ("node20", "node24", "node24_alpine")}
    write(tmp_path, {**nodes, "run.sh": "#!/bin/sh\necho started", "first.js": "", "bash_env": "echo BASH_ENV"})
    command = [*command_of(component, "arc-mine")[:-1], tmp_path]
    # A second start must not wrap the wrapper.
    assert [subprocess.check_output(command) for _ in range(2)] == [b"started\n"] * 2
    return tmp_path


def run(home, *command, preload="first.js"):
    environ = {
        "PATH": f"{home}/bin:/usr/bin:/bin",
        "OSDC_ACTION_PRELOAD": preload,
        "BASH_ENV": f"{home}/bash_env",
        "INPUT_FETCH-DEPTH": "1",
    }
    return subprocess.check_output(command, env=environ, cwd=home, text=True).splitlines()


def test_without_the_variable_the_agent_starts_as_it_is(component):
    assert command_of(component, "arc-plain") == ["/home/runner/run.sh"]


@pytest.mark.parametrize("version", ["node20", "node24"])
def test_the_agents_node_loads_the_script_and_keeps_the_actions_inputs(home, version):
    printed = run(home, home / f"externals/{version}/bin/node", "an action.js")
    assert printed == ["node.real", "--require", "first.js", "an action.js", "INPUT_FETCH-DEPTH=1"]


def test_a_script_that_has_gone_fails_no_action(home):
    assert run(home, home / "externals/node24/bin/node", "main.js", preload="gone.js")[:2] == ["node.real", "main.js"]


@pytest.mark.parametrize(
    ("given", "passed"),
    [
        ("/__e/node24/bin/node", "/__e/node24/bin/node.real --require first.js"),
        ("/__e/node24_alpine/bin/node", "/__e/node24_alpine/bin/node --require first.js"),
        ("node", "node"),
    ],
)
def test_an_action_in_a_docker_jobs_container_loads_it_and_keeps_its_inputs(component, home, given, passed):
    wrapper = named(component.objects, "ConfigMap", "arc-runner-hook-mine")["data"]["docker"]
    write(home, {"docker": wrapper.replace("/home/runner", str(home)), "bin/docker": ECHO})
    printed = run(home, home / "docker", "exec", "-e", "INPUT_FETCH-DEPTH", "job", given, "main.js")
    assert " ".join(printed) == f"docker exec -e INPUT_FETCH-DEPTH job {passed} main.js INPUT_FETCH-DEPTH=1"


@pytest.mark.parametrize(
    ("script", "printed", "is_told_the_protocol"),
    [
        ("env.ACTIONS_RESULTS_URL += 'ours'; env.ACTIONS_CACHE_SERVICE_V2 = 'true'", "http://results/ours", True),
        ("", "http://results/", False),
        ("env.ACTIONS_RESULTS_URL += 'ours'; throw 1", "http://results/", False),
    ],
)
def test_a_docker_action_gets_the_address_that_the_script_leaves(
    component, home, script, printed, is_told_the_protocol
):
    files = named(component.objects, "ConfigMap", "arc-runner-hook-mine")["data"]
    write(home, {name: files[name].replace("/home/runner", str(home)) for name in files if name.startswith("docker")})
    write(
        home,
        {
            "bin/docker": "#!/bin/sh\necho $ACTIONS_RESULTS_URL $*",
            "first.js": f"const {{ env }} = process; console.log('a warning'); {script}",
        },
    )
    (home / "externals/node24/bin/node.real").unlink()
    (home / "externals/node24/bin/node.real").symlink_to(NODE)
    environ = {
        "PATH": f"{home}/bin:/usr/bin:/bin",
        "OSDC_ACTION_PRELOAD": str(home / "first.js"),
        "ACTIONS_RESULTS_URL": "http://results/",
        "NODE_OPTIONS": "--unknown",
    }
    done = subprocess.run([home / "docker", "run", "image"], env=environ, capture_output=True, text=True, check=True)
    assert done.stdout.startswith(f"{printed} run ")
    assert done.stdout.endswith(" --env ACTIONS_CACHE_SERVICE_V2=true image\n") == is_told_the_protocol
    assert done.stderr.startswith("a warning\n") == ("throw" not in script)
