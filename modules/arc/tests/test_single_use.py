"""`isolation: node` against a real API server and scheduler. The shipped scripts run here, in place of containers."""

import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from osdc_generators import kube, names, render
from support import REPOSITORY, named, only, write
from support.admission import applied, client_with, node, pod_token, refusal, wait_for_policy
from support.in_cluster import account_environment, own_namespace
from support.live import eventually
from support.runners import runner, with_runners

USED, SYSTEM = kube.taint("osdc.io/used"), "kube-system"
MERGE = {"content_type": "application/merge-patch+json"}


@pytest.fixture(scope="module")
def rendering(tmp_path_factory):
    return render(with_runners(tmp_path_factory.mktemp("alone"), runner(mode="direct", isolation="node")), "demo")


@pytest.fixture
def job(rendering):
    return only(rendering.component("arc-runners").releases).values["template"]


@pytest.fixture
def token_of(api, rendering):
    """Makes the single-use nodes `first` and `second`, and gives the token of an account's pod on the first."""
    pool = named(rendering.component("nodepools").objects, "NodePool", "m7i-8xlarge-single")["spec"]["template"]
    labels, taints = pool["metadata"]["labels"], pool["spec"]["taints"]
    nodes = [node(name, *taints, labels=labels | {"kubernetes.io/hostname": name}) for name in ("first", "second")]
    ours = ("node-sealer", "osdc-taint.kube-system.node-sealer", "osdc-single-use-nodes")
    objects = rendering.component("arc").objects
    rights = [each for each in objects if each["metadata"]["name"] in ours and each["kind"] != "DaemonSet"]
    # This stands in for what the EBS add-on grants.
    may_patch = [kube.rule("nodes nodes/status", "get patch")]
    rights += [kube.service_account("ebs-csi-node-sa", SYSTEM)]
    rights += kube.grant("stand-in-ebs", kube.account_subject("ebs-csi-node-sa", SYSTEM), may_patch)
    with applied(api, [*nodes, *rights]), ExitStack() as cleanup:

        def token_of(account):
            cleanup.callback(api.delete, "v1", "Pod", f"{account}-pod", SYSTEM)
            return pod_token(api, f"{account}-pod", SYSTEM, account, "first")

        yield token_of


def make_ready(api, name, taints):
    room = {"cpu": "64", "memory": "256Gi", "ephemeral-storage": "2Ti", "pods": "50"}
    api.merge(node(name) | {"status": {"capacity": room, "allocatable": room}}, subresource="status")
    api.merge(node(name, *taints))


def test_no_second_job_gets_the_node_while_the_first_runs_or_after_it(bare_stack, api, token_of, job, tmp_path):
    taints = [each for each in api.get("v1", "Node", "first")["spec"]["taints"] if "kubernetes.io" not in each["key"]]
    make_ready(api, "first", taints)
    environ = (
        os.environ | account_environment(bare_stack, api, "node-sealer", SYSTEM, tmp_path) | {"NODE_NAME": "first"}
    )
    write(tmp_path, {"node-sealer/token": token_of("node-sealer")})
    environ["PYTHONPATH"] = str(REPOSITORY / "base/node-taint-remover/scripts")
    sealer = [sys.executable, REPOSITORY / "modules/arc/scripts/node_sealer.py", tmp_path, USED["key"]]
    claim = [*job["spec"]["initContainers"][0]["command"][:-1], tmp_path]
    spec = job["spec"] | {"serviceAccountName": "default", "priorityClassName": "", "terminationGracePeriodSeconds": 0}
    spec["containers"] = [spec["containers"][0] | {"image": "a"}]

    with own_namespace(api) as namespace:

        def why_pending(name):
            conditions = api.get("v1", "Pod", name, namespace)["status"].get("conditions", ())
            return "".join(each.get("message", "") for each in conditions)

        def start(name):
            api.create(kube.manifest("v1", "Pod", name, namespace, labels=job["metadata"]["labels"], spec=spec))

        start("one")
        assert eventually(lambda: api.get("v1", "Pod", "one", namespace)["spec"].get("nodeName")) == "first"
        start("two")
        eventually(lambda: "anti-affinity" in why_pending("two"))

        with subprocess.Popen(claim) as claiming:
            try:
                eventually((tmp_path / "asked").exists)
                with pytest.raises(subprocess.TimeoutExpired):
                    claiming.wait(0.5)
                subprocess.run(sealer, env=environ, check=True, timeout=60)
                assert claiming.wait(60) == 0
            finally:
                claiming.kill()
        assert USED in api.get("v1", "Node", "first")["spec"]["taints"]

        api.delete("v1", "Pod", "one", namespace)
        start("three")
        assert "anti-affinity" not in eventually(lambda: why_pending("three"))
        make_ready(api, "second", taints)
        eventually(lambda: any(each["spec"].get("nodeName") == "second" for each in api.find("v1", "Pod", namespace)))
        assert not any(each["spec"].get("nodeName") == "first" for each in api.find("v1", "Pod", namespace))

    late = subprocess.run(claim, capture_output=True, text=True, check=False)
    assert late.returncode == 1
    assert "Another job has had this node" in late.stderr


def test_a_sealer_that_is_refused_holds_the_job_back_until_it_succeeds(bare_stack, api, token_of, tmp_path):
    environ = (
        os.environ | account_environment(bare_stack, api, "node-sealer", SYSTEM, tmp_path) | {"NODE_NAME": "first"}
    )
    environ["PYTHONPATH"] = str(REPOSITORY / "base/node-taint-remover/scripts")
    write(tmp_path, {"asked": "", "node-sealer/token": "expired"})
    command = [sys.executable, REPOSITORY / "modules/arc/scripts/node_sealer.py", tmp_path, USED["key"]]
    with subprocess.Popen(command, env=environ, stderr=subprocess.PIPE, text=True) as sealer:
        try:
            assert "cannot add osdc.io/used" in sealer.stderr.readline()
            assert not (tmp_path / "sealed").exists()
            write(tmp_path, {"node-sealer/token": token_of("node-sealer")})
            assert sealer.wait(60) == 0
        finally:
            sealer.kill()
    assert (tmp_path / "sealed").exists()


@pytest.mark.parametrize("account", ["node-sealer", "ebs-csi-node-sa"])
def test_no_token_on_a_used_node_opens_it_again_or_changes_another(bare_stack, api, token_of, account, tmp_path):
    api.merge(node("first", USED))
    with client_with(bare_stack, token_of(account), tmp_path) as client:

        def patch(name, **body):
            return refusal(client, "PATCH", f"/api/v1/nodes/{name}", body, **MERGE)

        wait_for_policy(lambda: patch("first", spec={"taints": []}))
        wait_for_policy(lambda: patch("second", spec={"taints": [USED]}))
        assert patch("first", spec={"taints": [USED]}) is None
        assert "Policy" in patch("first", metadata={"labels": {"role": names.BASE_ROLE}})
        assert "Policy" in patch("first", metadata={"labels": {"karpenter.sh/nodepool": "other", "node-fleet": None}})
        assert "Policy" in patch("first", metadata={"annotations": {names.DO_NOT_DISRUPT: "true"}})
        assert "Policy" in patch("first", metadata={"finalizers": ["example.com/stay"]})


def test_a_kubelet_reports_on_its_used_node_but_cannot_relabel_it(bare_stack, api, token_of):
    api.merge(node("first", USED))

    def patch(*arguments):
        command = ["kubectl", "--as=system:node:first", "--as-group=system:nodes", "patch", "node", "first"]
        command += ["--dry-run=server", "--type=merge", *arguments]
        return subprocess.run(command, env=bare_stack.environ, capture_output=True, text=True, check=False).stderr

    nodes = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Group", "name": "system:nodes"}
    # Unlike a kubelet, kubectl gets the status before it patches it.
    with applied(api, kube.grant("for-kubectl", nodes, [kube.rule("nodes/status", "get")])):
        wait_for_policy(lambda: patch("--subresource=status", '--patch={"metadata": {"labels": {"role": "a"}}}'))
        # Without this label, the node would get the VPC CNI's pod.
        assert "Policy" in patch('--patch={"metadata": {"labels": {"osdc.io/single-use": null}}}')
        assert patch("--subresource=status", '--patch={"status": {"phase": "Running"}}') == ""
        assert patch('--patch={"metadata": {"labels": {"topology.ebs.csi.aws.com/zone": "a"}}}') == ""
