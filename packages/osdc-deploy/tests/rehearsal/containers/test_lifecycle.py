"""A stack with containers starts for any user or says what is missing, and leaves nothing however it ends."""

import os
import pwd
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from osdc_config import Workspace
from osdc_deploy import DeployError, render
from osdc_deploy.rehearsal import Stack, rehearse
from support import REPOSITORY, clusters, write
from support.containers import commands_of, environment_for_containers, kubectl
from support.live import eventually
from support.programs import debian_program
from support.project import BACKEND, module, provisioner

REHEARSE = [sys.executable, "-m", "osdc_deploy", "rehearse", "demo", "--containers"]
CREATE_CLUSTER = """
    import boto3
    subnets = [subnet["SubnetId"] for subnet in boto3.client("ec2").describe_subnets()["Subnets"]]
    eks = boto3.client("eks")
    eks.create_cluster(name="acme-ci", roleArn="role", resourcesVpcConfig={})
    eks.create_nodegroup(
        clusterName="acme-ci", nodegroupName="base", nodeRole="role", subnets=subnets, instanceTypes=["m7i.large"],
        scalingConfig={"desiredSize": 1}, labels={"role": "base-infrastructure"},
    )
"""
STAND_INS = """
    from osdc_deploy.rehearsal import StandInImage

    def prepare(containers, target):
        containers.provide_image(StandInImage("acme/greeter"))
"""
# In a mount namespace of its own: gives nobody a range of ids, and a way to the given folders past root's home.
AS_NOBODY = """
scratch=$1 home=$2
shift 2
mount --bind "$scratch/subuid" /etc/subuid
mount --bind "$scratch/subuid" /etc/subgid
while [ "$1" != -- ]; do
  case $1 in "$home"/*) mkdir -p "$scratch/home${1#"$home"}" && mount --bind "$1" "$scratch/home${1#"$home"}" ;; esac
  shift
done
mount --rbind "$scratch/home" "$home"
exec setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"
"""

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("container_lifecycle")]


def greeter(script):
    container = {"name": "main", "image": "acme/greeter", "command": ["sh", "-c", script]}
    pod = {"hostPID": True, "containers": [container | {"securityContext": {"privileged": True}}]}
    return module(f"[Objects([kube.workload('Deployment', 'a', 'default', selector={{'app': 'a'}}, pod={pod})])]")


@pytest.fixture
def root():
    """A platform whose base only creates a cluster with one node. It is not under pytest's private folder."""
    with tempfile.TemporaryDirectory() as folder:
        files = {
            "clusters.yaml": clusters(modules=["a"]),
            "base/eks/module.yaml": "",
            "base/eks/module.py": module("[TerraformRoot(ctx.path('terraform'), 'base', {}, reads=())]"),
            "base/eks/terraform/main.tf": BACKEND + provisioner(f"{sys.executable} {folder}/create.py"),
            "create.py": CREATE_CLUSTER,
            "modules/a/module.py": greeter("echo hello from a container; exec sleep infinity"),
            "modules/a/rehearsal/containers.py": STAND_INS,
            "modules/a/tests/smoke/test_a.py": "def test_a(cluster): assert cluster.id == 'demo'",
        }
        Path(folder, "tmp").mkdir()
        yield write(Path(folder), files)


@pytest.fixture
def environ(root, stand_ins_only):
    with environment_for_containers(stand_ins_only) as measured:
        yield measured | {"OSDC_ROOT": str(root), "OSDC_UPSTREAM": str(root), "TMPDIR": str(root / "tmp")}


def assert_nothing_is_left(root, started=()):
    """No process that was `started`, no mount, and no file of the mapped users'."""
    eventually(lambda: not any(process.exists() and (process / "cmdline").read_text() for process in started))
    assert str(root) not in Path("/proc/self/mountinfo").read_text()
    assert {file.lstat().st_uid for file in (root / "tmp").rglob("*")} <= {root.stat().st_uid}


def as_nobody(root, environ, subuid):
    """The start of a command that runs as a user who is not root, and its environment."""
    if os.geteuid():
        pytest.skip("the other tests already run as a user who is not root")
    debian_program("newuidmap", "uidmap")
    tools, nobody = Path(environ["OSDC_CACHE_DIR"], "tools").resolve(), pwd.getpwnam("nobody")
    write(root, {"subuid": subuid, "cache/.keep": "", "home/.keep": ""})
    (root / "cache/tools").symlink_to(tools)
    for path in (root, root / "cache", root / "tmp", Path(environ["OSDC_SANDBOX_OUTBOX"]).parent):
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    needed = [sys.base_prefix, REPOSITORY, sys.prefix, tools]
    command = ["unshare", "--mount", "sh", "-ec", AS_NOBODY, "as-nobody", root, Path.home(), *needed, "--"]
    return command, environ | {"HOME": str(root / "tmp"), "OSDC_CACHE_DIR": str(root / "cache")}


def install_programs(root, environ):
    """A user who is not root could not add them to the cache."""
    workspace = Workspace(root, platform=root)
    with Stack(workspace, "demo", containers=True, environ=environ) as stack:
        stack.prepare(render(workspace, "demo"))


def test_a_user_who_is_not_root_rehearses_and_reads_a_containers_log(root, environ):
    install_programs(root, environ)
    nobody, environ = as_nobody(root, environ, "nobody:1800000000:65536\n")
    command = [*nobody, *REHEARSE, "--details", "--", "kubectl", "logs", "deployment/a"]
    result = subprocess.run(command, env=environ, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "hello from a container\n"), result.stderr
    assert "under their own manifests: default/a\n" in result.stderr
    assert list((root / "tmp").glob("osdc-*")) == []
    assert_nothing_is_left(root)

    (root / "subuid").write_text("nobody:1800000000:100\n")
    refused = subprocess.run([*nobody, *REHEARSE], env=environ, capture_output=True, text=True)
    assert refused.returncode == 1
    assert "usermod --add-subuids" in refused.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_after_an_interrupt(root, environ, stop):
    # The command ends with its parent's pipe, so that only the stack is left to look at.
    command = [*REHEARSE, "--", "sh", "-c", "echo ready; exec cat"]
    # A background shell would hand SIGINT down as ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, env=environ, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "ready\n"
        started = commands_of(process.pid)
        for program in ("kube-apiserver", "kubelet", "containerd-shim", "sleep"):
            assert any(program in command for command in started.values())
        process.send_signal(stop)
        process.wait()
    assert_nothing_is_left(root, started)
    if stop == signal.SIGINT:
        assert (process.returncode, list((root / "tmp").iterdir())) == (130, [])


def test_a_crash_fails_a_consumers_test_with_the_containers_log(root, environ):
    conftest = """
        import pytest

        @pytest.fixture(scope="session")
        def osdc_containers():
            return True
    """
    files = {
        # It has no probe, so Kubernetes calls it ready until it crashes.
        "modules/a/module.py": greeter("sleep 4; echo the disk is $((6 * 7))% full; exit 3"),
        "conftest.py": conftest,
        "test_a.py": "def test_a(deploy_module): deploy_module('a')",
        "pytest.ini": "[pytest]",
    }
    # Coverage follows only a process that starts in the repository; OSDC_ROOT names the workspace.
    command = [sys.executable, "-m", "pytest", "--config-file", write(root, files) / "pytest.ini", root / "test_a.py"]
    run = subprocess.run(command, cwd=REPOSITORY, env=environ | {"PYTEST_ADDOPTS": ""}, capture_output=True, text=True)
    for text in ("1 failed", "exited with 3 on a real node", "the disk is 42% full"):
        assert text in run.stdout
    assert list((root / "tmp").glob("osdc-*")) == []
    assert_nothing_is_left(root)


def test_a_node_that_crashes_ends_the_stack_with_the_start_of_its_trace(root, environ):
    def rehearse_and_end_the_kubelet():
        with Stack(Workspace(root, platform=root), "demo", containers=True, environ=environ) as stack:
            assert rehearse(stack).passed
            folder = str(Path(stack.environ["KUBECONFIG"]).parent)
            launcher = next(process for process, command in commands_of().items() if folder in command)
            started = commands_of(launcher.name)
            # The pod sees only the processes of its own node.
            kubectl(stack, "exec", "deployment/a", "--", "sh", "-c", "kill -QUIT $(pidof kubelet)", check=False)
            eventually(lambda: "refused" in kubectl(stack, "get", "nodes", check=False).stderr, 300)
            assert_nothing_is_left(root, started)

    with pytest.raises(DeployError, match=r"(?s)stopped early: the real node real-base-1 stopped.*kubelet: SIGQUIT"):
        rehearse_and_end_the_kubelet()


@pytest.mark.parametrize(
    ("lack", "says"),
    [
        (
            'mount --bind /dev/null "$(command -v containerd)"; mount --bind /bin/sh /bin/busybox',
            "sudo apt install busybox-static containerd",
        ),
        ("echo 0 >/proc/sys/user/max_user_namespaces", "containers need user namespaces"),
        ("true", "this root has none to give"),
    ],
)
def test_a_machine_that_lacks_something_is_told_what(root, environ, lack, says):
    """Each lack exists only in namespaces of the test's own."""
    command = ["unshare", "--map-root-user", "--mount", "sh", "-ec", f'{lack}; exec "$@"', "lacking", *REHEARSE]
    result = subprocess.run(command, env=environ, capture_output=True, text=True)
    assert result.returncode == 1
    assert says in " ".join(result.stderr.split())
    assert list((root / "tmp").iterdir()) == []
