"""What a plan refuses before the first change, and what a prune neither forgets nor calls done."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from werkzeug import Response

from osdc_deploy import DeployError, Refused, TimedOut, bootstrap, plan, plan_destruction
from osdc_generators import kube
from support import only
from support.arc import HELD, arc_kinds
from support.live import aws, eventually
from support.project import changes
from support.proxy import proxied
from support.servers import serving

NAMESPACE = "kube.manifest('v1', 'Namespace', NAME)"
POD = "pod={'containers': [dict(name='a', image='a')], 'schedulerName': 'nobody'}"
RELEASE = "HelmRelease('r', NAME, Chart('oci://charts.invalid', 'plain', '1.0.0'))"
AWS_PROVIDER = 'provider["registry.opentofu.org/hashicorp/aws"]'
IMPATIENT = {"OSDC_PRUNE_TIMEOUT_SECS": "0"}


def maps(*names):
    return f"Objects([{NAMESPACE}, *(kube.config_map(name, NAME, {{}}) for name in {list(names)})])"


def hold(api, project, name, finalizers):
    patch = kube.manifest("v1", "ConfigMap", name, project.name)
    patch["metadata"]["finalizers"] = finalizers
    api.merge(patch)


def inventory(api):
    return api.get("v1", "ConfigMap", "osdc-inventory-a", "kube-system")["data"]["items"]


@pytest.mark.parametrize(
    "manifest",
    [
        f"kube.workload('Deployment', NAME, 'default', selector={{'v': V}}, {POD}, replicas=0)",
        "kube.manifest('storage.k8s.io/v1', 'StorageClass', NAME, provisioner='a.test/b', parameters={'v': V})",
        "kube.manifest('scheduling.k8s.io/v1', 'PriorityClass', NAME, value=int(V))",
    ],
)
def test_a_change_to_an_immutable_field_stops_the_plan_and_its_remedy_works(project, osdc, manifest):
    steps = f"[Objects([kube.config_map(NAME, 'default', {{'v': V}}), {manifest}])]"
    project.describe(steps, "V = '1'")
    project.deploy()
    project.describe(steps, "V = '2'")
    assert osdc("plan", "demo", env=project.environ).code == 1
    with pytest.raises(Refused, match="cannot change in place") as refusal:
        project.deploy(allow_destroy=True)
    project.run(*str(refusal.value).split("`")[1].split())
    assert changes(project.deploy()) == [f"update {project.name}", f"create {project.name}"]


def test_a_changed_region_is_refused_and_the_running_cluster_is_named(project, osdc):
    project.base('output "aws_region" { value = "us-east-2" }\noutput "cluster_name" { value = "acme-ci" }')
    project.deploy()
    project.configure(region="eu-west-1")
    shown = osdc("plan", "demo", env=project.environ)
    assert shown.code == 1
    assert "acme-ci would go on running in us-east-2" in shown.out
    with pytest.raises(Refused, match="region cannot change"):
        project.deploy(allow_destroy=True)


def consequences(project, live, **variables):
    """Those of a plan, while EKS describes the cluster with the fields in `live`."""
    cluster = aws(project, "eks").describe_cluster(name="acme-ci")["cluster"] | live
    with proxied(project) as proxy, serving(proxy) as url:
        proxy.on("GET /clusters/acme-ci", lambda _: Response(json.dumps({"cluster": cluster}, default=str)))
        return project.plan(AWS_ENDPOINT_URL=url, **variables).consequences


def refusals(project, live, **variables):
    """What blocks such a plan for good."""
    return [each.message for each in consequences(project, live, **variables) if each.blocks and not each.flag]


def test_the_authentication_mode_cannot_go_back(project):
    project.base("")
    project.configure(access_config={"authentication_mode": "API_AND_CONFIG_MAP"})
    found = refusals(project, {"accessConfig": {"authenticationMode": "API"}})
    assert "cannot go back to API_AND_CONFIG_MAP. Set access_config.authentication_mode to API" in only(found)


def test_the_plan_says_that_a_workflows_role_changes_the_authentication_mode(project):
    role = aws(project, "iam").create_role(RoleName=project.name, AssumeRolePolicyDocument="{}")["Role"]["Arn"]
    project.base("")
    project.configure(ci={"plan_role": role})
    said = only(consequences(project, {"accessConfig": {"authenticationMode": "CONFIG_MAP"}}))
    assert said.message == "authentication_mode goes from CONFIG_MAP to API_AND_CONFIG_MAP, for good"
    assert not said.blocks


def test_an_admin_must_exist_and_cannot_be_the_deployer_while_the_cluster_leaves_config_map(project):
    role = aws(project, "sts").assume_role(RoleArn="arn:aws:iam::123456789012:role/creator", RoleSessionName="test")
    signed_in = {"AWS_ACCESS_KEY_ID": role["Credentials"]["AccessKeyId"]}
    live = {"accessConfig": {"authenticationMode": "CONFIG_MAP"}}
    access = {"authentication_mode": "API_AND_CONFIG_MAP", "cluster_admin_role_names": ["ops", "creator"]}
    project.base("")
    project.configure(access_config=access)
    assert "names the role ops, which account 123456789012 does not have" in refusals(project, live)[0]
    for name in access["cluster_admin_role_names"]:
        aws(project, "iam").create_role(RoleName=name, AssumeRolePolicyDocument="{}")
    assert "add creator to cluster_admin_role_names afterwards" in only(refusals(project, live, **signed_in))
    assert refusals(project, live) == []


def test_the_base_is_given_each_role_once_and_with_its_path(project):
    iam, name = aws(project, "iam"), project.name
    arns = {
        kind: iam.create_role(RoleName=f"{name}-{kind}", Path="/ci/", AssumeRolePolicyDocument="{}")["Role"]["Arn"]
        for kind in ("deploy", "plan")
    }
    project.base("""
        variable "cluster_admin_role_names" { default = "" }
        variable "plan_role_name" { default = "" }
        resource "terraform_data" "role" {
          for_each = toset(["admins ${var.cluster_admin_role_names}", "plan ${var.plan_role_name}"])
        }
    """)

    def given(**variables):
        return [change.name.split('"')[1] for change in project.plan(**variables).changes["net"]]

    ci = {"deploy_role": arns["deploy"], "plan_role": arns["plan"]}
    project.configure(ci=ci, access_config={"authentication_mode": "API", "cluster_admin_role_names": [f"{name}-plan"]})
    assert given() == [f"admins ci/{name}-plan,ci/{name}-deploy", "plan "]
    # The cluster is in CONFIG_MAP, so EKS is about to make the entry of its creator, which this role may be.
    project.configure(ci=ci)
    session = aws(project, "sts").assume_role(RoleArn=arns["deploy"], RoleSessionName="test")["Credentials"]
    assert given(AWS_ACCESS_KEY_ID=session["AccessKeyId"]) == ["admins ", f"plan ci/{name}-plan"]


def test_vpc_id_can_name_neither_another_vpc_nor_the_clusters_own(project):
    subnets = aws(project, "ec2").describe_subnets(Filters=[{"Name": "default-for-az", "Values": ["true"]}])["Subnets"]
    vpc, ids = subnets[0]["VpcId"], [subnet["SubnetId"] for subnet in subnets]
    project.base("")
    project.configure(base={"vpc_id": vpc, "private_subnet_ids": ids})
    found = refusals(project, {"resourcesVpcConfig": {"vpcId": "vpc-other", "subnetIds": ids}})
    assert f"vpc_id cannot change on a live cluster, which has vpc-other and not {vpc}" in only(found)

    own = {"mode": "managed", "type": "aws_vpc", "name": "this", "provider": AWS_PROVIDER}
    own["instances"] = [{"index_key": 0, "schema_version": 1, "attributes": {"id": vpc}}]
    state = json.dumps({"version": 4, "serial": 1, "lineage": "a", "outputs": {}, "resources": [own]})
    aws(project, "s3").put_object(Bucket=project.name, Key="demo/base/terraform.tfstate", Body=state)
    project.base('provider "aws" { region = "us-east-2" }')
    found = refusals(project, {"resourcesVpcConfig": {"vpcId": vpc, "subnetIds": ids}})
    assert f"{vpc} is this cluster's own VPC, and naming it in vpc_id would destroy it" in only(found)


def test_a_job_pod_that_was_broken_by_hand_does_not_stop_the_plan_of_its_repair(project, api):
    hook, kind = f"arc-runner-hook-{project.name}", ("actions.github.com/v1alpha1", "AutoscalingRunnerSet")
    project.describe(f"[Objects([kube.config_map({hook!r}, 'arc-runners', {{'job-pod.yaml': 'spec: {{}}'}})])]")
    with arc_kinds(api):
        project.deploy()
        api.apply(kube.manifest(*kind, f"arc-{project.name}", "arc-runners", spec={"maxRunners": 1}))
        for broken in ("spec: [", "kind: Pod"):
            api.merge(kube.config_map(hook, "arc-runners", {"job-pod.yaml": broken}))
            assert changes(project.plan()) == [f"update {hook}"]
        api.delete(*kind, f"arc-{project.name}", "arc-runners")
        api.delete("v1", "ConfigMap", hook, "arc-runners")


def test_a_lost_inventory_is_rebuilt_from_the_labels_of_what_we_applied(project, api):
    project.chart(kube.config_map("of-release", project.name, {}))
    name = project.name
    steps = f"from osdc_generators import *\nNAME = {name!r}\ndef steps(ctx): return "
    project.configure({f"modules/{name}/module.py": f"{steps}[{maps('stays', 'goes')}, {RELEASE}]"}, modules=[name])
    project.deploy()
    project.run("kubectl", "create", "configmap", "by-hand", "-n", name)
    project.run("kubectl", "label", "configmap", "by-hand", "-n", name, f"osdc.io/module={name}")
    stored = "v1", "ConfigMap", f"osdc-inventory-{name}", "kube-system"
    api.merge(kube.config_map(stored[2], stored[3], {"items": "[1,2,3,4]"}))
    with pytest.raises(DeployError, match=r"is damaged.*the next deploy rebuilds it"):
        project.plan()
    api.delete(*stored)
    project.configure({f"modules/{name}/module.py": f"{steps}[{maps('stays')}]"}, modules=[name])
    assert only(project.plan().consequences).message.endswith("is missing, and is rebuilt from the labels of 4 objects")
    assert sorted(changes(project.deploy())) == ["delete goes", "delete r"]
    assert project.plan().consequences == []


def test_what_a_finalizer_holds_is_named_and_stays_in_the_inventory_until_it_has_gone(project, api):
    project.chart(kube.config_map("of-release", project.name, {}))
    project.describe(f"[{maps('held')}, {RELEASE}]")
    project.deploy()
    for name in ("held", "of-release"):
        hold(api, project, name, HELD)
    project.describe(f"[{maps()}]")
    for _ in range(2):
        with pytest.raises(TimedOut, match=f"/held is being deleted; it waits for the finalizer {HELD[0]}"):
            project.deploy(IMPATIENT)
        assert '"held"' in inventory(api)
        assert '"of-release"' in inventory(api)
    assert [each.code for each in project.plan().consequences] == ["still-deleting"] * 2
    hold(api, project, "held", None)

    project.describe(f"[{maps()}, {RELEASE}]")
    with ThreadPoolExecutor(1) as background:
        install = background.submit(project.deploy)
        try:
            eventually(lambda: any("of-release is being deleted; it waits" in each.message for each in project.events))
        finally:
            hold(api, project, "of-release", None)
    assert "create r" in changes(install.result())
    assert "held" not in inventory(api)
    assert "of-release" not in inventory(api)
    assert project.plan().is_empty is True


def test_handing_the_replicas_to_an_autoscaler_keeps_their_number(project, api):
    steps = f"[Objects([kube.workload('Deployment', NAME, 'default', selector={{'a': NAME}}, {POD}, replicas=N)])]"
    identity = "apps/v1", "Deployment", project.name, "default"
    project.describe(steps, "N = 5")
    project.deploy()
    project.describe(steps, "N = None")
    assert changes(project.deploy()) == []
    assert api.get(*identity)["spec"]["replicas"] == 5
    project.run("kubectl", "scale", "deployment", project.name, "--replicas=2")
    assert changes(project.deploy()) == []
    assert api.get(*identity)["spec"]["replicas"] == 2
    api.delete(*identity)


def test_bootstraps_that_run_at_once_all_succeed(project):
    project.configure(state_bucket=f"{project.name}-new", state={"lock_table": project.name, "region": "eu-west-1"})

    def run(_):
        with project.target() as target:
            return bootstrap(target)

    with ThreadPoolExecutor(4) as pool:
        created = {each for found in pool.map(run, range(4)) for each in found}
    assert created == {f"lock table {project.name}", f"state bucket {project.name}-new"}


def test_a_bootstrap_that_loses_the_race_for_the_bucket_waits_and_goes_on(project):
    bucket, s3 = f"{project.name}-new", aws(project, "s3", "us-east-1")
    project.configure(state_bucket=bucket)

    def lose(_):
        s3.create_bucket(Bucket=bucket)
        return Response(f"<Error><Code>{next(codes)}</Code></Error>", 409)

    codes = iter(["OperationAborted", "BucketAlreadyOwnedByYou"])
    with proxied(project) as proxy, serving(proxy) as url, project.target(AWS_ENDPOINT_URL=url) as target:
        proxy.on(f"PUT /{bucket}", lose, times=2)
        assert bootstrap(target) == []
    assert s3.get_bucket_versioning(Bucket=bucket)["Status"] == "Enabled"


def test_the_plan_to_destroy_a_cluster_that_lets_nobody_in_says_what_it_cannot_know(project):
    with proxied(project) as proxy, project.target() as target:
        proxy.refuse("GET /api.*")
        said = {each.code: each.message for each in plan_destruction(target).consequences}
    assert said["unproved"].startswith("whether jobs are running is not known")


def test_a_whole_plan_says_that_the_nodes_are_recycled(project):
    project.describe("[Objects([kube.config_map(NAME, 'default', {})])]", recycle_karpenter_nodes=True)
    assert only(project.plan().consequences).code == "nodes-recycled"
    with project.target() as target:
        assert plan(target, only=["a"]).consequences == []


def test_replacing_the_base_group_in_config_map_mode_names_karpenters_nodes(project):
    group = {"mode": "managed", "type": "aws_eks_node_group", "name": "base", "provider": AWS_PROVIDER}
    group["instances"] = [{"status": "tainted", "schema_version": 0, "attributes": {"id": "acme-ci:plain"}}]
    state = json.dumps({"version": 4, "serial": 1, "lineage": "a", "outputs": {}, "resources": [group]})
    aws(project, "s3").put_object(Bucket=project.name, Key="demo/base/terraform.tfstate", Body=state)
    project.base("""
        provider "aws" { region = "us-east-2" }
        resource "aws_eks_node_group" "base" {
          cluster_name  = "acme-ci"
          node_role_arn = "arn:aws:iam::123456789012:role/test"
          subnet_ids    = ["subnet-1"]
          scaling_config {
            min_size     = 1
            max_size     = 1
            desired_size = 1
          }
        }
    """)
    assert [each.code for each in project.plan().consequences] == ["base-nodes-replaced", "nodes-unmapped"]
