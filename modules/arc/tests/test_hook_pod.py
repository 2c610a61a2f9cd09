"""A job's pod and Secrets as a real API server takes them, from a rendered template and with the rendered rights.

No container runs: the tests stand in for the kubelet, by writing the pod's status.
"""

import base64
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from job_hooks import pod as job_pod
from job_hooks.api import Api
from job_hooks.call import Call
from job_hooks.errors import ApiError, HookError
from job_hooks.request import Container, Mount, PrepareJob, Registry
from job_hooks.services import find_names
from osdc_config import Cluster, Runner
from osdc_config._internal import dump_yaml
from osdc_generators import generate_scale_sets, kube, render
from support import GITHUB, named, only, write
from support.in_cluster import account_environment, own_namespace
from support.live import eventually

RUNNING = {"state": {"running": {}}, "started": True}
SECRET = "pa$$word-$(HOME)"
# No node is there to say whether an image has a check.
UNCHECKED = "--no-healthcheck"


def template():
    cluster = Cluster(id="a", region="us-east-2", cluster_name="acme", arc_runners=GITHUB)
    runner = Runner(name="a", instance_type="m7i.8xlarge", vcpu=4, memory="14Gi", shm_size="10Gi")
    pod = only(generate_scale_sets(cluster, [runner])).job_pod
    del pod["spec"]["priorityClassName"]
    pod["spec"] |= {"nodeName": "played-by-the-test", "serviceAccountName": "agent"}
    return pod


def token(text):
    return {"type": 3, "expr": text[1:]} if text.startswith("$") else {"type": 0, "lit": text}


def write_diagnostics(home, services):
    """Write the runner's own log, with the job's message as the runner indents it."""
    image = {name: [{"Key": token("image"), "Value": token(text)}] for name, text in services.items()}
    entries = [{"Key": token(name), "Value": {"type": 2, "map": image[name]}} for name in services]
    message = {"jobContainer": None, "jobServiceContainers": {"type": 2, "map": entries}, "jobOutputs": None}
    return write(home, {"_diag/Worker_1.log": f"[INFO Worker] Job message:\n {json.dumps(message, indent=2)}\n"})


class Agent:
    """The hooks of one agent, whose pod exists."""

    def __init__(self, api, namespace, environ, home):
        self.api, self.namespace, self.home = api, namespace, home
        self.template, self.log = template(), bytearray()
        spec = {"schedulerName": "none", "serviceAccountName": "agent", "containers": [{"name": "a", "image": "a"}]}
        api.apply(kube.manifest("v1", "Pod", home.name.lower().replace("_", "-"), namespace, spec=spec))
        self.metadata = api.get("v1", "Pod", home.name.lower().replace("_", "-"), namespace)["metadata"]
        self.call = Call(
            environ
            | {
                "ACTIONS_RUNNER_POD_NAME": self.metadata["name"],
                "ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE": str(home / "job-pod.yaml"),
                "OSDC_AGENT_UID": self.metadata["uid"],
                "OSDC_NODE_FOLDER": "/on-the-node",
                "RUNNER_TEMP": str(home / "_work/_temp"),
                "GITHUB_REPOSITORY": "acme/app",
                "GITHUB_WORKFLOW": "Build & test ✓",
                "GITHUB_RUN_ID": "12",
                "GITHUB_JOB": "_build",
            },
            lambda _, data: self.log.extend(data),
        )
        self.hooks = Api(self.call.environ)

    def find(self, kind):
        return self.api.find("v1", kind, self.namespace, f"runner-pod={self.metadata['name']}")

    def report(self, **states):
        pod = only(self.find("Pod"))
        blank = {"image": "a", "imageID": "", "ready": False, "restartCount": 0}
        names = [each["name"] for each in pod["spec"]["containers"]]
        statuses = [{"name": name, **blank, **states.get(name, RUNNING)} for name in names]
        self.hooks.patch(f"pods/{pod['metadata']['name']}/status", {"status": {"containerStatuses": statuses}})

    def prepare(self, job, services):
        write_diagnostics(self.home, {name: each.image for name, each in services.items()})
        write(self.home, {"job-pod.yaml": dump_yaml(self.template)})
        return job_pod.start(self.hooks, self.call, PrepareJob(job, tuple(services.values())))

    def start(self, job, states=(), **services):
        with ThreadPoolExecutor() as pool:
            started = pool.submit(self.prepare, job, services)
            try:
                eventually(lambda: started.done() or b"Created the pod" in self.log)
                if not started.done():
                    self.report(**dict(states))
                return started.result(timeout=60)
            finally:
                if not started.done():
                    self.call.cancelled.set()

    def containers(self):
        return {each["name"]: each for each in only(self.find("Pod"))["spec"]["containers"]}

    def secret_files(self):
        return {key: base64.b64decode(text) for each in self.find("Secret") for key, text in each["data"].items()}

    def variables(self, container):
        """A service's variables as the kubelet would give them."""
        files = self.secret_files()
        return {each["name"]: files[each["valueFrom"]["secretKeyRef"]["key"]].decode() for each in container["env"]}


@pytest.fixture(scope="module")
def account(platform, bare_stack, api, tmp_path_factory):
    """A namespace, and the variables of an account with an agent's rights, which may also play the kubelet."""
    rules = named(render(platform, "demo").component("arc").objects, "Role", "arc-agent")["rules"]
    with own_namespace(api) as namespace:
        api.apply(kube.service_account("agent", namespace))
        subject = kube.account_subject("agent", namespace)
        for item in kube.grant("agent", subject, [*rules, kube.rule("pods/status", "patch")], namespace):
            api.apply(item)
        folder = tmp_path_factory.mktemp("account")
        environ = account_environment(bare_stack, api, "agent", namespace, folder)
        write(folder / "agent", {"namespace": namespace})
        yield namespace, environ | {"OSDC_HOOKS_ACCOUNT": environ["SERVICE_ACCOUNT_DIR"]}


@pytest.fixture
def agent(api, account, tmp_path):
    return Agent(api, *account, tmp_path)


def test_a_plain_pod_is_its_agents_names_its_job_and_keeps_its_pinned_cores(agent, tmp_path):
    started = agent.start(Container("debian", variables={"A": SECRET}, options="-e A=1 -e B=2"))
    pod = only(agent.find("Pod"))
    assert started.variables == {"A": SECRET, "B": "2"}
    assert only(pod["metadata"]["ownerReferences"])["uid"] == agent.metadata["uid"]
    assert pod["metadata"]["labels"]["osdc.io/repository"] == "acme_app"
    assert pod["metadata"]["labels"]["osdc.io/run-id"] == "12"
    assert pod["metadata"]["annotations"]["osdc.io/job"] == "_build"
    assert pod["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"] == "true"
    assert pod["status"]["qosClass"] == "Guaranteed"
    assert "initContainers" not in pod["spec"]
    assert only(only(agent.find("Secret"))["metadata"]["ownerReferences"])["uid"] == pod["metadata"]["uid"]
    assert job_pod.why_ended(agent.hooks, started.name) is None

    (tmp_path / "hooks.zip").write_bytes(agent.secret_files()["hooks.zip"])
    imports = "import sys; sys.path.insert(0, 'hooks.zip'); import job_hooks.request as m; print(m.__file__)"
    loaded = subprocess.run([sys.executable, "-I", "-c", imports], cwd=tmp_path, capture_output=True, text=True)
    assert loaded.stdout.startswith("hooks.zip/job_hooks/")


def test_an_agent_can_neither_read_nor_delete_a_secret(agent):
    name = agent.start(Container("debian")).name
    for request in (agent.hooks.get, agent.hooks.delete):
        with pytest.raises(ApiError, match="403"):
            request(f"secrets/{name}")


def test_options_reach_the_pod(agent):
    options = (
        "--cpus 2 -m 1g --shm-size 10g --gpus 0 -u 1001:121 --group-add 5 --cap-drop ALL --read-only -h builder "
        "--security-opt no-new-privileges --add-host a.b:10.0.0.1 --tmpfs /run:size=1m --entrypoint sh --init -p 80"
    )
    agent.start(Container("debian", options=options))
    spec, job = only(agent.find("Pod"))["spec"], agent.containers()["job"]
    assert job["resources"]["limits"] == job["resources"]["requests"]
    assert job["resources"]["limits"]["cpu"] == "2"
    assert job["resources"]["limits"]["memory"] == str(2**30)
    assert job["securityContext"] == {
        "runAsUser": 1001,
        "runAsGroup": 121,
        "readOnlyRootFilesystem": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
    }
    assert spec["securityContext"]["supplementalGroups"] == [5]
    assert spec["hostname"] == "builder"
    assert spec["hostAliases"] == [{"ip": "10.0.0.1", "hostnames": ["a.b"]}]
    sources = {volume["name"]: volume.get("emptyDir") for volume in spec["volumes"]}
    mounted = {mount["mountPath"]: sources[mount["name"]] for mount in job["volumeMounts"]}
    assert mounted["/dev/shm"] == {"medium": "Memory", "sizeLimit": str(10 * 2**30)}
    assert mounted["/run"] == {"medium": "Memory", "sizeLimit": str(2**20)}
    for words in (b"`--entrypoint` has no effect", b"`--init` has no effect", b"ports are not published"):
        assert words in agent.log


def test_services_have_their_names_logins_and_volumes_and_no_secret_is_in_the_spec(agent):
    data = (Mount("data", "/data", text="data:/data"),)
    database = Container(
        f"registry.invalid/my_db@sha256:{'0' * 64}",
        options=f"{UNCHECKED} --shm-size 1g -w /srv",
        registry=Registry("me", SECRET, "registry.invalid"),
        variables={"PASSWORD": SECRET, "EMPTY": "", "discovery.type": "one"},
        ports=("15432:5432",),
        user_mounts=data,
    )
    cache = Container("redis", entry_point="redis-server", arguments=("--requirepass", SECRET), options=UNCHECKED)
    twin = Container("redis", arguments=("--port", "6380"), options=f"{UNCHECKED} --cpus 1")
    job = Container("acme/ci", registry=Registry("me", "other"), user_mounts=data)

    started = agent.start(job, my_db=database, Cache=cache, twin=twin)

    pod, files = only(agent.find("Pod")), agent.secret_files()
    job, database, cache, twin = agent.containers().values()
    assert "word" not in json.dumps(pod).replace("PASSWORD", "")
    assert "hostPort" not in json.dumps(pod)
    assert started.services[0]["ports"] == {"5432": "5432"}
    assert pod["status"]["qosClass"] == "Guaranteed"
    assert cache["resources"]["limits"] == {"cpu": "500m", "memory": str(2**30)}
    assert twin["resources"]["limits"]["cpu"] == "1"
    assert agent.variables(database) == {
        "CI": "true",
        "GITHUB_ACTIONS": "true",
        "PASSWORD": SECRET,
        "EMPTY": "",
        "discovery.type": "one",
    }
    assert [agent.variables(cache)[word[2:-1]] for word in cache["command"]] == [
        "redis-server",
        "--requirepass",
        SECRET,
    ]
    assert [agent.variables(twin)[word[2:-1]] for word in twin["args"]] == ["--port", "6380"]
    assert [each["name"] for each in pod["spec"]["initContainers"]] == ["volumes-of-job", "volumes-of-service-0"]
    assert files["hosts"].decode().splitlines()[2:] == ["127.0.0.1 cache twin", "127.0.0.1 my_db"]
    assert pod["spec"]["hostAliases"] == [{"ip": "127.0.0.1", "hostnames": ["cache", "twin"]}]
    assert only(each for each in job["volumeMounts"] if each["mountPath"] == "/data") in database["volumeMounts"]
    logins = {}
    for reference in pod["spec"]["imagePullSecrets"]:
        secret = agent.api.get("v1", "Secret", reference["name"], agent.namespace)
        for server, login in json.loads(base64.b64decode(secret["data"][".dockerconfigjson"]))["auths"].items():
            logins[server] = base64.b64decode(login["auth"]).decode()
    assert logins == {"https://index.docker.io/v1/": "me:other", "registry.invalid": f"me:{SECRET}"}

    agent.report(**{"service-1": {"state": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}})
    job_pod.remove(agent.hooks, agent.call)
    assert agent.log.count(b"::group::Log of the service") == 3
    assert b"::warning::During the job, the service Cache ran out of memory" in agent.log
    assert "was deleted" in job_pod.why_ended(agent.hooks, started.name)


def test_the_templates_settings_for_services_and_its_sidecars_are_kept(agent):
    agent.template["spec"]["containers"] += [
        {"name": "$service", "resources": kube.resources(("2", "4Gi"))},
        {"name": "$redis", "workingDir": "/srv"},
        {"name": "logger", "image": "logger"},
    ]
    agent.start(Container("debian"), cache=Container("redis:7", options=UNCHECKED))
    containers = agent.containers()
    assert list(containers) == ["job", "service-0", "logger"]
    assert containers["service-0"]["resources"]["limits"] == {"cpu": "2", "memory": "4Gi"}
    assert containers["service-0"]["workingDir"] == "/srv"


def test_a_service_that_exits_fails_the_job_and_its_pod_goes(agent):
    with pytest.raises(HookError, match="The service db exited with code 1"):
        agent.start(Container("debian"), {"service-0": {"state": {"terminated": {"exitCode": 1}}}}, db=Container("a"))
    assert b"Log of the service db" in agent.log
    assert all("deletionTimestamp" in pod["metadata"] for pod in agent.find("Pod"))
    agent.log.clear()
    job_pod.remove(agent.hooks, agent.call)
    assert agent.log == b""


def test_all_refusals_come_at_once_and_nothing_is_made(agent):
    job = Container("debian", options="--shm-size 11g", user_mounts=(Mount("/mnt", "/mnt", text="/mnt:/mnt"),))
    first, second = Container("a", options="--privileged", ports=("80",)), Container("a", ports=("81:80",))
    with pytest.raises(HookError) as refused:
        agent.prepare(job, {"first": first, "second": second})
    assert [line.partition(":")[0] for line in str(refused.value).splitlines()] == [
        "The job's container",
        "The job's container",
        "The service first",
        "The services",
    ]
    agent.template["spec"]["containers"][0]["securityContext"] = {"runAsUser": 1000}
    with pytest.raises(HookError, match="fixes a container's runAsUser"):
        agent.prepare(Container("debian", options="--user root"), {})
    assert agent.find("Pod") == []


def test_a_steps_container_is_accepted_and_has_the_runners_files_but_not_the_jobs_options(agent):
    settings = agent.template["spec"]["containers"][0]
    agent.template["spec"]["volumes"].append(kube.config_map_volume("ca", "ca"))
    settings["volumeMounts"].append(kube.mount("ca", "/etc/ca.crt", read_only=True, subPath="ca.crt"))
    settings["env"] += kube.env({"CA": "/etc/ca.crt"})
    name = agent.start(Container("debian", options="--user 5 -v data:/data --name a_b")).name

    step = job_pod.step_container(agent.call, only(agent.find("Pod")), "step", "alpine")
    agent.hooks.patch(f"pods/{name}/ephemeralcontainers", {"spec": {"ephemeralContainers": [step]}})

    paths = {mount["mountPath"] for mount in step["volumeMounts"]}
    assert paths >= {"/__w", "/github/home", "/github/workspace", "/__osdc/runtime", "/__osdc/volumes/0"}
    assert "/data" not in paths
    assert {"name": "CA", "value": "/__osdc/volumes/0/ca.crt"} in step["env"]
    assert step["securityContext"] == {}
    agent.report(job={"state": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}})
    assert job_pod.why_ended(agent.hooks, name) == "The job's container ran out of memory (OOMKilled)."


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[", "cannot be read"),
        ("spec: {containers: []}", "no CPU or no memory"),
        ("spec: {containers: [{name: $job, resources: {limits: {cpu: 1, memory: lots}}}]}", "'lots'"),
    ],
)
def test_a_broken_template_is_named(tmp_path, text, words):
    environ = {"ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE": str(write(tmp_path, {"t": text}) / "t")}
    with pytest.raises(HookError, match=words):
        job_pod.start(None, Call(environ, print), PrepareJob(Container("debian")))


@pytest.mark.parametrize(
    ("written", "images", "by_position", "are_complete"),
    [
        ({"db": "postgres", "off": "$matrix.none", "cache": "redis"}, ["postgres", "redis"], ["db", "cache"], True),
        ({"a": "$matrix.image", "off": "$matrix.none"}, ["postgres"], ["a"], True),
        ({"***": "postgres:16", "b": "redis"}, ["postgres:16", "redis"], ["postgres", "b"], False),
        ({"$matrix.name": "acme/db:1"}, ["acme/db:1"], ["db"], False),
        ({}, ["postgres"], ["postgres"], False),
    ],
)
def test_services_names_come_from_the_runners_log(tmp_path, written, images, by_position, are_complete):
    log = write_diagnostics(tmp_path, written) / "_diag/Worker_1.log"
    # As when a secret of several lines is JSON.
    log.write_text(log.read_text().replace("{", "***").replace("}", "***"))
    names = find_names(Call({"RUNNER_TEMP": str(tmp_path / "_work/_temp")}, print), [*map(Container, images)])
    assert names.by_position == by_position
    assert set(names.hosts) >= set(by_position)
    assert names.are_complete == are_complete
