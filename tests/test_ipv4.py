"""A cluster in a new IPv4 VPC, with real nodes; then changes to its base."""

import json
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from osdc_deploy import Refused, ToolError, apply, deploy, plan, reach
from osdc_deploy.rehearsal import rehearse
from support import only, write
from support.containers import stack_with_containers
from support.iam import ACCOUNT, Request, allows, mistakes_in, policies_of
from support.job_network import private_hosts, promised, reached_by_a_job
from support.live import aws
from support.samples import sample

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("ipv4")]

NAME = "example-ci-demo"
ROLE = "arn:aws:iam::123456789012:role/creator"
MODULES = [
    "karpenter",
    "arc",
    "hf-cache",
    "pypi-cache",
    "cache-enforcer",
    "nodepools",
    "arc-runners",
    "keda",
    "buildkit",
]


def workspace(root, access_config=(), added=(), **base):
    base = {"ip_family": "ipv4", "nat_secondary_ip_count": 1} | base
    # In a rehearsal, the API server's own address.
    runners = {"arc-runners": {"allow_networks": ["10.250.0.1/32"]}}
    return sample(root, "demo", base=base, access_config=dict(access_config), modules=[*MODULES, *added], **runners)


@pytest.fixture(scope="module")
def ipv4(tmp_path_factory, stand_ins_only):
    with stack_with_containers(workspace(tmp_path_factory.mktemp("ipv4")), "demo", stand_ins_only) as stack:
        yield SimpleNamespace(stack=stack, report=rehearse(stack))


@pytest.fixture
def changed(ipv4, tmp_path):
    @contextmanager
    def changed(**settings):
        with ipv4.stack.target(workspace(tmp_path, **settings)) as target:
            yield target

    return changed


def test_the_rehearsal_passes_and_its_job_runs(ipv4):
    report = ipv4.report
    assert report.second_plan.is_empty, report.second_plan.to_dict()
    assert report.job.passed, report.job.to_dict()
    assert report.passed, report.smoke.output
    with ipv4.stack.target() as target:
        addresses = {pod["status"].get("podIP", "") for pod in target.kube.find("v1", "Pod", "pypi-cache")}
    assert any(address.startswith("10.251.") for address in addresses)


INSTANCE = {"type": "m7i.4xlarge", "weight": 1, "node_disk_size": 800}
APART = {"name": "apart", "isolation": "node", "node_fleet": "apart", "vcpu": 2, "memory": "4Gi"}
ISOLATED = {
    "modules/nodepools-apart/module.yaml": {"extends": "nodepools"},
    "modules/nodepools-apart/defs/apart.yaml": {"fleet": {"name": "apart", "arch": "amd64", "instances": [INSTANCE]}},
    "modules/arc-runners-apart/module.yaml": {"extends": "arc-runners"},
    "modules/arc-runners-apart/defs/apart.yaml": {"runner": APART},
}


def test_a_job_reaches_what_reach_says_and_nothing_else_also_on_a_single_use_node(ipv4, changed, tmp_path):
    label = ipv4.report.job.runner
    runner = only(reach(ipv4.stack.workspace, "demo", label).runners)
    with ipv4.stack.target() as target, private_hosts(ipv4.stack, target, label) as private:
        hosts, allowed = promised(runner, private)
        assert set(allowed) & private.keys() == {"the API server"}
        assert reached_by_a_job(target, label, hosts, allowed) == allowed

        write(tmp_path, ISOLATED)
        added = ["nodepools-apart", "arc-runners-apart"]
        with changed(added=added) as isolating:
            apply(isolating, plan(isolating, only=["arc", *added]))
            runner = only(reach(isolating.workspace, "demo", "apart").runners)
            hosts, allowed = promised(runner, private)
            assert reached_by_a_job(isolating, runner.label, hosts, allowed) == allowed


def test_the_network_has_no_ipv6_and_reaches_s3_without_the_nat_gateway(ipv4):
    ec2 = aws(ipv4.stack, "ec2")
    vpc = only(each for each in ec2.describe_vpcs()["Vpcs"] if not each["IsDefault"])
    assert not vpc.get("Ipv6CidrBlockAssociationSet")
    assert ec2.describe_egress_only_internet_gateways()["EgressOnlyInternetGateways"] == []
    private = ec2.describe_route_tables(Filters=[{"Name": "tag:Name", "Values": [f"{NAME}-vpc-private-1"]}])
    endpoint = only(ec2.describe_vpc_endpoints()["VpcEndpoints"])
    assert endpoint["ServiceName"] == "com.amazonaws.us-east-2.s3"
    assert endpoint["RouteTableIds"] == [only(private["RouteTables"])["RouteTableId"]]
    cni = aws(ipv4.stack, "eks").describe_addon(clusterName=NAME, addonName="vpc-cni")["addon"]
    variables = json.loads(cni["configurationValues"])["env"]
    assert variables["ENABLE_PREFIX_DELEGATION"] == "true"
    assert "ENABLE_V4_EGRESS" not in variables


def test_a_pinned_image_that_does_not_exist_is_named(changed):
    with changed(base_node_ami_version="v20260707") as target, pytest.raises(ToolError, match="version v20260707"):
        plan(target, only=["eks"])


def test_the_base_nodes_keep_their_image_beside_a_newer_one_until_another_is_named(changed):
    with changed(base_node_ami_version="v20260120") as target:
        assert "base-nodes-roll" in [each.code for each in plan(target, only=["eks"]).consequences]
        deploy(target, confirm=lambda _: True, only=["eks"])
    with changed(base_node_ami_version="v*") as target:
        assert plan(target, only=["eks"]).is_empty


def test_nodes_pull_only_the_listed_repositories_of_the_accounts_ecr(ipv4, changed):
    def may_pull(repository, account=ACCOUNT):
        own = policies_of(aws(ipv4.stack, "iam"), role=f"{NAME}-node-role")
        # It stands in for AWS's managed policy, which lets a node pull from everywhere.
        managed = {"Statement": [{"Effect": "Allow", "Action": "ecr:*", "Resource": "*"}]}
        resource, context = f"arn:aws:ecr:us-east-2:{account}:repository/{repository}", {"aws:ResourceAccount": account}
        requests = [Request(f"ecr:{each}", resource, context) for each in ("BatchGetImage", "GetDownloadUrlForLayer")]
        assert [mistake for policy in own for mistake in mistakes_in(policy)] == []
        return only({allows([managed, *own], request) for request in requests})

    assert may_pull("mirror/goharbor/harbor-core")
    assert may_pull("amazon-k8s-cni", "602401143452")
    assert not may_pull("ci/tools")
    with changed(ecr_repositories=["ci/*"]) as target:
        shown = []
        deploy(target, confirm=lambda planned: shown.append(planned) or True, only=["eks"])
    assert "ci/*" in only(each.message for each in only(shown).consequences if each.code == "ecr-narrowed")
    assert may_pull("ci/tools")
    assert not may_pull("payments/server")


def test_the_authentication_mode_takes_one_step_at_a_time(changed):
    access = {"authentication_mode": "API"}
    with changed(access_config=access) as target, pytest.raises(Refused, match="deploy API_AND_CONFIG_MAP first"):
        deploy(target, confirm=lambda _: True, only=["eks"])


@pytest.mark.last
def test_addresses_are_released_after_the_gateway_lets_go_and_the_creators_entry_is_taken_over(ipv4, changed):
    eks = aws(ipv4.stack, "eks")
    eks.update_cluster_config(name=NAME, accessConfig={"authenticationMode": "API_AND_CONFIG_MAP"})
    aws(ipv4.stack, "iam").create_role(RoleName="creator", AssumeRolePolicyDocument="{}")
    eks.create_access_entry(clusterName=NAME, principalArn=ROLE, type="STANDARD")
    access = {"authentication_mode": "API_AND_CONFIG_MAP", "cluster_admin_role_names": ["creator"]}
    with changed(access_config=access, nat_secondary_ip_count=0) as target:
        deploy(target, confirm=lambda _: True, only=["eks"])
    assert len(aws(ipv4.stack, "ec2").describe_addresses()["Addresses"]) == 1
    assert (
        len(eks.list_associated_access_policies(clusterName=NAME, principalArn=ROLE)["associatedAccessPolicies"]) == 1
    )
