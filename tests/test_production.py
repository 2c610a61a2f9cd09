"""The `production` example after a rehearsal: what is in AWS and in the cluster."""

import base64
import email
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from osdc_config import OsdcError, Workspace
from osdc_deploy import Target, apply, deploy, plan, render, smoke
from osdc_generators import kube, names
from osdc_generators._internal import Placement
from osdc_generators.kit import parse_documents
from support import REPOSITORY, only, write
from support.admission import pod_token
from support.in_cluster import account_environment
from support.live import aws, eventually
from support.project import changes

NAME = "example-ci-production"


def test_the_rehearsal_passes_and_every_component_passes_a_live_check(deployed, platform):
    report = deployed.report
    assert report.second_plan.is_empty, report.second_plan.to_dict()
    assert report.passed, report.smoke.output
    components = {module.name for module in platform.graph("production").modules}
    assert {check.component for check in report.smoke.with_outcome("passed")} == components
    assert json.loads(json.dumps(report.to_dict()))["passed"] is True


def test_these_checks_and_no_others_are_skipped(deployed):
    assert {check.name.partition("[")[0] for check in deployed.report.smoke.with_outcome("skipped")} == {
        "test_coredns_runs_the_configured_replicas",
        "test_pods_get_addresses_in_blocks_and_can_reach_ipv4",
        "test_placeholders_hold_only_room_that_their_job_could_use",
        "test_service_account_has_the_controller_role",
        "test_karpenter_accepts_every_pool",
        "test_every_scale_set_has_a_running_listener",
        "test_each_listener_has_the_id_of_its_scale_set",
        "test_a_replica_leads",
        "test_dcgm_is_not_crashing_across_the_fleet",
        "test_monitors_select_something_with_their_port",
        "test_every_target_is_up_in_mimir",
        "test_logs_arrive_in_loki",
        "test_every_slug_serves_the_merged_index_in_both_formats",
        "test_a_download_reaches_the_collectors_log",
        "test_both_daemons_succeeded_in_the_last_ten_minutes",
    }


def test_a_smoke_test_of_one_module_leaves_out_the_variants_that_share_its_tests(deployed):
    result = smoke(deployed.target, only=["nodepools"], pytest_args=["-n0", "-k", "test_is_deployed"])
    assert [(check.component, check.outcome) for check in result.checks] == [("nodepools", "passed")]


def test_the_network_is_dual_stack_with_a_nat_gateway_in_each_zone(deployed):
    ec2, outputs = aws(deployed.stack, "ec2"), deployed.target.outputs("base")
    in_vpc = [{"Name": "vpc-id", "Values": [outputs["vpc_id"]]}]
    subnets = ec2.describe_subnets(Filters=in_vpc)["Subnets"]
    assert {subnet["CidrBlock"] for subnet in subnets} == {
        *(f"10.30.{third}.0/18" for third in (0, 64, 128)),
        *(f"10.30.{third}.0/24" for third in (192, 193, 194)),
    }
    assert len({only(subnet["Ipv6CidrBlockAssociationSet"])["Ipv6CidrBlock"] for subnet in subnets}) == 6
    assert list(outputs["private_subnets_by_az"]) == ["us-east-2a", "us-east-2b", "us-east-2c"]
    gateways = ec2.describe_nat_gateways(Filters=in_vpc)["NatGateways"]
    assert [len(gateway["NatGatewayAddresses"]) for gateway in gateways] == [1, 1, 1]


def test_the_cluster_has_its_admin_its_add_ons_and_its_node_configuration(deployed):
    eks, role = aws(deployed.stack, "eks"), "arn:aws:iam::123456789012:role/ci-deploy"
    assert eks.list_access_entries(clusterName=NAME)["accessEntries"] == [role]
    policy = only(eks.list_associated_access_policies(clusterName=NAME, principalArn=role)["associatedAccessPolicies"])
    assert policy["policyArn"].endswith("/AmazonEKSClusterAdminPolicy")
    cni = eks.describe_addon(clusterName=NAME, addonName="vpc-cni")["addon"]
    assert cni["addonVersion"] == "v1.21.1-eksbuild.3"
    assert json.loads(cni["configurationValues"])["env"]["ENABLE_V4_EGRESS"] == "true"
    placement = Placement({"affinity": json.loads(cni["configurationValues"])["affinity"]})
    linux = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "arm64"}
    assert placement.allows(linux, [])
    assert not placement.allows(linux | {names.SINGLE_USE_LABEL: "true"}, [])

    template = eks.describe_nodegroup(clusterName=NAME, nodegroupName=f"{NAME}-base-nodes")["nodegroup"][
        "launchTemplate"
    ]
    versions = aws(deployed.stack, "ec2").describe_launch_template_versions(LaunchTemplateId=template["id"])
    user_data = base64.b64decode(versions["LaunchTemplateVersions"][0]["LaunchTemplateData"]["UserData"])
    config, *scripts = (part.get_payload() for part in email.message_from_bytes(user_data).get_payload())
    cluster = only(parse_documents(config.encode(), Path()))["spec"]["cluster"]
    assert cluster["name"] == NAME
    assert cluster["cidr"].endswith("/108")
    assert [script.startswith("#!/bin/bash") for script in scripts] == [True] * 3
    assert len(user_data) < 16384


def test_the_real_scheduler_puts_every_job_pod_on_its_own_fleet(deployed, platform):
    components = [each for each in render(platform, "production").components if each.module.family == "arc-runners"]
    templates = [item for component in components for item in component.objects if item["kind"] == "ConfigMap"]
    assert templates
    for hooks in templates:
        spec = only(parse_documents(hooks["data"]["job-pod.yaml"].encode(), Path()))["spec"]
        spec["containers"][0].update(name="job", image="example.com/job")
        del spec["schedulerName"]
        pod = deployed.kube.create(kube.manifest("v1", "Pod", hooks["metadata"]["name"], "arc-runners", spec=spec))
        identity = "v1", "Pod", pod["metadata"]["name"], "arc-runners"
        node = eventually(lambda identity=identity: deployed.kube.get(*identity)["spec"].get("nodeName"))
        fleet = only(each["value"] for each in spec["tolerations"] if each["key"] == "node-fleet")
        assert deployed.kube.get("v1", "Node", node)["metadata"]["labels"]["node-fleet"] == fleet
        assert pod["status"]["qosClass"] == "Guaranteed"
        deployed.kube.delete(*identity, now=True)


def test_builders_that_keda_added_survive_a_deploy(deployed):
    deployed.kube.merge(kube.manifest("apps/v1", "Deployment", "buildkitd-arm64", "buildkit", spec={"replicas": 3}))
    assert changes(deploy(deployed.target, confirm=lambda _: True, only=["buildkit"])) == []
    assert deployed.kube.get("apps/v1", "Deployment", "buildkitd-arm64", "buildkit")["spec"]["replicas"] == 3


def test_only_listeners_with_an_old_image_are_restarted(deployed, platform):
    listener = "actions.github.com/v1alpha1", "AutoscalingListener"
    for name, tag in (("old", "0.13.0"), ("current", "0.14.1")):
        spec = {"image": f"ghcr.io/actions/gha-runner-scale-set-controller:{tag}"}
        deployed.kube.apply(kube.manifest(*listener, name, "arc-systems", spec=spec))

    def planned(setting):
        with Target(
            platform, "production", environ=deployed.stack.environ | {"ARC_RESTART_LISTENERS": setting}
        ) as target:
            return changes(plan(target, only=["arc"]))

    assert (planned("No"), planned("")) == ([], ["replace old"])
    with pytest.raises(OsdcError, match="expected yes, no or ask"):
        planned("never")
    deploy(deployed.target, confirm=lambda _: True, only=["arc"])
    assert deployed.kube.get(*listener, "old", "arc-systems") is None
    assert deployed.kube.get(*listener, "current", "arc-systems")


@pytest.mark.last
def test_resizing_and_retyping_base_nodes_updates_them_in_place(deployed, tmp_path):
    text = (REPOSITORY / "clusters.yaml").read_text()
    text = text.replace("base_node_count: 4", "base_node_count: 5\n      project_tag: other").replace(
        "m7i.8xlarge", "m7i.12xlarge"
    )
    with deployed.stack.target(Workspace(write(tmp_path, {"clusters.yaml": text}))) as target:
        planned = plan(target, only=["eks"])
        assert {each.code for each in planned.consequences} == {"base-nodes-roll", "base-nodes-resize", "idle-cost"}
        assert 'instance_type: "m7i.8xlarge" -> "m7i.12xlarge"' in str(planned)
        assert {change.action for change in apply(target, planned).changes["eks"]} == {"update"}
        assert plan(target, only=["eks"]).is_empty
    group = aws(deployed.stack, "eks").describe_nodegroup(clusterName=NAME, nodegroupName=f"{NAME}-base-nodes")[
        "nodegroup"
    ]
    assert (group["scalingConfig"]["desiredSize"], group["launchTemplate"]["version"]) == (5, "2")


def test_a_new_node_gets_every_gate_and_the_shipped_remover_clears_exactly_their_taints(deployed, tmp_path):
    template = deployed.kube.get("karpenter.sh/v1", "NodePool", "p5-48xlarge")["spec"]["template"]
    startup, room = template["spec"]["startupTaints"], {"cpu": "190", "memory": "1900Gi", "pods": "110"}
    gates, taints = (
        [taint["key"] for taint in startup],
        [template["spec"]["taints"][0], *startup, template["spec"]["taints"][-1]],
    )
    labels = template["metadata"]["labels"] | {"karpenter.k8s.aws/instance-gpu-count": "8"}
    # The stand-in for kubelets would otherwise start the pods, and lift the taints itself.
    annotations = {"osdc.io/rehearsal-kubelet": "none"}
    node = kube.manifest("v1", "Node", "gated", labels=labels, annotations=annotations, spec={"taints": taints})
    deployed.kube.create(node | {"status": {"capacity": room, "allocatable": room}})
    deployed.kube.merge(node)

    def removers():
        """The taint that each pod on the node is told to remove, and the account that it runs under."""
        pods = [pod for pod in deployed.kube.find("v1", "Pod") if pod["spec"].get("nodeName") == "gated"]
        return {
            word: (pod["spec"]["serviceAccountName"], pod["metadata"]["namespace"])
            for pod in pods
            for container in (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"])
            for word in container.get("args", ())
            if word in gates
        }

    assert len(gates) == 6
    eventually(lambda: removers().keys() == set(gates))
    accounts = removers()
    assert deployed.kube.get("v1", "Node", "gated")["spec"]["taints"] == taints
    program = REPOSITORY / "base/node-taint-remover/scripts/taint_remover.py"
    assert deployed.kube.get("v1", "ConfigMap", "node-taint-remover-lib", "kube-system")["data"] == {
        program.name: program.read_text()
    }
    environs = {
        (name, space): account_environment(deployed.stack, deployed.kube, name, space, tmp_path / space, NAME)
        for name, space in {("default", "default"), *accounts.values()}
    }
    # A gate may change only the node that its token's pod is on.
    for name, space in environs:
        token = pod_token(deployed.kube, f"bound-{name}", space, name, "gated")
        (tmp_path / space / name / "token").write_text(token)

    def remove(account, *keys):
        environ = os.environ | environs[account] | {"NODE_NAME": "gated"}
        return subprocess.run([sys.executable, program, *keys], env=environ, capture_output=True, timeout=60).returncode

    assert (remove(("default", "default"), gates[0]), remove(accounts[gates[0]])) == (1, 1)
    with ThreadPoolExecutor(10) as pool:
        assert list(pool.map(lambda key: remove(accounts[key], key), gates * 2)) == [0] * 12
    assert deployed.kube.get("v1", "Node", "gated")["spec"]["taints"] == [taints[0], taints[-1]]
    for name, space in environs:
        deployed.kube.delete("v1", "Pod", f"bound-{name}", space)
    deployed.kube.delete("v1", "Node", "gated")


@pytest.mark.parametrize(
    ("name", "variables", "says"),
    [
        ("node-compactor", {"COMPACTOR_MIN_NODES": "x"}, "cannot start: COMPACTOR_MIN_NODES"),
        ("image-cache-janitor", {}, "cannot start: stand-in"),
    ],
)
def test_the_program_of_a_pushed_image_starts_from_the_images_own_files(
    deployed, platform, tmp_path, name, variables, says
):
    """The base image is a stand-in, so a Python of the image's version, without packages, takes its place."""
    workload = only(
        item for item in render(platform, "production").component(name).objects if "template" in item.get("spec", {})
    )
    reference = only(workload["spec"]["template"]["spec"]["containers"])["image"]
    pushed = reference.replace("harbor:30002", deployed.stack.environ["OSDC_IMAGE_SOURCE"])
    crane = [
        deployed.target.tools.path("crane"),
        f"--platform=linux/{'arm64' if os.uname().machine == 'aarch64' else 'amd64'}",
    ]
    subprocess.run([*crane, "export", pushed, tmp_path / "image.tar"], check=True)
    shutil.unpack_archive(tmp_path / "image.tar", tmp_path)
    config = json.loads(subprocess.check_output([*crane, "config", pushed]))["config"]
    environ = {
        key: value.replace("/app", f"{tmp_path}/app").replace(":/opt", f":{tmp_path}/opt")
        for key, _, value in (each.partition("=") for each in config["Env"])
    }
    python = deployed.target.tools.install("python", "3.12.9") / "bin/python"
    environ |= variables | {"PATH": f"{tmp_path}/usr/local/bin"}
    result = subprocess.run(
        [python, "-S", *config["Entrypoint"][1:]], env=environ, capture_output=True, text=True, timeout=60
    )
    assert result.stderr.startswith(says)


def test_the_dns_cache_follows_its_upstream_service_and_refuses_a_foreign_one(deployed):
    def deploy_dns():
        return changes(deploy(deployed.target, confirm=lambda _: True, only=["node-local-dns"]))

    upstream = kube.manifest(
        "v1", "Service", "kube-dns-upstream", "kube-system", spec={"selector": {"k8s-app": "other"}}
    )
    deployed.kube.merge(upstream)
    with pytest.raises(OsdcError, match="does not select CoreDNS"):
        deploy_dns()
    deployed.kube.delete("v1", "Service", "kube-dns-upstream", "kube-system")
    assert deploy_dns() == ["create kube-dns-upstream", "update node-local-dns"]
    corefile = deployed.kube.get("v1", "ConfigMap", "node-local-dns", "kube-system")["data"]["Corefile"]
    address = deployed.kube.get("v1", "Service", "kube-dns", "kube-system")["spec"]["clusterIP"]
    assert (corefile.count(f"bind fd00::10 {address}\n"), corefile.count("health "), corefile.count("force_tcp")) == (
        4,
        1,
        3,
    )
