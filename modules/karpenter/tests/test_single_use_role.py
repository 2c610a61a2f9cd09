"""The role and the security groups of single-use nodes, as OpenTofu makes them in the emulator.

No node runs, so the calls are written out. `support.iam` and `support.security_groups` stand in for AWS's enforcing.
"""

import json
from contextlib import ExitStack
from ipaddress import ip_network
from types import SimpleNamespace

import pytest

from osdc_deploy import apply, bootstrap, plan, remove_module, render
from osdc_generators import deployer_policy, names
from support import only
from support.iam import ACCOUNT, Request, allows, calls_of, mistakes_in, policies_of, refused
from support.live import aws
from support.runners import runner, with_runners
from support.security_groups import CLUSTER, lets_out, selected, within_quotas

REGION, ROLE = "us-east-2", "acme-ci-single-use-node"
EC2, ECR = (f"arn:aws:{service}:{REGION}" for service in ("ec2", "ecr"))
HERE = {"aws:RequestedRegion": REGION}
SINGLE_USE = {f"aws:ResourceTag/{names.SINGLE_USE_LABEL}": "acme-ci"}
IMAGE = f"{ACCOUNT}.dkr.ecr.{REGION}.amazonaws.com/ci/runner:1"
ONLY_TERRAFORM = "def steps(ctx):\n    return ctx.inherited()[:1]\n"


def pull(account, repository):
    return Request("ecr:BatchGetImage", f"{ECR}:{account}:repository/{repository}", {"aws:ResourceAccount": account})


def on_interface(action):
    return Request(f"ec2:{action}", f"{EC2}:{ACCOUNT}:network-interface/a", HERE | SINGLE_USE)


NEEDED = [
    *(Request(f"ec2:Describe{what}", "*", HERE) for what in ("Instances", "InstanceTypes")),
    Request("ecr:GetAuthorizationToken", "*"),
    *(pull("602401143452", name) for name in ("eks/aws-ebs-csi-driver", "eks/kube-proxy")),
    pull(ACCOUNT, "ci/runner"),
]
FORBIDDEN = [
    Request("ssm:GetParameter", f"arn:aws:ssm:{REGION}:{ACCOUNT}:parameter/a", HERE),
    Request("ec2:DescribeNetworkInterfaces", "*", HERE),
    *map(on_interface, ("AssignIpv6Addresses", "AssignPrivateIpAddresses", "CreateTags", "CreateNetworkInterface")),
    *map(on_interface, ("ModifyNetworkInterfaceAttribute", "DetachNetworkInterface")),
    Request("ec2:CreateTags", f"{EC2}:{ACCOUNT}:instance/a", HERE | SINGLE_USE),
    Request("eks-auth:AssumeRoleForPodIdentity", f"arn:aws:eks:{REGION}:{ACCOUNT}:cluster/acme-ci"),
    pull(ACCOUNT, "product"),
    pull(ACCOUNT, "eks/product"),
]


def workspace_with(root, **keys):
    files = {"modules/karpenter/module.py": ONLY_TERRAFORM, "modules/karpenter/module.yaml": {"extends": "karpenter"}}
    settings = {"state_bucket": "single-use-state", "base": {"ecr_repositories": ["ci/runner"]}, "tags": {"team": "ci"}}
    return with_runners(root, runner(mode="direct", image=IMAGE, **keys), files=files, **settings)


def add_to_the_vpc(ec2, vpc, subnet, cleanup):
    """Add what a company might: ranges, name servers and endpoints. Returns the IPv6 range and endpoints' addresses."""
    second = ec2.associate_vpc_cidr_block(VpcId=vpc, CidrBlock="11.5.0.0/16")["CidrBlockAssociation"]
    ipv6 = ec2.associate_vpc_cidr_block(VpcId=vpc, AmazonProvidedIpv6CidrBlock=True)["Ipv6CidrBlockAssociation"]
    for each in (second, ipv6):
        cleanup.callback(ec2.disassociate_vpc_cidr_block, AssociationId=each["AssociationId"])
    servers = {"domain-name-servers": ["10.8.0.2"], "ntp-servers": ["10.8.0.3"]}
    options = ec2.create_dhcp_options(DhcpConfigurations=[{"Key": key, "Values": servers[key]} for key in servers])
    ec2.associate_dhcp_options(VpcId=vpc, DhcpOptionsId=options["DhcpOptions"]["DhcpOptionsId"])
    cleanup.callback(ec2.associate_dhcp_options, VpcId=vpc, DhcpOptionsId="default")
    addresses = {}
    for service in ("ecr.dkr", "secretsmanager"):
        where = {"VpcId": vpc, "SubnetIds": [subnet], "ServiceName": f"com.amazonaws.{REGION}.{service}"}
        endpoint = ec2.create_vpc_endpoint(VpcEndpointType="Interface", **where)["VpcEndpoint"]
        cleanup.callback(ec2.delete_vpc_endpoints, VpcEndpointIds=[endpoint["VpcEndpointId"]])
        found = ec2.describe_network_interfaces(NetworkInterfaceIds=endpoint["NetworkInterfaceIds"])
        addresses[service] = only(found["NetworkInterfaces"])["PrivateIpAddress"]
    return ip_network(ipv6["Ipv6CidrBlock"]), addresses


@pytest.fixture(scope="module")
def made(bare_stack, tmp_path_factory):
    """The module's terraform, applied. As it is removed, the deployer's policy must have allowed every call."""
    workspace = workspace_with(tmp_path_factory.mktemp("single-use"), isolation="node", allow_networks=["10.9.0.0/16"])
    cluster, ec2 = workspace.cluster("demo"), aws(bare_stack, "ec2")
    network = aws(bare_stack, "eks").describe_cluster(name="acme-ci")["cluster"]["resourcesVpcConfig"]
    # This stands in for the state of the base.
    outputs = {
        "node_instance_role_arn": f"arn:aws:iam::{ACCOUNT}:role/acme-ci-node-role",
        "oidc_provider_arn": f"arn:aws:iam::{ACCOUNT}:oidc-provider/example.com",
        "oidc_provider": "example.com",
        "cluster_endpoint": "https://example.com",
        "cluster_security_group_id": network["clusterSecurityGroupId"],
        "vpc_id": network["vpcId"],
    }
    state = {name: {"value": value, "type": "string"} for name, value in outputs.items()}
    state["private_subnet_ids"] = {"value": [], "type": ["list", "string"]}
    with bare_stack.target(workspace) as target, ExitStack() as cleanup:
        ipv6, endpoints = add_to_the_vpc(ec2, network["vpcId"], network["subnetIds"][0], cleanup)
        bootstrap(target)
        body = json.dumps({"version": 4, "serial": 1, "lineage": "a", "outputs": state, "resources": []})
        s3 = aws(bare_stack, "s3", cluster.state.region)
        s3.put_object(Bucket=cluster.bucket, Key=cluster.state_key("base"), Body=body)
        before = len(calls_of(bare_stack))
        apply(target, plan(target, only=["karpenter"]))
        yield SimpleNamespace(target=target, ec2=ec2, network=network, ipv6=ipv6, endpoints=endpoints)
        remove_module(target, "karpenter", confirm=lambda _: True, allow_destroy=True)
    assert groups_named(ec2, "*") == []
    assert refused(deployer_policy(workspace, "demo").documents, calls_of(bare_stack)[before:]) == []


def groups_named(ec2, ending):
    by_name = {"Name": "group-name", "Values": [f"acme-ci-single-use-{ending}"]}
    return ec2.describe_security_groups(Filters=[by_name])["SecurityGroups"]


def test_the_role_boots_a_node_and_reaches_nothing_else(bare_stack, made):
    iam = aws(bare_stack, "iam")
    policies, role = policies_of(iam, role=ROLE), iam.get_role(RoleName=ROLE)["Role"]
    assert mistakes_in(only(policies)) == []
    assert [request for request in NEEDED if not allows(policies, request)] == []
    assert [request for request in FORBIDDEN if allows(policies, request)] == []
    assert iam.list_attached_role_policies(RoleName=ROLE)["AttachedPolicies"] == []

    entry = aws(bare_stack, "eks").describe_access_entry(clusterName="acme-ci", principalArn=role["Arn"])
    assert entry["accessEntry"]["type"] == "EC2_LINUX"
    passing = Request("iam:PassRole", role["Arn"], {"iam:PassedToService": "ec2.amazonaws.com"})
    assert allows(policies_of(iam, role="acme-ci-karpenter-controller"), passing)


def test_the_groups_that_a_node_gets_open_what_it_needs_and_close_the_rest_of_the_vpc(made):
    node_class = (
        render(made.target.workspace, "demo").component("nodepools").object("EC2NodeClass", "m7i-8xlarge-single")
    )
    cluster_group = made.network["clusterSecurityGroupId"]
    groups = selected(made.ec2, node_class, cluster_group)
    assert within_quotas(groups)
    needed = [(CLUSTER, 443), (made.endpoints["ecr.dkr"], 443), ("10.8.0.2", 53, "udp"), ("10.8.0.3", 123, "udp")]
    granted = [("198.51.100.5", 22), ("2001:db8::5", 22), ("10.9.1.1", 22)]
    assert [each for each in needed + granted if not lets_out(groups, *each)] == []
    closed = [(CLUSTER, 10250), (made.endpoints["secretsmanager"], 443), ("10.8.0.2", 22), ("11.5.0.9", 443)]
    assert [each for each in [*closed, (made.ipv6[9], 443)] if lets_out(groups, *each)] == []

    node = only(groups_named(made.ec2, "node"))
    of_cluster = only(made.ec2.describe_security_groups(GroupIds=[cluster_group])["SecurityGroups"])
    for group, source in ((node, cluster_group), (of_cluster, node["GroupId"])):
        assert only(only(group["IpPermissions"])["UserIdGroupPairs"])["GroupId"] == source
    assert {"Key": "team", "Value": "ci"} in node["Tags"]
    assert plan(made.target, only=["karpenter"]).is_empty


def test_a_group_outlasts_its_runner_while_a_node_is_in_it(bare_stack, made, tmp_path):
    tags = {"ResourceType": "network-interface", "Tags": [{"Key": names.SINGLE_USE_LABEL, "Value": "acme-ci"}]}
    groups = [each["GroupId"] for each in groups_named(made.ec2, "*")]
    of_a_node = made.ec2.create_network_interface(
        SubnetId=made.network["subnetIds"][0], Groups=groups, TagSpecifications=[tags]
    )
    try:
        with bare_stack.target(workspace_with(tmp_path)) as target:
            changes = plan(target, only=["karpenter"]).changes["karpenter"]
    finally:
        made.ec2.delete_network_interface(NetworkInterfaceId=of_a_node["NetworkInterface"]["NetworkInterfaceId"])
    of_groups = [(each.action, each.name) for each in changes if each.kind.startswith("aws_security_group")]
    assert of_groups == [("update", 'aws_security_group.single_use["fleet-m7i"]')]
