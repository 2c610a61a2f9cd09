"""Taking the rehearsed `production` example apart: first breaking it, then removing its modules, then destroying it."""

import json

import pytest

from osdc_deploy import remove_module, smoke
from osdc_generators import deployer_policy, kube
from support.iam import calls_of, refused
from support.live import aws, eventually

pytestmark = pytest.mark.last

DAEMONS = "algif-mitigation", "dirtyfrag-mitigation", "node-performance-tuning"


def break_every_component(deployed):
    """Yields each component with the check that must notice."""
    api, eks = deployed.kube, aws(deployed.stack, "eks")

    def merge(*identity, **body):
        api.merge(kube.manifest(*identity, **body))

    def forget_release(name):
        for record in api.find("v1", "Secret", None, f"owner=helm,name={name}"):
            api.delete("v1", "Secret", record["metadata"]["name"], record["metadata"]["namespace"])

    def leave_pending(name, namespace):
        merge("apps/v1", "Deployment", name, namespace, spec={"template": {"spec": {"schedulerName": "absent"}}})

    base = api.find("v1", "Node", selector="role=base-infrastructure")[0]["metadata"]["name"]
    merge("v1", "Node", base, labels={"ipam.osdc.internal/eni-config": "elsewhere"})
    yield "eni-configs", "test_each_base_node_has_the_config_of_its_own_zone"
    scaling = json.dumps({"autoScaling": {"enabled": True}})
    eks.update_addon(clusterName=deployed.target.cluster.cluster_name, addonName="coredns", configurationValues=scaling)
    yield "eks", "test_nothing_autoscales_coredns"
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    api.create(
        kube.manifest("storage.k8s.io/v1", "StorageClass", "second", annotations=default, provisioner="a.test/b")
    )
    yield "base-manifests", "test_gp3_is_the_only_default_storage_class"
    merge("v1", "ConfigMap", "node-taint-remover-lib", "kube-system", data={"taint_remover.py": "edited"})
    yield "node-taint-remover", "test_is_deployed"
    for name in DAEMONS:
        api.delete("apps/v1", "DaemonSet", name, "kube-system")
        yield name, "test_is_deployed"
    # Every node of a rehearsal is new, so all count as churning. None of these pods is ready, and that is no excuse.
    for name, check in (
        ("registry-mirror-config", "test_it_runs_on_the_nodes"),
        ("node-local-dns", "test_it_runs_on_the_nodes"),
        ("image-cache-janitor", "test_it_runs_on_shared_runner_and_builder_nodes"),
        ("cache-enforcer", "test_is_deployed"),
    ):
        identity = "apps/v1", "DaemonSet", name, "kube-system"
        strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "100%"}}
        merge(*identity, spec={"updateStrategy": strategy, "template": {"spec": {"schedulerName": "absent"}}})
        eventually(lambda identity=identity: api.get(*identity)["status"]["numberReady"] == 0)
        yield name, check
    api.delete("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "node-compactor")
    yield "node-compactor", "test_it_may_taint_nodes_but_never_remove_a_pod"

    for component, name, namespace, check in (
        ("harbor", "harbor-portal", "harbor-system", "test_every_part_is_ready"),
        ("karpenter", "karpenter", "karpenter", "test_controller_is_ready"),
        ("arc", "arc-gha-rs-controller", "arc-systems", "test_controller_is_ready"),
        ("keda", "keda-operator", "keda", "test_operator_is_ready"),
        ("monitoring", "prometheus-pushgateway", "monitoring", "test_exporters_are_ready"),
        ("logging", "alloy-events", "logging", "test_both_collectors_are_ready"),
        ("bin-pack-scheduler", "bin-pack-scheduler", "kube-system", "test_is_deployed"),
    ):
        leave_pending(name, namespace)
        yield component, check
    for component in ("nodepools", "nodepools-h100", "nodepools-b200", "buildkit"):
        api.create(
            kube.manifest(
                "karpenter.k8s.aws/v1", "EC2NodeClass", f"stale-{component}", labels={"osdc.io/module": component}
            )
        )
        yield component, f"test_no_pool_has_outlived_its_{'instance_type' if component == 'buildkit' else 'definition'}"
    scale_set = "actions.github.com/v1alpha1", "AutoscalingRunnerSet"
    for component, label in (("arc-runners", "ci-linux-l4"), ("arc-runners-b200", "ci-linux-b200")):
        merge(*scale_set, label, "arc-runners", spec={"maxRunners": 0})
        yield component, "test_scale_sets_offer_their_configured_capacity"
    api.delete(*scale_set, "ci-linux-h100", "arc-runners")
    forget_release("arc-linux-h100")
    yield "arc-runners-h100", "test_is_deployed"
    merge("v1", "ServiceAccount", "hf-cache-mount", "hf-cache", annotations={"eks.amazonaws.com/role-arn": ""})
    yield "hf-cache", "test_the_mount_has_its_role"
    merge("v1", "ServiceAccount", "actions-cache", "actions-cache", annotations={"eks.amazonaws.com/role-arn": ""})
    yield "actions-cache", "test_the_service_and_the_sweep_have_their_roles"
    api.delete("rbac.authorization.k8s.io/v1", "RoleBinding", "job-ledger-jobs", "arc-runners")
    yield "job-ledger", "test_the_ledger_has_its_role_and_may_follow_runners"
    merge("v1", "ConfigMap", "pypi-cache-nginx-config", "pypi-cache", data={"nginx.conf": "resolver [fd00::1] ;"})
    yield "pypi-cache", "test_nginx_resolves_through_the_clusters_dns"
    for name, namespace in (("zombie-cleanup", "arc-runners"), ("harbor-cache-recovery", "harbor-system")):
        merge("batch/v1", "CronJob", name, namespace, spec={"suspend": True})
        yield name, "test_is_deployed"


def test_smoke_goes_red_for_every_component_that_is_broken(deployed, platform):
    expected = dict(break_every_component(deployed))
    assert expected.keys() == {module.name for module in platform.graph("production").modules}
    deployed.stack.environ["OSDC_SMOKE_BACKOFF"] = "0"
    with deployed.stack.target() as target:
        result = smoke(target, pytest_args=["-k", " or ".join(set(expected.values()))])
    failed = {(check.component, check.name.partition("[")[0]) for check in result.with_outcome("failed")}
    assert (result.exit_code, set(expected.items()) - failed) == (1, set())
    reasons = {(check.component, check.name): check.detail for check in result.checks}
    assert "has 0 ready" in reasons["node-local-dns", expected["node-local-dns"]]


def everything(api):
    """Of every kind that is served and can be listed."""
    groups = [
        "/apis/" + each["preferredVersion"]["groupVersion"] for each in api.request("GET", "/apis", "groups")["groups"]
    ]
    for path in ("/api/v1", *groups):
        for resource in api.request("GET", path, "resources")["resources"]:
            if "list" in resource["verbs"] and resource["name"] not in ("events", "componentstatuses", "endpoints"):
                for item in api.request("GET", f"{path}/{resource['name']}", "list")["items"] or ():
                    yield resource["kind"], item["metadata"]


def test_removing_every_module_leaves_nothing_of_any(deployed, platform):
    modules = platform.cluster("production").modules
    with deployed.stack.target() as target:
        for module in reversed(modules):
            remove_module(target, module, confirm=lambda _: True, allow_destroy=True)
        base = {module.name for module in platform.graph("production").modules} - set(modules)
        namespaces = {"default", "kube-node-lease", "kube-public", "kube-system", "harbor-system", "osdc-system"}

        def is_left_over(kind, metadata):
            labels, name = metadata.get("labels", {}), metadata["name"]
            return (
                labels.get("osdc.io/module", "eks") not in base
                or metadata.get("annotations", {}).get("meta.helm.sh/release-name", "harbor") != "harbor"
                or (kind == "Namespace" and name not in namespaces)
                or (
                    name.startswith(("osdc-inventory-", "osdc-deploy-module-finish-")) and name.endswith(tuple(modules))
                )
            )

        assert [(kind, each["name"]) for kind, each in everything(target.kube) if is_left_over(kind, each)] == []
    assert aws(deployed.stack, "sqs").list_queues().get("QueueUrls", []) == []
    assert aws(deployed.stack, "events").list_rules()["Rules"] == []
    assert aws(deployed.stack, "efs").describe_file_systems()["FileSystems"] == []
    roles = [role["RoleName"] for role in aws(deployed.stack, "iam").list_roles()["Roles"]]
    assert [name for name in roles if any(word in name for word in ("karpenter", "pypi", "hf-cache", "efs"))] == []


def test_destroying_the_cluster_needs_both_confirmations_and_leaves_only_the_stated_survivors(deployed, osdc):
    stack, name = deployed.stack, deployed.target.cluster.cluster_name
    ec2, iam = aws(stack, "ec2"), aws(stack, "iam")
    tags = [{"Key": "eks:eks-cluster-name", "Value": name}, {"Key": "karpenter.sh/nodepool", "Value": "a"}]
    image = ec2.describe_images()["Images"][0]["ImageId"]
    ec2.run_instances(
        ImageId=image, MinCount=1, MaxCount=1, TagSpecifications=[{"ResourceType": "instance", "Tags": tags}]
    )
    owned = [{"Key": f"kubernetes.io/cluster/{name}", "Value": "owned"}]
    of_a_class = [*owned, {"Key": "karpenter.k8s.aws/ec2nodeclass", "Value": "a"}]
    ec2.create_launch_template(
        LaunchTemplateName="karpenter.k8s.aws/1",
        LaunchTemplateData={"ImageId": image},
        TagSpecifications=[{"ResourceType": "launch-template", "Tags": of_a_class}],
    )
    for number, region in enumerate(("us-east-2", "eu-west-1")):
        in_region = [*of_a_class, {"Key": "topology.kubernetes.io/region", "Value": region}]
        iam.create_instance_profile(InstanceProfileName=f"{name}_{number}", Tags=in_region)
    iam.add_role_to_instance_profile(InstanceProfileName=f"{name}_0", RoleName=f"{name}-node-role")
    of_a_claim = [*owned, {"Key": "kubernetes.io/created-for/pvc/name", "Value": "database"}]
    volume = ec2.create_volume(
        AvailabilityZone="us-east-2a", Size=10, TagSpecifications=[{"ResourceType": "volume", "Tags": of_a_claim}]
    )["VolumeId"]

    def destroy(*flags, stdin="", **variables):
        return osdc("destroy-cluster", "production", *flags, env=stack.environ | variables, stdin=stdin)

    shown = destroy("--dry-run").out
    for words in ("delete Instance i-", f"delete InstanceProfile {name}_0", f"{volume} (database, 10 GiB)"):
        assert words in shown
    assert "OSDC_CONFIRM_BASE=destroy" in destroy(OSDC_CONFIRM="yes").err
    assert "cancelled" in destroy(stdin="production\ndestroy staging\n").err
    assert "cancelled" in destroy(stdin="staging\n", OSDC_CONFIRM_BASE="destroy").err
    assert "partially destroyed" in destroy(stdin="production\ndestroy production\n", OSDC_TOOL_TOFU="/bin/false").err
    done = destroy(OSDC_CONFIRM="yes", OSDC_CONFIRM_BASE="destroy")
    assert done.code == 0, done.err

    living = [{"Name": "instance-state-name", "Values": ["running"]}]
    left = {
        "clusters": aws(stack, "eks").list_clusters()["clusters"],
        "vpcs": [each for each in ec2.describe_vpcs()["Vpcs"] if not each["IsDefault"]],
        "instances": ec2.describe_instances(Filters=living)["Reservations"],
        "addresses": ec2.describe_addresses()["Addresses"],
        "templates": ec2.describe_launch_templates()["LaunchTemplates"],
        "roles": [each for each in iam.list_roles()["Roles"] if each["RoleName"] != "ci-deploy"],
        "users": iam.list_users()["Users"],
        "policies": iam.list_policies(Scope="Local")["Policies"],
        "providers": iam.list_open_id_connect_providers()["OpenIDConnectProviderList"],
        "rules": aws(stack, "events").list_rules()["Rules"],
        "logs": aws(stack, "logs").describe_log_groups()["logGroups"],
    }
    assert [each["InstanceProfileName"] for each in iam.list_instance_profiles()["InstanceProfiles"]] == [f"{name}_1"]
    assert {kind: found for kind, found in left.items() if found} == {}
    assert [each["Name"] for each in aws(stack, "s3").list_buckets()["Buckets"]] == ["example-ci-state-production"]
    assert aws(stack, "dynamodb", "us-west-2").list_tables()["TableNames"] == ["ciforge-terraform-locks"]
    assert len(aws(stack, "ecr").describe_repositories()["repositories"]) == 9
    assert destroy(OSDC_CONFIRM="yes", OSDC_CONFIRM_BASE="destroy").code == 0
    documents = deployer_policy(deployed.target.workspace, "production").documents
    assert "\n".join(refused(documents, calls_of(stack))) == ""
