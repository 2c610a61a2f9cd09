"""Root on a single-use node has the kubelet's credential and the token of each pod there. None tells of another job."""

import base64
import json
import ssl
from contextlib import ExitStack

import pytest
import urllib3

from osdc_config import Workspace
from osdc_generators import kube, names, render
from osdc_generators._internal import unknowns_in
from osdc_generators.kit import read_text
from support import REPOSITORY, named, only, write
from support.admission import applied, node, pod_token, wait_for_policy
from support.in_cluster import own_namespace
from support.live import aws, eventually
from support.runners import DOCKER, PRIVILEGED_FLEET, runner

SYSTEM, PRIVATE = "kube-system", "acme-private-repository"
# These stand in for the roles that EKS installs, as the add-ons' charts have them. kube-proxy's is Kubernetes's own.
CSI_DRIVER = [
    kube.rule("nodes", "get list watch patch"),
    kube.rule("volumeattachments csinodes", "get list watch", "storage.k8s.io"),
]
VPC_CNI = [kube.rule("pods nodes namespaces", "get list watch"), kube.rule("events", "list")]
READABLE = ("Pod", "Deployment", "DaemonSet", "StatefulSet", "Job", "CronJob", "Service", "Namespace", "NodePool")


@pytest.fixture(scope="module")
def rendering(tmp_path_factory):
    """The `production` example, which lists every module, with a `docker` runner and one with a GPU."""
    gpu = runner(name="gpu", mode="direct", isolation="node", node_fleet="g6", gpu=1)
    files = {"clusters.yaml": read_text(REPOSITORY / "clusters.yaml")}
    files |= {
        f"modules/{module}/module.yaml": {"extends": module, "defs": "add"} for module in ("nodepools", "arc-runners")
    }
    files["modules/nodepools/defs/root.yaml"] = {"fleet": PRIVILEGED_FLEET}
    files |= {f"modules/arc-runners/defs/{each['name']}.yaml": {"runner": each} for each in (runner(**DOCKER), gpu)}
    return render(Workspace(write(tmp_path_factory.mktemp("root"), files)), "production")


@pytest.fixture(scope="module")
def objects(rendering):
    return [item for component in rendering.components for item in component.objects]


@pytest.fixture(scope="module")
def daemon_sets(rendering, objects):
    names = {daemon.name for node in rendering.nodes if node.pool.single_use for daemon in node.daemons}
    found = [item for item in objects if item["kind"] == "DaemonSet" and item["metadata"]["name"] in names]
    assert {"node-sealer", "pod-network", "algif-mitigation", "job-firewall"} <= {
        item["metadata"]["name"] for item in found
    }
    return found


def test_our_daemons_there_may_only_patch_a_node_and_each_under_its_own_policy(objects, daemon_sets):
    by_name = {(item["kind"], item["metadata"]["name"]): item for item in objects}
    accounts = {
        (item["metadata"]["namespace"], item["spec"]["template"]["spec"].get("serviceAccountName", "default"))
        for item in daemon_sets
    }
    granted = [
        (subject["namespace"], subject["name"], by_name[item["roleRef"]["kind"], item["roleRef"]["name"]]["rules"])
        for item in objects
        for subject in item.get("subjects", ())
        if (subject.get("namespace"), subject["name"]) in accounts
    ]
    assert granted
    for namespace, account, rules in granted:
        assert rules == [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["patch"]}], account
        assert ("ValidatingAdmissionPolicyBinding", f"osdc-taint.{namespace}.{account}") in by_name


def test_none_of_them_is_given_a_secret(daemon_sets):
    references = ('"secret":', '"secretRef":', '"secretKeyRef":', '"imagePullSecrets":')
    assert [
        item["metadata"]["name"] for item in daemon_sets if any(each in json.dumps(item) for each in references)
    ] == []


def test_no_secret_that_a_deploy_reads_is_in_an_object_that_a_shared_nodes_add_ons_can_read(rendering, objects):
    def secrets_in(data):
        return [source for source in unknowns_in(data) if "secret" in source.lower()]

    assert secrets_in(objects)
    assert secrets_in([item for item in objects if item["kind"] in READABLE]) == []
    assert secrets_in([release.values for release in rendering.component("arc-runners").releases]) == []


def test_a_daemon_that_is_scraped_there_has_the_nodes_address(daemon_sets):
    pods = [item["spec"]["template"]["spec"] for item in daemon_sets]
    serving = [pod for pod in pods if any(each.get("ports") for each in pod["containers"])]
    assert serving
    assert all(pod.get("hostNetwork") for pod in serving)


def test_no_metrics_that_name_jobs_are_on_a_port_that_the_security_groups_open(rendering, objects):
    groups = rendering.component("karpenter").steps[0].variables["single_use_groups"].values()
    opened = {rule["port"] for group in groups for rule in group["egress"] if rule["to_cluster"]}
    assert names.HARBOR_POD_PORT in opened

    arc = only(rendering.component("arc").releases).values["metrics"]
    charts = {release.chart.name: release.values for release in rendering.component("monitoring").releases}
    ledger = only(named(objects, "Deployment", "job-ledger")["spec"]["template"]["spec"]["containers"])
    ports = {
        "ARC's controller": int(arc["controllerManagerAddr"].lstrip(":")),
        "ARC's listeners": int(arc["listenerAddr"].lstrip(":")),
        "Karpenter": rendering.component("karpenter").releases[-1].values["controller"]["metrics"]["port"],
        "kube-state-metrics": charts["kube-prometheus-stack"]["kube-state-metrics"]["service"]["port"],
        "job-ledger": only(ledger["ports"])["containerPort"],
    }
    assert [name for name, port in ports.items() if port in opened] == []


def test_pypi_caches_network_policy_admits_a_job_that_comes_from_its_nodes_address(objects):
    of_jobs, of_metrics = named(objects, "NetworkPolicy", "pypi-cache-ingress")["spec"]["ingress"]
    assert of_jobs == {"ports": [{"port": 8080, "protocol": "TCP"}]}
    assert of_metrics["from"]


@pytest.fixture
def ask(bare_stack):
    """Sends the API server a request with these headers, and gives its answer."""
    cluster = aws(bare_stack, "eks").describe_cluster(name="acme-ci")["cluster"]
    trusting = ssl.create_default_context(cadata=base64.b64decode(cluster["certificateAuthority"]["data"]).decode())
    with urllib3.PoolManager(ssl_context=trusting) as pool:

        def ask(headers, path, body=None):
            method = "POST" if body else "GET"
            return pool.request(method, cluster["endpoint"] + path, headers=headers, json=body).data.decode()

        yield ask


@pytest.fixture
def credentials(api, rendering, objects, daemon_sets):
    """The request headers of each credential on the single-use node `mine`, and for contrast of the VPC CNI's."""
    pods = [(item["metadata"]["namespace"], item["spec"]["template"]["spec"]) for item in daemon_sets]
    accounts = {(namespace, pod.get("serviceAccountName", "default")) for namespace, pod in pods}
    accounts |= {(SYSTEM, name) for name in ("kube-proxy", "ebs-csi-node-sa", "efs-csi-node-sa", "aws-node", "eks")}
    rights = [kube.manifest("v1", "Namespace", namespace) for namespace, _ in accounts]
    rights += [kube.service_account(name, namespace) for namespace, name in accounts if name != "default"]
    for item in objects:
        if any((each.get("namespace"), each["name"]) in accounts for each in item.get("subjects", ())):
            rights += [named(objects, item["roleRef"]["kind"], item["roleRef"]["name"]), item]
    stand_ins = {"ebs-csi-node-sa": CSI_DRIVER, "efs-csi-node-sa": CSI_DRIVER, "aws-node": VPC_CNI}
    stand_ins["kube-proxy"] = api.get("rbac.authorization.k8s.io/v1", "ClusterRole", "system:node-proxier")["rules"]
    # It stands in for EKS's authenticator, by asking in a kubelet's name.
    stand_ins["eks"] = [kube.rule("*", "impersonate", "*")]
    for name, rules in stand_ins.items():
        rights += kube.grant(f"stand-in-{name}", kube.account_subject(name, SYSTEM), rules)
    policies = [item for item in objects if item["metadata"]["name"] == "osdc-single-use-nodes"]

    with applied(api, [node("mine"), node("theirs"), *rights, *policies]), ExitStack() as cleanup:
        found = {}
        for namespace, name in accounts:
            eventually(lambda: api.get("v1", "ServiceAccount", name, namespace))  # noqa: B023
            cleanup.callback(api.delete, "v1", "Pod", f"{name}-pod", namespace)
            token = pod_token(api, f"{name}-pod", namespace, name, "mine")
            found[f"{namespace}/{name}"] = {"Authorization": f"Bearer {token}"}
        role = f"arn:aws:iam::123456789012:role/{rendering.blueprint.cluster.cluster_name}-single-use-node"
        kubelet = {"Impersonate-User": "system:node:mine", "Impersonate-Group": "system:nodes"}
        # A header's name has no case, so the key's capital is escaped.
        found["kubelet"] = found.pop(f"{SYSTEM}/eks") | kubelet | {"Impersonate-Extra-canonical%41rn": role}
        yield found


def test_no_credential_there_reads_anything_that_names_another_jobs_repository(api, ask, credentials):
    groups = json.loads(ask(credentials["kubelet"], "/apis"))["groups"]
    roots = ["/api/v1", *(f"/apis/{group['preferredVersion']['groupVersion']}" for group in groups)]
    kinds = [(root, each) for root in roots for each in json.loads(ask(credentials["kubelet"], root))["resources"]]
    with own_namespace(api) as theirs:
        mark = {"repository": PRIVATE}
        pod_token(api, "job", theirs, "default", "theirs")
        api.merge(kube.manifest("v1", "Pod", "job", theirs, annotations=mark))
        api.create(kube.manifest("v1", "Secret", "job", theirs, annotations=mark))
        about = {"kind": "Pod", "name": "job", "namespace": theirs}
        api.create(kube.manifest("v1", "Event", "job", theirs, involvedObject=about, message=f"Pulling {PRIVATE}"))
        own_paths = [f"/api/v1/namespaces/{theirs}/{kind}" for kind in ("pods", "events", "secrets")]
        paths = [f"{root}/{each['name']}" for root, each in kinds if "list" in each["verbs"]]
        paths += [*own_paths, *(f"{path}/job" for path in own_paths), "/api/v1/pods?fieldSelector=spec.nodeName=theirs"]

        telling = {name for name, headers in credentials.items() for path in paths if PRIVATE in ask(headers, path)}
    assert telling == {f"{SYSTEM}/aws-node"}
    assert "kube-proxy-pod" in ask(credentials["kubelet"], "/api/v1/pods?fieldSelector=spec.nodeName=mine")


def test_the_nodes_role_cannot_draw_the_vpc_cni_another_job_or_a_services_connections(api, ask, credentials, rendering):
    def create(path, body, name="mine"):
        return ask(credentials["kubelet"] | {"Impersonate-User": f"system:node:{name}"}, f"{path}?dryRun=All", body)

    def join(*taints, labels):
        return create("/api/v1/nodes", node("again", *taints, labels=labels), name="again")

    def token_of(account):
        pod = api.get("v1", "Pod", f"{account}-pod", SYSTEM)["metadata"]
        bound = {"apiVersion": "v1", "kind": "Pod", "name": pod["name"], "uid": pod["uid"]}
        return create(
            f"/api/v1/namespaces/{SYSTEM}/serviceaccounts/{account}/token", {"spec": {"boundObjectRef": bound}}
        )

    pool = rendering.component("nodepools").object("NodePool", "root-8xlarge-single")["spec"]["template"]
    labels, unregistered = pool["metadata"]["labels"], {"key": "karpenter.sh/unregistered", "effect": "NoExecute"}
    wait_for_policy(lambda: join(unregistered, labels=None))
    assert "waits for Karpenter" in join(labels=labels)
    assert json.loads(join(*pool["spec"]["taints"], unregistered, labels=labels))["kind"] == "Node"

    eventually(lambda: json.loads(token_of("kube-proxy"))["kind"] == "TokenRequest")
    eventually(lambda: "no token of the CNI's" in token_of("aws-node"))

    spec = {"nodeName": "mine", "containers": [{"name": "a", "image": "a"}]}
    static = kube.manifest("v1", "Pod", "static", SYSTEM, annotations={"kubernetes.io/config.mirror": "a"}, spec=spec)
    owner = {"apiVersion": "v1", "kind": "Node", "name": "mine", "controller": True}
    static["metadata"]["ownerReferences"] = [owner | {"uid": api.get("v1", "Node", "mine")["metadata"]["uid"]}]
    assert "no static pods" in create(f"/api/v1/namespaces/{SYSTEM}/pods", static)
