"""A `docker://` step shares the job's files. The hooks are real; the agent, the node and the images stand in."""

import json
import signal
import subprocess

import pytest

from support import write
from support.stand_in_agent import NODE, StandInAgent, eventually, is_gone
from support.stand_in_cluster import HOOKS, PYTHON_VARIABLES

pytestmark = pytest.mark.xdist_group("hooks-container-steps")

PRINTER = {"Entrypoint": ["bash", "-c", 'printf "[%s]" "$A" $ONLY_IN_JOB "$@"', "-"], "Cmd": ["usual"]}


@pytest.fixture(scope="module")
def agent():
    with StandInAgent() as agent:
        agent.prepare(ONLY_IN_JOB="1")
        yield agent


def start(agent, script, **options):
    quoted = script.replace('"', '\\"')
    return agent.start_container(f'-ec "{quoted}"', **options)


def latest_step(agent):
    (pod,) = [each for name, each in agent.cluster.objects.items() if name.startswith("pods/")]
    statuses = {each["name"]: each for each in pod["status"]["ephemeralContainerStatuses"]}
    return statuses[pod["spec"]["ephemeralContainers"][-1]["name"]]


def test_it_has_the_jobs_files_and_its_changes_and_outputs_outlast_a_failure(agent):
    agent.run("echo from the job > shared")
    result = start(agent, 'cat shared; echo from the step > shared; echo a=1 > "$GITHUB_OUTPUT"; exit 4').result()
    assert result.out == "from the job\n"
    assert result.code == 4
    assert result.files["GITHUB_OUTPUT"] == "a=1\n"
    assert agent.run("cat shared").out == "from the step\n"


def test_a_process_in_the_background_never_misses_the_workspace(agent):
    watch = f"until [ -e stop ]; do [ -e {agent.pod_workspace}/here ] || touch missed; done; rm stop"
    agent.run(f"touch here; ({watch}) >/dev/null 2>&1 &")
    for _ in range(3):
        assert start(agent, "true").result().code == 0
    assert agent.run("touch stop; while [ -e stop ]; do sleep 0.01; done; test ! -e missed").code == 0


def test_it_overlaps_with_other_steps(agent):
    waits = 'echo ready; until [ -e go ]; do sleep 0.01; done; rm go; echo a=1 > "$GITHUB_OUTPUT"'
    for begin in (agent.start, lambda script: start(agent, script)):
        running = begin(waits)
        running.wait_for("ready")
        assert agent.hash_files("*").code == 0
        assert agent.run("true").code == 0
        assert start(agent, "touch go").result().code == 0
        assert running.result().files["GITHUB_OUTPUT"] == "a=1\n"


def test_it_has_a_workspace_after_the_job_has_removed_that(agent):
    agent.run(f"cd /; rm -r {agent.pod_workspace}")
    assert start(agent, "touch made").result().code == 0
    assert agent.run("pwd -P; ls").out == f"{agent.pod_workspace}\nmade\n"


@pytest.mark.parametrize(
    ("pod", "container_id", "workspace", "words"),
    [
        ("arc-runners_theirs", "a" * 64, "repo/repo", "runs no such container"),
        ("arc-runners_mine", "b" * 64, "repo/repo", "runs no such container"),
        ("arc-runners_mine", f"../k8s.io/{'a' * 64}", "repo/repo", "runs no such container"),
        ("arc-runners_mine", "a" * 64, "../etc", "leaves the job's folders"),
        ("arc-runners_mine", "a" * 64, "repo/link", "needs /__w/repo/link to be a folder"),
        ("arc-runners_mine", "a" * 64, "repo/link/below", "needs /__w/repo/link/below to be a folder"),
        ("arc-runners_mine", "a" * 64, "repo/repo", "needs /github/workspace to be a folder"),
    ],
)
def test_the_node_mounts_only_for_the_pod_that_is_named_and_follows_no_link(
    tmp_path, pod, container_id, workspace, words
):
    """A scratch folder stands in for the node's /proc. It has no namespace, so nothing can be mounted."""
    bundle = f"1/root/run/containerd/io.containerd.runtime.v2.task/k8s.io/{'a' * 64}"
    annotations = {"io.kubernetes.cri.sandbox-namespace": "arc-runners", "io.kubernetes.cri.sandbox-name": "mine"}
    write(tmp_path, {f"{bundle}/config.json": json.dumps({"annotations": annotations}), f"{bundle}/init.pid": "7"})
    root = write(tmp_path / "7/root", {"__w/repo/repo/a": "", "etc/below/a": "", "etc/workspace/a": ""})
    (root / "__w/repo/link").symlink_to("../../etc")
    (root / "github").symlink_to("etc")
    environ = PYTHON_VARIABLES | {"OSDC_NODE_PROCESSES": str(tmp_path)}
    command = [*HOOKS, "mount-folders", pod, container_id, workspace]
    done = subprocess.run(command, env=environ, capture_output=True, text=True)
    assert words in done.stderr
    assert done.returncode == 1


def test_the_images_entry_point_gets_arguments_and_variables_that_are_unaltered_and_in_no_spec(agent):
    agent.cluster.images["registry.invalid/tool:1"] = PRINTER
    line = '"hunter2  $(A)" ""'
    result = agent.start_container(line, {"A": "hunter2$$ $(CI)"}, entryPoint=None).result()
    assert result.out == "[hunter2$$ $(CI)][hunter2  $(A)][]"
    assert result.code == 0
    assert "hunter2" not in json.dumps(agent.cluster.requests)


@pytest.mark.parametrize(
    ("image", "entry_point", "printed"),
    [
        (PRINTER, None, "[][usual]"),
        (PRINTER, "echo", "\n"),
        ({"Entrypoint": [""], "Cmd": ["echo", "alone"]}, None, "alone\n"),
        (None, None, "::error::The image registry.invalid/tool:1 has no command."),
        ({"Cmd": "echo"}, None, "::error::The image registry.invalid/tool:1 has settings that Docker would not take"),
    ],
)
def test_without_arguments_it_runs_what_docker_would(agent, image, entry_point, printed):
    agent.cluster.images["registry.invalid/tool:1"] = image
    assert agent.start_container("", entryPoint=entry_point).result().out.startswith(printed)


def test_a_modules_script_chooses_its_results_service_if_the_jobs_image_can_run_node(tmp_path):
    script = tmp_path / "first.js"
    changes = "env.ACTIONS_RESULTS_URL += env.GITHUB_ACTION; env.ACTIONS_CACHE_SERVICE_V2 = 'v2'"
    script.write_text(f"const {{ env }} = process; console.log('a warning'); {changes}")
    variables = {"ACTIONS_RESULTS_URL": "http://results/", "GITHUB_ACTION": "ours", "NODE_OPTIONS": "--unknown"}
    with StandInAgent() as agent:
        template = json.loads((agent.root / "template.json").read_text())
        template["spec"]["containers"][0]["env"] = [{"name": "OSDC_ACTION_PRELOAD", "value": str(script)}]
        (agent.root / "template.json").write_text(json.dumps(template))
        agent.prepare()
        without_node = start(agent, "echo $ACTIONS_RESULTS_URL", variables=variables).result()
        assert (without_node.out, without_node.err) == ("http://results/\n", "")
        node = agent.root / "pod/__e/node24_alpine/bin/node"
        node.parent.mkdir(parents=True)
        node.symlink_to(NODE)
        show = "echo $ACTIONS_RESULTS_URL $ACTIONS_CACHE_SERVICE_V2 $NODE_OPTIONS"
        assert start(agent, show, variables=variables).result().out == "a warning\nhttp://results/ours v2 --unknown\n"


def test_its_streams_are_apart_and_its_variables_may_exceed_what_a_secret_holds(agent):
    large = {f"LARGE_{number}": "x" * 100_000 for number in range(12)}
    result = start(agent, "echo ${#LARGE_11}; echo error >&2", variables=large).result()
    assert result.out.endswith("100000\n")
    assert result.err == "error\n"


def test_its_container_ends_with_it(agent):
    assert start(agent, "true").result().code == 0
    eventually(lambda: "terminated" in latest_step(agent)["state"])


def test_one_whose_container_is_killed_is_not_green(agent):
    hook = start(agent, "echo ready; sleep 60")
    hook.wait_for("ready")
    agent.cluster.kill(latest_step(agent)["name"])
    result = hook.result()
    assert "::error::The step's container exited with code 137" in result.out
    assert result.code == 1
    assert agent.run("pwd -P").out == f"{agent.pod_workspace}\n"


def test_a_matcher_is_named_to_the_runner_by_a_path_that_it_can_translate(agent):
    result = start(agent, f"echo {{}} > m.json; echo ::add-matcher::{agent.github}/workspace/m.json").result()
    assert result.out == f"::add-matcher::{agent.pod_workspace}/m.json\n"
    assert (agent.workspace / "m.json").read_text() == "{}\n"
    findings = "::error line=1,file={0}/a.c::untidy\n{0}/a.c:1: untidy\n"
    other = f"key={agent.github}/workspace/key\n"
    result = start(agent, "printenv TEXT", variables={"TEXT": findings.format(f"{agent.github}/workspace") + other})
    assert result.result().out == f"{findings.format(agent.pod_workspace)}{other}\n"


def test_its_log_arrives_once_and_in_order_through_cuts(agent):
    hook = start(agent, "for i in 0 1 2; do seq ${i}001 ${i}999; until [ -e cut-$i ]; do sleep 0.01; done; done")
    for part in range(3):
        hook.wait_for(f"{part or ''}999\n")
        agent.cluster.failures = [500, 403]
        agent.cluster.cut()
        (agent.pod_workspace / f"cut-{part}").touch()
    result = hook.result()
    assert result.out.split() == [str(number) for number in range(1, 3000) if number % 1000]
    assert result.code == 0


def test_cancelling_ends_its_processes_and_keeps_its_outputs(agent):
    hook = start(agent, 'echo a=1 > "$GITHUB_OUTPUT"; echo $$ > pid; echo ready; sleep 60; true')
    hook.wait_for("ready")
    # The first try to stop it fails.
    agent.cluster.failures = [503]
    agent.cluster.cut()
    hook.process.send_signal(signal.SIGINT)
    result = hook.result()
    assert result.code == 130
    assert result.files["GITHUB_OUTPUT"] == "a=1\n"
    assert is_gone(int((agent.pod_workspace / "pid").read_text()))


def test_one_that_is_cancelled_while_its_image_is_pulled_never_runs(agent):
    agent.cluster.image_is_pulled.clear()
    hook = start(agent, 'touch "$RUNNER_TEMP/has-run"')
    hook.wait_for("Starting")
    hook.process.send_signal(signal.SIGINT)
    assert hook.result().code == 130
    agent.cluster.image_is_pulled.set()
    eventually(lambda: "running" in latest_step(agent)["state"])
    assert not (agent.pod_work / "_temp/has-run").exists()


def test_one_that_cannot_start_fails_with_the_reason(agent):
    result = start(agent, "true", entryPoint="no-such-program").result()
    assert "The step cannot start: its program, no-such-program" in result.err
    assert result.code == 127


def test_a_dockerfile_action_is_refused(agent):
    result = start(agent, "true", image=None, dockerfile="/action/Dockerfile").result()
    assert "Dockerfile" in result.out
    assert "uses: docker://IMAGE" in result.out
    assert result.code == 1
