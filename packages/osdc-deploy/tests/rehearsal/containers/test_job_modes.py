"""Jobs in `direct` and `docker` mode, and with `isolation: node`, on real nodes in the pods of deployed scale sets.

The tests stand in for Karpenter's removal of single-use nodes.
"""

import json
import os
from contextlib import contextmanager
from importlib.resources import files

import pytest

from osdc_config import Workspace
from osdc_deploy import apply, plan, reach, remove_module, render
from osdc_deploy.rehearsal import Job, JobStep, run_job, start_job
from osdc_deploy.rehearsal._job.images import tools_image
from osdc_deploy.rehearsal._job.trial import describe_trial, trial_job, trial_runner
from osdc_generators import kube, names
from osdc_generators._evaluate.blueprint import Blueprint
from osdc_generators._internal.live import TOOLS_IMAGE
from support import FLEET_MODULES, GITHUB, consumer, only, write
from support.canary import parse
from support.docker_stand_in import daemon_image, unpacked_docker, with_client
from support.job_network import dialling, private_hosts, promised, reached_by_a_job
from support.live import eventually
from support.real_nodes import FIVE_MINUTES, RUNNER, RUNNERS, SCALE_SET, on_node, startup_taints

ENV = {"GREETING": "it's $(HOME) and $$,\nin two lines"}
DIRECT = {"name": "direct", "mode": "direct", "node_fleet": "m7i", "vcpu": 2, "memory": "4Gi", "env": ENV}
DOCKER = DIRECT | {"name": "docker", "mode": "docker", "node_fleet": "docker", "tools_image": TOOLS_IMAGE}
INSTANCE = {"type": "m7i.4xlarge", "weight": 1, "node_disk_size": 800}
DOCKER_FLEET = {"name": "docker", "arch": "amd64", "privileged": True, "instances": [INSTANCE]}
APART = {"name": "apart", "isolation": "node", "node_fleet": "apart", "vcpu": 2, "memory": "4Gi"}
PODS = "fd00:20::/56"
MODULES = {
    "modules/nodepools-modes/module.yaml": {"extends": "nodepools"},
    "modules/nodepools-modes/defs/docker.yaml": {"fleet": DOCKER_FLEET},
    "modules/nodepools-modes/defs/apart.yaml": {"fleet": {"name": "apart", "arch": "amd64", "instances": [INSTANCE]}},
    "modules/arc-runners-modes/module.yaml": {"extends": "arc-runners"},
    "modules/arc-runners-modes/defs/direct.yaml": {"runner": DIRECT | {"allow_networks": [PODS]}},
    "modules/arc-runners-modes/defs/docker.yaml": {"runner": DOCKER},
    "modules/arc-runners-modes/defs/apart.yaml": {"runner": APART},
}
ADDED = ["nodepools-modes", "arc-runners-modes"]


@contextmanager
def runners_added(contained, folder):
    """Deploy those three runners to the shared stack, and take them away again."""
    stack = contained.stack
    config = parse(stack.workspace.file.read_text())
    config["clusters"][stack.cluster.id]["modules"] += ADDED
    workspace = Workspace(write(folder, MODULES | {"clusters.yaml": config}))
    rendering = render(workspace, stack.cluster.id, environ=stack.environ)
    stack.prepare(rendering)
    if os.environ.get("OSDC_TEST_DOCKER"):
        # Before the deploy, which locks that image.
        stack.containers.provide_image(with_client(tools_image(TOOLS_IMAGE), unpacked_docker()))
    with stack.target(workspace) as target:
        apply(target, plan(target, only=["arc", *ADDED]))
        try:
            yield rendering
        finally:
            # A pod that is still waiting would have a deleted node replaced.
            eventually(lambda: not target.kube.find("v1", "Pod", RUNNERS, names.SINGLE_USE_LABEL), FIVE_MINUTES, 1)
            for node in target.kube.find("v1", "Node", selector=names.SINGLE_USE_LABEL):
                target.kube.delete("v1", "Node", node["metadata"]["name"])
            for module in reversed(ADDED):
                remove_module(target, module, confirm=lambda _: True)
    # Without a docker runner, it has nothing for single-use nodes.
    apply(contained.target, plan(contained.target, only=["arc"]))


@pytest.fixture(scope="module")
def rendering(contained, tmp_path_factory):
    with runners_added(contained, tmp_path_factory.mktemp("modes")) as added:
        yield added


@pytest.fixture(scope="module")
def private(contained):
    with private_hosts(contained.stack, contained.target, RUNNER) as hosts:
        yield hosts


def reach_of(rendering, label):
    return only(reach(rendering.blueprint.workspace, "production", label).runners)


@pytest.mark.parametrize(("others", "chosen"), [([], "direct"), (["container"], "container")])
def test_a_rehearsal_takes_a_direct_runner_if_it_has_none_in_container_mode(tmp_path, others, chosen):
    runners = [DIRECT, *(DIRECT | {"name": mode, "mode": mode, "vcpu": 4} for mode in others)]
    defs = {f"modules/arc-runners/defs/{runner['name']}.yaml": {"runner": runner} for runner in runners}
    workspace = consumer(tmp_path, defs, modules=FLEET_MODULES, **{"arc-runners": GITHUB})
    assert trial_runner(Blueprint(workspace, "demo")).name == chosen


def test_a_deploy_locks_the_tools_image(contained, rendering):
    pod = contained.kube.get(*SCALE_SET, "ci-docker", RUNNERS)["spec"]["template"]["spec"]
    assert only(pod["containers"])["image"].startswith(f"{TOOLS_IMAGE}@sha256:")


# A network namespace stands in for the IPv4 internet. It has no route to pods, so it answers only the node's address.
DIAL_IPV4 = """
pod=$(ls /run/netns/cni-* | head -1)
trap 'kill $server; ip netns delete beyond' EXIT
ip netns add beyond
ip link add beyond up type veth peer eth0 netns beyond
ip address add 198.51.100.1/24 dev beyond
nsenter --net=/run/netns/beyond sh -ec 'ip link set eth0 up; ip address add 198.51.100.5/24 dev eth0'
nsenter --net=/run/netns/beyond busybox httpd -f -p 80 -h /etc &
server=$!
nsenter --net=$pod timeout 30 bash -c 'until : </dev/tcp/198.51.100.5/80; do sleep 0.1; done' 2>/dev/null
echo reached
"""


def test_an_isolated_job_gets_a_new_node_and_the_next_job_waits_for_another(contained, rendering, private):
    hosts, allowed = promised(reach_of(rendering, "apart"), private)
    addresses = JobStep("Addresses", "ip -o address show eth0")
    job = Job([JobStep("Seccomp", "grep '^Seccomp:' /proc/self/status"), addresses, dialling(hosts, allowed)])
    first = run_job(contained.target, "ci-apart", job)
    assert first.passed, first
    assert first.step("Seccomp").output.split() == ["Seccomp:", "2"]
    used = only(contained.kube.find("v1", "Node", selector=f"{names.FLEET_LABEL}=apart,{names.SINGLE_USE_LABEL}"))
    assert startup_taints(used) == []
    assert kube.taint("osdc.io/used") in used["spec"]["taints"]
    # Its node has no VPC CNI, nor the stand-in for that.
    assert "inet6 2001:2::" in first.step("Addresses").output
    assert json.loads(first.step("Dial").output) == allowed
    assert on_node(contained, used["metadata"]["name"], DIAL_IPV4).split() == ["reached"]

    with start_job(contained.target, "ci-apart", job) as second:

        def is_unschedulable():
            pods = [each for each in second.objects() if each["kind"] == "Pod"]
            conditions = [each for pod in pods for each in pod["status"].get("conditions", ())]
            return any(each.get("reason") == "Unschedulable" for each in conditions)

        eventually(is_unschedulable, FIVE_MINUTES, 1)


def test_a_direct_job_has_the_modules_variables_and_mounts_its_env_and_no_token(contained, rendering, tmp_path):
    runner = only(each for each in rendering.blueprint.definitions.all_runners if each.mode == "direct")
    job = trial_job(runner, rendering.components, contained.stack.containers, contained.target)
    shown = JobStep("Show", 'printf "%s\\n" "$GREETING"; id -u; test ! -e /var/run/secrets')
    result = run_job(contained.target, "ci-direct", Job([*job.steps, shown], job.container))
    assert result.passed, result
    assert result.step("Show").output == f"{ENV['GREETING']}\n1001\n"
    ran = {step.name for step in result.steps}
    assert ran >= {"Reach that service", "Read a model through hf-cache", "Install a wheel through pypi-cache"}
    assert "Initialize containers" not in ran

    defs = {"modules/arc-runners/defs/direct.yaml": {"runner": DIRECT}}
    only_direct = Blueprint(consumer(tmp_path, defs, modules=FLEET_MODULES, **{"arc-runners": GITHUB}), "demo")
    real, _, unproved = describe_trial(result, contained.stack.worker, None, only_direct)
    assert real[0].startswith("a job on ci-direct, in direct mode")
    assert not any(" mode" in line for line in unproved)


def test_allow_networks_opens_a_range_but_no_job_in_it(contained, rendering, private):
    hosts, allowed = promised(reach_of(rendering, "direct"), private)
    assert set(allowed) & private.keys() == {"a pod"}
    assert reached_by_a_job(contained.target, "ci-direct", hosts, allowed, container=None) == allowed


# Each line of HOSTS is a host, a port and a name.
DIAL_FROM_A_CONTAINER = """docker run --rm --env HOSTS "$BASE" sh -c 'echo "$HOSTS" | {
    while read -r host port name; do timeout 8 nc "$host" "$port" -e true 2>/dev/null && echo "$name" & done
    wait
}' 2>/dev/null"""
DOCKER_STEPS = {
    # The integration test's own step.
    "Build and run": files("osdc_deploy._suites").joinpath("checks/docker-build.sh").read_text(),
    "Reach another container": """
        docker network create job
        docker run --detach --name web --network job --publish 8080:80 "$BASE" httpd -f -h /etc
        timeout 60 sh -c 'until wget -q -O published http://127.0.0.1:8080/hostname; do sleep 1; done'
        docker run --rm --network job "$BASE" wget -q -O - http://web/hostname >by-name
        docker exec web hostname | cmp - by-name
        cmp published by-name
    """,
    "Reach a server without IPv6": """
        docker run --detach --name old --publish 8081:80 "$BASE" httpd -f -p 0.0.0.0:80 -h /etc
        timeout 60 sh -c 'until wget -q -O /dev/null http://127.0.0.1:8081/hostname; do sleep 1; done'
        python -c 'import urllib.request; urllib.request.urlopen("http://localhost:8081/hostname").read()'
        test "$(docker port old 80)" = 127.0.0.1:8081
    """,
    "Mount from the home folder": """
        mkdir -p /home/runner/.cache && echo kept >/home/runner/.cache/file
        docker run --rm --volume /home/runner/.cache:/cache "$BASE" grep kept /cache/file
    """,
    "Mount what is not shared": """
        mkdir /mnt/data && echo kept >/mnt/data/file && ln -s /opt /mnt/link
        docker run --rm --volume /mnt/data:/data --volume /etc/passwd:/users:ro "$BASE" grep kept /data/file
        for path in /usr/share/dotnet '/a "b"' /mnt/link /; do
            if docker run --rm --volume "$path:/data" "$BASE" true 2>>refused; then exit 1; fi
        done
        test "$(grep -c 'is not shared between the job and its Docker daemon' refused)" = 4
    """,
    "Fill the tool cache": """
        test "$(id -un) $(id -u) $HOME" = "runner 1001 /home/runner"
        touch /opt/hostedtoolcache/tool /usr/share/dotnet/sdk /usr/local/bin/program
        docker run --rm --volume /opt/hostedtoolcache:/__t "$BASE" test -e /__t/tool
    """,
    "Pass on variables": """docker run --rm "$BASE" sh -c 'echo "$GREETING"'""",
    "Pass on mounts": """docker run --rm "$BASE" sh -c 'grep " $HF_HOME " /proc/mounts'""",
    "Reach the cluster": """docker run --rm "$BASE" sh -c 'wget -q -O - "${PIP_INDEX_URL%/}/pip/"'""",
}


def test_a_docker_job_builds_and_connects_containers_with_debians_daemon_standing_in(contained, rendering, private):
    docker, containers = unpacked_docker(), contained.stack.containers
    containers.provide_image(daemon_image(contained.stack.cluster.arc_runners.docker_image, docker))
    steps = [JobStep(name, script, {"BASE": names.ALPINE_IMAGE}, always=True) for name, script in DOCKER_STEPS.items()]
    hosts, allowed = promised(reach_of(rendering, "docker"), private)
    lines = "\n".join(f"{host} {port} {name}" for name, (host, port) in hosts.items())
    steps.append(JobStep("Dial", DIAL_FROM_A_CONTAINER, {"BASE": names.ALPINE_IMAGE, "HOSTS": lines}))
    result = run_job(contained.target, "ci-docker", Job(steps, container=None))
    assert result.passed, result
    assert result.step("Pass on variables").output == f"{ENV['GREETING']}\n"
    assert " fuse.rclone ro," in result.step("Pass on mounts").output
    assert "pip-0-py3-none-any.whl" in result.step("Reach the cluster").output
    assert sorted(result.step("Dial").output.splitlines()) == allowed
