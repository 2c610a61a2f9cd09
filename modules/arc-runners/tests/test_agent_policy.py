"""What a real API server lets an agent do, under the rendered roles and admission policies."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from copy import deepcopy
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest

from job_hooks import pod as job_pod
from job_hooks.api import Api
from job_hooks.call import Call
from job_hooks.docker_options import read as read_options
from job_hooks.errors import Cancelled
from job_hooks.manifest import JobPod, step_container
from job_hooks.request import Container, PrepareJob, Registry
from job_hooks.services import Service
from job_hooks.template import Template
from osdc_config._internal import parse_documents
from osdc_deploy._core.errors import KubeError
from osdc_generators import kube, names, render
from support import GITHUB, REPOSITORY, named, only, write
from support.admission import applied, client_with, pod_token, refusal, wait_for_policy
from support.in_cluster import account_environment
from support.live import eventually
from support.runners import ROLE, runner, with_runners

NAMESPACE = names.RUNNER_NAMESPACE
PODS, SECRETS = (f"/api/v1/namespaces/{NAMESPACE}/{kind}" for kind in ("pods", "secrets"))
APP_KEY, NEIGHBOUR = GITHUB["github_secret_name"], "plain-bcdfg-runner-other"
LONG = "a-name-that-is-as-long-as-one-can-be-01234"
AWKWARD = "\"'} || true \\ ✓ 😀\n"
RUNNERS = [
    runner(name="plain"),
    runner(name="deployer", iam_role=ROLE),
    runner(name="alone", isolation="node"),
    runner(name="patched"),
    runner(name=LONG),
]
PATCH = f"""
from osdc_generators import Objects
import json
from osdc_config._internal import parse_documents

def steps(ctx):
    inherited = ctx.inherited()
    for item in (item for step in inherited if isinstance(step, Objects) for item in step.objects):
        if item["metadata"]["name"] == "arc-runner-hook-patched":
            pod = parse_documents(item["data"]["job-pod.yaml"].encode(), ctx.path("module.py"))[0]
            pod["metadata"]["annotations"]["note"] = {AWKWARD!r}
            pod["spec"]["containers"][0]["securityContext"] = {{"capabilities": {{"add": ["SYS_PTRACE"]}}}}
            pod["spec"]["containers"][0]["envFrom"] = [{{"secretRef": {{"name": "licence"}}}}]
            pod["spec"]["volumes"].append({{"name": "data", "persistentVolumeClaim": {{"claimName": "data"}}}})
            item["data"]["job-pod.yaml"] = json.dumps(pod, ensure_ascii=False)
    return inherited
"""


PATCHING_MODULE = {
    "modules/arc-runners/module.py": PATCH,
    "modules/arc-runners/module.yaml": {"extends": "arc-runners"},
}


def policies(rendering):
    return [each for each in rendering.component("arc-runners").objects if "AdmissionPolicy" in each["kind"]]


@pytest.fixture(scope="module")
def agent_of(bare_stack, api, tmp_path_factory):
    """Gives an agent of a runner: its name, its template and a client with its token."""
    root = tmp_path_factory.mktemp("agents")
    rendering = render(with_runners(root, *RUNNERS, files=PATCHING_MODULE), "demo")
    objects = [*rendering.component("arc").objects, *rendering.component("arc-runners").objects]
    rights = REPOSITORY / "modules/arc/kubernetes/other-hooks/rbac.yaml"
    objects += parse_documents(rights.read_bytes(), rights)
    kinds = "Namespace", "ServiceAccount", "Role", "RoleBinding", "PriorityClass"
    needed = [each for kind in kinds for each in objects if each["kind"] == kind]
    agents = {}

    def agent_of(label, account=names.AGENT_IDENTITY):
        name = f"{label}-bcdfg-runner-{account[-5:]}"
        if name not in agents:
            text = named(objects, "ConfigMap", f"arc-runner-hook-{label}")["data"]["job-pod.yaml"]
            token = pod_token(api, name, NAMESPACE, account)
            client = cleanup.enter_context(client_with(bare_stack, token, root))
            cleanup.callback(api.delete, "v1", "Pod", name, NAMESPACE)
            uid = api.get("v1", "Pod", name, NAMESPACE)["metadata"]["uid"]
            template = only(parse_documents(text.encode(), REPOSITORY))
            # The stack has a node that would take the pod.
            template["spec"]["schedulerName"] = "none"
            agents[name] = SimpleNamespace(name=name, uid=uid, template=template, client=client, token=token)
        return agents[name]

    others = [
        kube.manifest("v1", "Secret", name, NAMESPACE, labels={"runner-pod": NEIGHBOUR})
        for name in (APP_KEY, f"{NEIGHBOUR}-secret-12345678")
    ]
    spec = {
        "schedulerName": "none",
        "serviceAccountName": names.JOB_IDENTITY,
        "containers": [{"name": "job", "image": "a"}],
    }
    others.append(
        kube.manifest("v1", "Pod", f"{NEIGHBOUR}-workflow", NAMESPACE, labels={"runner-pod": NEIGHBOUR}, spec=spec)
    )
    on_node = {
        "schedulerName": "none",
        "serviceAccountName": "a",
        "initContainers": [{"name": "runtime", "image": "a"}],
        "containers": [{"name": name, "image": "a"} for name in ("reader", "mounter")],
    }
    others += [
        *(each for each in objects if each["metadata"]["name"] == "osdc-node-access"),
        kube.service_account("a", names.HOOKS_NAMESPACE),
        kube.manifest("v1", "Pod", "job-hooks-a", names.HOOKS_NAMESPACE, spec=on_node),
    ]
    with applied(api, [*needed, *policies(rendering), *others]), ExitStack() as cleanup:
        wait_for_policy(lambda: refusal(agent_of("plain").client, "DELETE", f"{PODS}/{NEIGHBOUR}-workflow"))
        wait_for_policy(lambda: enter_node(agent_of("plain"), ["sh"]))
        yield agent_of


def built_by_our_hooks(agent):
    """A job with a login, options and a service whose name needs a hosts file."""
    template = Template(deepcopy(agent.template))
    environ = {
        "ACTIONS_RUNNER_POD_NAME": agent.name,
        "OSDC_AGENT_UID": agent.uid,
        "OSDC_NODE_FOLDER": names.HOST_JOB_HOOKS_PATH,
    }
    options = read_options("--user 5:5 --group-add 7 --read-only --tmpfs /t -v /v", template.limits)
    of_service = read_options("--cap-add NET_RAW", template.limits)
    service = Service("service-0", "d_b", Container("db", variables={"A": "b"}), of_service)
    return JobPod(template, environ, Container("a", registry=Registry("u", "p", "r")), options, [service], ["d_b"])


def like_githubs_hooks(agent, ending="-workflow"):
    """A stand-in for what GitHub's hooks 0.8.1 send. The tests with real nodes run the hooks themselves."""
    spec = deepcopy(agent.template["spec"])
    spec["containers"][0] |= {"name": "job", "image": "a"}
    spec["initContainers"] = [{"name": "fs-init", "image": "a", "securityContext": {"runAsUser": 1001}}]
    metadata = agent.template["metadata"]
    labels = metadata.get("labels", {}) | {"runner-pod": agent.name}
    name = agent.name[: 63 - len(ending)] + ending
    return kube.manifest("v1", "Pod", name, labels=labels, annotations=metadata["annotations"], spec=spec)


@pytest.mark.parametrize("label", [each["name"] for each in RUNNERS])
def test_our_hooks_may_make_their_pod_add_a_step_and_delete_it(agent_of, label):
    agent = agent_of(label)
    wanted = built_by_our_hooks(agent)
    created = agent.client.request("POST", PODS, "pod", wanted.pod)
    for secret in wanted.secrets(created):
        assert refusal(agent.client, "POST", SECRETS, secret) is None
    step = step_container(Template(agent.template), created, "step", "a")
    assert add_step(agent, wanted.name, step) is None
    assert "no more privileges" in add_step(agent, wanted.name, step | {"securityContext": {"privileged": True}})
    assert "only its own Secrets" in add_step(
        agent, wanted.name, step | {"envFrom": [{"secretRef": {"name": APP_KEY}}]}
    )
    assert "does not have a host" in refusal(agent.client, "POST", f"{PODS}/{wanted.name}/exec")
    agent.client.request("DELETE", f"{PODS}/{wanted.name}", "pod")


def add_step(agent, pod, container):
    patch = {"spec": {"ephemeralContainers": [container]}}
    path = f"{PODS}/{pod}/ephemeralcontainers"
    return refusal(agent.client, "PATCH", path, patch, content_type="application/strategic-merge-patch+json")


@pytest.mark.parametrize("label", ["plain", LONG])
def test_githubs_hooks_may_make_their_pods_and_secrets(agent_of, label):
    agent = agent_of(label, names.RUNNER_IDENTITY)
    secret = kube.manifest("v1", "Secret", f"{agent.name[:47]}-secret-0123abcd", labels={"runner-pod": agent.name})
    pod = like_githubs_hooks(agent)
    pod["spec"]["imagePullSecrets"] = [{"name": secret["metadata"]["name"]}]
    assert refusal(agent.client, "POST", SECRETS, secret) is None
    assert refusal(agent.client, "POST", PODS, pod) is None
    assert refusal(agent.client, "POST", PODS, like_githubs_hooks(agent, "-step-0123abcd")) is None


def volume(**source):
    return lambda pod: pod["spec"]["volumes"].append({"name": "more", **source})


def in_spec(**fields):
    return lambda pod: pod["spec"].update(fields)


def in_job(**fields):
    return lambda pod: pod["spec"]["containers"][0].update(fields)


def in_metadata(**fields):
    return lambda pod: pod["metadata"].update(fields)


FORBIDDEN = {
    "another runner's role": (in_spec(serviceAccountName="arc-workflow-deployer"), "service account"),
    "an agent's account": (in_spec(serviceAccountName=names.RUNNER_IDENTITY), "service account"),
    "the key as a volume": (volume(secret={"secretName": APP_KEY}), "only its own Secrets"),
    "the key projected": (volume(projected={"sources": [{"secret": {"name": APP_KEY}}]}), "only its own Secrets"),
    "the key as variables": (in_job(envFrom=[{"secretRef": {"name": APP_KEY}}]), "only its own Secrets"),
    "the key as one variable": (
        in_job(env=[{"name": "A", "valueFrom": {"secretKeyRef": {"name": APP_KEY, "key": "a"}}}]),
        "only its own Secrets",
    ),
    "another runner's Secret": (volume(secret={"secretName": "licence"}), "only its own Secrets"),
    "another job's login": (in_spec(imagePullSecrets=[{"name": f"{NEIGHBOUR}-login-0"}]), "only its own Secrets"),
    "the node's files": (volume(hostPath={"path": "/"}), "only empty volumes"),
    "another runner's claim": (volume(persistentVolumeClaim={"claimName": "data"}), "only empty volumes"),
    "writing to the hooks": (in_job(volumeMounts=[kube.mount("osdc-runtime", "/a")]), "may not write"),
    "privileges": (in_job(securityContext={"privileged": True}), "no more privileges"),
    "a capability": (in_job(securityContext={"capabilities": {"add": ["SYS_PTRACE"]}}), "no more privileges"),
    "no seccomp in the pod": (in_spec(securityContext={}), "no more privileges"),
    "no seccomp in the job": (in_job(securityContext={"seccompProfile": {"type": "Unconfined"}}), "no more privileges"),
    "the node's network": (in_spec(hostNetwork=True), "placement"),
    "the node's processes": (in_spec(hostPID=True), "placement"),
    "a node by name": (in_spec(nodeName="base"), "placement"),
    "every taint": (in_spec(tolerations=[{"operator": "Exists"}]), "placement"),
    "another fleet": (in_spec(tolerations=[kube.toleration(names.FLEET_LABEL, "c7i-runner")]), "placement"),
    "another class of node": (in_spec(affinity={}), "placement"),
    "a higher priority": (in_spec(priorityClassName="system-node-critical"), "placement"),
    "no annotations": (in_metadata(annotations={}), "annotations"),
    "another agent's name": (in_metadata(name=f"{NEIGHBOUR}-12345-workflow"), "its own job"),
    "another agent's label": (in_metadata(labels={"runner-pod": NEIGHBOUR}), "its own job"),
}


@pytest.mark.parametrize("case", FORBIDDEN)
def test_a_pod_that_takes_more_than_its_template_is_refused(agent_of, case):
    agent, (change, reason) = agent_of("plain"), FORBIDDEN[case]
    pod = built_by_our_hooks(agent).pod
    pod["metadata"]["name"] += "-2"
    assert refusal(agent.client, "POST", PODS, pod) is None
    change(pod)
    assert reason in refusal(agent.client, "POST", PODS, pod)


def test_an_isolated_job_cannot_skip_the_claim_of_its_node(agent_of):
    agent = agent_of("alone")
    pod = built_by_our_hooks(agent).pod
    pod["spec"]["initContainers"][0]["command"] = ["true"]
    assert "init containers" in refusal(agent.client, "POST", PODS, pod)


@pytest.mark.parametrize("account", [names.AGENT_IDENTITY, names.RUNNER_IDENTITY])
def test_an_agent_cannot_touch_another_job_or_have_a_token_made(agent_of, account):
    agent, other = agent_of("plain", account), f"{PODS}/{NEIGHBOUR}-workflow"
    assert "its own job" in refusal(agent.client, "DELETE", other)
    assert "its own job" in refusal(agent.client, "POST", f"{other}/exec")
    assert "its own job" in refusal(agent.client, "GET", f"{other}/exec")
    assert "its own job" in refusal(agent.client, "POST", f"{PODS}/{agent_of('deployer').name}/exec")
    assert "forbidden" in add_step(agent, f"{NEIGHBOUR}-workflow", {"name": "step", "image": "a"})
    assert "forbidden" in refusal(agent.client, "DELETE", f"{SECRETS}/{APP_KEY}")
    assert "forbidden" in refusal(agent.client, "DELETE", f"{SECRETS}/{NEIGHBOUR}-secret-12345678")
    token = kube.manifest(
        "v1",
        "Secret",
        f"{agent.name}-token",
        labels={"runner-pod": agent.name},
        annotations={"kubernetes.io/service-account.name": "arc-workflow-deployer"},
        type="kubernetes.io/service-account-token",
    )
    assert "only variables or a registry's login" in refusal(agent.client, "POST", SECRETS, token)


def test_an_agent_with_our_hooks_reads_no_secret(agent_of):
    assert "forbidden" in refusal(agent_of("plain").client, "GET", f"{SECRETS}/{APP_KEY}")
    assert "forbidden" in refusal(agent_of("plain").client, "GET", SECRETS)


ON_NODE = [f"{names.HOST_JOB_HOOKS_PATH}/runtime/{part}" for part in ("sh", "python.sh", "app")]
ONLY_ITS_OWN = "an agent may only read an image's settings, and read the logs and mount the folders of its own job"


def enter_node(agent, command, container="reader"):
    path = f"/api/v1/namespaces/{names.HOOKS_NAMESPACE}/pods/job-hooks-a/exec"
    query = urlencode({"container": container, "command": command, "stdout": "true"}, doseq=True)
    with pytest.raises(KubeError) as refused:
        agent.client.request("GET", f"{path}?{query}", "exec")
    return str(refused.value)


def test_an_agent_reads_only_its_own_jobs_logs(agent_of):
    agent = agent_of("plain")
    own, theirs = (f"{NAMESPACE}_{name}-12345-workflow_uid" for name in (agent.name, NEIGHBOUR))
    # The policy has let these pass, and the stack has no kubelet.
    assert "does not have a host" in enter_node(agent, [*ON_NODE, "read-log", own, "service-0"])
    assert "does not have a host" in enter_node(agent, [*ON_NODE, "read-image", "sha256:00"])
    assert ONLY_ITS_OWN in enter_node(agent, [*ON_NODE, "read-log", theirs, "service-0"])
    assert ONLY_ITS_OWN in enter_node(agent, [*ON_NODE, "supervise", own])
    assert ONLY_ITS_OWN in enter_node(agent, [*ON_NODE[:2], "-c", "read-image", "sha256:00"])
    assert ONLY_ITS_OWN in enter_node(agent, [*ON_NODE, "read-image", "sha256:00"], container="runtime")
    assert 'cannot get resource "pods/log"' in refusal(agent.client, "GET", f"{PODS}/{NEIGHBOUR}-workflow/log")
    assert "cannot get" in enter_node(agent_of("plain", names.RUNNER_IDENTITY), [*ON_NODE, "read-image", "sha256:00"])


def test_an_agent_can_have_the_privileged_container_do_nothing_but_mount_its_own_jobs_folders(agent_of):
    agent = agent_of("plain")
    own, theirs = (f"{NAMESPACE}_{name}-12345-workflow" for name in (agent.name, NEIGHBOUR))
    assert "does not have a host" in enter_node(agent, [*ON_NODE, "mount-folders", own, "id", "a/a"], "mounter")
    for command in (
        [*ON_NODE, "mount-folders", theirs, "id", "a/a"],
        [*ON_NODE, "mount-folders", own, "id", "a/a", "more"],
        [*ON_NODE[:2], "-c", "mount-folders", own, "id", "a/a"],
        [*ON_NODE, "read-image", "sha256:00"],
        [*ON_NODE, "read-log", own, "job"],
        ["sh"],
    ):
        assert ONLY_ITS_OWN in enter_node(agent, command, "mounter")
    assert 'cannot create resource "pods/attach"' in refusal(
        agent.client, "POST", f"/api/v1/namespaces/{names.HOOKS_NAMESPACE}/pods/job-hooks-a/attach"
    )


def test_an_agent_cannot_have_a_controller_make_a_pod_for_it(agent_of):
    agent, pod = (
        agent_of("plain", names.RUNNER_IDENTITY),
        {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]},
    )
    job = kube.manifest("batch/v1", "Job", f"{agent.name}-job", spec={"template": {"spec": pod}})
    assert "only pods and Secrets" in refusal(agent.client, "POST", f"/apis/batch/v1/namespaces/{NAMESPACE}/jobs", job)


@pytest.mark.parametrize(
    ("arc", "is_confined"),
    [
        ({"hooks_source": "runner-image"}, True),
        ({"hooks_source": "archive"}, False),
        ({"hooks_source": "archive", "confine_agents": True}, True),
        ({"confine_agents": False}, False),
    ],
)
def test_only_unknown_hooks_go_without_a_policy_unless_the_file_says_otherwise(tmp_path, arc, is_confined):
    assert bool(policies(render(with_runners(tmp_path, runner(), arc=arc), "demo"))) == is_confined


def test_many_runners_are_spread_over_policies_that_the_server_accepts(api, tmp_path):
    networks = [[f"10.{number}.{each}.0/24" for each in range(0, 40, 2)] for number in range(80)]
    runners = (runner(name=f"r{number}", allow_networks=each) for number, each in enumerate(networks))
    many = policies(render(with_runners(tmp_path, *runners), "demo"))
    assert len(many) > 2
    for item in many:
        api.apply(item, dry_run=True)


def test_a_policy_has_once_what_its_runners_share(tmp_path):
    """The API server would take seconds to compile a rule for each of them."""
    alike = (runner(name=f"r{number}", vcpu=2 + number % 4 * 2) for number in range(80))
    policy, _ = policies(render(with_runners(tmp_path, *alike), "demo"))
    assert str(policy).count("SYS_CHROOT") == 1


def test_our_hooks_outlast_a_template_that_is_behind_the_policy(agent_of, bare_stack, api, tmp_path):
    agent, log = agent_of("plain"), bytearray()
    stale = deepcopy(agent.template)
    stale["spec"]["serviceAccountName"] = "arc-workflow-deployer"
    environ = account_environment(bare_stack, api, names.AGENT_IDENTITY, NAMESPACE, tmp_path)
    write(tmp_path, {"job-pod.yaml": stale, f"{names.AGENT_IDENTITY}/token": agent.token})
    write(tmp_path, {f"{names.AGENT_IDENTITY}/namespace": NAMESPACE})
    environ |= {
        "OSDC_HOOKS_ACCOUNT": environ["SERVICE_ACCOUNT_DIR"],
        "ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE": str(tmp_path / "job-pod.yaml"),
        "ACTIONS_RUNNER_POD_NAME": agent.name,
        "OSDC_AGENT_UID": agent.uid,
        "OSDC_NODE_FOLDER": names.HOST_JOB_HOOKS_PATH,
    }
    call = Call(environ, lambda _, data: log.extend(data))
    with ThreadPoolExecutor() as pool:
        started = pool.submit(job_pod.start, Api(environ), call, PrepareJob(Container("a"), ()))
        try:
            eventually(lambda: started.done() or b"Trying again" in log)
            write(tmp_path, {"job-pod.yaml": agent.template})
            eventually(lambda: started.done() or b"Created the pod" in log)
        finally:
            call.cancelled.set()
    assert isinstance(started.exception(), Cancelled)
    assert b"Trying again" in log
    assert b"Created the pod" in log
