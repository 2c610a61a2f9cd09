"""The pods of each mode, and the keys that every mode has."""

import json
import subprocess
import tomllib
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from osdc_generators import render
from osdc_generators._internal import pod_request
from osdc_generators.kit import parse_documents
from support import GITHUB, named, only, variables, write
from support.runners import DOCKER, OFFICE_HOURS, ROLE, runner, with_runners

CACHE = """
    from osdc_generators import *
    def steps(ctx):
        yield Objects([kube.config_map("cache", "default", {})])
    def job_additions(ctx):
        return JobAdditions(
            variables={"CACHE": "/cache", "LEVEL": "1"},
            volumes=[kube.host_volume("cache", "/mnt/cache")],
            mounts=[kube.mount("cache", "/cache", read_only=True)],
        )
"""
MODES = [{"mode": "container"}, {"mode": "direct"}, DOCKER]


class Rendered:
    def __init__(self, root, settings=(), **keys):
        files = {"modules/cache/module.py": CACHE}
        workspace = with_runners(root, runner(**keys), files=files, modules=["cache"], **dict(settings))
        self.component = render(workspace, "demo").component("arc-runners")
        self.values = self.component.release("arc-mine").values
        self.files = named(self.component.objects, "ConfigMap", "arc-runner-hook-mine")["data"]
        self.pod = self.values["template"]["spec"]

    @property
    def job(self):
        """The spec of the pod in which steps run."""
        if "job-pod.yaml" not in self.files:
            return self.pod
        return only(parse_documents(self.files["job-pod.yaml"].encode(), self.component.position.file))["spec"]


def test_a_direct_runner_is_one_pod_with_a_jobs_size_and_no_rights(tmp_path):
    made = Rendered(tmp_path, mode="direct", image="example.com/runner:1")
    container = only(made.pod["containers"])
    assert "containerMode" not in made.values
    assert (container["name"], container["image"]) == ("runner", "example.com/runner:1")
    assert container["resources"]["limits"] == {"cpu": "4", "memory": "8Gi", "ephemeral-storage": "100Gi"}
    assert made.pod["serviceAccountName"] == "arc-workflow"
    assert made.pod["automountServiceAccountToken"] is False
    assert made.pod["tolerations"][0]["value"] == "m7i"
    assert made.values["template"]["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"] == "true"
    assert "privileged" not in json.dumps(made.values)


def test_a_docker_runner_has_a_daemon_that_sees_the_same_files(tmp_path):
    made = Rendered(tmp_path, **DOCKER)
    steps, daemon = only(made.pod["containers"]), made.pod["initContainers"][-1]
    assert (daemon["restartPolicy"], daemon["securityContext"]) == ("Always", {"privileged": True})
    assert "securityContext" not in steps
    assert made.pod["nodeSelector"] == {"osdc.io/privileged": "true", "osdc.io/single-use": "true"}
    assert made.pod["serviceAccountName"] == "arc-workflow"
    assert made.pod["automountServiceAccountToken"] is False
    shared = [mount["mountPath"] for mount in steps["volumeMounts"] if mount in daemon["volumeMounts"]]
    assert sorted(shared) == ["/cache", "/home/runner", "/mnt", "/tmp", "/var/run"]
    assert [argument for argument in daemon["args"] if "tcp" in argument] == []
    # The LimitRange would hold a container without resources to 128Mi.
    assert all(each["resources"]["limits"] == each["resources"]["requests"] for each in made.pod["initContainers"])


def test_the_daemon_pulls_through_harbor_and_pushes_past_it(tmp_path):
    made = Rendered(tmp_path, **DOCKER)
    items = only(volume for volume in made.pod["volumes"] if volume["name"] == "docker-mirrors")["configMap"]["items"]
    hosts = {item["path"]: tomllib.loads(made.files[item["key"]]) for item in items}
    assert {"docker.io/hosts.toml", "ghcr.io/hosts.toml", "quay.io/hosts.toml"} < hosts.keys()
    harbor = "http://harbor.harbor-system.svc.cluster.local/v2/dockerhub-cache"
    assert hosts["docker.io/hosts.toml"] == {
        "server": "https://registry-1.docker.io",
        "host": {harbor: {"capabilities": ["pull", "resolve"], "override_path": True}},
    }


@pytest.fixture(scope="module")
def docker(tmp_path_factory):
    """Runs the client's wrapper, before a `docker` that prints its arguments."""
    root = tmp_path_factory.mktemp("docker")
    files = Rendered(root / "repository", **DOCKER, iam_role=ROLE, env={"OWN": "x"}).files
    write(root / "sbin", {name: text for name, text in files.items() if not name.endswith(".toml")})
    write(root / "bin", {"docker": '#!/bin/sh\nprintf "%s\\n" "$@"\nexit 7\n'})

    def run(*arguments, path=f"{root}/sbin:{root}/sbin:{root}/bin"):
        return subprocess.run([root / "sbin/docker", *arguments], env={"PATH": path}, capture_output=True, text=True)

    return run


@pytest.mark.parametrize("command", [["run"], ["create"], ["container", "run"]])
def test_new_containers_get_the_jobs_variables_mounts_and_role(docker, command):
    result = docker(*command, "-e", "A=two words", "alpine", "*")
    verb, _, env_file, *rest = result.stdout.splitlines()
    token = "/var/run/secrets/eks.amazonaws.com/serviceaccount"
    added = ["--volume", f"{token}:{token}:ro", "--volume", "/cache:/cache:ro"]
    assert (result.returncode, verb, rest) == (7, command[-1], [*added, "-e", "A=two words", "alpine", "*"])
    assert {"CACHE", "OWN", "AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE"} < set(Path(env_file).read_text().split())


def test_other_docker_commands_pass_unchanged(docker):
    assert docker("build", "run", "").stdout == "build\nrun\n\n"
    assert "the runner image has no docker command" in docker("version", path="/nowhere").stderr


def test_the_daemon_starts_containers_under_the_pods_cgroup(tmp_path):
    daemon = Rendered(tmp_path / "repository", **DOCKER).pod["initContainers"][-1]
    programs = {
        "sed": "#!/bin/sh\necho /kubepods.slice/pod1.slice/cri-2.scope\n",
        "dockerd-entrypoint.sh": '#!/bin/sh\nprintf "%s\\n" "$@"\n',
    }
    environ = {"PATH": str(write(tmp_path / "bin", programs))}
    started = subprocess.check_output([*daemon["command"], *daemon["args"]], env=environ, text=True).splitlines()
    assert started == ["dockerd", "--cgroup-parent=/kubepods.slice/pod1.slice/docker", *daemon["args"]]


@pytest.mark.parametrize("login", [{}, {"username": "a@b", "password": "p:/ %$(x)'\u00e9" * 3}])
def test_the_daemon_and_the_client_get_the_proxy_with_its_login(tmp_path, login):
    proxy = {"proxy_url": "http://proxy.example.com:3128", "proxy_secret_name": "login" if login else None}
    pod = Rendered(tmp_path / "repository", {"arc-runners": GITHUB | proxy}, **DOCKER).pod
    copy, daemon = pod["initContainers"][-2:]
    entrypoint = {"dockerd-entrypoint.sh": '#!/bin/sh\nprintf "%s\\n" "$HTTP_PROXY" "$HTTPS_PROXY" "$NO_PROXY"\n'}
    environ = {"PATH": f"{write(tmp_path / 'bin', entrypoint)}:/usr/bin:/bin"}
    for each in daemon["env"]:
        environ[each["name"]] = each.get("value") or login[each["valueFrom"]["secretKeyRef"]["key"]]
    http, https, direct = subprocess.check_output(daemon["command"], env=environ, text=True).splitlines()
    address = urlsplit(https)
    assert http == https
    assert (address.scheme, address.hostname, address.port) == ("http", "proxy.example.com", 3128)
    assert {key: unquote(getattr(address, key)) for key in ("username", "password") if address.username} == login
    assert ".cluster.local" in direct.split(",")

    assert copy["env"] == daemon["env"]
    image, home = write(tmp_path / "image", {"run.sh": "#!/bin/sh\n"}), tmp_path / "home"
    subprocess.run([*copy["command"], image, home], env=environ, check=True)
    written = json.loads((home / ".docker/config.json").read_text())
    assert written == {"proxies": {"default": {"httpProxy": http, "httpsProxy": https, "noProxy": direct}}}


def test_a_modules_mount_takes_the_place_of_a_shared_folder(tmp_path):
    files = {"modules/cache/module.py": CACHE.replace('"/cache"', '"/mnt"')}
    workspace = with_runners(tmp_path, runner(**DOCKER), files=files, modules=["cache"])
    pod = render(workspace, "demo").component("arc-runners").release("arc-mine").values["template"]["spec"]
    for container in (only(pod["containers"]), pod["initContainers"][-1]):
        assert [each["name"] for each in container["volumeMounts"] if each["mountPath"] == "/mnt"] == ["cache"]


def test_the_shared_home_folder_starts_as_a_copy_of_the_images(tmp_path):
    pod = Rendered(tmp_path / "repository", **DOCKER).pod
    copy = only(each for each in pod["initContainers"] if each["name"] == "copy-home")
    home = only(each for each in only(pod["containers"])["volumeMounts"] if each["mountPath"] == copy["args"][0])
    assert copy["volumeMounts"] == [{"name": home["name"], "mountPath": copy["args"][1]}]
    image, shared = write(tmp_path / "image", {"run.sh": "#!/bin/sh\n", ".cache/a": "b"}), tmp_path / "shared"
    shared.mkdir()
    assert subprocess.run([*copy["command"], tmp_path / "absent", shared], capture_output=True).returncode == 1
    subprocess.run([*copy["command"], image, shared], check=True)
    subprocess.run([shared / "run.sh"], check=True)
    assert (shared / ".cache/a").read_text() == "b"


@pytest.mark.parametrize(("family", "bindings"), [("ipv6", 2), ("ipv4", 0)])
def test_where_containers_have_ipv6_their_ports_are_published_on_ipv4_alone(tmp_path, family, bindings):
    daemon = Rendered(tmp_path, {"base": {"ip_family": family}}, **DOCKER).pod["initContainers"][-1]
    assert len([option for option in daemon["args"] if option.endswith("=127.0.0.1")]) == bindings
    # Without it, a job's `container:` cannot reach the cluster's caches.
    assert any(option.endswith("network.enable_ipv6=true") for option in daemon["args"]) == (family == "ipv6")


@pytest.mark.parametrize("mode", MODES, ids=lambda mode: mode["mode"])
def test_jobs_get_the_modules_additions_and_their_own_variables_as_text(tmp_path, mode):
    made = Rendered(tmp_path, **mode, env={"LEVEL": "2", "PRICE": "$(CACHE) costs $$5 {{ x }}"})
    steps = made.job["containers"][0]
    assert variables(steps) == {
        "TORCH_CI_MAX_MEMORY": str(8 * 2**30),
        "CACHE": "/cache",
        "LEVEL": "2",
        "PRICE": "$$(CACHE) costs $$$$5 {{ x }}",
    }
    assert "/cache" in [mount["mountPath"] for mount in steps["volumeMounts"]]


@pytest.mark.parametrize("mode", MODES, ids=lambda mode: mode["mode"])
def test_a_role_is_on_an_account_that_only_this_runners_jobs_have(tmp_path, mode):
    made = Rendered(tmp_path, **mode, iam_role=ROLE)
    account = named(made.component.objects, "ServiceAccount", made.job["serviceAccountName"])
    assert account["metadata"]["name"] == "arc-workflow-mine"
    assert account["metadata"]["annotations"] == {"eks.amazonaws.com/role-arn": ROLE}
    assert account["automountServiceAccountToken"] is made.job["automountServiceAccountToken"] is False
    assert [item for item in made.component.objects if item["kind"].endswith("RoleBinding")] == []


def test_a_runners_variables_do_not_reach_the_agent_that_can_create_pods(tmp_path):
    plain = Rendered(tmp_path / "plain")
    assert Rendered(tmp_path / "own", env={"NODE_OPTIONS": "x"}, iam_role=ROLE).values == plain.values


def test_the_fork_keeps_no_placeholders_for_a_runner_with_one_pod(tmp_path):
    fork = {"arc": {"chart_version": "0.14.1-jeanschmidt.18"}}
    assert "CAPACITY_AWARE" in json.dumps(Rendered(tmp_path / "two", fork).values)
    assert "CAPACITY_AWARE" not in json.dumps(Rendered(tmp_path / "one", fork, mode="direct").values)


@pytest.mark.parametrize(
    ("keys", "settings", "minimum"),
    [
        ({"min_runners": 3}, {}, 3),
        ({"min_runners": {"default": 3, "demo": 0}}, {}, 0),
        ({"min_runners": 3, "max_runners": {"default": 9, "demo": 2}}, {}, 2),
        ({"min_runners": 3, "warm_hours": [OFFICE_HOURS]}, {"pause_runners": True}, 0),
        ({"min_runners": 3, "node_fleet": "g6", "gpu": 1}, {"region": "us-west-1"}, 0),
    ],
)
def test_a_limit_a_pause_and_an_excluded_region_win_over_the_minimum(tmp_path, keys, settings, minimum):
    assert Rendered(tmp_path, settings, **keys).values["minRunners"] == minimum


@pytest.mark.parametrize("mode", MODES[1:], ids=["direct", "docker"])
def test_steps_run_in_the_tools_image_and_the_agent_comes_from_the_runner_image(tmp_path, mode):
    pinned = {"arc": {"runner_image_tag": "2.334.0"}}
    made = Rendered(tmp_path / "tools", pinned, **mode, tools_image="example.com/tools:1", env={"LANG": "C"})
    container = only(made.pod["containers"])
    copy = only(each for each in made.pod["initContainers"] if each["name"] == "copy-home")
    assert container["image"] == "example.com/tools:1"
    assert copy["image"] == "ghcr.io/actions/actions-runner:2.334.0"
    assert {"name": only(copy["volumeMounts"])["name"], "mountPath": "/home/runner"} in container["volumeMounts"]
    assert [each["value"] for each in container["env"] if each["name"] == "LANG"] == ["C"]
    assert pod_request(made.pod) == pod_request(Rendered(tmp_path / "bare", **mode).pod)


def test_dockers_daemon_sees_the_tool_cache_that_the_agent_gives_to_containers(tmp_path):
    pod = Rendered(tmp_path, **DOCKER, tools_image="example.com/tools:1").pod
    container = only(pod["containers"])
    folder = variables(container)["RUNNER_TOOL_CACHE"]
    mount = only(each for each in container["volumeMounts"] if each["mountPath"] == folder)
    assert mount in pod["initContainers"][-1]["volumeMounts"]
